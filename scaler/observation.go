package scaler

import "time"

// An Observation is everything known about one pool at one moment.
// Throughout, a nil field is unknown, which is never the same as zero.
type Observation struct {
	Time time.Time `json:"time"`
	Pool string    `json:"pool"`
	// Queue and QueueError together mean that one of several sources failed,
	// so that the figures are a lower bound.
	Queue        *Queue    `json:"queue,omitempty"`
	QueueError   string    `json:"queue_error,omitempty"`
	Workers      *Workers  `json:"workers,omitempty"`
	WorkersError string    `json:"workers_error,omitempty"`
	Override     *Override `json:"override,omitempty"`
	// Allowance is the most workers that the pool's budgets let it have. Nil is no limit.
	Allowance *int `json:"allowance,omitempty"`
	// AllowanceReason names what set the Allowance, such as "budget database".
	AllowanceReason string `json:"allowance_reason,omitempty"`
	// Resumed marks the first observation after a restart, a freeze or a jump of the clock.
	// Nobody watched since the one before, so that time is not counted in the windows.
	Resumed bool `json:"resumed,omitempty"`
	// TookOver is Resumed where another copy has been deciding meanwhile. The windows start afresh.
	TookOver bool `json:"took_over,omitempty"`
}

// Queue is one reading of a source.
type Queue struct {
	// Ready counts messages that a worker could take now, overdue scheduled ones included.
	Ready    int64  `json:"ready"`
	InFlight *int64 `json:"in_flight,omitempty"`
	// Prefetched is how many of InFlight no worker has started yet. They are still waiting.
	Prefetched *int64 `json:"prefetched,omitempty"`
	// InFlightPartial says that running jobs may be missing from InFlight.
	InFlightPartial bool   `json:"in_flight_partial,omitempty"`
	Delayed         *int64 `json:"delayed,omitempty"`

	OldestAgeSeconds   *float64 `json:"oldest_age_seconds,omitempty"`
	OldestAgeEstimated bool     `json:"oldest_age_estimated,omitempty"`

	// The totals are counters from any origin, and may reset.
	EnqueuedTotal  *int64 `json:"enqueued_total,omitempty"`
	CompletedTotal *int64 `json:"completed_total,omitempty"`
	// StatsLagSeconds says how long ago the age and the totals were true.
	StatsLagSeconds float64 `json:"stats_lag_seconds,omitempty"`

	// MaxWorkers is the most workers that can receive messages at once.
	MaxWorkers *int `json:"max_workers,omitempty"`
	Paused     bool `json:"paused,omitempty"`
}

// Workers is one reading of a target.
type Workers struct {
	// Desired is the count that the target has been asked for.
	Desired int `json:"desired"`
	Ready   int `json:"ready"`

	// CPUPercent is the mean over at least 30 seconds, without workers younger than that. Where no rule needs it, it can be a rougher sample.
	CPUPercent *float64 `json:"cpu_percent,omitempty"`
	// CPULagSeconds says how long ago the CPU reading began.
	CPULagSeconds float64 `json:"cpu_lag_seconds,omitempty"`

	// HoldDown is the target's reason, if it has one, for not scaling down now.
	HoldDown string `json:"hold_down,omitempty"`
	// Min and Max are the target's own bounds.
	Min *int `json:"min,omitempty"`
	Max *int `json:"max,omitempty"`
}

// An Override is a person's instruction that outranks the rules.
type Override struct {
	// Pin is the count to hold. Nil pauses the pool at whatever count it has.
	Pin *int `json:"pin,omitempty"`
	// Until is when the override ends. Zero means never.
	Until time.Time `json:"until,omitzero"`
}

// ActiveAt reports whether the override, which may be nil, applies at t.
func (o *Override) ActiveAt(t time.Time) bool {
	return o != nil && (o.Until.IsZero() || t.Before(o.Until))
}

// waiting is the backlog that workers could take.
func (q *Queue) waiting() int64 {
	if q.Paused {
		return 0
	}
	return q.Ready
}
