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
	// giveUpAfter is far beyond the story's length even on a busy machine.
	giveUpAfter = 10 * time.Minute
)

// A narrator watches the daemon as any client could, and says what it sees.
type narrator struct {
	out     io.Writer
	backend api.Backend
	pace    pace
	began   time.Time

	lastRow, lastChange time.Time
	plot                plot
}

// plot is how far one batch's story has got.
type plot struct {
	peak             int
	peakCPU          float64
	longestWait      float64
	alerting, warned bool
}

// tell follows one batch from calm to calm. With patient set, it waits for ever on a pool that somebody has paused.
func (n *narrator) tell(ctx context.Context, landBatch func(), patient bool) error {
	n.plot = plot{}
	fmt.Fprintf(n.out, "\n%5s  %8s  %7s  %8s  %4s\n", "time", "waiting", "oldest", "workers", "CPU")
	ticker := time.NewTicker(n.pace.of(pollEvery) / 2)
	defer ticker.Stop()
	for began, landed := time.Now(), false; patient || time.Since(began) < giveUpAfter; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		if !landed && time.Since(began) >= n.pace.of(calmFor) {
			n.say("A customer uploads a batch of %s documents.", prose.Count(batchSize))
			landBatch()
			landed = true
		}
		p, err := n.backend.Pool(poolName)
		if err != nil {
			return err
		}
		if p.Queue != nil && p.Workers != nil && n.follow(p) {
			n.row(p)
			n.say("Settled at %d workers. The longest wait was %s. CPU never passed %.0f%%, so scaling on CPU alone would have added no worker.",
				p.Workers.Desired, prose.Seconds(n.plot.longestWait), n.plot.peakCPU)
			return nil
		}
	}
	return errors.New("the pool did not rise, alert and settle as it should")
}

// follow reports what is new, and whether the story is over.
func (n *narrator) follow(p *api.Pool) (settled bool) {
	if history, err := n.backend.History(poolName); err == nil {
		for _, change := range history.Changes {
			if change.Time.After(n.lastChange) {
				n.lastChange = change.Time
				n.say("Scaled %d -> %d: %s.", change.From, change.To, change.Reason)
			}
		}
	}
	alerting := false
	for _, alert := range p.Alerts {
		if alerting = alerting || alert.Name == api.AlertOldMessage; alerting && !n.plot.alerting {
			n.plot.alerting, n.plot.warned = true, true
			n.say("Alert %s firing: %s.", alert.Name, alert.Message)
		}
	}
	if n.plot.alerting && !alerting {
		n.plot.alerting = false
		n.say("Alert %s resolved. The workers stay for the %s scale-down window.", api.AlertOldMessage, prose.Duration(n.pace.of(downWindow)))
	}
	n.plot.peak = max(n.plot.peak, p.Workers.Desired)
	n.plot.peakCPU = max(n.plot.peakCPU, cpu(p))
	n.plot.longestWait = max(n.plot.longestWait, *p.Queue.OldestAgeSeconds)
	if settled = n.plot.peak == maxWorkers && n.plot.warned && !alerting && p.Workers.Desired == minWorkers; !settled && time.Since(n.lastRow) >= n.pace.of(rowEvery) {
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
