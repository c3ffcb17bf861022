package nomad

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler"
)

const (
	probeBatch = 16
	// probeBudget leaves the rest of a call's time for the write.
	probeBudget = 2 * time.Second
	// A wait is over once the pool has been read for this long with no wish to scale down, or not read for staleWait.
	abandonedWait = time.Minute
	staleWait     = time.Hour
)

// An idleWait is a scale-down that is waiting for busy workers. The zero value is none.
type idleWait struct {
	since, lastAttempt time.Time
	// firstRead is the first Read after the last attempt.
	firstRead time.Time
	// addresses saves looking up the same allocations on every poll.
	addresses map[string]string
}

func (w *idleWait) noteRead(now time.Time) {
	if w.firstRead.IsZero() {
		w.firstRead = now
	}
}

// attempt returns how long the scale-down has been wanted.
func (w *idleWait) attempt(now time.Time) time.Duration {
	abandoned := !w.firstRead.IsZero() && now.Sub(w.firstRead) > abandonedWait
	if w.since.IsZero() || abandoned || now.Sub(w.lastAttempt) > staleWait {
		*w = idleWait{since: now, addresses: map[string]string{}}
	}
	w.lastAttempt, w.firstRead = now, time.Time{}
	return now.Sub(w.since)
}

// scaleInWhenIdle goes as far towards replicas as stops no busy worker, and is
// blocked for the rest of the way until the probe's deadline.
func (t *target) scaleInWhenIdle(ctx context.Context, replicas int, reason string) error {
	waited, patience := t.idleWait.attempt(t.now()), t.probe.Patience()
	count, obstacle := replicas, ""
	if waited >= patience {
		reason = fmt.Sprintf("after waiting %s for idle workers: %s", prose.Duration(waited), reason)
	} else {
		var err error
		if count, obstacle, err = t.lowestIdleCount(ctx, replicas); err != nil {
			return err
		}
	}
	if count < t.status.desired {
		if err := t.write(ctx, count, reason); err != nil {
			return err
		}
	}
	if count == replicas {
		t.idleWait = idleWait{}
		return nil
	}
	return fmt.Errorf("%w: holding at %s: %s, and Nomad would stop it next; going ahead anyway in %s",
		scaler.ErrBlocked, prose.Plural(min(count, t.status.desired), "worker"), obstacle, prose.Duration(patience-waited))
}

// lowestIdleCount probes from the highest name index down, which is the order
// in which Nomad stops allocations, as far as the first that may be busy.
func (t *target) lowestIdleCount(ctx context.Context, replicas int) (count int, obstacle string, err error) {
	budget := probeBudget
	if deadline, ok := ctx.Deadline(); ok {
		budget = min(budget, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, budget)
	defer cancel()

	slots, err := t.api.allocations(ctx)
	if err != nil {
		return 0, "", err
	}
	slots = slices.DeleteFunc(slots, func(alloc allocation) bool { return alloc.TaskGroup != t.status.group })
	if len(slots) < t.status.placed {
		return 0, "", fmt.Errorf("%w: the allocations of job %q changed since it was read", scaler.ErrBlocked, t.api.job)
	}
	slices.SortFunc(slots, func(a, b allocation) int { return cmp.Compare(b.index(), a.index()) })

	for batch := range slices.Chunk(victims(slots, replicas), probeBatch) {
		addresses, err := t.probeAddresses(ctx, batch)
		if err != nil && ctx.Err() == nil {
			return 0, "", err
		}
		for i, idle := range t.probe.Idle(ctx, addresses) {
			alloc := batch[i]
			if idle || !alloc.mayBeWorking() {
				continue
			}
			obstacle = alloc.Name + " is busy or not answering"
			if address, known := t.idleWait.addresses[alloc.ID]; known && address == "" {
				obstacle = fmt.Sprintf("%s has no port %q to probe", alloc.Name, t.probe.Port)
			}
			above := slices.IndexFunc(slots, func(other allocation) bool { return other.index() == alloc.index() })
			return len(slots) - above, obstacle, nil
		}
	}
	return replicas, "", nil
}

// victims are the first of the sorted slots, which a count of replicas has no
// place for. Of two with one index, Nomad may stop either.
func victims(slots []allocation, replicas int) []allocation {
	n := max(0, len(slots)-replicas)
	for n > 0 && n < len(slots) && slots[n].index() == slots[n-1].index() {
		n++
	}
	return slots[:n]
}

// probeAddresses leaves "" for an allocation that needs no probe or, after an error, was not looked up.
func (t *target) probeAddresses(ctx context.Context, batch []allocation) ([]string, error) {
	addresses := make([]string, len(batch))
	for i, alloc := range batch {
		if !alloc.mayBeWorking() {
			continue
		}
		if _, known := t.idleWait.addresses[alloc.ID]; !known {
			placed, err := t.api.placement(ctx, alloc.ID)
			if err != nil {
				return addresses, err
			}
			t.idleWait.addresses[alloc.ID] = placed.address(t.probe.Port)
		}
		addresses[i] = t.idleWait.addresses[alloc.ID]
	}
	return addresses, nil
}
