// Package learn turns a pool's readings into an Estimate of how the pool behaves.
//
// The model is one first-in, first-out queue. A worker takes work some time after it is asked for.
// It runs so many messages at once, in its slots, and may hold more that it has prefetched.
// A running message finishes after the service time, on average. The rate of arrivals changes freely.
//
// Times are seconds on the clock of watched time. The exported fields are saved as JSON, so they
// are part of the state file's format and must stay finite.
package learn

import (
	"slices"

	"github.com/qscaled/qscaled/scaler/internal/fading"
	"github.com/qscaled/qscaled/scaler/internal/forecast"
)

const (
	// intervalPolls is how many polls the usual interval is averaged over.
	intervalPolls = 8.0
	// lostAfterPolls is how many polls may be lost, beyond the target, before two readings no longer make one step.
	lostAfterPolls = 10.0
)

// A Reading is one complete look at a queue and its workers. Nil is unknown.
type Reading struct {
	At float64
	// Queued is the messages that no worker has fetched.
	Queued               float64
	InFlight, Prefetched *int64
	// Partial says that running messages may be missing from InFlight.
	Partial        bool
	Desired, Ready int
	// Age and the totals were true Lag seconds ago. Age is nil unless the queue itself gave it.
	Age                 *float64
	Enqueued, Completed *int64
	Lag                 float64
}

// Settings are what the user has said about a pool.
type Settings struct {
	// Target is the wait that matters, in seconds.
	Target float64
	// Concurrency is zero if unset.
	Concurrency float64
	Min, Max    float64
	// Planned is whether the age rule sets the count, so that the learner can try things out.
	Planned bool
	// Followed is whether the pool has the workers that the age rule last asked for, up to Max.
	Followed bool
}

// Pool is everything learnt about one pool. The zero value knows nothing.
type Pool struct {
	// Interval is the usual time between two readings.
	Interval float64  `json:"interval,omitempty"`
	Last     Previous `json:"last,omitzero"`

	Workers Workers `json:"workers,omitzero"`
	Slots   Slots   `json:"slots,omitzero"`
	Service Service `json:"service,omitzero"`
	// Totals and Counts are the two ways to measure completions. Counts is used while there are no totals.
	Totals Totals `json:"totals,omitzero"`
	Counts Counts `json:"counts,omitzero"`

	Demand  Demand  `json:"demand,omitzero"`
	Cohorts Cohorts `json:"cohorts,omitempty"`
	Flood   Flood   `json:"flood,omitzero"`
	Unseen  Unseen  `json:"unseen,omitzero"`

	Margin     Margin     `json:"margin,omitzero"`
	Silence    Silence    `json:"silence,omitzero"`
	Bottleneck Bottleneck `json:"bottleneck,omitzero"`
}

// Previous is what is kept of the last reading.
type Previous struct {
	// Valid is false at first and after an interruption, when only At has a meaning.
	Valid   bool    `json:"valid,omitempty"`
	At      float64 `json:"at"`
	Queued  float64 `json:"queued,omitempty"`
	Held    float64 `json:"held,omitempty"`
	Started float64 `json:"started,omitempty"`
	Running float64 `json:"running,omitempty"`
	Working float64 `json:"working,omitempty"`
	Holders float64 `json:"holders,omitempty"`
	// Backlogged is whether so much was queued that no worker had a reason to be idle.
	Backlogged bool `json:"backlogged,omitempty"`
}

// Clone returns a copy that shares nothing that either may change.
func (p Pool) Clone() Pool {
	p.Workers.Batches, p.Service.Limits = slices.Clone(p.Workers.Batches), slices.Clone(p.Service.Limits)
	p.Totals.Trail, p.Cohorts = slices.Clone(p.Totals.Trail), slices.Clone(p.Cohorts)
	return p
}

// Interrupt says that the next reading does not follow on from the last.
func (p *Pool) Interrupt() {
	p.Last.Valid, p.Cohorts, p.Flood.Seconds = false, nil, 0
	p.Workers.Interrupt()
	p.Totals.Interrupt()
	p.Counts.Interrupt()
	p.Bottleneck.Interrupt()
}

// Observe takes the next reading, and returns the Estimate to plan on. What the reading shows about the
// workers is learnt after that Estimate is made. So a larger backlog can only raise the estimated
// demand, and never means fewer workers. Foresee is shown what arrived, and says how much of that was expected.
func (p *Pool) Observe(r Reading, set Settings, foresee func(forecast.Step) forecast.Foreseen) Estimate {
	if gap := r.At - p.Last.At; p.Last.Valid && gap > 0 {
		if p.Interval > 0 && gap > max(set.Target, lostAfterPolls*p.Interval) {
			p.Interrupt()
		}
		p.noteInterval(gap)
	}
	s := p.stepTo(r, set)
	p.followDemand(s, set, foresee(p.inflow(s, set)))
	e := p.estimate(s, set)
	p.learnFrom(s, set, &e)
	return e
}

// noteInterval follows a new poll interval within a few polls, but is little moved by one long gap.
func (p *Pool) noteInterval(seconds float64) {
	if p.Interval == 0 {
		p.Interval = seconds
	}
	p.Interval += (min(seconds, intervalPolls*p.Interval) - p.Interval) / intervalPolls
}

func (p *Pool) followDemand(s step, set Settings, foreseen forecast.Foreseen) {
	if s.seconds > 0 {
		finished, _ := p.Totals.FreshRise(s, p.Interval)
		p.Demand.Add(s.At, s.seconds, s.busy, s.growth, s.growth+finished > 0, foreseen.Batch)
		if foreseen.Explained {
			clear(p.Demand.Bursts[:])
		} else if p.Service.Settled() {
			p.Demand.NoteBursts(s.seconds, s.service, p.Margin.Factor(), foreseen.Rise)
		}
		unforeseen := s.growth + s.busy/s.service*s.seconds
		if foreseen.Batch {
			unforeseen = 0
		}
		p.Flood.Add(s.seconds, unforeseen, set.Max*s.slots/s.service)
	}
	since := p.Last.At
	if !p.Last.Valid {
		// The age may be one stuck message's, so it is believed only so far.
		since = s.At - min(value(s.Age), set.Target/2)
	}
	p.Cohorts.Advance(since, s.starts, s.waiting, set.Target)
}

func (p *Pool) learnFrom(s step, set Settings, e *Estimate) {
	lasting := s.backlogged && p.Last.Backlogged && s.seconds > 0
	if !s.unseen {
		p.Slots.Add(s, &p.Workers, lasting)
	}
	if lasting && !s.unseen {
		p.Workers.Confirm(s.At, s.seconds, s.held/max(1, p.Slots.InFlight.Most), s.startup)
	} else {
		p.Workers.LoseSight()
	}
	finished := p.measureService(s, set)
	p.Silence.Add(s, finished, p.Service.Known(), p.Totals.Present(s.At, p.Interval))
	p.Unseen.Add(s, &p.Last, finished, e)
	p.Flood.NoteBacklog(s.seconds, s.growth, s.waiting)
	p.Margin.Add(s, e, set)
	if !p.Totals.Present(s.At, p.Interval) || !s.backlogged && s.At-p.Unseen.BackloggedAt > p.Bottleneck.forgetAfter(s.service, p.Interval) {
		// Either it could never be seen to lift, or the backlog has gone.
		p.Bottleneck.Ceiling = Ceiling{}
	}
	p.Last = Previous{
		Valid: true, At: s.At, Queued: s.Queued, Held: s.held, Started: s.started, Running: s.running,
		Working: s.working, Holders: p.Workers.Holders, Backlogged: s.backlogged,
	}
}

// tiny stands in for zero where that would divide.
const tiny = fading.Tiny

func value[T int64 | float64](reading *T) float64 {
	if reading == nil {
		return 0
	}
	return float64(*reading)
}
