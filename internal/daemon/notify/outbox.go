package notify

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/store/state"
)

// receiverIDs names each receiver by its scope, type and address, so that its place in the file and its login can change.
func receiverIDs(configs []Config) []string {
	ids, count := make([]string, len(configs)), map[string]int{}
	for i, config := range configs {
		r := config.receiver()
		name := routed(config).Scope + r.kind + " " + r.address.urlFile
		if to, err := url.Parse(r.address.url); err == nil {
			to.User = nil
			name += to.String()
		}
		count[name]++
		sum := sha256.Sum256(fmt.Append(nil, name, " ", count[name]))
		ids[i] = fmt.Sprintf("%x", sum[:6])
	}
	return ids
}

// Outbox returns what each receiver has not yet taken. That includes what is on its way.
func (d *Dispatcher) Outbox() state.Outbox {
	d.mu.Lock()
	defer d.mu.Unlock()
	return outboxOf(d.notifiers)
}

func outboxOf(notifiers []*notifier) state.Outbox {
	outbox := state.Outbox{}
	for _, n := range notifiers {
		outbox[n.id] = append(n.own.transitions(), n.alerts.transitions()...)
	}
	return outbox
}

// Restore replaces the pools' waiting alerts, and those known to be firing, with what an earlier process or holder left.
func (d *Dispatcher) Restore(outbox state.Outbox, firing ...state.Transition) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.handOn(outbox, d.notifiers)
	maps.DeleteFunc(d.announced, func(id alertID, _ state.Transition) bool { return id.pool != AllPools })
	for _, t := range firing {
		d.remember(t)
	}
}

// handOn gives each notifier its part of outbox. The part of a receiver that has gone
// goes to any that is new and hears of it, since that is how a corrected address looks.
func (d *Dispatcher) handOn(outbox state.Outbox, to []*notifier) {
	gone := maps.Clone(outbox)
	for _, n := range to {
		delete(gone, n.id)
	}
	orphans := merge(gone)
	dropped := len(orphans)
	for _, n := range to {
		waiting, known := outbox[n.id]
		if !known {
			waiting = slices.DeleteFunc(slices.Clone(orphans), func(t state.Transition) bool { return !n.routing.hears(t) })
			dropped = min(dropped, len(orphans)-len(waiting))
		}
		n.alerts.removeAll()
		own := n.own.transitions()
		for _, t := range waiting {
			if !slices.ContainsFunc(own, func(other state.Transition) bool { return idOf(other) == idOf(t) }) {
				n.add(event{Transition: t})
			}
		}
	}
	if dropped > 0 {
		d.log.Warn("dropped alerts that waited for a notifier which is no longer configured", "count", dropped)
	}
}

type transitionID struct {
	pool   string
	alert  api.AlertName
	firing bool
	at     int64
}

func idOf(t state.Transition) transitionID {
	return transitionID{t.Pool, t.Name, t.Firing, t.Time.UnixMilli()}
}

// merge lists each transition once, oldest first.
func merge(outbox state.Outbox) (all []state.Transition) {
	seen := map[transitionID]bool{}
	for _, waiting := range outbox {
		for _, t := range waiting {
			if !seen[idOf(t)] {
				all, seen[idOf(t)] = append(all, t), true
			}
		}
	}
	slices.SortStableFunc(all, func(a, b state.Transition) int { return a.Time.Compare(b.Time) })
	return all
}
