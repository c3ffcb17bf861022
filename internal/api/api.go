// Package api declares what the daemon tells the outside about itself. Its JSON fields are fixed.
package api

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/qscaled/qscaled/internal/setting/label"
	"github.com/qscaled/qscaled/scaler"
)

// A Backend is a running daemon, as the HTTP routes and metrics see it.
type Backend interface {
	Daemon() Daemon
	// Pools is sorted by name. What it returns is never changed afterwards.
	Pools() []*Pool
	Pool(name string) (*Pool, error)
	// Outlook is a pool's forecast for a span ahead, or nil if it has none now.
	Outlook(name string, span time.Duration) *scaler.Outlook
	// Budgets is sorted by name.
	Budgets() []Budget
	History(name string, span Range) (History, error)
	// Events returns those of the chosen pools and of the whole daemon, oldest first.
	Events(ctx context.Context, pools Choice, span Range) ([]Event, error)
	// Reports returns the report of each chosen pool, sorted by name.
	Reports(ctx context.Context, pools Choice, span Range) ([]Report, error)
	SetOverrides(ctx context.Context, request OverrideRequest) (OverridesReply, error)
	// Healthy returns nil while the loops are turning.
	Healthy() error
	// Ready returns nil once every pool has been polled, or this copy is standing by.
	Ready() error
}

// A Backend's errors wrap these where they apply, and read well as they are.
var (
	ErrNoPool      = errors.New("no such pool")
	ErrBadOverride = errors.New("cannot pin")
	ErrForbidden   = errors.New("cannot change")
	ErrStandby     = errors.New("this copy is standing by")
	ErrTooMany     = errors.New("too many events")
)

// A Role says whether a copy of the daemon is the one acting.
type Role string

// The roles. A daemon without a lease is always active.
const (
	RoleActive  Role = "active"
	RoleStandby Role = "standby"
)

// Daemon describes the process.
type Daemon struct {
	Version string    `json:"version"`
	Time    time.Time `json:"time"`
	Started time.Time `json:"started"`
	Role    Role      `json:"role"`
	// LeaseHolder names the copy that holds the lease, if there is a lease.
	LeaseHolder string `json:"lease_holder,omitempty"`
	LeaseError  string `json:"lease_error,omitempty"`
	// ReloadError is why the last reload was refused, or else the same as IncludeError.
	ReloadError string `json:"reload_error,omitempty"`
	// IncludeError is why an included file cannot be used.
	IncludeError string `json:"include_error,omitempty"`
	// Discovery has an entry for each [[discover]] table.
	Discovery []Discovery `json:"discovery,omitempty"`
	// HistoryDays is how long figures and events are kept. At 0 the last hour is held in memory.
	HistoryDays int `json:"history_days"`
	// RestartNeeded lists the keys that a reload found changed, but that are read only at the start.
	RestartNeeded []string `json:"restart_needed,omitempty"`
	// StateError is why state, history or the journal cannot be written, or that a file of them was lately set aside.
	StateError string `json:"state_error,omitempty"`
}

// A Pool is the last observation of a pool and what came of it.
// Before the first poll, and on a standby, only the name, Labels and Settings are filled.
type Pool struct {
	scaler.Observation
	Labels   label.Set        `json:"labels,omitempty"`
	Decision *scaler.Decision `json:"decision"`
	// Alerts holds those now firing. It is never nil.
	Alerts   []Alert  `json:"alerts"`
	Settings Settings `json:"settings"`

	// WorkersReadAt can be before Time, since a steady target is read less often than its queue.
	WorkersReadAt time.Time `json:"workers_read_at,omitzero"`
	// TrendPerSecond and DrainSeconds repeat the decision's.
	TrendPerSecond *float64 `json:"trend_per_second,omitempty"`
	DrainSeconds   *float64 `json:"drain_seconds,omitempty"`
	// Blocked is why the decision could not be carried out.
	Blocked string `json:"blocked,omitempty"`
	// Warnings are likely mistakes in how the pool is set up, each after the name of its source or target.
	Warnings []string `json:"warnings,omitempty"`
	// Budgets are those that the pool is in. A list of pools leaves them out.
	Budgets []Budget `json:"budgets,omitempty"`
	// Outlook has the forecast's patterns, and the time ahead only if that was asked for. A list of pools leaves it out.
	Outlook *scaler.Outlook `json:"outlook,omitempty"`

	Counters Counters `json:"counters"`
}

// Waiting is how many of a queue's messages have not started: those in the queue, and those that workers have prefetched.
func Waiting(q *scaler.Queue) int64 {
	if q.Prefetched == nil {
		return q.Ready
	}
	return q.Ready + min(*q.Prefetched, math.MaxInt64-q.Ready)
}

// Settings is the part of a pool's configuration that gives its numbers meaning. Zero is off.
type Settings struct {
	// Min and Max are the bounds in force, which a schedule or the target may have set.
	Min              int     `json:"min"`
	Max              int     `json:"max"`
	BacklogPerWorker float64 `json:"backlog_per_worker,omitempty"`
	TargetAgeSeconds float64 `json:"target_age_seconds,omitempty"`
	CPUPercent       float64 `json:"cpu_percent,omitempty"`
	AlertAgeSeconds  float64 `json:"alert_age_seconds"`
	IntervalSeconds  float64 `json:"interval_seconds"`
	DryRun           bool    `json:"dry_run,omitempty"`
	// Forecast is the mode in force.
	Forecast scaler.ForecastMode `json:"forecast,omitempty"`
	// DiscoveredIn is where the pool's workload was found, unless the pool is in a file.
	DiscoveredIn string `json:"discovered_in,omitempty"`
	// Source and Target describe the adapters in a few words, with no secret.
	Source string `json:"source"`
	Target string `json:"target"`
}

// Counters count from when the process began to run the pool.
type Counters struct {
	Polls          int64 `json:"polls"`
	MissedPolls    int64 `json:"missed_polls"`
	ScaleUps       int64 `json:"scale_ups"`
	ScaleDowns     int64 `json:"scale_downs"`
	OutsideChanges int64 `json:"outside_changes"`

	WorkerSeconds     float64 `json:"worker_seconds"`
	OverTargetSeconds float64 `json:"over_target_seconds"`
}

// An OverrideReply confirms a pause, a pin or, with no Override, a resume.
type OverrideReply struct {
	Pool     string           `json:"pool"`
	Override *scaler.Override `json:"override"`
	// Warning says that the change could not be saved.
	Warning string `json:"warning,omitempty"`
}

// An AlertName is a kind of alert.
type AlertName string

// The alerts.
const (
	AlertOldMessage AlertName = "old_message"
	AlertBlind      AlertName = "blind"
	AlertBlocked    AlertName = "blocked"
	AlertAtMax      AlertName = "at_max"
	AlertBudget     AlertName = "budget"
	AlertBottleneck AlertName = "bottleneck"
	AlertStalled    AlertName = "stalled"
	// AlertConfig is about the daemon, so no pool has it and AlertNames leaves it out.
	AlertConfig AlertName = "config"
	// AlertDiscovery is about the daemon too.
	AlertDiscovery AlertName = "discovery"
)

// AlertNames lists every alert.
var AlertNames = []AlertName{AlertStalled, AlertOldMessage, AlertBlind, AlertBlocked, AlertAtMax, AlertBudget, AlertBottleneck}

// An Alert is one that is firing.
type Alert struct {
	Name    AlertName `json:"alert"`
	Since   time.Time `json:"since"`
	Message string    `json:"message"`
	// Condition is Message without the decision or diagnosis that ends it, for showing beside those.
	Condition string `json:"condition,omitempty"`
}
