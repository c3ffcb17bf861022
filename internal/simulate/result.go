package simulate

import (
	"time"

	"github.com/qscaled/qscaled/scaler"
)

// Bounds on the detail that a Result keeps.
const (
	maxSamples = 800
	maxActions = 1000
)

// A Result is the outcome of one run. A message still waiting at the end counts with its wait so far.
type Result struct {
	DurationSeconds  float64 `json:"duration_seconds"`
	Messages         int64   `json:"messages"`
	Completed        int64   `json:"completed"`
	LeftWaiting      int64   `json:"left_waiting"`
	LateAfterSeconds float64 `json:"late_after_seconds"`
	Late             int64   `json:"late"`
	LatePercent      float64 `json:"late_percent"`
	Wait             Wait    `json:"wait_seconds"`
	// WorkerHours includes starting, and finishing the last messages after being stopped.
	WorkerHours float64 `json:"worker_hours"`
	Starts      int     `json:"starts"`
	PeakWorkers int     `json:"peak_workers"`
	PeakWaiting int64   `json:"peak_waiting"`
	ScaleUps    int     `json:"scale_ups"`
	ScaleDowns  int     `json:"scale_downs"`
	// Diagnosis is the policy's own, from the poll with the most waiting of those at which a message was late.
	Diagnosis *scaler.Diagnosis `json:"diagnosis,omitempty"`

	PeakWaitingAt, DiagnosisAt time.Duration `json:"-"`
	Samples                    []Sample      `json:"-"`
	// Actions holds the first thousand changes of count.
	Actions []Action `json:"-"`
}

// Wait sums up, in seconds, how long messages waited to start. Percentiles are within 0.4%.
type Wait struct {
	Mean    float64 `json:"mean"`
	P50     float64 `json:"p50"`
	P95     float64 `json:"p95"`
	P99     float64 `json:"p99"`
	Longest float64 `json:"max"`
}

// A Sample holds the highest true values at the polls in one slice of the run, so that no peak is lost.
type Sample struct {
	At               time.Duration
	Waiting          int64
	OldestAgeSeconds float64
	Workers          int
	CPUPercent       *float64
}

// An Action is one change of count.
type Action struct {
	At       time.Duration
	From, To int
	Reason   string
}

// A recorder builds a Result as the run goes.
type recorder struct {
	Result
	slice time.Duration
	// diagnosed is how many were waiting at DiagnosisAt.
	diagnosed int64
}

func (r *recorder) sample(w *world, now time.Duration, cpu *float64, diagnosis *scaler.Diagnosis) {
	age := w.oldestAge()
	r.add(Sample{now, w.waiting(), age, w.fleet.desired(), cpu})
	if len(r.Samples) > maxSamples {
		fine := r.Samples
		r.Samples, r.slice = nil, 2*r.slice
		for _, s := range fine {
			r.add(s)
		}
	}
	r.PeakWorkers = max(r.PeakWorkers, w.fleet.desired())
	r.notePeak(w.waiting(), now)
	if age > w.waits.lateAfter && w.waiting() > r.diagnosed {
		r.Diagnosis, r.DiagnosisAt, r.diagnosed = diagnosis, now, w.waiting()
	}
}

func (r *recorder) notePeak(waiting int64, now time.Duration) {
	if waiting > r.PeakWaiting {
		r.PeakWaiting, r.PeakWaitingAt = waiting, now
	}
}

func (r *recorder) add(next Sample) {
	if n := len(r.Samples); n == 0 || next.At/r.slice > r.Samples[n-1].At/r.slice {
		r.Samples = append(r.Samples, next)
		return
	}
	s := &r.Samples[len(r.Samples)-1]
	s.Waiting = max(s.Waiting, next.Waiting)
	s.OldestAgeSeconds = max(s.OldestAgeSeconds, next.OldestAgeSeconds)
	s.Workers = max(s.Workers, next.Workers)
	if next.CPUPercent != nil && (s.CPUPercent == nil || *next.CPUPercent > *s.CPUPercent) {
		s.CPUPercent = next.CPUPercent
	}
}

func (r *recorder) action(a Action) {
	if a.To > a.From {
		r.ScaleUps++
	} else {
		r.ScaleDowns++
	}
	if len(r.Actions) < maxActions {
		r.Actions = append(r.Actions, a)
	}
}

func (r *recorder) finish(w *world) *Result {
	w.countUnstarted()
	r.DurationSeconds = w.now
	r.Messages, r.Completed, r.LeftWaiting = w.arrived, w.completed, w.waiting()
	r.notePeak(r.LeftWaiting, time.Duration(w.now*float64(time.Second)))
	r.LateAfterSeconds, r.Late = w.waits.lateAfter, w.waits.late
	r.WorkerHours, r.Starts = w.workerSeconds/3600, w.fleet.starts
	if count := float64(r.Messages); count > 0 {
		r.LatePercent = 100 * float64(r.Late) / count
		r.Wait = Wait{w.waits.sum / count, w.waits.percentile(50), w.waits.percentile(95), w.waits.percentile(99), w.waits.longest}
	}
	return &r.Result
}
