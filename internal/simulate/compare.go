package simulate

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qscaled/qscaled/scaler"
)

// A Candidate is a policy under trial.
type Candidate struct {
	Name   string
	Policy scaler.Policy
	// Each of these that is set replaces the scenario's.
	Concurrency         int
	Interval, LateAfter time.Duration
}

// An Outcome is a candidate, with every field filled in, and how it did.
type Outcome struct {
	Candidate
	*Result
}

// Compare runs each candidate on the same messages and to the same end, so that their costs can be compared.
// With overtime, that end is when the slowest has no message left waiting.
func Compare(ctx context.Context, scenario Scenario, candidates []Candidate) ([]Outcome, error) {
	runs, outcomes := make([]*run, len(candidates)), make([]Outcome, len(candidates))
	err := forEach(ctx, candidates, func(ctx context.Context, i int) (err error) {
		s, c := scenario, candidates[i]
		s.Concurrency, s.Interval, s.LateAfter = cmp.Or(c.Concurrency, s.Concurrency), cmp.Or(c.Interval, s.Interval), cmp.Or(c.LateAfter, s.LateAfter)
		if runs[i], err = newRun(s, c.Policy); err != nil {
			return err
		}
		outcomes[i].Candidate = Candidate{c.Name, c.Policy, runs[i].Concurrency, runs[i].Interval, runs[i].LateAfter}
		return runs[i].play(ctx)
	})
	if err != nil {
		return nil, err
	}
	var end time.Duration
	for _, r := range runs {
		end = max(end, r.elapsed)
	}
	return outcomes, forEach(ctx, candidates, func(ctx context.Context, i int) error {
		err := runs[i].playUntil(ctx, end)
		outcomes[i].Result = runs[i].recorder.finish(runs[i].world)
		return err
	})
}

// forEach does the work for several candidates at once.
func forEach(ctx context.Context, candidates []Candidate, work func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 4))
	for i, c := range candidates {
		group.Go(func() error {
			if err := work(ctx, i); err != nil {
				return fmt.Errorf("simulate %s: %w", c.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}
