package scaler

import (
	"math"

	"github.com/qscaled/qscaled/scaler/internal/forecast"
	"github.com/qscaled/qscaled/scaler/internal/learn"
)

// With no target_age to set the pace, the learnt figures follow about this many polls, within these seconds.
const (
	pacePolls                 = 30
	shortestPace, longestPace = 10.0, 60.0
)

// estimate shows an observation to the learner, and returns what is then believed about the pool.
func (s *Scaler) estimate(seen Observation) learn.Estimate {
	m, q := &s.memory, seen.Queue
	set := learn.Settings{
		Target: s.policy.TargetAge.Seconds(), Concurrency: float64(s.policy.Concurrency),
		Min: float64(s.bounds.Min), Max: float64(s.bounds.Max), Planned: s.policy.TargetAge > 0,
	}
	if !set.Planned {
		set.Target = min(max(pacePolls*m.Model.Interval, shortestPace), longestPace)
	}
	reading := learn.Reading{At: m.Clock.Seconds()}
	if m.Counts != nil {
		reading.Desired, reading.Ready = m.Counts.Desired, m.Counts.Ready
		set.Followed = m.Counts.Desired >= min(m.Planned, s.bounds.Max)
	}
	if q != nil {
		reading.Queued, reading.InFlight, reading.Prefetched, reading.Partial = float64(q.waiting()), q.InFlight, q.Prefetched, q.InFlightPartial
		reading.Enqueued, reading.Completed, reading.Lag = q.EnqueuedTotal, q.CompletedTotal, q.StatsLagSeconds
		if !q.OldestAgeEstimated {
			// An estimate is made from the same counts, and would teach nothing.
			reading.Age = q.OldestAgeSeconds
		}
	}
	if seen.Resumed || seen.TookOver || q != nil && q.Paused {
		m.Model.Interrupt()
	}
	if !readsWhole(seen) {
		return m.Model.Recall(reading, set)
	}
	return m.Model.Observe(reading, set, func(step forecast.Step) forecast.Foreseen { return s.foresee(seen.Time, step) })
}

// readsWhole reports whether an observation has the whole of a running queue, and its workers.
func readsWhole(seen Observation) bool {
	return seen.Queue != nil && !seen.Queue.Paused && seen.QueueError == "" && seen.Workers != nil
}

// learntFigures gives the figures that have been measured. A guess or a bound is left out.
func learntFigures(seen Observation, e *learn.Estimate) *Learnt {
	var l Learnt
	if e.Service.Basis == learn.ServiceMeasured {
		l.ServiceSeconds = rounded(e.Service.Mean)
	}
	if e.StartupTimed > 0 {
		l.StartupSeconds = rounded(e.StartupTimed)
	}
	if e.Slots.Basis == learn.SlotsConfigured || e.Slots.Basis == learn.SlotsLearnt {
		l.Concurrency = rounded(e.Slots.Each)
	}
	if e.Margin >= noticeableMargin {
		l.Margin = rounded(e.Margin)
	}
	if readsWhole(seen) && e.HasTotals {
		l.ArrivalsPerSecond, l.CompletionsPerSecond = rounded(max(0, e.Finishing+e.Growing)), rounded(e.Finishing)
	}
	return &l
}

// noticeableMargin is the least margin that is worth showing.
const noticeableMargin = 1.05

// prefetch describes the messages that wait inside workers, unless there are none or that is only being tried out.
func prefetch(seen Observation, e *learn.Estimate) *Prefetch {
	if !readsWhole(seen) || e.Prefetched < 1 || e.Slots.Basis == learn.SlotsOnTrial {
		return nil
	}
	return &Prefetch{Messages: int64(min(e.Prefetched, float64(*seen.Queue.InFlight), 1<<62)), OldestAgeSeconds: *rounded(e.OldestWait)}
}

// waiting is the messages in the queue, and those that were found to be prefetched.
func (d *Decision) waiting(q *Queue) int64 {
	if d.Prefetch == nil {
		return q.Ready
	}
	return q.Ready + min(d.Prefetch.Messages, math.MaxInt64-q.Ready)
}

// rounded keeps three decimals, or three digits of a small figure, as more would only swell the journal.
func rounded(x float64) *float64 {
	scale := 1e3
	for math.Abs(x)*scale < 100 && scale < 1e6 {
		scale *= 10
	}
	return new(math.Round(x*scale) / scale)
}
