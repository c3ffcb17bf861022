package figure

import (
	"time"

	"github.com/qscaled/qscaled/scaler"
)

// steps are the lengths that a fine Figure can have. Each divides the next, so that merging splits none.
var steps = []time.Duration{time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second, time.Minute}

// Step returns the shortest step, of at least least, that figures can be merged into.
func Step(least time.Duration) time.Duration {
	for _, step := range steps {
		if step >= least {
			return step
		}
	}
	unit := time.Minute
	if least > 30*time.Minute {
		unit = time.Hour
	}
	return (least + unit - 1).Truncate(unit)
}

// A Poll is what one poll found and did.
type Poll struct {
	// Seen has the age that the pool shows.
	Seen     *scaler.Observation
	Decision *scaler.Decision
	// ScaledTo is the count that the target accepted, if the poll changed it.
	ScaledTo *int
}

// A Recorder turns one pool's polls into figures.
type Recorder struct {
	// Step is the length of the figures: one that the function Step returns, and at most a minute.
	Step      time.Duration
	TargetAge time.Duration
	DryRun    bool

	last Poll
	// overcounted is arrivals that noise made appear early, to be taken from the next ones.
	overcounted float64
}

// Record gives add the figures for the time since the last poll and for this one's readings, in order, and returns their sums.
// The Recorder keeps the Poll until the next.
func (r *Recorder) Record(poll Poll, add func(*Figure)) (total Sums) {
	now := poll.Seen.Time
	current := r.readings(poll, now.Truncate(r.Step))
	if last := r.last; last.Seen != nil && !poll.Seen.Resumed && !poll.Seen.TookOver && now.After(last.Seen.Time) {
		elapsed := now.Sub(last.Seen.Time)
		total = r.sums(last, elapsed.Seconds())
		total.Forecast = r.forecastSums(last.Decision, poll.Decision, elapsed.Seconds())
		if count, known := r.arrivals(last, poll, elapsed.Seconds()); known {
			total.Arrivals, total.ArrivalSeconds = count, elapsed.Seconds()
		}
		from := last.Seen.Time
		for from.Before(current.Start) {
			held := r.readings(last, from.Truncate(r.Step))
			held.addShare(total, float64(held.End().Sub(from))/float64(elapsed))
			add(&held)
			from = held.End()
		}
		current.addShare(total, float64(now.Sub(from))/float64(elapsed))
	}
	r.last = poll
	add(&current)
	return total
}

// age returns the oldest message's age, unless the queue could not be read whole.
func age(seen *scaler.Observation) (seconds float64, known bool) {
	switch q := seen.Queue; {
	case q == nil || seen.QueueError != "":
		return 0, false
	case q.OldestAgeSeconds != nil:
		return *q.OldestAgeSeconds, true
	default:
		return 0, q.Ready == 0 && (q.Prefetched == nil || *q.Prefetched == 0)
	}
}

func desired(poll Poll) int {
	if poll.ScaledTo != nil {
		return *poll.ScaledTo
	}
	return poll.Seen.Workers.Desired
}

func (r *Recorder) readings(poll Poll, start time.Time) Figure {
	f, decision := Empty(start.UTC(), r.Step), poll.Decision
	f.DryRun, f.TargetAgeSeconds = r.DryRun, r.TargetAge.Seconds()
	f.Rule, f.Limit, f.Min, f.Max = decision.Rule, decision.Limit, float64(decision.Bounds.Min), float64(decision.Bounds.Max)
	if decision.Diagnosis != nil {
		f.Constraint = decision.Diagnosis.Constraint
	}
	if decision.Forecast != nil {
		f.ForecastWorkers = float64(decision.Forecast.Workers)
	}
	if learnt := decision.Learnt; learnt != nil {
		set(&f.ServiceSeconds, learnt.ServiceSeconds)
		set(&f.Concurrency, learnt.Concurrency)
		set(&f.StartupSeconds, learnt.StartupSeconds)
	}
	if q := poll.Seen.Queue; q != nil && poll.Seen.QueueError == "" {
		f.Backlog, f.AgeEstimated = float64(q.Ready), q.OldestAgeEstimated
		set(&f.InFlight, q.InFlight)
	}
	if seconds, known := age(poll.Seen); known {
		f.AgeSeconds = seconds
	}
	if w := poll.Seen.Workers; w != nil {
		f.Workers, f.ReadyWorkers = float64(desired(poll)), float64(w.Ready)
		set(&f.CPUPercent, w.CPUPercent)
	}
	return f
}

func set[T int64 | float64](field *float64, reading *T) {
	if reading != nil {
		*field = float64(*reading)
	}
}

// sums returns what it adds up to if a poll's readings hold for so many seconds.
func (r *Recorder) sums(poll Poll, seconds float64) (s Sums) {
	w := poll.Seen.Workers
	if w == nil {
		return s
	}
	count, bounds := desired(poll), poll.Decision.Bounds
	// A worker is paid for from when it is asked for until it is gone. Those that this poll stopped are taken to be gone.
	paid := count
	if poll.ScaledTo == nil {
		paid = max(count, w.Ready)
	}
	s.CountedSeconds, s.WorkerSeconds = seconds, seconds*float64(paid)
	oldest, known := age(poll.Seen)
	if !known {
		return s
	}
	s.CoveredSeconds = seconds
	if r.TargetAge > 0 && oldest > r.TargetAge.Seconds() {
		s.OverTargetSeconds = seconds
	}
	if count >= bounds.Max {
		s.AtMaxSeconds = seconds
	}
	if count > 0 && count == bounds.Min && held(poll.Seen.Queue) == 0 {
		s.IdleAtMinSeconds = seconds
	}
	return s
}

func held(q *scaler.Queue) int64 {
	if q.InFlight == nil {
		return q.Ready
	}
	return q.Ready + *q.InFlight
}

// arrivals returns how many messages came between two polls: from the queue's totals if it has them, or else as learnt.
func (r *Recorder) arrivals(before, after Poll, seconds float64) (count float64, known bool) {
	a, b := before.Seen.Queue, after.Seen.Queue
	if a == nil || b == nil || before.Seen.QueueError != "" || after.Seen.QueueError != "" {
		return 0, false
	}
	if enqueued, ok := rise(a.EnqueuedTotal, b.EnqueuedTotal); ok {
		return enqueued, true
	}
	if completed, ok := rise(a.CompletedTotal, b.CompletedTotal); ok {
		count = completed + float64(held(b)-held(a)) - r.overcounted
		r.overcounted = max(0, -count)
		return max(0, count), true
	}
	if learnt := after.Decision.Learnt; learnt != nil && learnt.ArrivalsPerSecond != nil {
		return *learnt.ArrivalsPerSecond * seconds, true
	}
	return 0, false
}

// rise is unknown across a reset.
func rise(before, after *int64) (float64, bool) {
	if before == nil || after == nil || *after < *before {
		return 0, false
	}
	return float64(*after - *before), true
}
