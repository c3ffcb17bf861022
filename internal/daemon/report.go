package daemon

import (
	"context"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon/pool"
	"github.com/qscaled/qscaled/internal/store/figure"
	"github.com/qscaled/qscaled/internal/store/review"
	"github.com/qscaled/qscaled/scaler"
)

const (
	// verdictSpan is the most of a dry run that is read for a verdict.
	verdictSpan = 7 * 24 * time.Hour
	// A request gives its verdicts this long in all, which leaves its client time to spare.
	verdictTime, fleetVerdictTime = 10 * time.Second, 3 * time.Second
)

// A VerdictFunc simulates a pool's policy on its figures, given the last reading of its queue. It returns soon after ctx ends.
type VerdictFunc func(ctx context.Context, pool config.Pool, queue *scaler.Queue, figures []figure.Figure) api.Verdict

// Reports returns each chosen pool's report. Only one request is worked on at a time, which bounds the memory and CPU that reports take.
func (d *Daemon) Reports(ctx context.Context, pools api.Choice, span api.Range) ([]api.Report, error) {
	chosen, err := api.Choose(d, pools)
	if err != nil {
		return nil, err
	}
	var runners []*pool.Runner
	for _, view := range chosen {
		// A reload may have just removed it.
		if runner := d.pools.Load().byName[view.Pool]; runner != nil {
			runners = append(runners, runner)
		}
	}
	select {
	case d.reporting <- struct{}{}:
		defer func() { <-d.reporting }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	reports := make([]api.Report, len(runners))
	for i, runner := range runners {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		c := runner.Config()
		reports[i] = review.Report(d.disk.history, review.Pool{Name: c.Name, Policy: c.Policy, AlertAge: c.AlertAge, WorkerCost: c.WorkerCost}, span)
	}
	limit := verdictTime
	if len(runners) > 1 {
		limit = fleetVerdictTime
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for i, runner := range runners {
		if reports[i].DryRun && d.options.Verdict != nil {
			reports[i].Verdict = new(d.verdict(ctx, runner, span))
		}
	}
	return reports, nil
}

func (d *Daemon) verdict(ctx context.Context, runner *pool.Runner, span api.Range) (verdict api.Verdict) {
	if ctx.Err() == nil {
		// Totals that are published once a minute would look like bursts in any finer figures.
		queue, step := runner.View(false).Queue, 10*time.Second
		if queue != nil && queue.StatsLagSeconds > 0 {
			step = time.Minute
		}
		// The report names any error, and what could not be read is a gap.
		figures, _ := d.disk.history.Figures(runner.Name(), span.Until.Add(-min(span.Until.Sub(span.Since), verdictSpan)), span.Until, step)
		verdict = d.options.Verdict(ctx, runner.Config(), queue, figures)
	}
	if ctx.Err() != nil && verdict.Simulated == nil {
		verdict.Unavailable = "there was no time left to simulate this pool: ask for its report alone, or for a shorter range"
	}
	return verdict
}
