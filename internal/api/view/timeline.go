package view

import (
	"cmp"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler"
)

// A Mark is an event as a pool's timeline shows it.
type Mark struct {
	Time time.Time `json:"time"`
	// Symbol is up, down, outside, alert, resolved, override, resumed or daemon.
	Symbol string `json:"symbol"`
	Title  string `json:"title"`
	Text   string `json:"text,omitempty"`
	// Detail is what else was recorded: who and why, or the diagnosis and the readings.
	Detail []string `json:"detail,omitempty"`
	// Override is the pause or pin that the event made.
	Override *scaler.Override `json:"override,omitempty"`
}

// MarkOf words an event.
func MarkOf(event api.Event) Mark {
	mark := Mark{Time: event.Time, Symbol: SymbolOf(event), Title: markTitle(event) + when(event.DryRun, " (dry run)"), Override: event.Override}
	// The title names an alert and its status already.
	mark.Text = strings.TrimPrefix(event.Message, string(event.Alert)+" "+event.Status+": ")
	add := func(label, text string) {
		if text != "" && !strings.Contains(event.Message, text) {
			mark.Detail = append(mark.Detail, label+text)
		}
	}
	add("By ", event.By)
	add("Reason: ", event.Reason)
	if event.Diagnosis != nil && mark.Symbol != "resolved" {
		add("Diagnosis: ", event.Diagnosis.Message)
	}
	if event.Readings != nil {
		add("", markReadings(event.Readings))
	}
	return mark
}

// SymbolOf is the Symbol of an event's Mark.
func SymbolOf(event api.Event) string {
	switch {
	case event.Kind == api.EventScaled && event.Outside:
		return "outside"
	case event.Kind == api.EventScaled && event.From != nil && event.To != nil && *event.To < *event.From:
		return "down"
	case event.Kind == api.EventScaled:
		return "up"
	case event.Kind == api.EventAlert && event.Status == "resolved":
		return "resolved"
	case event.Kind == api.EventOverride && (event.Action == "resume" || event.Action == "expire"):
		return "resumed"
	case event.Kind == api.EventAlert || event.Kind == api.EventOverride:
		return string(event.Kind)
	default:
		return "daemon"
	}
}

func markTitle(event api.Event) string {
	switch {
	case event.Kind == api.EventScaled && event.From != nil && event.To != nil:
		verbs := map[string]string{"up": "Up", "down": "Down", "outside": "Changed from outside"}
		return verbs[SymbolOf(event)] + ", " + fromTo(*event.From, *event.To)
	case event.Kind == api.EventAlert:
		return cmp.Or(when(event.Status == "resolved", "Resolved: "), "Alert: ") + alertLabel(event.Alert)
	case event.Kind == api.EventOverride:
		verbs := map[string]string{"pause": "Paused", "pin": "Pinned", "resume": "Resumed", "expire": "Override ended"}
		return cmp.Or(verbs[event.Action], "Override")
	case event.Kind == api.EventReload && event.Pool != "":
		return cmp.Or(when(event.Status == "refused", "Declaration refused"), "Discovery")
	case event.Kind == api.EventReload:
		return cmp.Or(when(event.Status == "refused", "Reload refused"), "Reloaded")
	case event.Kind == api.EventStart:
		return "Started"
	default:
		return string(event.Kind)
	}
}

func markReadings(readings *api.Readings) string {
	var parts []string
	if readings.OldestAgeSeconds != nil {
		parts = append(parts, "oldest "+when(readings.OldestAgeEstimated, "~")+prose.Seconds(*readings.OldestAgeSeconds))
	}
	if readings.Ready != nil {
		parts = append(parts, prose.Count(*readings.Ready)+" waiting")
	}
	if readings.InFlight != nil {
		parts = append(parts, prose.Count(*readings.InFlight)+" in flight")
	}
	if readings.WorkersReady != nil {
		parts = append(parts, prose.Plural(*readings.WorkersReady, "worker")+" ready")
	}
	return strings.Join(parts, " · ")
}

// InForce words what decided the count at a point, and what held the pool back.
func InForce(point api.Point) string {
	return remarks(
		when(point.Rule != "", string(point.Rule)+" rule"),
		when(point.Limit != "", "limit: "+string(point.Limit)),
		when(isCause(point.Constraint), cmp.Or(constraintLabels[point.Constraint], string(point.Constraint))),
	)
}
