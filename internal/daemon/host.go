package daemon

import (
	"time"

	"github.com/qscaled/qscaled/internal/alert"
	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/notify"
	"github.com/qscaled/qscaled/internal/pool"
	"github.com/qscaled/qscaled/scaler"
)

// host is the Daemon as its pools see it.
type host struct{ d *Daemon }

var _ pool.Host = host{}

func (h host) MayActUntil() (time.Time, bool) {
	if h.d.elector == nil {
		return time.Time{}, true
	}
	return h.d.elector.MayActUntil()
}

func (h host) Decided(seen *scaler.Observation, decision *scaler.Decision) {
	if journal := h.d.disk.journal; journal != nil {
		journal.Add(seen, decision)
	}
}

func (h host) Changed(pool string, change api.Change) { h.d.notifier.Load().Scaled(pool, change) }

func (h host) Alerted(pool string, transition alert.Transition, at time.Time) {
	h.d.notifier.Load().Alert(pool, transition.Alert, transition.Firing, at)
	h.SaveSoon()
	if h.d.elector != nil {
		h.d.elector.StoreSoon()
	}
}

func (h host) SaveSoon() { h.d.disk.saveSoon() }

func (d *Daemon) standingBy() bool {
	_, may := host{d}.MayActUntil()
	return !may
}

func (d *Daemon) newNotifier(c *config.Config) *notify.Dispatcher {
	var configs []notify.Config
	for _, adapter := range c.Notify {
		if notifier, ok := adapter.Settings.(notify.Config); ok {
			configs = append(configs, notifier)
		}
	}
	dispatcher := notify.New(configs, d.log)
	dispatcher.SetFiring(d.firing)
	return dispatcher
}

func (d *Daemon) firing() []notify.Firing {
	if d.standingBy() {
		return nil
	}
	var firing []notify.Firing
	for _, runner := range d.pools.Load().sorted {
		for _, alert := range runner.Standing().Alerts {
			firing = append(firing, notify.Firing{Pool: runner.Name(), Alert: alert})
		}
	}
	return firing
}
