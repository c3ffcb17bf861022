package view

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler"
)

// HistoryNotices says why a daemon's history may be missing something.
func HistoryNotices(daemon api.Daemon) (notices []Notice) {
	if daemon.StateError != "" {
		notices = append(notices, Notice{Warning, "History may be incomplete", daemon.StateError})
	} else if daemon.HistoryDays == 0 {
		notices = append(notices, Notice{Held, "History is off", "With history_days = 0, nothing from before the last start is kept."})
	}
	if daemon.Role == api.RoleStandby {
		notices = append(notices, Notice{Held, "This copy is standing by", "Unless the copies share state_dir, it knows only what happened while it held the lease."})
	}
	return notices
}

// Events lists events, one to a paragraph.
func (t Terminal) Events(events []api.Event, span api.Range, zone *time.Location) string {
	if len(events) == 0 {
		const layout = "2006-01-02 15:04 MST"
		return fmt.Sprintf("No events from %s to %s.\n", span.Since.In(zone).Format(layout), span.Until.In(zone).Format(layout))
	}
	rows := [][]string{{"TIME (" + events[len(events)-1].Time.In(zone).Format("MST") + ")", "POOL", "KIND"}}
	for _, e := range events {
		rows = append(rows, []string{e.Time.In(zone).Format(time.DateTime), cmp.Or(Clean(e.Pool), "-"), Clean(string(e.Kind))})
	}
	Align(rows, len(rows[0]))
	var text strings.Builder
	for i, row := range rows {
		lead, what := strings.Join(row, "  ")+"  ", "WHAT HAPPENED"
		if i > 0 {
			what = Clean(describe(&events[i-1]))
		}
		text.WriteString(lead + t.wrap(what, columns(lead)) + "\n")
	}
	return text.String()
}

func describe(e *api.Event) string {
	text := e.Message
	if e.From != nil && e.To != nil {
		text = fmt.Sprintf("%s -> %s: %s", prose.Count(*e.From), prose.Count(*e.To), text)
	}
	if d := e.Diagnosis; d != nil && !strings.Contains(text, d.Message) && d.Constraint != scaler.ConstraintNone {
		text += "; " + d.Message
	}
	if readings := readingsText(e.Readings); readings != "" && e.Kind != api.EventReading {
		text += " (" + readings + ")"
	}
	return when(e.DryRun, "[dry run] ") + text
}

func readingsText(r *api.Readings) string {
	if r == nil {
		return ""
	}
	parts := []string{"queue unknown"}
	if r.Ready != nil {
		parts[0] = prose.Count(*r.Ready) + " waiting"
	}
	if r.InFlight != nil {
		parts = append(parts, prose.Count(*r.InFlight)+" in flight")
	}
	if r.OldestAgeSeconds != nil {
		parts = append(parts, "oldest "+prose.Seconds(*r.OldestAgeSeconds)+when(r.OldestAgeEstimated, " estimated"))
	}
	switch {
	case r.WorkersReady == nil:
		parts = append(parts, "workers unknown")
	case r.WorkersDesired == nil:
		parts = append(parts, prose.Plural(*r.WorkersReady, "worker")+" ready")
	default:
		parts = append(parts, prose.Count(*r.WorkersReady)+" of "+prose.Plural(*r.WorkersDesired, "worker")+" ready")
	}
	if r.CPUPercent != nil {
		parts = append(parts, fmt.Sprintf("CPU %.0f%%", *r.CPUPercent))
	}
	return strings.Join(parts, ", ")
}

// ReadingAt describes a pool at one time, from the point that holds that time, if there is one, and the changes before it.
func ReadingAt(pool string, at time.Time, points []api.Point, changes []api.Change) api.Event {
	event := api.Event{Time: at.UTC(), Pool: pool, Kind: api.EventReading, Message: "the pool was not being watched, or that time is no longer kept"}
	if len(points) == 0 {
		return event
	}
	p := points[0]
	event.Readings = &api.Readings{
		Ready: whole[int64](p.Ready), InFlight: whole[int64](p.InFlight), OldestAgeSeconds: p.OldestAgeSeconds, OldestAgeEstimated: p.OldestAgeEstimated,
		WorkersDesired: whole[int](p.WorkersDesired), WorkersReady: whole[int](p.WorkersReady), CPUPercent: p.CPUPercent,
	}
	event.Message = readingsText(event.Readings) + when(p.Rule != "", "; the "+string(p.Rule)+" rule led") + when(p.Limit != "", "; limited by "+string(p.Limit))
	if c := p.Constraint; c != "" && c != scaler.ConstraintNone && c != scaler.ConstraintUnknown {
		event.Message += "; the constraint was " + string(c)
	}
	if len(changes) > 0 {
		last := changes[len(changes)-1]
		event.Message += fmt.Sprintf("; the last change, %s earlier, was to %s: %s", prose.Duration(at.Sub(last.Time)), prose.Count(last.To), last.Reason)
	}
	return event
}

func whole[T int | int64](value *float64) *T {
	if value == nil {
		return nil
	}
	return new(T(*value))
}
