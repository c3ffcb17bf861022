// Package learn estimates how a pool behaves from its readings. Each estimator is small and
// stands alone, and Pool wires them together.
//
// Times are seconds on the clock of watched time. The exported fields are saved as JSON, so they
// are part of the state file's format and must stay finite.
package learn

import "slices"

// A Reading is one complete look at a queue and its workers. Nil is unknown.
type Reading struct {
	At             float64
	Waiting        float64
	InFlight       *int64
	Desired, Ready int
	// Age and the totals were true Lag seconds ago. Age is nil unless the queue itself gave it.
	Age                 *float64
	Enqueued, Completed *int64
	Lag                 float64
}

// Settings are what the user has said about a pool.
type Settings struct {
	// Target is the wait that matters, which sets how fast the estimators forget.
	Target float64
	// Concurrency is zero if unset.
	Concurrency float64
	Min, Max    float64
	// Capped is whether the pool obeys a Ceiling, as it does under the age rule.
	Capped bool
}

// Pool is everything learnt about one pool. The zero value knows nothing.
type Pool struct {
	// Now is the time of the latest reading, and Interval the usual time between two.
	Now      float64   `json:"now"`
	Interval float64   `json:"interval,omitempty"`
	Last     *Previous `json:"last,omitempty"`

	// The workers.
	Startup Startup `json:"startup,omitzero"`
	Slots   Slots   `json:"slots,omitzero"`

	// What the totals show, and Drain where there are none.
	Meter      Meter      `json:"meter,omitzero"`
	Service    Service    `json:"service,omitzero"`
	Throughput Throughput `json:"throughput,omitzero"`
	Silence    Silence    `json:"silence,omitzero"`
	Bottleneck Bottleneck `json:"bottleneck,omitzero"`
	Drain      Drain      `json:"drain,omitzero"`

	// The demand, over three lengths of time. Burst is in messages a second.
	Sudden    Load    `json:"sudden,omitzero"`
	Recent    Load    `json:"recent,omitzero"`
	Sustained Load    `json:"sustained,omitzero"`
	Burst     Peak    `json:"burst,omitzero"`
	Cohorts   Cohorts `json:"cohorts,omitempty"`
	Overrun   Overrun `json:"overrun,omitzero"`
	// Guessing says that nothing showed how busy the workers were at the latest reading.
	Guessing bool `json:"guessing,omitempty"`
	// Deepest is the largest backlog that has lately stopped growing.
	Deepest Peak `json:"deepest,omitzero"`
}

// Previous is what is kept of the last reading.
type Previous struct {
	At        float64 `json:"at"`
	Waiting   float64 `json:"waiting"`
	InFlight  float64 `json:"in_flight"`
	Ready     int     `json:"ready"`
	Completed *int64  `json:"completed,omitempty"`
	// Standing is whether so much was waiting that no worker had a reason to be idle.
	Standing bool `json:"standing,omitempty"`
	// StoodAt is when that was last so, and WorkedAt when there was last any sign of work.
	StoodAt  float64 `json:"stood_at"`
	WorkedAt float64 `json:"worked_at"`
}

// Clone returns a copy that shares nothing that either may change.
func (p Pool) Clone() Pool {
	p.Cohorts, p.Meter.Trail, p.Startup.Starting = slices.Clone(p.Cohorts), slices.Clone(p.Meter.Trail), slices.Clone(p.Startup.Starting)
	p.Last, p.Meter.Mark, p.Startup.Desired = copyOf(p.Last), copyOf(p.Meter.Mark), copyOf(p.Startup.Desired)
	p.Bottleneck.Ceiling, p.Drain.Marker = copyOf(p.Bottleneck.Ceiling), copyOf(p.Drain.Marker)
	return p
}

func copyOf[T any](value *T) *T {
	if value == nil {
		return nil
	}
	return new(*value)
}

// Interrupt says that the next reading does not follow on from the last.
func (p *Pool) Interrupt() {
	p.Last, p.Meter, p.Cohorts, p.Silence, p.Overrun = nil, Meter{}, nil, Silence{}, Overrun{}
	p.Startup.Interrupt()
	p.Drain.Interrupt()
	p.Bottleneck.Interrupt()
}

// Observe takes the next reading, and calls decide part of the way through. Up to then a larger
// backlog can only raise the estimated demand. What it says about the workers is learnt afterwards,
// and that order is why more backlog never means fewer workers.
func (p *Pool) Observe(r Reading, set Settings, decide func()) {
	p.Now = r.At
	if p.Last != nil {
		gap := r.At - p.Last.At
		lost := p.Interval > 0 && gap > max(set.Target, 10*p.Interval)
		if p.noteInterval(gap); lost {
			p.Interrupt() // too much may have happened meanwhile to take it as one step
		}
	}
	if p.Last == nil {
		p.begin(r, set)
	}
	p.Startup.Observe(p.Last.At, r.At, r.Desired, r.Ready)
	if r.InFlight != nil {
		p.Slots.See(r.At-p.Last.At, count(r.InFlight), r.Ready, r.Desired, p.ServiceTime(set))
	}
	s := p.stepTo(r, set)
	p.Meter.Advance(r.At, r.Lag, s.metered, p.Last.Standing)
	if r.Completed != nil {
		p.learnFromTotal(r, set, *r.Completed)
	}
	p.followDemand(r, set, s)

	decide()

	if r.Completed == nil && r.Enqueued != nil && r.Lag <= p.Interval {
		// What came in and is no longer there has completed.
		p.learnFromTotal(r, set, *r.Enqueued-int64(min(r.Waiting+count(r.InFlight), 1<<62)))
	}
	if p.Sudden.Growth <= 0 {
		p.Deepest.Add(s.seconds, r.Waiting, batchMemory)
	}
	standing := p.stands(r, set)
	p.learnFromCounts(r, set, s, standing)
	p.remember(r, s, standing)
}

func (p *Pool) begin(r Reading, set Settings) {
	p.Last = &Previous{At: r.At, Waiting: r.Waiting, InFlight: count(r.InFlight), Ready: r.Ready, StoodAt: r.At, WorkedAt: r.At}
	age := 0.0
	if r.Age != nil {
		// The age may be one stuck message's, so it is believed only so far.
		age = min(*r.Age, set.Target/2)
	}
	p.Cohorts.Advance(r.At-age, 0, r.Waiting, 0)
}

// noteInterval follows a new poll interval within a few polls, but is little moved by one gap or one repeat.
func (p *Pool) noteInterval(seconds float64) {
	if p.Interval == 0 {
		p.Interval = seconds
		return
	}
	p.Interval += (min(seconds, 4*p.Interval+1) - p.Interval) / 8
}

func (p *Pool) remember(r Reading, s step, standing bool) {
	last := p.Last
	if standing {
		last.StoodAt = r.At
	}
	if r.Waiting+count(r.InFlight) > 0 || s.counted && s.completed > 0 {
		last.WorkedAt = r.At
	}
	last.At, last.Waiting, last.InFlight, last.Ready, last.Standing = r.At, r.Waiting, count(r.InFlight), r.Ready, standing
	if last.Completed = nil; r.Completed != nil {
		last.Completed = new(*r.Completed)
	}
}

// Plausible reports whether a restored Pool is one that the estimators could have made.
func (p *Pool) Plausible() bool {
	for _, batch := range p.Startup.Starting {
		if batch.Workers <= 0 {
			return false
		}
	}
	for _, amount := range [...]float64{
		p.Now, p.Interval, p.Startup.Seconds, p.Slots.Each, p.Slots.Holders, p.Service.Work, p.Service.Completed,
		p.Throughput.Completed, p.Throughput.Seconds, p.Drain.Falls.Work, p.Drain.Falls.Completed, p.Drain.Fastest,
		p.Service.Latest.Work, p.Service.Latest.Completed, p.Drain.Falls.Latest.Work, p.Drain.Falls.Latest.Completed,
		p.Sudden.Weight, p.Recent.Weight, p.Sustained.Weight, float64(p.Burst), p.Bottleneck.Open.Seconds, p.Service.Idle.Seconds,
	} {
		if amount < 0 || amount > 1e60 {
			return false
		}
	}
	return p.Last == nil || p.Last.At <= p.Now
}

func count(n *int64) float64 {
	if n == nil {
		return 0
	}
	return float64(*n)
}
