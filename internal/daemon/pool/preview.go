package pool

import (
	"context"

	"github.com/qscaled/qscaled/internal/api"
)

// Preview reads the queue and the target once and decides, as a first poll would. It changes nothing,
// needs no Host and leaves the adapters open.
func Preview(ctx context.Context, options Options) (*api.Pool, error) {
	r, err := New(options)
	if err != nil {
		return nil, err
	}
	reading := r.readQueue(ctx)
	r.readTarget(ctx)
	o, _ := r.preview(r.observe(reading))
	r.record(o, reading.AgeIsLowerBound)
	return r.View(false), ctx.Err()
}
