package pool

import (
	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/daemon/wallclock"
)

// View returns the pool as it stands. A standby shows no readings, since any it has are stale.
func (r *Runner) View(standby bool) *api.Pool {
	r.mu.Lock()
	defer r.mu.Unlock()
	view := &api.Pool{Alerts: []api.Alert{}, Settings: r.settings, Counters: r.counters}
	view.Pool, view.Labels = r.config.Name, r.Labels()
	bounds := r.bounds()
	view.Settings.Min, view.Settings.Max = bounds.Min, bounds.Max
	if standby {
		return view
	}
	if o := r.last; o != nil {
		view.Observation, view.Decision = *o.shown(), &o.decision
		view.WorkersReadAt, view.Blocked = o.workersReadAt, o.blocked
		view.TrendPerSecond, view.DrainSeconds = o.decision.TrendPerSecond, o.decision.DrainSeconds
	}
	view.Warnings = r.warnings.list()
	view.Alerts, view.Override = r.alerts.Firing(), nil
	if r.override.ActiveAt(wallclock.Now()) {
		view.Override = r.override
	}
	return view
}

// Polled reports whether a first poll has ended.
func (r *Runner) Polled() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.last != nil
}
