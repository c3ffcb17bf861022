package discover

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/workload"
	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

// A workload's author chooses much of the text that reports a refusal.
const longestName, longestReason = 200, 600

// An Admitted pool is one that runs.
type Admitted struct {
	Pool  config.Pool
	Table config.Discover
	// Declaration is the one in force, which is not the latest if that was refused.
	Declaration workload.Workload
}

// A Result is what came of some listings.
type Result struct {
	// Pools is by name.
	Pools map[string]Admitted
	// Places has an entry for each [[discover]] table.
	Places []api.Discovery
	// refused has each pool whose declaration was refused, and is true if no pool scales its workers.
	refused map[string]bool
}

// Refuses reports whether the pool's latest declaration was refused.
func (r Result) Refuses(pool string) bool {
	_, refused := r.refused[pool]
	return refused
}

// Unscaled reports whether a refusal has left the pool's workers with no pool to scale them.
func (r Result) Unscaled(pool string) bool { return r.refused[pool] }

// Admit decides which declared pools run beside c's own. The listings are by place, and running is the last Result's Pools.
// It calls open last of all for each pool, which then runs unless that fails.
func Admit(c *config.Config, listings map[string]Listing, running map[string]Admitted, open func(config.Pool) error) Result {
	a := admission{Result: Result{Pools: map[string]Admitted{}, refused: map[string]bool{}}, roster: config.NewRoster(c), open: open}
	var candidates []candidate
	hasTable := map[string]bool{}
	for _, table := range c.Discover {
		hasTable[table.Place] = true
	}
	a.Places = make([]api.Discovery, len(c.Discover))
	for i, table := range c.Discover {
		listing := listings[table.Place]
		a.Places[i] = api.Discovery{Place: table.Place, Listed: listing.Listed, Error: listing.Error, TurnedEmpty: listing.TurnedEmpty}
		for _, w := range listing.Workloads {
			// A table for all must not lend its limits to a workload whose own table has refused it, or is slower to list it.
			if w.Place != table.Place && hasTable[w.Place] {
				continue
			}
			next := newCandidate(table, w)
			next.place = &a.Places[i]
			if last := running[next.Pool.Name]; last.Pool.DiscoveredIn == table.Place {
				next.last = &last
			}
			candidates = append(candidates, next)
		}
	}

	// No pool may push out one that runs, so the running pools first take their room as they were declared before.
	for i, next := range candidates {
		if next.last != nil && !next.Declaration.Contested {
			candidates[i].kept = a.keep(next)
		}
	}
	for _, next := range candidates {
		a.consider(next)
	}
	for i := range a.Places {
		slices.SortFunc(a.Places[i].Refused, func(a, b api.Refusal) int { return cmp.Compare(a.Pool, b.Pool) })
	}
	return a.Result
}

type candidate struct {
	Admitted
	err   error
	place *api.Discovery
	// last is how the pool runs now, and kept is how it would go on under its old declaration.
	last, kept *Admitted
}

func newCandidate(table config.Discover, w workload.Workload) candidate {
	pool, err := table.Pool(w)
	return candidate{Admitted: Admitted{pool, table, w}, err: err}
}

type admission struct {
	Result
	roster *config.Roster
	open   func(config.Pool) error
}

// keep reads a running pool's old declaration under the present configuration, so that a changed password or a lowered limit applies to it too.
func (a admission) keep(next candidate) *Admitted {
	old := next
	if !next.last.Declaration.Equal(next.Declaration) {
		old = newCandidate(next.Table, next.last.Declaration)
	}
	if old.err != nil || a.checkRoom(next, old.Pool) != nil {
		return nil
	}
	a.add(next, old.Pool)
	return &old.Admitted
}

func (a admission) consider(next candidate) {
	if next.kept != nil {
		a.remove(next, next.kept.Pool)
	}
	err := next.err
	if err == nil {
		err = a.checkRoom(next, next.Pool)
	}
	if err == nil {
		err = a.open(next.Pool)
	}
	runs := &next.Admitted
	if err != nil {
		if runs = next.kept; runs != nil && a.open(runs.Pool) != nil {
			runs = nil
		}
		a.refused[next.Pool.Name] = runs == nil && !a.roster.Scales(next.Pool)
		reason := secret.ScrubText(strings.ReplaceAll(err.Error(), "\n", "; "))
		next.place.Refused = append(next.place.Refused, api.Refusal{
			Pool: fmt.Sprintf("%.*s", longestName, next.Pool.Name), Reason: fmt.Sprintf("%.*s", longestReason, reason), Running: runs != nil,
		})
	}
	if runs != nil {
		a.add(next, runs.Pool)
		a.Pools[runs.Pool.Name] = *runs
	}
}

func (a admission) checkRoom(next candidate, pool config.Pool) error {
	if err := a.roster.Check(pool); err != nil {
		return err
	}
	if next.place.Pools >= next.Table.MaxPools {
		return fmt.Errorf("the [[discover]] table has all the pools that it allows: raise its max_pools from %d", next.Table.MaxPools)
	}
	return nil
}

func (a admission) add(next candidate, pool config.Pool) {
	a.roster.Add(pool)
	next.place.Pools++
}

func (a admission) remove(next candidate, pool config.Pool) {
	a.roster.Remove(pool)
	next.place.Pools--
}
