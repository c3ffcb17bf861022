package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/prose"
)

const (
	rowEvery = 5 * time.Second
	// giveUpAfter is far longer than one batch takes, even on a busy machine.
	giveUpAfter = 10 * time.Minute
)

// A narrator watches the daemon as any client could, and says what it sees.
type narrator struct {
	out     io.Writer
	backend api.Backend
	pace    pace
	began   time.Time

	lastRow, lastChange time.Time
	progress            progress
}

// progress is what has happened so far with one batch.
type progress struct {
	peak             int
	peakCPU          float64
	longestWait      float64
	alerting, warned bool
}

// narrate follows one batch until the pool is back at its minimum. With noTimeout it waits for ever, in case somebody has paused the pool.
func (n *narrator) narrate(ctx context.Context, addBatch func(), noTimeout bool) error {
	n.progress = progress{}
	fmt.Fprintf(n.out, "\n%5s  %8s  %7s  %8s  %4s\n", "time", "waiting", "oldest", "workers", "CPU")
	ticker := time.NewTicker(n.pace.of(pollEvery) / 2)
	defer ticker.Stop()
	for began, added := time.Now(), false; noTimeout || time.Since(began) < giveUpAfter; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		if !added && time.Since(began) >= n.pace.of(calmFor) {
			n.say("A customer uploads a batch of %s documents.", prose.Count(batchSize))
			addBatch()
			added = true
		}
		p, err := n.backend.Pool(poolName)
		if err != nil {
			return err
		}
		if p.Queue != nil && p.Workers != nil && n.follow(p) {
			n.row(p)
			n.say("Settled at %d workers. The longest wait was %s. CPU never passed %.0f%%, so scaling on CPU alone would have added no worker.",
				p.Workers.Desired, prose.Seconds(n.progress.longestWait), n.progress.peakCPU)
			return nil
		}
	}
	return errors.New("the pool did not rise, alert and settle as it should")
}

// follow reports what is new, and whether the pool has settled.
func (n *narrator) follow(p *api.Pool) (settled bool) {
	if history, err := n.backend.History(poolName, api.Last(time.Hour, time.Now())); err == nil {
		for _, change := range history.Changes {
			if change.Time.After(n.lastChange) {
				n.lastChange = change.Time
				n.say("Scaled %d -> %d: %s.", change.From, change.To, change.Reason)
			}
		}
	}
	alerting := false
	for _, alert := range p.Alerts {
		if alerting = alerting || alert.Name == api.AlertOldMessage; alerting && !n.progress.alerting {
			n.progress.alerting, n.progress.warned = true, true
			n.say("Alert %s firing: %s.", alert.Name, alert.Message)
		}
	}
	if n.progress.alerting && !alerting {
		n.progress.alerting = false
		n.say("Alert %s resolved. The workers stay for the %s scale-down window.", api.AlertOldMessage, prose.Duration(n.pace.of(downWindow)))
	}
	n.progress.peak = max(n.progress.peak, p.Workers.Desired)
	n.progress.peakCPU = max(n.progress.peakCPU, cpu(p))
	n.progress.longestWait = max(n.progress.longestWait, *p.Queue.OldestAgeSeconds)
	if settled = n.progress.peak == maxWorkers && n.progress.warned && !alerting && p.Workers.Desired == minWorkers; !settled && time.Since(n.lastRow) >= n.pace.of(rowEvery) {
		n.row(p)
	}
	return settled
}

func cpu(p *api.Pool) float64 {
	if p.Workers.CPUPercent == nil {
		return 0
	}
	return *p.Workers.CPUPercent
}

func (n *narrator) row(p *api.Pool) {
	n.lastRow = time.Now()
	fmt.Fprintf(n.out, "%5s  %8s  %7s  %8s  %3.0f%%\n", n.clock(), prose.Count(p.Queue.Ready), prose.Seconds(*p.Queue.OldestAgeSeconds),
		fmt.Sprintf("%d/%d", p.Workers.Ready, p.Workers.Desired), cpu(p))
}

func (n *narrator) say(format string, args ...any) {
	fmt.Fprintf(n.out, "%5s  %s\n", n.clock(), fmt.Sprintf(format, args...))
}

func (n *narrator) clock() string {
	seconds := int(time.Since(n.began).Seconds())
	return fmt.Sprintf("%d:%02d", seconds/60, seconds%60)
}
