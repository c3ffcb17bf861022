// Package notify sends alerts and scale events to webhooks, Slack and Alertmanager,
// without ever making its caller wait.
package notify

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/setting"
)

// Firing is an alert that has not resolved.
type Firing struct {
	Pool  string
	Alert api.Alert
}

// An event is an alert's transition or, if change is set, a change of a pool's count.
type event struct {
	time   time.Time
	pool   string
	alert  api.Alert
	firing bool
	change *api.Change
}

// A Dispatcher hands each event to every notifier. It is safe for concurrent use.
type Dispatcher struct {
	notifiers []*notifier
	abandon   context.CancelFunc
	running   sync.WaitGroup
}

// New starts a notifier for each valid config. It does no I/O. Alertmanager forgets an alert that is not
// repeated, so it is sent what firing lists, at once and then every 30 seconds. An alert must leave
// that list before its resolve is reported.
func New(configs []Config, firing func() []Firing, log *slog.Logger) *Dispatcher {
	return start(configs, firing, log, func(r receiver) poster { return newEndpoint(r.address, r.route) })
}

func start(configs []Config, firing func() []Firing, log *slog.Logger, open func(receiver) poster) *Dispatcher {
	ctx, cancel := context.WithCancel(context.Background())
	d := &Dispatcher{abandon: cancel}
	for i, config := range configs {
		r := config.receiver()
		n := newNotifier(r, open(r), firing, log.With("notifier", setting.Index("notify", i), "type", r.kind))
		d.notifiers = append(d.notifiers, n)
		d.running.Go(func() { n.run(ctx) })
	}
	return d
}

// Alert reports that an alert began to fire, or resolved, at the given time.
func (d *Dispatcher) Alert(pool string, alert api.Alert, firing bool, at time.Time) {
	for _, n := range d.notifiers {
		n.add(&n.alerts, event{time: at, pool: pool, alert: alert, firing: firing})
	}
}

// Scaled reports a change of count to the notifiers that asked for scale events.
func (d *Dispatcher) Scaled(pool string, change api.Change) {
	for _, n := range d.notifiers {
		if n.scaleEvents {
			n.add(&n.changes, event{time: change.Time, pool: pool, change: &change})
		}
	}
}

// Undelivered lists, by pool, the firing alerts that wait for a receiver that is failing.
// One that is merely on its way is left out, or a crash just after it arrived would repeat it.
func (d *Dispatcher) Undelivered() map[string][]api.AlertName {
	undelivered := map[string][]api.AlertName{}
	for _, n := range d.notifiers {
		if !n.failing.Load() {
			continue
		}
		events, _ := n.alerts.peek(mostAlerts)
		for _, e := range events {
			if e.firing && !slices.Contains(undelivered[e.pool], e.alert.Name) {
				undelivered[e.pool] = append(undelivered[e.pool], e.alert.Name)
			}
		}
	}
	return undelivered
}

// Close sends what is waiting until ctx ends, and stops.
func (d *Dispatcher) Close(ctx context.Context) {
	context.AfterFunc(ctx, d.abandon)
	for _, n := range d.notifiers {
		n.closing.Store(true)
		n.nudge()
	}
	d.running.Wait()
}
