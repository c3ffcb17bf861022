// Package preflight lets an adapter say, with no write, what would go wrong with a change.
package preflight

import (
	"context"
	"time"
)

// A Source can see what would stop working if its pool had no workers.
type Source interface {
	// AdviseOnZero is like scaler.Advisor's Advise, but is called only for a pool whose min is 0.
	AdviseOnZero(ctx context.Context) []string
}

// A Target can foresee some of the ways in which Scale would fail.
type Target interface {
	// Preflight is called after a Read, and changes nothing.
	Preflight(ctx context.Context, replicas int) Result
}

// A Result is what reads alone can show. The zero value is that they show nothing.
type Result struct {
	// Obstacle says what keeps the count from being reached until a person acts, and what to do about it.
	Obstacle string
	// Stalled says that the obstacle also holds back workers that have already been asked for.
	Stalled bool
	// Permitted is set where the credentials are known to allow scaling.
	Permitted bool
}

// A Stopper is a target that knows how long a worker has to finish its jobs.
type Stopper interface {
	// Grace does no I/O, and is as of the last Advise. It is nil if that is unknown or unlimited, or if only idle workers are stopped.
	Grace() *Grace
}

// A Grace is the time from telling a worker to stop until killing it.
type Grace struct {
	Timeout time.Duration
	// Setting sets the timeout, and Otherwise is what to do if that cannot be raised enough.
	Setting, Otherwise string
}

type routineKey struct{}

// Routine marks a call of Advise as one of the daemon's, which repeats for every pool.
func Routine(ctx context.Context) context.Context { return context.WithValue(ctx, routineKey{}, true) }

// IsRoutine reports whether Advise should leave out costly searches, and what is also true at times of a healthy pool.
func IsRoutine(ctx context.Context) bool { return ctx.Value(routineKey{}) != nil }
