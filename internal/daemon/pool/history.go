package pool

import (
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/store/figure"
	"github.com/qscaled/qscaled/internal/store/state"
	"github.com/qscaled/qscaled/scaler"
)

// FigureStep returns the length of the pool's finest figures.
func (r *Runner) FigureStep() time.Duration { return r.recorder.Step }

// measure adds a poll to the figures and the counters.
func (r *Runner) measure(o *outcome) {
	poll := figure.Poll{Seen: o.shown(), Decision: &o.decision, ScaledTo: o.scaledTo}
	sums := r.recorder.Record(poll, func(f *figure.Figure) { r.host.Measured(r.config.Name, f) })
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counters.WorkerSeconds += sums.WorkerSeconds
	r.counters.OverTargetSeconds += sums.OverTargetSeconds
}

// recordChange takes the observation that led to the change, or nil for one that was found afterwards.
func (r *Runner) recordChange(c api.Change, seen *scaler.Observation) {
	r.host.Happened(api.Event{
		Time: c.Time, Pool: r.config.Name, Kind: api.EventScaled, Message: c.Reason,
		From: &c.From, To: &c.To, Outside: c.Outside, Readings: readingsOf(seen), DryRun: r.config.DryRun,
	})
}

func (r *Runner) recordAlert(t state.Transition, o *outcome) {
	event := AlertEvent(t)
	event.Readings, event.Diagnosis = readingsOf(o.shown()), o.decision.Diagnosis
	r.host.Happened(event)
}

// AlertEvent is a transition as the history keeps it.
func AlertEvent(t state.Transition) api.Event {
	status := "resolved"
	if t.Firing {
		status = "firing"
	}
	return api.Event{
		Time: t.Time, Pool: t.Pool, Kind: api.EventAlert, Message: fmt.Sprintf("%s %s: %s", t.Name, status, t.Message),
		Alert: t.Name, Status: status, DryRun: t.DryRun,
	}
}

func (r *Runner) reportExpiry(at time.Time) {
	const message = "the override has run out, so the rules apply again"
	r.logAt(slog.LevelInfo, message)
	r.host.Happened(api.Event{
		Time: at, Pool: r.config.Name, Kind: api.EventOverride, Message: message,
		Action: "expire", Author: api.Author{By: "qscaled"}, DryRun: r.config.DryRun,
	})
}

func readingsOf(seen *scaler.Observation) *api.Readings {
	if seen == nil {
		return nil
	}
	readings := &api.Readings{}
	if q := seen.Queue; q != nil && seen.QueueError == "" {
		readings.Ready, readings.InFlight = new(q.Ready), q.InFlight
		readings.OldestAgeSeconds, readings.OldestAgeEstimated = toTenths(q.OldestAgeSeconds), q.OldestAgeEstimated
	}
	if w := seen.Workers; w != nil {
		readings.WorkersReady, readings.CPUPercent = new(w.Ready), toTenths(w.CPUPercent)
	}
	return readings
}

// toTenths drops digits that tell a reader nothing and would not compress.
func toTenths(reading *float64) *float64 {
	if reading == nil {
		return nil
	}
	return new(math.Round(*reading*10) / 10)
}
