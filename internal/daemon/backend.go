package daemon

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/daemon/lease"
	"github.com/qscaled/qscaled/internal/daemon/pool"
	"github.com/qscaled/qscaled/internal/daemon/wallclock"
	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/setting/secret"
	"github.com/qscaled/qscaled/scaler"
)

var _ api.Backend = (*Daemon)(nil)

// Daemon describes the process.
func (d *Daemon) Daemon() api.Daemon {
	about := api.Daemon{Version: d.options.Version, Time: wallclock.Now(), Started: d.started, Role: api.RoleActive, HistoryDays: int(d.disk.history.Keep().Hours() / 24)}
	if d.standingBy() {
		about.Role = api.RoleStandby
	}
	if d.elector != nil {
		status := d.elector.Status()
		if about.LeaseHolder = status.Holder; status.Err != nil {
			about.LeaseError = secret.ScrubText(status.Err.Error())
		}
	}
	if keys := d.restartNeeded.Load(); keys != nil {
		about.RestartNeeded = *keys
	}
	if text := d.reloadError.Load(); text != nil {
		about.ReloadError = *text
	}
	if alarm := d.configAlarm.Load(); alarm != nil {
		about.IncludeError = alarm.Message
	}
	if text := d.disk.failure.Load(); text != nil {
		about.StateError = *text
	}
	return about
}

// Pools returns every pool, sorted by name.
func (d *Daemon) Pools() []*api.Pool {
	runners, standby := d.pools.Load().sorted, d.standingBy()
	views := make([]*api.Pool, len(runners))
	for i, runner := range runners {
		views[i] = runner.View(standby)
	}
	return views
}

// Pool returns one pool.
func (d *Daemon) Pool(name string) (*api.Pool, error) {
	runner, err := d.runner(name)
	if err != nil {
		return nil, err
	}
	return runner.View(d.standingBy()), nil
}

func (d *Daemon) runner(name string) (*pool.Runner, error) {
	pools := d.pools.Load().byName
	if runner := pools[name]; runner != nil {
		return runner, nil
	}
	const longestWorthMatching = 200
	if len(name) <= longestWorthMatching {
		if near := setting.Nearest(name, slices.Sorted(maps.Keys(pools))); near != "" {
			return nil, fmt.Errorf("%w %q: did you mean %q?", api.ErrNoPool, name, near)
		}
	}
	return nil, fmt.Errorf("%w %q", api.ErrNoPool, name)
}

// SetOverride returns only once a failover could no longer undo the change.
func (d *Daemon) SetOverride(ctx context.Context, name string, override *scaler.Override, author api.Author) (warning string, err error) {
	d.overriding.Lock()
	defer d.overriding.Unlock()
	runner, err := d.runner(name)
	if err != nil {
		return "", err
	}
	if d.standingBy() {
		if holder := d.elector.Status().Holder; holder != "" {
			return "", fmt.Errorf("%w: ask the copy that holds the lease, %s", api.ErrStandby, holder)
		}
		return "", fmt.Errorf("%w, and no copy is known to hold the lease", api.ErrStandby)
	}
	if err := runner.CheckOverride(override); err != nil {
		return "", err
	}
	if d.elector != nil {
		defer d.setPending(nil)
		if err := d.storeOverride(ctx, runner, override); err != nil {
			return "", fmt.Errorf("nothing changed, because the override could not be stored with the lease: %w", secret.Scrub(err))
		}
	}
	if override != nil || runner.Handover().Override.ActiveAt(wallclock.Now()) {
		d.record(overrideEvent(runner, override, author))
	}
	runner.SetOverride(override)
	d.disk.saveHandoversSoon()
	// With a lease the change is safe already.
	if err := d.disk.saveNow(ctx); err != nil && d.elector == nil {
		warning = "the change applies now, but a restart would undo it, because state_dir cannot be written: " + err.Error()
	}
	d.logOverride(name, override, author)
	runner.Wake(0)
	return warning, nil
}

// storeOverride stores a change with the lease before any poll can see it. A resume always has room.
func (d *Daemon) storeOverride(ctx context.Context, runner *pool.Runner, override *scaler.Override) error {
	if override != nil {
		pools := d.inheritance().Pools
		pools[runner.Name()] = runner.HandoverOf(override)
		if err := lease.CheckRoom(pools); err != nil {
			return err
		}
	}
	d.setPending(&pendingOverride{runner.Name(), override})
	return d.elector.StoreNow(ctx)
}

func (d *Daemon) setPending(pending *pendingOverride) {
	d.adopting.Lock()
	defer d.adopting.Unlock()
	d.pending = pending
}

func (d *Daemon) logOverride(name string, override *scaler.Override, author api.Author) {
	log := d.log.With("pool", name)
	if author.By != "" {
		log = log.With("by", author.By)
	}
	if author.Reason != "" {
		log = log.With("reason", author.Reason)
	}
	if override != nil && !override.Until.IsZero() {
		log = log.With("until", override.Until)
	}
	switch {
	case override == nil:
		log.Info("resumed")
	case override.Pin == nil:
		log.Info("paused")
	default:
		log.Info("pinned", "replicas", *override.Pin)
	}
}

// Healthy returns nil while the loops are turning. A source or target that is down does not count against it.
func (d *Daemon) Healthy() error {
	for _, runner := range d.pools.Load().sorted {
		if runner.Stuck() {
			return fmt.Errorf("the loop of pool %s is stuck", runner.Name())
		}
	}
	return nil
}

// Ready returns nil once every pool has been polled, or this copy is standing by and can read the lease.
func (d *Daemon) Ready() error {
	if d.standingBy() {
		return secret.Scrub(d.elector.Status().Err)
	}
	for _, runner := range d.pools.Load().sorted {
		if !runner.Polled() {
			return fmt.Errorf("pool %s has not been polled yet", runner.Name())
		}
	}
	return nil
}
