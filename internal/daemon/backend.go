package daemon

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/api"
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
	about.Discovery = d.Discovery()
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

// Pool returns one pool, whose CPU is then followed closely for a while.
func (d *Daemon) Pool(name string) (*api.Pool, error) {
	runner, err := d.runner(name)
	if err != nil {
		return nil, err
	}
	runner.NoteViewed()
	view := runner.View(d.standingBy())
	view.Budgets, view.Outlook = d.budgetsOf(runner.Config()), d.Outlook(name, 0)
	return view, nil
}

// Outlook returns a pool's forecast. A standby has none, since its readings are stale.
func (d *Daemon) Outlook(name string, span time.Duration) *scaler.Outlook {
	if runner := d.pools.Load().byName[name]; runner != nil && !d.standingBy() {
		return runner.Outlook(span)
	}
	return nil
}

func (d *Daemon) runner(name string) (*pool.Runner, error) {
	pools := d.pools.Load().byName
	if runner := pools[name]; runner != nil {
		return runner, nil
	}
	if refusal, isRefused := api.FindRefusal(d.Discovery(), name); isRefused {
		return nil, fmt.Errorf("%w %q, because its declaration is refused: %s", api.ErrNoPool, name, refusal.Reason)
	}
	const longestWorthMatching = 200
	if len(name) <= longestWorthMatching {
		if near := setting.Nearest(name, slices.Sorted(maps.Keys(pools))); near != "" {
			return nil, fmt.Errorf("%w %q: did you mean %q?", api.ErrNoPool, name, near)
		}
	}
	return nil, fmt.Errorf("%w %q", api.ErrNoPool, name)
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
	for _, place := range d.Discovery() {
		if !place.Listed && place.Error == "" {
			return fmt.Errorf("%s has not been listed yet", place.Place)
		}
	}
	for _, runner := range d.pools.Load().sorted {
		if !runner.Polled() {
			return fmt.Errorf("pool %s has not been polled yet", runner.Name())
		}
	}
	return nil
}
