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

// restore carries on from the state file. With a lease, undelivered alerts come from the lease instead.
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
			d.keepUnconfiguredOverride(name, savedPool.Handover)
		}
		if d.elector == nil {
			d.resendAlerts(name, savedPool.Handover, runner == nil)
		}
	}
}

// keepUnconfiguredOverride keeps the override of a pool that is not configured here, in case it is elsewhere or again.
func (d *Daemon) keepUnconfiguredOverride(pool string, handover state.Handover) {
	if handover.Override.ActiveAt(wallclock.Now()) {
		d.unconfiguredOverrides[pool] = state.Handover{Override: handover.Override}
	}
}

// handovers is what the next holder of the lease must know.
func (d *Daemon) handovers() lease.Handovers {
	d.adopting.Lock()
	defer d.adopting.Unlock()
	all, undelivered := maps.Clone(d.unconfiguredOverrides), d.notifier.Load().Undelivered()
	for _, runner := range d.pools.Load().sorted {
		handover := runner.Handover()
		if handover.Undelivered = undelivered[runner.Name()]; d.pending != nil && d.pending.pool == runner.Name() {
			handover.Override = d.pending.override
		}
		if handover.Override != nil || len(handover.Alerts) > 0 {
			all[runner.Name()] = handover
		}
	}
	return all
}

// adopt takes over from the last holder of the lease.
func (d *Daemon) adopt(term int64, inherited lease.Handovers) {
	d.adopting.Lock()
	defer d.adopting.Unlock()
	// Only if no other copy has decided since this one are its windows still whole.
	resetWindows := d.leaseTerm.Swap(term) != term-1
	pools := d.pools.Load()
	for _, runner := range pools.sorted {
		handover := inherited[runner.Name()]
		if inherited == nil {
			handover = runner.Handover()
		}
		runner.Adopt(handover, resetWindows)
	}
	if inherited != nil {
		clear(d.unconfiguredOverrides)
	}
	for name, handover := range inherited {
		gone := pools.byName[name] == nil
		if d.resendAlerts(name, handover, gone); gone {
			d.keepUnconfiguredOverride(name, handover)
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
	for name, handover := range d.unconfiguredOverrides {
		saved.Pools[name] = state.Pool{Handover: handover}
	}
	undelivered := d.notifier.Load().Undelivered()
	for _, runner := range d.pools.Load().sorted {
		pool := runner.Save()
		pool.Undelivered = undelivered[runner.Name()]
		saved.Pools[runner.Name()] = pool
	}
	return saved
}
