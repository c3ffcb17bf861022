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

// Compare runs each candidate on the same messages.
func Compare(ctx context.Context, scenario Scenario, candidates []Candidate) ([]Outcome, error) {
	outcomes := make([]Outcome, len(candidates))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 4))
	for i, c := range candidates {
		group.Go(func() error {
			s := scenario
			s.Concurrency, s.Interval, s.LateAfter = cmp.Or(c.Concurrency, s.Concurrency), cmp.Or(c.Interval, s.Interval), cmp.Or(c.LateAfter, s.LateAfter)
			s = s.withDefaults(c.Policy)
			c.Concurrency, c.Interval, c.LateAfter = s.Concurrency, s.Interval, s.LateAfter
			result, err := Run(ctx, s, c.Policy)
			if err != nil {
				return fmt.Errorf("simulate %s: %w", c.Name, err)
			}
			outcomes[i] = Outcome{c, result}
			return nil
		})
	}
	return outcomes, group.Wait()
}
