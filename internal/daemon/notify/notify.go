// Package notify sends alerts and scale events to webhooks, Slack and Alertmanager,
// without ever making its caller wait.
package notify

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/setting/label"
	"github.com/qscaled/qscaled/internal/store/state"
)

// AllPools stands in an alert's pool field when it is about this copy of the daemon.
const AllPools = "*"

// An event is an alert's transition, unless change or override is set.
type event struct {
	state.Transition
	change   *api.Change
	override *api.Event
}

// A Host is the daemon around the notifiers. Its methods are called from their goroutines.
type Host interface {
	// Firing lists the alerts now firing. Alertmanager forgets an alert that is not repeated, so it is sent
	// the list at once and then every 30 seconds. An alert must leave the list before its resolve is reported.
	Firing() []state.Transition
	// StandingBy holds back the pools' alerts, which another copy may have taken over. Call Wake when it ends.
	StandingBy() bool
	// Labels returns a pool's labels, if there is such a pool. It must not wait for a pool.
	Labels(pool string) (labels label.Set, exists bool)
	// Delivered says that the Outbox has shrunk.
	Delivered()
}

// A Dispatcher hands each event to every notifier that hears of it. It is safe for concurrent use.
type Dispatcher struct {
	host Host
	log  *slog.Logger
	open func(receiver) poster

	mu        sync.Mutex
	notifiers []*notifier
	// announced holds each firing alert as the notifiers were last told of it.
	announced map[alertID]state.Transition
}

// New returns a Dispatcher with no notifiers.
func New(host Host, log *slog.Logger) *Dispatcher {
	return &Dispatcher{host: host, log: log, announced: map[alertID]state.Transition{}, open: func(r receiver) poster { return newEndpoint(r.address, r.route) }}
}

// Configure runs a notifier for each valid config. One that is unchanged carries on. The others have until
// ctx ends to send what is waiting, and then hand it on. Firing alerts are rerouted. One goroutine at a time may call Configure or Close.
func (d *Dispatcher) Configure(ctx context.Context, configs []Config) {
	leaving := slices.Clone(d.notifiers)
	var next, joining []*notifier
	for i, id := range receiverIDs(configs) {
		c := routed(configs[i])
		if i < len(leaving) && leaving[i].id == id && leaving[i].routing.equal(c) {
			next, leaving[i] = append(next, leaving[i]), nil
			continue
		}
		r := c.receiver()
		n := newNotifier(id, c, d.open(r), d.host, d.log.With("notifier", setting.Index("notify", i), "type", r.kind))
		next, joining = append(next, n), append(joining, n)
	}
	leaving = slices.DeleteFunc(leaving, func(n *notifier) bool { return n == nil })
	stop(ctx, leaving)

	d.mu.Lock()
	defer d.mu.Unlock()
	d.handOn(outboxOf(leaving), joining)
	d.notifiers = next
	before := map[string]Routed{}
	for _, n := range leaving {
		before[n.id] = n.routing
	}
	d.reroute(before)
	for _, n := range joining {
		n.start()
	}
}

func (d *Dispatcher) each(do func(*notifier)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, n := range d.notifiers {
		do(n)
	}
}

// Alert reports that an alert began to fire, or resolved.
func (d *Dispatcher) Alert(t state.Transition) {
	d.mu.Lock()
	defer d.mu.Unlock()
	t = d.remember(t)
	for _, n := range d.notifiers {
		if n.routing.hears(t) {
			n.add(event{Transition: t})
		}
	}
}

// ResolveIn ends an alert for the notifiers of one scope, while it goes on for the rest.
// A receiver that forgets is left to do so, since the rest may send it the same alert.
func (d *Dispatcher) ResolveIn(scope string, t state.Transition) {
	d.each(func(n *notifier) {
		if n.routing.Scope == scope && !n.forgets && n.routing.matches(t) {
			n.add(event{Transition: t})
		}
	})
}

// Scaled reports a change of count to the notifiers that asked for scale events.
func (d *Dispatcher) Scaled(pool string, change api.Change) {
	d.addScaleEvent(event{Transition: state.Transition{Pool: pool, Time: change.Time}, change: &change})
}

// Overridden reports a pause, a pin or the end of one to the same notifiers.
func (d *Dispatcher) Overridden(e api.Event) {
	d.addScaleEvent(event{Transition: state.Transition{Pool: e.Pool, Time: e.Time, DryRun: e.DryRun}, override: &e})
}

func (d *Dispatcher) addScaleEvent(e event) {
	e.Labels, _ = d.host.Labels(e.Pool)
	d.each(func(n *notifier) {
		if n.scaleEvents && n.routing.hears(e.Transition) {
			n.add(e)
		}
	})
}

// Wake has the notifiers look again for something to send.
func (d *Dispatcher) Wake() { d.each((*notifier).nudge) }

// Close sends what is waiting until ctx ends, and stops. What is left stays in the Outbox.
func (d *Dispatcher) Close(ctx context.Context) { stop(ctx, d.notifiers) }

func stop(ctx context.Context, notifiers []*notifier) {
	for _, n := range notifiers {
		n.closing.Store(true)
		n.nudge()
	}
	for _, n := range notifiers {
		select {
		case <-n.stopped:
		case <-ctx.Done():
		}
		n.abandon()
	}
	for _, n := range notifiers {
		if unsent := n.waiting(); unsent > 0 {
			n.log.Warn("stopped with notifications unsent; the alerts among them are kept", "count", unsent)
		}
	}
}
