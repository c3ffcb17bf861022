package daemon

import (
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/daemon/notify"
	"github.com/qscaled/qscaled/internal/daemon/pool"
	"github.com/qscaled/qscaled/internal/setting/label"
	"github.com/qscaled/qscaled/internal/store/figure"
	"github.com/qscaled/qscaled/internal/store/state"
	"github.com/qscaled/qscaled/scaler"
)

// host is the Daemon as its pools and notifiers see it.
type host struct{ d *Daemon }

var (
	_ pool.Host   = host{}
	_ notify.Host = host{}
)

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

func (h host) Changed(pool string, change api.Change) {
	h.d.notifier.Scaled(pool, change)
	if runner := h.d.pools.Load().byName[pool]; runner != nil && runner.Account() != nil {
		h.d.disk.saveHandoversSoon() // The units that pools hold are saved with these.
	}
}

func (h host) Alerted(transition state.Transition) {
	if h.d.notifier.Alert(transition); !transition.Firing {
		h.d.audience.resolved(alertID{transition.Pool, transition.Name})
	}
	h.d.storeSoon()
}

func (h host) Delivered() { h.d.storeSoon() }

func (h host) StandingBy() bool { return h.d.standingBy() }

func (h host) Firing() []state.Transition { return h.d.firing() }

func (h host) Labels(pool string) (label.Set, bool) {
	if runner := h.d.pools.Load().byName[pool]; runner != nil {
		return runner.Labels(), true
	}
	return nil, false
}

func (h host) SaveSoon(pool string) { h.d.disk.saveScalerSoon(pool) }

func (h host) Happened(event api.Event) { h.d.record(event) }

func (h host) Measured(pool string, f *figure.Figure) { h.d.disk.history.AddFigure(pool, f) }

func (d *Daemon) standingBy() bool {
	_, may := host{d}.MayActUntil()
	return !may
}

// storeSoon says that the overrides, the alerts or the outbox have changed.
func (d *Daemon) storeSoon() {
	if d.disk.saveHandoversSoon(); d.elector != nil {
		d.elector.StoreSoon()
	}
}
