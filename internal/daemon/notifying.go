package daemon

import (
	"context"
	"slices"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon/lease"
	"github.com/qscaled/qscaled/internal/daemon/notify"
	"github.com/qscaled/qscaled/internal/daemon/pool"
	"github.com/qscaled/qscaled/internal/daemon/wallclock"
	"github.com/qscaled/qscaled/internal/store/state"
)

func (d *Daemon) configureNotifiers(c *config.Config) {
	var configs []notify.Config
	for _, n := range c.Notify {
		notifier, ok := n.Settings.(notify.Config)
		if !ok {
			continue
		}
		routed := notify.Routed{Config: notifier, Scope: n.File, Match: n.Match, Alerts: n.Alerts}
		if n.File != "" {
			routed.InScope = func(t state.Transition) bool { return d.audience.hears(n, t) }
		}
		configs = append(configs, routed)
	}
	withStepTimeout(func(ctx context.Context) { d.notifier.Configure(ctx, configs) })
}

// announce reports a transition that no poll found.
func (d *Daemon) announce(t state.Transition) {
	pool.LogTransition(d.log, t)
	host{d}.Alerted(t)
	event := pool.AlertEvent(t)
	if t.Pool == notify.AllPools {
		event.Pool = ""
	}
	d.record(event)
}

func (d *Daemon) firing() (firing []state.Transition) {
	now := wallclock.Now()
	for _, alarm := range []*api.Alert{d.leaseAlarm.Load(), d.configAlarm.Load(), d.discovery.alarm.firing.Load()} {
		if alarm != nil {
			firing = append(firing, state.Transition{Pool: notify.AllPools, Alert: *alarm, Firing: true, Time: now})
		}
	}
	if d.standingBy() {
		return firing
	}
	for name, awaited := range d.awaitedAlerts() {
		firing = append(firing, awaited.Firing(name, now)...)
	}
	for _, runner := range d.pools.Load().sorted {
		firing = append(firing, runner.Handover().Firing(runner.Name(), now)...)
	}
	return firing
}

// resumeNotifying carries on from an earlier process or holder, whose pools and labels may have been different.
func (d *Daemon) resumeNotifying(inherited lease.Inheritance) {
	var firing []state.Transition
	for name, handover := range inherited.Pools {
		firing = append(firing, handover.Firing(name, wallclock.Now())...)
	}
	d.notifier.Restore(outboxOf(inherited), firing...)
	d.resolveOrphans(inherited.Pools)
	d.notifier.Reroute()
}

// resolveOrphans resolves the alerts that no pool has adopted.
func (d *Daemon) resolveOrphans(inherited lease.Handovers) {
	for name, handover := range inherited {
		var why string
		switch runner := d.pools.Load().byName[name]; {
		case len(d.awaitedAlerts()[name].Alerts) > 0:
			continue
		case runner == nil && len(d.Discovery()) > 0:
			why = "the pool is no longer configured or discovered"
		case runner == nil:
			why = "the pool was removed from the configuration"
		case runner.Config().DryRun == handover.DryRun:
			continue
		case handover.DryRun:
			why = "the pool is no longer a dry run"
		default:
			why = "the pool has become a dry run"
		}
		for _, alert := range handover.Alerts {
			alert.Message, alert.Condition = why, ""
			d.announce(state.Transition{Pool: name, Alert: alert, Time: wallclock.Now(), DryRun: handover.DryRun, Labels: handover.Labels})
		}
	}
}

// outboxOf also reads what a release that knows no outbox left undelivered. Every receiver gets that.
func outboxOf(inherited lease.Inheritance) state.Outbox {
	if inherited.Outbox != nil {
		return inherited.Outbox
	}
	var waiting []state.Transition
	for name, handover := range inherited.Pools {
		for _, alert := range handover.Alerts {
			if slices.Contains(handover.Undelivered, alert.Name) {
				waiting = append(waiting, state.Transition{Pool: name, Alert: alert, Firing: true, Time: alert.Since, DryRun: handover.DryRun, Labels: handover.Labels})
			}
		}
	}
	return state.Outbox{"": waiting}
}

// markUndelivered tells such a release which alerts to send again.
func markUndelivered(all lease.Inheritance) {
	for _, waiting := range all.Outbox {
		for _, t := range waiting {
			if handover := all.Pools[t.Pool]; t.Firing && len(handover.Alerts) > 0 && !slices.Contains(handover.Undelivered, t.Name) {
				handover.Undelivered = append(handover.Undelivered, t.Name)
				all.Pools[t.Pool] = handover
			}
		}
	}
}
