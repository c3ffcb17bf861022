package lease

import (
	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/store/state"
)

// These stand in for the alerts' texts, which are long and may quote a server's errors.
const (
	firingText   = "it was firing when this copy took over; `qscaled explain` gives the details"
	resolvedText = "it had resolved when this copy took over"
)

type textID struct {
	pool   string
	alert  api.AlertName
	since  int64
	firing bool
}

// rewrite returns a copy in which each alert has been through change.
func (in Inheritance) rewrite(change func(textID, api.Alert) api.Alert) Inheritance {
	out := Inheritance{Pools: Handovers{}}
	for name, handover := range in.Pools {
		alerts := handover.Alerts
		handover.Alerts = nil
		for _, a := range alerts {
			handover.Alerts = append(handover.Alerts, change(textID{name, a.Name, a.Since.UnixMilli(), true}, a))
		}
		out.Pools[name] = handover
	}
	if in.Outbox != nil {
		out.Outbox = state.Outbox{}
	}
	for id, waiting := range in.Outbox {
		out.Outbox[id] = make([]state.Transition, len(waiting))
		for i, t := range waiting {
			t.Alert = change(textID{t.Pool, t.Name, t.Since.UnixMilli(), t.Firing}, t.Alert)
			out.Outbox[id][i] = t
		}
	}
	return out
}

func (in Inheritance) withoutTexts() Inheritance {
	return in.rewrite(func(id textID, a api.Alert) api.Alert {
		if a.Message, a.Condition = firingText, ""; !id.firing {
			a.Message = resolvedText
		}
		return a
	})
}

// withTextsFrom puts back the texts that this copy knows, as it does after its own restart.
func (in Inheritance) withTextsFrom(own Inheritance) Inheritance {
	known := map[textID]api.Alert{}
	own.rewrite(func(id textID, a api.Alert) api.Alert {
		known[id] = a
		return a
	})
	return in.rewrite(func(id textID, a api.Alert) api.Alert {
		if whole, ok := known[id]; ok {
			return whole
		}
		return a
	})
}
