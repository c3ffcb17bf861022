package pool

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/qscaled/qscaled/internal/daemon/guard"
	"github.com/qscaled/qscaled/internal/daemon/queues"
	"github.com/qscaled/qscaled/scaler"
)

// Adapters are a pool's sources and its target.
type Adapters struct {
	Sources      []queues.Source
	Target       scaler.Target
	TargetLabel  string
	TargetGuard  *guard.Guard
	TargetTraits TargetTraits
}

// TargetTraits are what a pool's messages need to know of its target. They change no decision.
type TargetTraits struct {
	// Probes says that a scale-down asks the workers whether they are busy.
	Probes bool
	// CountsLive says that the count is that of the live workers, so it falls when one of them fails.
	CountsLive bool
	// AdvisesFromRead says that its advice comes from its last read, so asking often costs nothing.
	AdvisesFromRead bool
}

// Guarded gives a Guard to each adapter that has none. Every call to an adapter goes through its Guard.
func (a Adapters) Guarded() Adapters {
	a.Sources, a.TargetGuard = slices.Clone(a.Sources), cmp.Or(a.TargetGuard, guard.New("the target"))
	for i, source := range a.Sources {
		a.Sources[i] = source.Guarded()
	}
	return a
}

// Close closes whichever adapters are open. It takes no longer than guard.Grace.
func (a Adapters) Close() error {
	a = a.Guarded()
	errs := make([]error, len(a.Sources)+1)
	var closing sync.WaitGroup
	for i, source := range a.Sources {
		closing.Go(func() { errs[i] = source.Guard.Close(source) })
	}
	if a.Target != nil {
		errs[len(a.Sources)] = a.TargetGuard.Close(a.Target)
	}
	closing.Wait()
	return errors.Join(errs...)
}

// busyFor is how long the oldest call under way has taken.
func (a Adapters) busyFor() time.Duration {
	longest := a.TargetGuard.BusyFor()
	for _, source := range a.Sources {
		longest = max(longest, source.Guard.BusyFor())
	}
	return longest
}
