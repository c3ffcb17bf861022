package api

import "time"

// ReportSpan is how far back a report looks unless it is told.
const ReportSpan = 7 * 24 * time.Hour

// A Report says whether one pool met its target, at what cost, and what to change. Nil is unknown.
type Report struct {
	Pool  string    `json:"pool"`
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// TargetSeconds is the longest wait that is on time. TargetSetting names it: target_age, or alert_age in a pool that has none.
	TargetSeconds float64 `json:"target_seconds"`
	TargetSetting string  `json:"target_setting"`
	// TargetChanged says that some of the time was judged by another target, which was then in force.
	TargetChanged bool `json:"target_changed,omitempty"`

	// CoveredSeconds is the time in which the pool was watched and not blind. The times after it are parts of it.
	CoveredSeconds    float64  `json:"covered_seconds"`
	OverTargetSeconds float64  `json:"over_target_seconds"`
	AtMaxSeconds      float64  `json:"at_max_seconds"`
	IdleAtMinSeconds  float64  `json:"idle_at_min_seconds"`
	PeakAgeSeconds    *float64 `json:"peak_age_seconds"`
	// AgeEstimated and DryRun are true if they held for any of the time.
	AgeEstimated bool `json:"age_estimated"`
	DryRun       bool `json:"dry_run"`

	// WorkerHours were used in CountedSeconds, the time in which the count was known. FixedWorkerHours is PeakWorkers for that time.
	WorkerHours      float64  `json:"worker_hours"`
	CountedSeconds   float64  `json:"counted_seconds"`
	PeakWorkers      *float64 `json:"peak_workers"`
	FixedWorkerHours float64  `json:"fixed_worker_hours"`
	// Cost and FixedCost are those hours at the pool's worker_cost.
	Cost      *float64 `json:"cost,omitempty"`
	FixedCost *float64 `json:"fixed_cost,omitempty"`

	// Forecast is nil unless a pattern was trusted for some of the time.
	Forecast *ForecastReport `json:"forecast,omitempty"`

	// Episodes has those with the highest ages, worst first. Neither list is nil.
	Episodes []Episode `json:"episodes"`
	Advice   []Advice  `json:"advice"`
	// NoAdvice says why Advice is empty, if that is for want of data.
	NoAdvice string   `json:"no_advice,omitempty"`
	Verdict  *Verdict `json:"verdict,omitempty"`
	// Error is why some of the history could not be read. That time is not covered.
	Error string `json:"error,omitempty"`
}

// An Episode is a stretch in which no whole minute was within the target.
type Episode struct {
	Start             time.Time `json:"start"`
	End               time.Time `json:"end"`
	OverTargetSeconds float64   `json:"over_target_seconds"`
	PeakAgeSeconds    float64   `json:"peak_age_seconds"`
	PeakReady         float64   `json:"peak_ready"`
	AgeEstimated      bool      `json:"age_estimated,omitempty"`
	// Cause is the one that held for most of the time, and Message explains it.
	Cause   Cause  `json:"cause"`
	Message string `json:"message"`
}

// A Cause is why a pool was over its target.
type Cause string

// The causes.
const (
	CauseStalled     Cause = "stalled"
	CauseDependency  Cause = "dependency"
	CauseDryRun      Cause = "dry_run"
	CauseOverride    Cause = "override"
	CauseMax         Cause = "max"
	CauseBudget      Cause = "budget"
	CauseLimit       Cause = "limit"
	CauseStartup     Cause = "startup"
	CauseConcurrency Cause = "concurrency"
	CauseCPU         Cause = "cpu"
	CauseUnknown     Cause = "unknown"
)

// Advice is a change to one setting, and the figures that call for it.
type Advice struct {
	Setting string `json:"setting"`
	// Suggested is in workers, messages or seconds. It is nil where the figures give no number.
	Suggested *float64 `json:"suggested,omitempty"`
	Message   string   `json:"message"`
	Evidence  string   `json:"evidence"`
}

// A Verdict sets what a pool did during a dry run beside what qscaled would have done with the same arrivals.
type Verdict struct {
	// Unavailable says why there is no verdict. The other fields are then left out.
	Unavailable string `json:"unavailable,omitempty"`
	// ComparedSeconds is the time that both outcomes are for. It lies between Since and Until.
	ComparedSeconds float64   `json:"compared_seconds,omitempty"`
	Since           time.Time `json:"since,omitzero"`
	Until           time.Time `json:"until,omitzero"`
	Measured        *Outcome  `json:"measured,omitempty"`
	Simulated       *Outcome  `json:"simulated,omitempty"`
	// Assumptions are what the simulation rests on, a sentence each.
	Assumptions []string `json:"assumptions,omitempty"`
}

// An Outcome is how one scaler did.
type Outcome struct {
	WorkerHours       float64  `json:"worker_hours"`
	OverTargetSeconds float64  `json:"over_target_seconds"`
	Cost              *float64 `json:"cost,omitempty"`
}

// Cost prices worker-hours. It is nil if there is no price.
func Cost(workerHours, workerCost float64) *float64 {
	if workerCost == 0 {
		return nil
	}
	return new(workerHours * workerCost)
}
