package ecs

import (
	"context"
	"time"
)

// These keep the calls that may hang within the connection budget. Beyond it, calls are
// cut off and repeated, and the repeats would use up the account's request rate.
const (
	// maxRetries bounds the shared calls under way for names that got no answer. When all heal, these end quickly.
	maxRetries = 2
	// retrySpacing is the least time for which one of those counts if it is not answered. That leaves most turns to probes.
	retrySpacing = time.Second
	// maxWaitingProbes bounds the first probes in the rate limit's queue, where they delay healthy reads.
	maxWaitingProbes = 1
	// maxPatientProbes may go on when they are overdue, so that a name that is only slow is still read.
	maxPatientProbes = 2
)

// An outcome is what is known of a key since it was last answered.
type outcome int

const (
	answered outcome = iota
	// hungInCompany may be the fault of another name in the same call.
	hungInCompany
	hungAlone
)

// A probe asks for one name by itself, to learn whether it hangs or only shares calls with names that do.
type probe struct {
	// first is set until the name has hung alone. A first probe takes an ordinary turn, and others only a spare one.
	first bool
	// late fires when the reader has too little time left for the probe to become overdue, and so to show anything.
	late <-chan time.Time
}

func (p *pacer) newProbe(reader context.Context, key string) *probe {
	probe := &probe{first: p.last(key) != hungAlone}
	if deadline, ok := reader.Deadline(); ok {
		probe.late = time.After(time.Until(deadline) - leastPatience*3/2)
	}
	return probe
}

// endRetry makes room for the next retry. If call has ended, its readers gave up before an answer came.
func (p *pacer) endRetry(call context.Context, began time.Time) {
	if call.Err() != nil {
		time.AfterFunc(retrySpacing-time.Since(began), p.retries.leave)
		return
	}
	p.retries.leave()
}

// A semaphore admits as many callers as its capacity, in the order in which they came.
type semaphore chan struct{}

func (s semaphore) enter(ctx context.Context, giveUp <-chan time.Time) bool {
	select {
	case s <- struct{}{}:
		return true
	case <-giveUp:
	case <-ctx.Done():
	}
	return false
}

func (s semaphore) tryEnter() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}

func (s semaphore) leave() { <-s }
