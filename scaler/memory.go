package scaler

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/qscaled/qscaled/scaler/internal/forecast"
	"github.com/qscaled/qscaled/scaler/internal/learn"
)

// memory is all that a Scaler carries from one decision to the next. It is saved as it
// stands, so a change to its JSON is a change to the format of the state file.
type memory struct {
	// Clock is how long the pool has been watched. Every other moment here is a reading of it,
	// which is what keeps downtime and jumps of the wall clock out of the windows.
	Clock    time.Duration `json:"clock"`
	LastSeen time.Time     `json:"last_seen,omitzero"`
	// SetBackFrom is the latest time seen, while observations are behind it.
	SetBackFrom time.Time `json:"set_back_from,omitzero"`
	// Unwatched says that the target has not been read since a break in watching.
	Unwatched bool `json:"unwatched,omitempty"`

	// Counts and TargetBounds are from the last reading of the target.
	Counts         *counts        `json:"counts,omitempty"`
	TargetBounds   targetBounds   `json:"target_bounds,omitzero"`
	ReadyChangedAt *time.Duration `json:"ready_changed_at,omitempty"`
	BlindSince     *time.Duration `json:"blind_since,omitempty"`
	QueueLostAt    *time.Duration `json:"queue_lost_at,omitempty"`

	Up    window      `json:"up,omitempty"`
	Down  window      `json:"down,omitempty"`
	Rates rateHistory `json:"rates,omitzero"`
	// AgeDown is the down window that the age rule picks, where none is set.
	AgeDown window `json:"age_down,omitempty"`

	Trend backlogTrend `json:"trend,omitzero"`
	// Planned is the age rule's last proposal.
	Planned int        `json:"planned,omitempty"`
	Model   learn.Pool `json:"model,omitzero"`
	// Forecast is by the time of day, unlike the rest.
	Forecast forecast.Memory `json:"forecast,omitzero"`
}

type counts struct {
	Desired int `json:"desired"`
	Ready   int `json:"ready"`
}

func (m *memory) observe(seen Observation, blind bool) {
	m.advanceClock(seen)
	m.BlindSince = m.spellStart(m.BlindSince, blind)
	m.QueueLostAt = m.spellStart(m.QueueLostAt, seen.Queue == nil || seen.QueueError != "")
	if m.Unwatched = m.Unwatched || seen.Resumed; seen.Workers == nil {
		return
	}

	m.TargetBounds = targetBounds{copyOf(seen.Workers.Min), copyOf(seen.Workers.Max)}
	now := counts{seen.Workers.Desired, seen.Workers.Ready}
	if m.Counts == nil || m.Unwatched && now.Desired > max(m.Counts.Desired, m.Rates.lastAskedFor()) {
		// Nobody saw why the pool has this many, so it keeps them for a whole window.
		m.Down.addHigh(m.Clock, now.Desired)
		m.Up.addLow(m.Clock, now.Desired)
	}
	if m.Counts != nil && now.Ready != m.Counts.Ready {
		m.ReadyChangedAt = new(m.Clock)
	}
	m.Counts, m.Unwatched = &now, false
	m.Rates.observed(m.Clock, now.Desired)
}

func (m *memory) advanceClock(seen Observation) {
	last, now := m.LastSeen, seen.Time.Round(0)
	m.LastSeen = now
	if seen.TookOver {
		m.Counts, m.Up, m.Down, m.AgeDown = nil, nil, nil, nil
	}
	switch {
	case last.IsZero():
	case seen.Resumed || seen.TookOver:
		if m.SetBackFrom = (time.Time{}); now.Sub(last) >= ratePeriod {
			m.Rates.forgetMoves()
		}
	case now.Before(last):
		m.SetBackFrom = later(m.SetBackFrom, last)
	default:
		if !now.Before(m.SetBackFrom) {
			// Catching up after a line that was out of order is not time passing.
			last, m.SetBackFrom = later(m.SetBackFrom, last), time.Time{}
		}
		// A year outlasts any window, and the bound keeps absurd timestamps from overflowing the clock.
		m.Clock += min(now.Sub(last), 365*24*time.Hour)
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// spellStart returns when an unbroken spell began, or nil if it is not on.
func (m *memory) spellStart(start *time.Duration, on bool) *time.Duration {
	switch {
	case !on:
		return nil
	case start == nil:
		return new(m.Clock)
	}
	return start
}

// hasLasted reports whether a spell is on and has been for at least d.
func (m *memory) hasLasted(start *time.Duration, d time.Duration) bool {
	return start != nil && m.Clock-*start >= d
}

// wallTime converts a reading of the clock to the time of day.
func (m *memory) wallTime(at time.Duration) time.Time { return m.LastSeen.Add(at - m.Clock) }

// Clone returns an independent Scaler with the same policy and history.
// To preview a decision, make it on a clone. To commit it, carry on with that clone.
func (s *Scaler) Clone() *Scaler {
	clone := *s
	// What the pointers refer to is replaced, never changed, so they can be shared.
	m := &clone.memory
	m.Up, m.Down, m.AgeDown = slices.Clone(m.Up), slices.Clone(m.Down), slices.Clone(m.AgeDown)
	m.Rates.Moves, m.Trend.Past, m.Model = slices.Clone(m.Rates.Moves), slices.Clone(m.Trend.Past), m.Model.Clone()
	return &clone
}

func copyOf[T any](value *T) *T {
	if value == nil {
		return nil
	}
	return new(*value)
}

// Save returns the Scaler's history as JSON that every later version can restore.
func (s *Scaler) Save() ([]byte, error) { return json.Marshal(&s.memory) }

// SaveRecent is Save without what the forecast has learnt, which is most of the size and need not be saved as often.
// Restoring it leaves the forecast as it is, so restore the last whole history first.
func (s *Scaler) SaveRecent() ([]byte, error) {
	recent := struct {
		memory
		partial
	}{s.memory, partial{true}}
	recent.Forecast = forecast.Memory{}
	return json.Marshal(&recent)
}

// partial marks a history from SaveRecent.
type partial struct {
	Recent bool `json:"recent"`
}

// Restore replaces the Scaler's history with a saved one, which may come from another policy.
func (s *Scaler) Restore(saved []byte) error {
	var restored struct {
		memory
		partial
		format1
	}
	if err := json.Unmarshal(saved, &restored); err != nil {
		return fmt.Errorf("restore history: %w", err)
	}
	if restored.Learnt != nil {
		restored.Model = restored.migrate()
	}
	if !restored.Model.Plausible(restored.Clock.Seconds()) {
		restored.Model = learn.Pool{}
	}
	switch {
	case restored.Recent:
		restored.Forecast = s.memory.Forecast
	case !restored.Forecast.Plausible() || s.policy.ForecastMode() == ForecastOff:
		restored.Forecast = forecast.Memory{}
	}
	s.memory, s.ahead = restored.memory, ahead{}
	return nil
}

// format1 is what the first release saved in place of Model.
type format1 struct {
	Learnt *learn.Format1 `json:"learnt"`
	// FullLoad is a second measure of concurrency, which was the one that the busy rule used.
	FullLoad struct {
		InFlight float64 `json:"in_flight"`
		Workers  float64 `json:"workers"`
	} `json:"full_load"`
}

func (old *format1) migrate() learn.Pool {
	if slots, load := &old.Learnt.Slots, old.FullLoad; !slots.Full && load.InFlight > 0 && load.Workers > 0 {
		slots.Each, slots.Full = load.InFlight/load.Workers, true
	}
	return old.Learnt.Migrate()
}
