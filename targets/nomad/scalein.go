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
)

// scaleInWhenIdle goes as far towards replicas as stops no busy worker, and is
// blocked for the rest of the way until the probe's deadline.
func (t *target) scaleInWhenIdle(ctx context.Context, replicas int, reason string) error {
	waited, patience := t.idleWait.Attempt(t.now()), t.probe.Patience()
	if waited == 0 {
		t.addresses = map[string]string{}
	}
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
		t.idleWait.End()
		return nil
	}
	return fmt.Errorf("%w: holding at %s: %s, and Nomad could stop it next; going ahead anyway in %s",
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

	surplus := max(0, len(slots)-replicas)
	candidates := slots[:atRisk(slots, surplus)]
	idle, err := t.countLeadingIdle(ctx, candidates)
	if err != nil || idle == len(candidates) {
		return replicas, "", err
	}
	surplus = min(surplus, idle)
	for atRisk(slots, surplus) > idle {
		surplus--
	}
	busy := slots[idle]
	obstacle = busy.Name + " is busy or not answering"
	if address, known := t.addresses[busy.ID]; known && address == "" {
		obstacle = fmt.Sprintf("%s has no port %q to probe", busy.Name, t.probe.Port)
	}
	return len(slots) - surplus, obstacle, nil
}

// atRisk is how many of the slots, sorted from the highest index, Nomad may
// choose among to stop n. It takes the n highest names, which two allocations
// can share. If those hold too few live ones, Nomad before 2.0.4 makes up the number at random.
func atRisk(slots []allocation, n int) int {
	names, live, end := 0, 0, 0
	for ; end < len(slots); end++ {
		if end == 0 || slots[end].index() != slots[end-1].index() {
			if names++; names > n {
				break
			}
		}
		if !slots[end].ended() {
			live++
		}
	}
	if live < n {
		return len(slots)
	}
	return end
}

// countLeadingIdle stops at the first allocation that may be busy, or that there was no time to probe.
func (t *target) countLeadingIdle(ctx context.Context, allocations []allocation) (count int, err error) {
	for batch := range slices.Chunk(allocations, probeBatch) {
		addresses, err := t.probeAddresses(ctx, batch)
		if err != nil && ctx.Err() == nil {
			return 0, err
		}
		for i, idle := range t.probe.Idle(ctx, addresses) {
			if !idle && batch[i].mayBeWorking() {
				return count, nil
			}
			count++
		}
	}
	return count, nil
}

// probeAddresses leaves "" for an allocation that needs no probe or, after an error, was not looked up.
func (t *target) probeAddresses(ctx context.Context, batch []allocation) ([]string, error) {
	addresses := make([]string, len(batch))
	for i, alloc := range batch {
		if !alloc.mayBeWorking() {
			continue
		}
		if _, known := t.addresses[alloc.ID]; !known {
			placed, err := t.api.placement(ctx, alloc.ID)
			if err != nil {
				return addresses, err
			}
			t.addresses[alloc.ID] = placed.address(t.probe.Port)
		}
		addresses[i] = t.addresses[alloc.ID]
	}
	return addresses, nil
}
