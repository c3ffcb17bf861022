package scaler

import "time"

// A Rule proposes a worker count.
type Rule string

// The rules. On a tie, the earlier one here is named as the winner.
const (
	RuleAge      Rule = "age"
	RuleBacklog  Rule = "backlog"
	RuleBusy     Rule = "busy"
	RuleCPU      Rule = "cpu"
	RuleForecast Rule = "forecast"
)

// A Limit is a step that can change the winning proposal.
type Limit string

// The limits, in the order in which they apply.
const (
	LimitCap      Limit = "cap"
	LimitBlind    Limit = "blind"
	LimitWindow   Limit = "window"
	LimitRate     Limit = "rate"
	LimitHold     Limit = "hold"
	LimitFallback Limit = "fallback"
	LimitMin      Limit = "min"
	LimitMax      Limit = "max"
	LimitBudget   Limit = "budget"
	LimitPause    Limit = "pause"
	LimitPin      Limit = "pin"
)

// A Decision is the count a pool should have, and why.
type Decision struct {
	Time time.Time `json:"time"`
	Pool string    `json:"pool"`
	// Replicas is nil when the target could not be read.
	Replicas *int `json:"replicas,omitempty"`
	Rule     Rule `json:"rule,omitempty"`
	// Limit is the last step that changed the result.
	Limit  Limit  `json:"limit,omitempty"`
	Reason string `json:"reason"`

	// Proposals holds what each rule asked for.
	Proposals []Proposal `json:"proposals,omitempty"`
	// Steps holds each limit that changed the result, in order.
	Steps []Step `json:"steps,omitempty"`
	// Bounds are the min and max that applied.
	Bounds Bounds `json:"bounds"`
	// TrendPerSecond is how fast the backlog has grown over the last minute. Negative is shrinking.
	TrendPerSecond *float64 `json:"trend_per_second,omitempty"`
	// DrainSeconds is how long the backlog will take to clear at that rate. It is nil unless it is shrinking.
	DrainSeconds *float64 `json:"drain_seconds,omitempty"`

	// Prefetch is nil unless messages are waiting inside workers.
	Prefetch *Prefetch `json:"prefetch,omitempty"`

	// Forecast is nil unless a pattern in the load is trusted.
	Forecast *Forecast `json:"forecast,omitempty"`

	// Blind says what could not be read, if anything.
	Blind     string     `json:"blind,omitempty"`
	Learnt    *Learnt    `json:"learnt,omitempty"`
	Diagnosis *Diagnosis `json:"diagnosis,omitempty"`
}

// A Proposal is one rule's count.
type Proposal struct {
	Rule     Rule   `json:"rule"`
	Replicas int    `json:"replicas"`
	Reason   string `json:"reason"`
}

// A Step is one limit's change to the count.
type Step struct {
	Limit Limit `json:"limit"`
	From  int   `json:"from"`
	// Replicas is the count after this step.
	Replicas int    `json:"replicas"`
	Reason   string `json:"reason"`
	// Until is when the limit will loosen, where that is known.
	Until time.Time `json:"until,omitzero"`
}

// Prefetch is the messages in flight that no worker has started.
type Prefetch struct {
	Messages int64 `json:"messages"`
	// OldestAgeSeconds is how long the oldest has waited since it joined the queue, estimated from the counts.
	OldestAgeSeconds float64 `json:"oldest_age_seconds"`
}

// Learnt holds the figures estimated from a pool's observations. Nil is not yet known.
type Learnt struct {
	ArrivalsPerSecond    *float64 `json:"arrivals_per_second,omitempty"`
	CompletionsPerSecond *float64 `json:"completions_per_second,omitempty"`
	ServiceSeconds       *float64 `json:"service_seconds,omitempty"`
	StartupSeconds       *float64 `json:"startup_seconds,omitempty"`
	Concurrency          *float64 `json:"concurrency,omitempty"`
	// Margin is how many times more cautious the age rule has become after waits that it did not foresee. It is nil while there were none.
	Margin *float64 `json:"margin,omitempty"`
	// DrainSeconds repeats Decision.DrainSeconds.
	DrainSeconds *float64 `json:"drain_seconds,omitempty"`
}

// A Constraint is what runs out first in a pool.
type Constraint string

// The constraints.
const (
	ConstraintNone        Constraint = "none"
	ConstraintUnknown     Constraint = "unknown"
	ConstraintConcurrency Constraint = "concurrency" // slots are full while CPU is low
	ConstraintCPU         Constraint = "cpu"
	ConstraintMax         Constraint = "max"
	ConstraintBudget      Constraint = "budget"
	ConstraintDependency  Constraint = "dependency" // more work in flight brings no more throughput
	ConstraintStalled     Constraint = "stalled"    // workers never become ready, or complete nothing
	ConstraintOverride    Constraint = "override"   // a pause or a pin holds the count
)

// A Diagnosis names what runs out first, with the numbers that show it.
type Diagnosis struct {
	Constraint Constraint `json:"constraint"`
	Message    string     `json:"message"`
}
