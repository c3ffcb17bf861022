package api

import (
	"time"

	"github.com/qscaled/qscaled/scaler"
)

// A Range is the time from Since to Until.
type Range struct{ Since, Until time.Time }

// History is a pool's figures and changes over a Range, oldest first.
type History struct {
	// StepSeconds is the widest usual spacing of the points. Much more between two is a gap.
	StepSeconds float64  `json:"step_seconds"`
	Points      []Point  `json:"points"`
	Changes     []Change `json:"changes"`
	// Error is why some of the range could not be read.
	Error string `json:"error,omitempty"`
}

// MaxPoints bounds the points of a History, whatever its Range.
const MaxPoints = 1500

// A Point holds the highest readings in the step that begins at Time. Nil is unknown.
type Point struct {
	Time             time.Time `json:"time"`
	Ready            *float64  `json:"ready"`
	InFlight         *float64  `json:"in_flight"`
	OldestAgeSeconds *float64  `json:"oldest_age_seconds"`
	WorkersDesired   *float64  `json:"workers_desired"`
	WorkersReady     *float64  `json:"workers_ready"`
	CPUPercent       *float64  `json:"cpu_percent"`

	// These are left out unless a pattern was trusted. The rates are means, not peaks.
	ExpectedPerSecond *float64 `json:"expected_per_second,omitempty"`
	ArrivedPerSecond  *float64 `json:"arrived_per_second,omitempty"`
	ForecastWorkers   *float64 `json:"forecast_workers,omitempty"`

	OldestAgeEstimated bool `json:"oldest_age_estimated,omitempty"`
	// Gap says that the pool was blind or not watched for part of the step.
	Gap bool `json:"gap,omitempty"`
	// Rule, Limit and Constraint are those in force at the highest age.
	Rule       scaler.Rule       `json:"rule,omitempty"`
	Limit      scaler.Limit      `json:"limit,omitempty"`
	Constraint scaler.Constraint `json:"constraint,omitempty"`
}

// A Change is one change of a pool's count.
type Change struct {
	Time   time.Time `json:"time"`
	From   int       `json:"from"`
	To     int       `json:"to"`
	Reason string    `json:"reason"`
	// Outside marks a change that something other than qscaled made.
	Outside bool `json:"outside,omitempty"`
}

// An EventKind says what an Event is about.
type EventKind string

// The kinds of event.
const (
	EventScaled   EventKind = "scaled"
	EventAlert    EventKind = "alert"
	EventOverride EventKind = "override"
	EventReload   EventKind = "reload"
	EventStart    EventKind = "start"
	// EventReading is never stored. It is what `history --at` adds.
	EventReading EventKind = "reading"
)

// An Event is something that happened. Which fields it has after Message depends on its Kind.
type Event struct {
	Time time.Time `json:"time"`
	// Pool is empty for an event of the whole daemon.
	Pool    string    `json:"pool"`
	Kind    EventKind `json:"kind"`
	Message string    `json:"message"`

	// From, To and Outside belong to a change of count, whose reason is the Message.
	From    *int `json:"from,omitempty"`
	To      *int `json:"to,omitempty"`
	Outside bool `json:"outside,omitempty"`

	Alert AlertName `json:"alert,omitempty"`
	// Status is "firing" or "resolved" for an alert, and "applied" or "refused" for a reload.
	Status    string            `json:"status,omitempty"`
	Diagnosis *scaler.Diagnosis `json:"diagnosis,omitempty"`

	// Action is "pause", "pin", "resume" or "expire".
	Action   string           `json:"action,omitempty"`
	Override *scaler.Override `json:"override,omitempty"`
	Author

	Readings *Readings `json:"readings,omitempty"`
	DryRun   bool      `json:"dry_run,omitempty"`
}

// UserHeader names the user behind a request to change an override, escaped as in a query.
const UserHeader = "Qscaled-User"

// UnreadableToken is in a 401 when the token that was sent may be right, but the daemon cannot tell.
const UnreadableToken = "one whose token_file the daemon cannot read"

// An Author says who changed an override, and why.
type Author struct {
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// Readings are what a pool looked like at an Event. Nil is unknown.
type Readings struct {
	Ready              *int64   `json:"ready,omitempty"`
	InFlight           *int64   `json:"in_flight,omitempty"`
	OldestAgeSeconds   *float64 `json:"oldest_age_seconds,omitempty"`
	OldestAgeEstimated bool     `json:"oldest_age_estimated,omitempty"`
	WorkersDesired     *int     `json:"workers_desired,omitempty"`
	WorkersReady       *int     `json:"workers_ready,omitempty"`
	CPUPercent         *float64 `json:"cpu_percent,omitempty"`
}
