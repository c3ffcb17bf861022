package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/api/view"
	"github.com/qscaled/qscaled/internal/prose"
)

const (
	rowEvery = 5 * time.Second
	// giveUpAfter is far longer than one batch takes, even on a busy machine.
	giveUpAfter = 10 * time.Minute
)

// A narrator watches the daemon as any client could, and says what it sees.
type narrator struct {
	out      io.Writer
	terminal view.Terminal
	backend  api.Backend
	pace     pace
	began    time.Time

	lastRow, lastChange time.Time
	progress            progress
}

// progress is what has happened so far with one batch.
type progress struct {
	peak              int
	peakCPU           float64
	longestWait       float64
	sawBatch, drained bool
}

// narrate follows one batch until it is done and half of the workers have gone. With noTimeout it waits for ever, in case somebody has paused the pool.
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
			n.say("A customer uploads a batch of %s documents. The target_age is %s, so all must be started within that time.", prose.Count(batchSize), prose.Duration(n.pace.of(targetAge)))
			addBatch()
			added = true
		}
		p, err := n.backend.Pool(poolName)
		if err != nil {
			return err
		}
		if p.Queue != nil && p.Workers != nil && n.follow(p) {
			n.row(p)
			n.say("Down to %d workers. The longest wait was %s, and it took at most %d workers of the %d allowed. CPU never passed %.0f%%, so scaling on CPU alone would have added none.",
				p.Workers.Desired, prose.Seconds(n.progress.longestWait), n.progress.peak, maxWorkers, n.progress.peakCPU)
			return n.report(ctx)
		}
	}
	return errors.New("the pool did not grow and shrink as it should")
}

// report prints what `qscaled report` would for the time since the demo began.
func (n *narrator) report(ctx context.Context) error {
	now := time.Now()
	reports, err := n.backend.Reports(ctx, api.Choice{Name: poolName}, api.Range{Since: n.began, Until: now})
	if err == nil {
		fmt.Fprintf(n.out, "\nThis is what `qscaled report` says about it.\n\n%s", n.terminal.Report(view.ReportOf(reports), now))
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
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
	n.progress.sawBatch = n.progress.sawBatch || p.Queue.Ready > batchSize/2
	if n.progress.sawBatch && !n.progress.drained && *p.Queue.OldestAgeSeconds < n.pace.of(targetAge).Seconds()/10 && p.Queue.Ready < batchSize/100 {
		n.progress.drained = true
		n.say("The backlog is gone.")
	}
	n.progress.peak = max(n.progress.peak, p.Workers.Desired)
	n.progress.peakCPU = max(n.progress.peakCPU, cpu(p))
	n.progress.longestWait = max(n.progress.longestWait, *p.Queue.OldestAgeSeconds)
	if settled = n.progress.drained && p.Workers.Desired <= max(minWorkers, n.progress.peak/2); !settled && time.Since(n.lastRow) >= n.pace.of(rowEvery) {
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
