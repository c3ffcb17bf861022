package daemon

import (
	"maps"

	"github.com/qscaled/qscaled/internal/lease"
	"github.com/qscaled/qscaled/internal/state"
)

// standings is what the next holder of the lease must know.
func (d *Daemon) standings() lease.Standings {
	d.adopting.Lock()
	defer d.adopting.Unlock()
	all := lease.Standings{}
	maps.Copy(all, d.strangers)
	for _, runner := range d.pools.Load().sorted {
		if standing := runner.Standing(); standing.Override != nil || len(standing.Alerts) > 0 {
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
	d.strangers = lease.Standings{}
	for name, standing := range inherited {
		if pools.byName[name] == nil && standing.Override.ActiveAt(d.started) {
			d.strangers[name] = state.Standing{Override: standing.Override}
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
	for _, runner := range d.pools.Load().sorted {
		saved.Pools[runner.Name()] = runner.Save()
	}
	return saved
}
