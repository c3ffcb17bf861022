// Package check reads every pool once and reports what the daemon would do. It changes nothing.
package check

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/pool"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/queues"
	"github.com/qscaled/qscaled/internal/secret"
	"github.com/qscaled/qscaled/internal/view"
	"github.com/qscaled/qscaled/scaler"
)

const poolsAtOnce = 16

// A Subject is a pool with its ends open.
type Subject struct {
	Config config.Pool
	Ends   pool.Ends
}

type finding struct {
	pool     *api.Pool
	warnings []string
}

// Pools reports on each pool in turn, and returns how many could not be read.
func Pools(ctx context.Context, out io.Writer, subjects []Subject) (unreadable int, err error) {
	findings := make([]finding, len(subjects))
	var group errgroup.Group
	group.SetLimit(poolsAtOnce)
	for i, subject := range subjects {
		group.Go(func() (err error) {
			findings[i], err = examine(ctx, subject)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return 0, err
	}
	for _, f := range findings {
		view.Explain(out, f.pool, nil, f.pool.Time)
		fmt.Fprintln(out)
		for _, warning := range f.warnings {
			fmt.Fprintf(out, "Warning: %s\n", view.Clean(secret.ScrubText(warning)))
		}
		fmt.Fprintf(out, "%s: %s\n\n", f.pool.Pool, verdict(f.pool))
		if f.pool.QueueError != "" || f.pool.WorkersError != "" {
			unreadable++
		}
	}
	return unreadable, nil
}

func examine(ctx context.Context, s Subject) (f finding, err error) {
	options := pool.Options{Config: s.Config, Ends: s.Ends, Log: slog.New(slog.DiscardHandler), HistoryPoints: 1}
	recorders := make([]recorder, len(s.Ends.Sources))
	options.Ends.Sources = nil
	for i, source := range s.Ends.Sources {
		recorders[i].Source = source.Source
		options.Ends.Sources = append(options.Ends.Sources, queues.Source{Source: &recorders[i], Label: source.Label})
	}
	if f.pool, err = pool.Preview(ctx, options); err != nil {
		return f, err
	}
	for _, source := range s.Ends.Sources {
		if advisor, ok := source.Source.(scaler.Advisor); ok {
			f.add(source.Label, advise(ctx, advisor, s.Config.Timeout))
		}
	}
	if advisor, ok := s.Ends.Target.(scaler.Advisor); ok && f.pool.Workers != nil {
		f.add(s.Ends.TargetLabel, advise(ctx, advisor, s.Config.Timeout))
	}

	// Figures that load in the background, as CloudWatch's do, are in once the advice is.
	if q, w := f.pool.Queue, f.pool.Workers; q != nil && w != nil && (q.OldestAgeEstimated || w.Ready > 0 && w.CPUPercent == nil) {
		if f.pool, err = pool.Preview(ctx, options); err != nil {
			return f, err
		}
	}
	for i, source := range s.Ends.Sources {
		if reading := recorders[i].reading; reading != nil {
			f.add(source.Label, lackingSignals(*reading, s.Config))
		}
	}
	f.add(s.Ends.TargetLabel, targetWarnings(f.pool.Workers, s.Config))
	return f, nil
}

func (f *finding) add(label string, warnings []string) {
	for _, warning := range warnings {
		f.warnings = append(f.warnings, label+": "+warning)
	}
}

func advise(ctx context.Context, advisor scaler.Advisor, timeout time.Duration) []string {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return advisor.Advise(ctx)
}

// A recorder keeps what its source said, before ages are estimated and sources are merged.
type recorder struct {
	scaler.Source
	reading *scaler.Queue
}

func (r *recorder) Read(ctx context.Context) (scaler.Queue, error) {
	q, err := r.Source.Read(ctx)
	if err == nil {
		r.reading = &q
	}
	return q, err
}

func verdict(p *api.Pool) string {
	switch {
	case p.Workers == nil:
		return "the target cannot be read, so nothing would change"
	case *p.Decision.Replicas == p.Workers.Desired:
		return "would keep " + prose.Plural(p.Workers.Desired, "worker")
	}
	return fmt.Sprintf("would scale from %s to %s", prose.Count(p.Workers.Desired), prose.Plural(*p.Decision.Replicas, "worker"))
}
