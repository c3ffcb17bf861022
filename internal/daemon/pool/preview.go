package pool

import (
	"context"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/daemon/alert"
	"github.com/qscaled/qscaled/scaler"
)

// Preview reads the queue and the target once and decides, as a first poll would. It changes nothing,
// needs no Host and leaves the adapters open.
func Preview(ctx context.Context, options Options) (*api.Pool, error) {
	options.Host = nobody{}
	r, err := New(options)
	if err != nil {
		return nil, err
	}
	reading := r.readQueue(ctx)
	r.readTarget(ctx)
	o, _ := r.preview(r.observe(reading))
	r.publish(o, reading.AgeIsLowerBound)
	return r.View(false), ctx.Err()
}

type nobody struct{}

func (nobody) MayActUntil() (time.Time, bool)                { return time.Time{}, false }
func (nobody) Decided(*scaler.Observation, *scaler.Decision) {}
func (nobody) Changed(string, api.Change)                    {}
func (nobody) Alerted(string, alert.Transition, time.Time)   {}
func (nobody) SaveSoon()                                     {}
