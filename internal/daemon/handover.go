package daemon

import (
	"maps"

	"github.com/qscaled/qscaled/internal/daemon/lease"
	"github.com/qscaled/qscaled/internal/daemon/wallclock"
	"github.com/qscaled/qscaled/internal/store/state"
	"github.com/qscaled/qscaled/scaler"
)

// A pendingOverride is on its way into the lease. No poll sees it until it is there.
type pendingOverride struct {
	pool     string
	override *scaler.Override
}

// restore carries on from the state file. With a lease, what is owed to the notifiers comes with that instead.
func (d *Daemon) restore() {
	saved, err := state.Load(d.disk.dir)
	if err != nil {
		d.log.Warn("starting with no saved state", "error", err)
	}
	d.leaseTerm.Store(saved.LeaseTerm)
	d.adopting.Lock()
	defer d.adopting.Unlock()
	for name, savedPool := range saved.Pools {
		runner := d.pools.Load().byName[name]
		if runner != nil {
			runner.Restore(savedPool)
		} else {
			d.keepForStranger(name, savedPool.Standing)
		}
		if d.elector == nil {
			d.settleDebts(name, savedPool.Standing, runner == nil)
		}
	}
}

// keepForStranger keeps the override of a pool that is not configured here, in case it is elsewhere or again.
func (d *Daemon) keepForStranger(pool string, standing state.Standing) {
	if standing.Override.ActiveAt(wallclock.Now()) {
		d.strangers[pool] = state.Standing{Override: standing.Override}
	}
}

// standings is what the next holder of the lease must know.
func (d *Daemon) standings() lease.Standings {
	d.adopting.Lock()
	defer d.adopting.Unlock()
	all, undelivered := maps.Clone(d.strangers), d.notifier.Load().Undelivered()
	for _, runner := range d.pools.Load().sorted {
		standing := runner.Standing()
		if standing.Undelivered = undelivered[runner.Name()]; d.pending != nil && d.pending.pool == runner.Name() {
			standing.Override = d.pending.override
		}
		if standing.Override != nil || len(standing.Alerts) > 0 {
			all[runner.Name()] = standing
		}
	}
	return all
}

// adopt takes over from the last holder of the lease.
func (d *Daemon) adopt(term int64, inherited lease.Standings) {
	d.adopting.Lock()
	defer d.adopting.Unlock()
	// Only if no other copy has decided since this one are its windows still whole.
	afresh := d.leaseTerm.Swap(term) != term-1
	pools := d.pools.Load()
	for _, runner := range pools.sorted {
		standing := inherited[runner.Name()]
		if inherited == nil {
			standing = runner.Standing()
		}
		runner.Adopt(standing, afresh)
	}
	if inherited != nil {
		clear(d.strangers)
	}
	for name, standing := range inherited {
		gone := pools.byName[name] == nil
		if d.settleDebts(name, standing, gone); gone {
			d.keepForStranger(name, standing)
		}
	}
	d.disk.saveSoon()
}

// snapshot is the state to save, or nil on a standby, whose state is stale and whose directory may be the holder's too.
func (d *Daemon) snapshot() *state.State {
	if d.elector != nil && !d.elector.HeldLast() {
		return nil
	}
	d.adopting.Lock()
	defer d.adopting.Unlock()
	saved := &state.State{LeaseTerm: d.leaseTerm.Load(), Pools: map[string]state.Pool{}}
	for name, standing := range d.strangers {
		saved.Pools[name] = state.Pool{Standing: standing}
	}
	undelivered := d.notifier.Load().Undelivered()
	for _, runner := range d.pools.Load().sorted {
		pool := runner.Save()
		pool.Undelivered = undelivered[runner.Name()]
		saved.Pools[runner.Name()] = pool
	}
	return saved
}
