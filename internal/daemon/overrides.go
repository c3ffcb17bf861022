package daemon

import (
	"maps"
	"slices"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/daemon/lease"
	"github.com/qscaled/qscaled/internal/daemon/pool"
	"github.com/qscaled/qscaled/internal/daemon/wallclock"
	"github.com/qscaled/qscaled/internal/store/state"
	"github.com/qscaled/qscaled/scaler"
)

// A placement hands overrides to the pools that now scale their workers.
type placement struct {
	// unplaced is by the name of the pool that had the override.
	unplaced lease.Handovers
	placed   map[*pool.Runner]*scaler.Override
}

// place gives each unplaced override to the pool that find returns, unless that has one, and reports the move.
func (p placement) place(find func(name string, held state.Handover) *pool.Runner, report func(name string, to *pool.Runner)) {
	for _, name := range slices.Sorted(maps.Keys(p.unplaced)) {
		if runner := find(name, p.unplaced[name]); runner != nil && p.placed[runner] == nil {
			p.placed[runner] = p.unplaced[name].Override
			delete(p.unplaced, name)
			report(name, runner)
		}
	}
}

// placeOverrides replaces the runners' overrides, and keeps the rest in case their workers are configured elsewhere or again.
// Another copy may reach the same workers at another address, so for its overrides the workers' name is enough. Hold adopting.
func (d *Daemon) placeOverrides(held lease.Handovers, runners []*pool.Runner, fromAnotherCopy bool) {
	p := placement{maps.Clone(held), map[*pool.Runner]*scaler.Override{}}
	maps.DeleteFunc(p.unplaced, func(_ string, h state.Handover) bool { return !h.Override.ActiveAt(wallclock.Now()) })
	byName, byID, byTargetName := map[string]*pool.Runner{}, map[string]*pool.Runner{}, map[string][]*pool.Runner{}
	for _, runner := range runners {
		id, name := runner.Target()
		byName[runner.Name()], byID[id], byTargetName[name] = runner, runner, append(byTargetName[name], runner)
	}
	logMove := func(name string, to *pool.Runner) {
		if name != to.Name() {
			d.log.Info("the override follows its workers to another pool", "pool", to.Name(), "from", name)
			d.record(overrideEvent(to, p.placed[to], api.Author{By: "qscaled", Reason: "the override followed its workers from pool " + name}))
		}
	}

	p.place(func(name string, h state.Handover) *pool.Runner {
		if h.TargetID == "" {
			return byName[name]
		}
		return byID[h.TargetID]
	}, logMove)
	p.place(func(name string, h state.Handover) *pool.Runner {
		switch alike := byTargetName[h.TargetName]; {
		case !fromAnotherCopy || h.TargetName == "":
		case slices.Contains(alike, byName[name]):
			return byName[name]
		case len(alike) == 1:
			return alike[0]
		}
		return nil
	}, logMove)
	p.place(func(name string, _ state.Handover) *pool.Runner { return byName[name] }, func(_ string, to *pool.Runner) {
		p.placed[to] = &scaler.Override{Until: p.placed[to].Until}
		d.log.Warn("the pool has a new target, and its override was set for other workers, so it is now paused: resume it, or pin it again", "pool", to.Name())
		d.record(overrideEvent(to, p.placed[to], api.Author{By: "qscaled", Reason: "the pool has a new target, and its override was set for other workers"}))
	})

	for _, runner := range runners {
		runner.SetOverride(p.placed[runner])
	}
	clear(d.unconfiguredOverrides)
	for name, h := range p.unplaced {
		if byName[name] != nil {
			name += "@" + h.TargetID // The pool of that name has taken another's override.
		}
		kept := state.Handover{Override: h.Override, TargetID: h.TargetID}
		if d.awaitingListing {
			kept.TargetName = h.TargetName
		}
		d.unconfiguredOverrides[name] = kept
	}
}
