package daemon

import (
	"context"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/daemon/pool"
	"github.com/qscaled/qscaled/internal/store/history"
	"github.com/qscaled/qscaled/internal/store/review"
)

// Reports returns one pool's report or, given no name, every pool's. Only one request is worked on at a time, so that polls always have a core.
func (d *Daemon) Reports(ctx context.Context, name string, span api.Range) ([]api.Report, error) {
	runners := d.pools.Load().sorted
	if name != "" {
		runner, err := d.runner(name)
		if err != nil {
			return nil, err
		}
		runners = []*pool.Runner{runner}
	}
	store := history.NewStore(d.disk.dir, 35*24*time.Hour)
	defer store.Release()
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
		reports[i] = review.Report(store, review.Pool{Name: c.Name, Policy: c.Policy, AlertAge: c.AlertAge, WorkerCost: c.WorkerCost}, span)
	}
	return reports, nil
}
