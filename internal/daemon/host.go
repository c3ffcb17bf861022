package daemon

import (
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/daemon/alert"
	"github.com/qscaled/qscaled/internal/daemon/pool"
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
	h.d.announce(pool, transition.Alert, transition.Firing, at)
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
