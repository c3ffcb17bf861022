// Package check reads every pool once and reports what the daemon would do. It changes nothing.
package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qscaled/qscaled/internal/adapter/preflight"
	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/api/view"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon/pool"
	"github.com/qscaled/qscaled/internal/daemon/queues"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/setting/secret"
	"github.com/qscaled/qscaled/scaler"
)

const poolsAtOnce = 16

// A Subject is a pool with its sources and target open.
type Subject struct {
	Config   config.Pool
	Adapters pool.Adapters
}

// A Tally counts the pools that failed the check, or could not be fully checked.
type Tally struct {
	Unreadable int
	// Stuck pools want a change that cannot be made.
	Stuck int
	// Untested pools may or may not have permission to scale.
	Untested int
}

// Err says how many of all the pools failed the check, if any did.
func (t Tally) Err(pools int) (err error) {
	if t.Unreadable > 0 {
		err = fmt.Errorf("%s of %d could not be read; the causes are above", prose.Plural(t.Unreadable, "pool"), pools)
	}
	if t.Stuck > 0 {
		err = errors.Join(err, fmt.Errorf("%s of %d cannot be scaled; what to change is above", prose.Plural(t.Stuck, "pool"), pools))
	}
	return err
}

type finding struct {
	pool     *api.Pool
	warnings []string
	preflight.Result
}

// Pools reports on each pool in turn.
func Pools(ctx context.Context, out io.Writer, subjects []Subject) (tally Tally, err error) {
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
		return tally, err
	}
	for _, f := range findings {
		fmt.Fprintln(out, view.Terminal{}.Explain(f.pool, nil, f.pool.Time))
		for _, warning := range f.warnings {
			fmt.Fprintf(out, "Warning: %s\n", view.Clean(secret.ScrubText(warning)))
		}
		fmt.Fprintf(out, "%s: %s\n\n", f.pool.Pool, f.verdict())
		switch {
		case f.pool.QueueError != "" || f.pool.WorkersError != "":
			tally.Unreadable++
		case f.Obstacle != "":
			tally.Stuck++
		case !f.Permitted:
			tally.Untested++
		}
	}
	return tally, nil
}

func examine(ctx context.Context, s Subject) (f finding, err error) {
	options := pool.Options{Config: s.Config, Adapters: s.Adapters, Log: slog.New(slog.DiscardHandler), HistoryPoints: 1}
	recorders := make([]recorder, len(s.Adapters.Sources))
	options.Adapters.Sources = nil
	for i, source := range s.Adapters.Sources {
		recorders[i].Source = source.Source
		options.Adapters.Sources = append(options.Adapters.Sources, queues.Source{Source: &recorders[i], Label: source.Label})
	}
	if f.pool, err = pool.Preview(ctx, options); err != nil {
		return f, err
	}
	for _, source := range s.Adapters.Sources {
		if advisor, ok := source.Source.(scaler.Advisor); ok {
			f.add(source.Label, advise(ctx, advisor, s.Config.Timeout))
		}
	}
	if advisor, ok := s.Adapters.Target.(scaler.Advisor); ok && f.pool.Workers != nil {
		f.add(s.Adapters.TargetLabel, advise(ctx, advisor, s.Config.Timeout))
	}

	// Figures that load in the background, as CloudWatch's do, have arrived by the time Advise returns.
	if q, w := f.pool.Queue, f.pool.Workers; q != nil && w != nil && (q.OldestAgeEstimated || w.Ready > 0 && w.CPUPercent == nil) {
		if f.pool, err = pool.Preview(ctx, options); err != nil {
			return f, err
		}
	}
	for i, source := range s.Adapters.Sources {
		if reading := recorders[i].reading; reading != nil {
			f.add(source.Label, sourceWarnings(*reading, s.Config, source.Hints))
		}
	}
	f.add(s.Adapters.TargetLabel, targetWarnings(f.pool.Workers, s.Config))
	f.preflight(ctx, s)
	return f, nil
}

// preflight asks the target whether the decision could be carried out.
func (f *finding) preflight(ctx context.Context, s Subject) {
	target, ok := s.Adapters.Target.(preflight.Target)
	if !ok || f.pool.Workers == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, s.Config.Timeout)
	defer cancel()
	f.Result = target.Preflight(ctx, *f.pool.Decision.Replicas)
	if f.Obstacle == "" {
		return
	}
	warning := s.Adapters.TargetLabel + ": " + f.Obstacle
	f.warnings = slices.DeleteFunc(f.warnings, func(other string) bool { return other == warning })
	if s.Config.DryRun || *f.pool.Decision.Replicas == f.pool.Workers.Desired {
		f.warnings, f.Obstacle = append(f.warnings, warning), ""
	}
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

func (f *finding) verdict() string {
	p := f.pool
	switch {
	case p.Workers == nil:
		return "the target cannot be read, so nothing would change"
	case *p.Decision.Replicas == p.Workers.Desired:
		return "would keep " + prose.Plural(p.Workers.Desired, "worker")
	}
	change := fmt.Sprintf("scale from %s to %s", prose.Count(p.Workers.Desired), prose.Plural(*p.Decision.Replicas, "worker"))
	if f.Obstacle != "" {
		return "cannot " + change + ": " + view.Clean(secret.ScrubText(f.Obstacle))
	}
	return "would " + change
}
