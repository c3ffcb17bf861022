package notify

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/setting/label"
	"github.com/qscaled/qscaled/internal/store/state"
)

// Routed is a Config whose notifier is told of some things only.
type Routed struct {
	Config
	// Scope names what InScope accepts. It tells apart notifiers that have the same address.
	Scope string
	// InScope, unless nil, is given only the pool of a scale or override event. It must not call the Dispatcher.
	InScope func(state.Transition) bool
	Match   label.Selector
	// Alerts, unless empty, names the only alerts to send. It does not affect scale events.
	Alerts []string
}

// routed gives any other Config a route that takes in everything.
func routed(c Config) Routed {
	if r, ok := c.(Routed); ok {
		return r
	}
	return Routed{Config: c}
}

func (r Routed) equal(other Routed) bool {
	r.InScope, other.InScope = nil, nil
	return reflect.DeepEqual(r, other)
}

func (r Routed) hears(t state.Transition) bool {
	return r.matches(t) && (r.InScope == nil || r.InScope(t))
}

func (r Routed) matches(t state.Transition) bool {
	isNamed := slices.Contains(r.Alerts, string(t.Name))
	switch {
	case t.Name != "" && len(r.Alerts) > 0 && !isNamed:
		return false
	case t.Pool == AllPools:
		// The daemon has no labels. A scope lets in only those of its alerts that concern that scope.
		return len(r.Match) == 0 || isNamed || r.Scope != ""
	}
	return r.Match.Matches(t.Labels)
}

type alertID struct {
	pool   string
	name   api.AlertName
	dryRun bool
}

// remember keeps each firing alert, and gives a resolve the labels that its receivers know the alert by. Hold mu.
func (d *Dispatcher) remember(t state.Transition) state.Transition {
	id := alertID{t.Pool, t.Name, t.DryRun}
	if t.Firing {
		d.announced[id] = t
	} else if fired, ok := d.announced[id]; ok {
		t.Labels = fired.Labels
		delete(d.announced, id)
	}
	return t
}

// Reroute hands over the firing alerts of pools whose labels have changed.
func (d *Dispatcher) Reroute() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.reroute(nil)
}

// reroute resolves an alert for each notifier that no longer hears of it, and fires it for each that has begun to.
// The routes in before, by receiver, are those that the alerts were announced under. Hold mu.
func (d *Dispatcher) reroute(before map[string]Routed) {
	now := time.Now().Round(0)
	for _, old := range slices.SortedFunc(maps.Values(d.announced), func(a, b state.Transition) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Pool, b.Pool))
	}) {
		next := old
		if labels, exists := d.host.Labels(old.Pool); exists {
			next.Labels = labels
		}
		next.Time = now
		d.remember(next)
		for _, n := range d.notifiers {
			earlier, known := before[n.id]
			if !known {
				earlier = n.routing
			}
			n.handOver(earlier, old, next)
		}
	}
}

func (n *notifier) handOver(earlier Routed, old, next state.Transition) {
	// A receiver that knows an alert by its labels sees another alert once they change.
	isAnother := n.keyedByLabels && !maps.Equal(old.Labels, next.Labels)
	if earlier.matches(old) == n.routing.matches(next) && !isAnother {
		return
	}
	old.Firing, old.Time, old.Condition = false, next.Time, ""
	old.Message = "it is still firing, but the pool's labels or this notifier's settings have changed"
	for _, e := range []struct {
		route Routed
		state.Transition
	}{{earlier, old}, {n.routing, next}} {
		if e.route.hears(e.Transition) {
			n.add(event{Transition: e.Transition})
		}
	}
}
