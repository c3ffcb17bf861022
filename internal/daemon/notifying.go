package daemon

import (
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon/notify"
	"github.com/qscaled/qscaled/internal/daemon/wallclock"
	"github.com/qscaled/qscaled/internal/store/state"
)

func (d *Daemon) newNotifier(c *config.Config) *notify.Dispatcher {
	var configs []notify.Config
	for _, adapter := range c.Notify {
		if notifier, ok := adapter.Settings.(notify.Config); ok {
			configs = append(configs, notifier)
		}
	}
	return notify.New(configs, d.firing, d.log)
}

// announce reports an alert firing or resolving.
func (d *Daemon) announce(pool string, alert api.Alert, firing bool, at time.Time) {
	if firing {
		d.log.Warn("alert firing", "pool", pool, "alert", alert.Name, "message", alert.Message)
	} else {
		d.log.Info("alert resolved", "pool", pool, "alert", alert.Name, "message", alert.Message)
	}
	d.notifier.Load().Alert(pool, alert, firing, at)
}

// replaceNotifier hands the new receivers the alerts that the old ones never took.
func (d *Daemon) replaceNotifier(c *config.Config) {
	next := d.newNotifier(c)
	old := d.notifier.Swap(next)
	undelivered := old.Undelivered()
	for _, firing := range d.firing() {
		d.resendAlerts(firing.Pool, state.Handover{Alerts: []api.Alert{firing.Alert}, Undelivered: undelivered[firing.Pool]}, false)
	}
	withStepTimeout(old.Close)
}

func (d *Daemon) firing() []notify.Firing {
	var firing []notify.Firing
	if alarm := d.leaseAlarm.Load(); alarm != nil {
		firing = append(firing, notify.Firing{Pool: allPools, Alert: *alarm})
	}
	if d.standingBy() {
		return firing
	}
	for _, runner := range d.pools.Load().sorted {
		for _, alert := range runner.Handover().Alerts {
			firing = append(firing, notify.Firing{Pool: runner.Name(), Alert: alert})
		}
	}
	return firing
}

// resendAlerts sends what an earlier process or holder could not, and resolves the alerts of a pool that has gone.
func (d *Daemon) resendAlerts(pool string, handover state.Handover, gone bool) {
	for _, alert := range handover.Alerts {
		if gone {
			alert.Message = "the pool was removed from the configuration"
			d.announce(pool, alert, false, wallclock.Now())
		} else if slices.Contains(handover.Undelivered, alert.Name) {
			d.notifier.Load().Alert(pool, alert, true, alert.Since)
		}
	}
}
