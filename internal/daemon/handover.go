package daemon

import (
	"maps"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/daemon/lease"
	"github.com/qscaled/qscaled/internal/store/state"
	"github.com/qscaled/qscaled/scaler"
)

// pendingOverrides, by pool, are on their way into the lease. No poll sees them until they are there.
type pendingOverrides map[string]*scaler.Override

// restore carries on from the state file. With a lease, the overrides and alerts wait until this copy wins it.
func (d *Daemon) restore(saved state.State) {
	d.leaseTerm.Store(saved.LeaseTerm)
	d.adopting.Lock()
	defer d.adopting.Unlock()
	own := lease.Inheritance{Pools: lease.Handovers{}, Outbox: saved.Outbox}
	d.skipped, d.departed, d.awaitingListing = map[string]state.Pool{}, map[string]departed{}, len(d.config.Discover) > 0
	d.awaitingFiles = len(d.config.Failed) > 0
	d.restoreConfigAlert(saved)
	d.discovery.alarm.firing.Store(saved.DiscoveryAlert)
	for name, savedPool := range saved.Pools {
		if own.Pools[name] = savedPool.Handover; d.pools.Load().byName[name] != nil {
			d.pools.Load().byName[name].Restore(savedPool)
		} else if d.awaitingPools() && savedPool.History != nil {
			savedPool.Handover = state.Handover{}
			d.skipped[name] = savedPool
		}
	}
	d.configureBudgets(d.config, d.pools.Load(), saved.BudgetUnits)
	if d.elector == nil {
		d.takeOver(own, false)
		return
	}
	d.beforeLease = &own
	d.leaseAlarm.Store(saved.LeaseAlert)
}

// adopt takes over from the last holder of the lease.
func (d *Daemon) adopt(term int64, inherited lease.Inheritance, afterRival bool) {
	d.adopting.Lock()
	defer d.adopting.Unlock()
	d.beforeLease = nil
	d.ledger.Forget()
	// Only if no other copy has decided since this one are its windows still whole.
	// The term alone cannot tell: in a shared directory, the one that was loaded may be the holder's.
	d.takeOver(inherited, d.leaseTerm.Swap(term) != term-1 || afterRival)
	d.disk.saveEverythingSoon()
	d.record(api.Event{Kind: api.EventStart, Message: "this copy took the lease, and now scales the pools"})
}

func (d *Daemon) takeOver(inherited lease.Inheritance, fromAnotherCopy bool) {
	runners := d.pools.Load().sorted
	for _, runner := range runners {
		runner.Adopt(inherited.Pools[runner.Name()], fromAnotherCopy)
	}
	if fromAnotherCopy {
		for name, saved := range d.skipped {
			// With no policy to match, its windows start over as the others' do.
			saved.Policy = ""
			d.skipped[name] = saved
		}
		for _, gone := range d.departed {
			gone.saved.Policy = ""
		}
	}
	d.followsAnotherCopy = fromAnotherCopy
	d.awaitAlerts(inherited.Pools)
	d.placeOverrides(inherited.Pools, runners, fromAnotherCopy)
	d.resumeNotifying(inherited)
}

// inheritance is what the next holder of the lease must know.
func (d *Daemon) inheritance() lease.Inheritance {
	d.adopting.Lock()
	defer d.adopting.Unlock()
	if d.beforeLease != nil {
		return *d.beforeLease
	}
	return d.collect(d.pending)
}

// collect gathers the overrides, the alerts and the outbox. Hold adopting.
func (d *Daemon) collect(pending pendingOverrides) lease.Inheritance {
	all := lease.Inheritance{Pools: maps.Clone(d.unconfiguredOverrides)}
	for name, awaited := range d.awaitedAlerts() {
		kept := all.Pools[name]
		awaited.Override, awaited.TargetID, awaited.TargetName = kept.Override, kept.TargetID, kept.TargetName
		all.Pools[name] = awaited
	}
	for _, runner := range d.pools.Load().sorted {
		handover := runner.Handover()
		if override, isPending := pending[runner.Name()]; isPending {
			now := handover
			handover = runner.HandoverOf(override)
			handover.Alerts, handover.Labels = now.Alerts, now.Labels
		}
		if handover.Override != nil || len(handover.Alerts) > 0 {
			all.Pools[runner.Name()] = handover
		}
	}
	// The outbox is read last, so that a transition between the two readings can be repeated but not lost.
	all.Outbox = d.notifier.Outbox()
	markUndelivered(all)
	return all
}

// snapshot is the state to save, or nil on a standby, whose state is stale and whose directory may be the holder's too.
func (d *Daemon) snapshot(due unsaved) *state.State {
	if d.elector != nil && !d.elector.HeldLast() {
		return nil
	}
	d.adopting.Lock()
	defer d.adopting.Unlock()
	saved := &state.State{LeaseTerm: d.leaseTerm.Load(), Pools: map[string]state.Pool{}, LeaseAlert: d.leaseAlarm.Load()}
	for _, runner := range d.pools.Load().sorted {
		if due.everything || due.scalers[runner.Name()] {
			pool := runner.SaveRecent()
			pool.Handover = state.Handover{}
			saved.Pools[runner.Name()] = pool
		}
	}
	if due.everything {
		maps.Copy(saved.Pools, d.skipped)
	}
	all := d.collect(nil)
	for name, handover := range all.Pools {
		pool := saved.Pools[name]
		pool.Handover = handover
		saved.Pools[name] = pool
	}
	saved.Outbox, saved.BudgetUnits = all.Outbox, d.ledger.Holdings()
	saved.ConfigAlert, saved.FailedFiles = d.configAlarm.Load(), d.audience.following(configAlertID)
	saved.DiscoveryAlert = d.discovery.alarm.firing.Load()
	return saved
}
