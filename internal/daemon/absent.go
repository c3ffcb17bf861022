package daemon

import (
	"maps"
	"time"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon/lease"
	"github.com/qscaled/qscaled/internal/daemon/pool"
	"github.com/qscaled/qscaled/internal/store/state"
)

// departedKeptFor lets a workload be taken down and brought up again without its pool forgetting what it had learnt.
const departedKeptFor = time.Hour

// A departed pool is one that discovery no longer finds.
type departed struct {
	saved *state.Pool
	since time.Time
}

func (d *Daemon) isSkipped(name string) bool {
	d.adopting.Lock()
	defer d.adopting.Unlock()
	_, isSkipped := d.skipped[name]
	return isSkipped
}

// resume gives a pool that was not running what has been kept for it. Hold adopting.
func (d *Daemon) resume(runner *pool.Runner) {
	name := runner.Name()
	if saved, wasSkipped := d.skipped[name]; wasSkipped {
		runner.Restore(saved)
	} else if gone, hadDeparted := d.departed[name]; hadDeparted {
		runner.Restore(*gone.saved)
	}
	if handover, wasAwaited := d.awaitedAlerts()[name]; wasAwaited {
		runner.Adopt(handover, false)
	}
	delete(d.skipped, name)
	delete(d.departed, name)
}

// keepAbsent keeps what the discovered pools that have left had learnt, and lets go of the pools that are no longer expected. Hold changing and adopting.
func (d *Daemon) keepAbsent(c *config.Config, left []*pool.Runner, after *poolSet) {
	d.awaitingListing, d.awaitingFiles = !d.discovery.complete, len(c.Failed) > 0
	for _, runner := range left {
		name, place := runner.Name(), runner.Config().DiscoveredIn
		if place == "" || after.byName[name] != nil {
			continue
		}
		saved := runner.Save()
		saved.Handover = state.Handover{}
		// Unless its place has listed it as gone, its workers are still there.
		if _, watched := d.discovery.watches[place]; !watched || d.discovery.last.Unscaled(name) {
			d.skipped[name] = saved
		} else {
			d.departed[name] = departed{&saved, time.Now()}
		}
	}
	maps.DeleteFunc(d.departed, func(_ string, gone departed) bool { return time.Since(gone.since) > departedKeptFor })
	if !d.awaitingPools() {
		maps.DeleteFunc(d.skipped, func(name string, _ state.Pool) bool { return !d.discovery.last.Unscaled(name) })
	}
}

// awaitingPools reports whether pools that are not running may yet come back. Hold adopting.
func (d *Daemon) awaitingPools() bool { return d.awaitingListing || d.awaitingFiles }

// awaitedAlerts holds the firing alerts of pools that a listing or a mended file may yet bring back. It is never changed.
func (d *Daemon) awaitedAlerts() lease.Handovers {
	if awaited := d.awaited.Load(); awaited != nil {
		return *awaited
	}
	return nil
}

// awaitAlerts replaces the awaited alerts by those in held that no running pool has taken, or by none once no pool is awaited. Hold adopting.
func (d *Daemon) awaitAlerts(held lease.Handovers) {
	awaited := lease.Handovers{}
	for name, handover := range held {
		if d.awaitingPools() && len(handover.Alerts) > 0 && d.pools.Load().byName[name] == nil {
			// The override is kept with the unconfigured ones.
			handover.Override, handover.Undelivered = nil, nil
			awaited[name] = handover
		}
	}
	d.awaited.Store(&awaited)
}
