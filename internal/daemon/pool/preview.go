package pool

import (
	"context"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/store/state"
)

// Preview reads the queue and the target and decides, as a first poll would, and gives every warning.
// It changes nothing, needs no Host and leaves the adapters open.
func Preview(ctx context.Context, options Options) (*api.Pool, error) {
	options.Adapters = options.Adapters.Guarded()
	r, err := New(options)
	if err != nil {
		return nil, err
	}
	read := func() {
		reading := r.readQueue(ctx)
		r.readTarget(ctx)
		o, _ := r.preview(r.observe(reading))
		r.record(o, reading.AgeIsLowerBound, func(state.Transition) {})
	}
	read()
	for i, a := range r.warnings.advisors {
		// A source that cannot be read may know why. A target does not.
		if a.adapter != nil && (i < len(r.adapters.Sources) || a.readable()) {
			if a.advice, err = a.ask(ctx, r.config.Timeout); err != nil {
				a.sentences = append(a.sentences, "could not be checked in full: "+errorText(err))
			}
		}
	}
	// Figures that load in the background, as CloudWatch's do, have arrived by the time Advise returns.
	if q, w := r.last.seen.Queue, r.last.seen.Workers; q != nil && w != nil && (q.OldestAgeEstimated || q.InFlightPartial || w.Ready > 0 && w.CPUPercent == nil) {
		advisors := r.warnings.advisors
		// A new Runner decides as a first poll would.
		if r, err = New(options); err != nil {
			return nil, err
		}
		r.warnings.advisors = advisors
		read()
	}
	r.warnings.current.Store(new(r.listWarnings(true)))
	return r.View(false), ctx.Err()
}
