// Package learn estimates how a pool behaves from its readings. Each estimator is small and
// stands alone, and Pool wires them together.
//
// Times are seconds on the clock of watched time. The exported fields are saved as JSON, so they
// are part of the state file's format and must stay finite.
package learn

import "math"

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
	// Max is the most workers allowed.
	Max int
	// Capped is whether the pool obeys a ceiling, as it does under the age rule.
	Capped bool
}

// Pool is everything learnt about one pool. The zero value knows nothing.
type Pool struct {
	// Now is the time of the last reading.
	Now  float64   `json:"now"`
	Last *Previous `json:"last,omitempty"`
	// Interval is the usual time between readings.
	Interval float64 `json:"interval,omitempty"`

	Startup    Startup    `json:"startup,omitzero"`
	Slots      Slots      `json:"slots,omitzero"`
	Meter      Meter      `json:"meter,omitzero"`
	Service    Service    `json:"service,omitzero"`
	Drain      Drain      `json:"drain,omitzero"`
	Rates      Rates      `json:"rates,omitzero"`
	Recent     Load       `json:"recent,omitzero"`
	Sudden     Load       `json:"sudden,omitzero"`
	Sustained  Load       `json:"sustained,omitzero"`
	Burst      Peak       `json:"burst,omitzero"`
	Silence    Silence    `json:"silence,omitzero"`
	Cohorts    Cohorts    `json:"cohorts,omitempty"`
	Bottleneck Bottleneck `json:"bottleneck,omitzero"`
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
	// StoodAt is when that was last so.
	StoodAt float64 `json:"stood_at"`
}

// A step is the change from one reading to the next.
type step struct {
	seconds float64
	// growth is the change in messages waiting or in flight.
	growth float64
	// busy is the mean number of slots at work.
	busy float64
}

// Interrupt says that the next reading does not follow on from the last.
func (p *Pool) Interrupt() {
	p.Last, p.Meter, p.Cohorts, p.Silence = nil, Meter{}, nil, Silence{}
	p.Startup.Interrupt()
	p.Drain.Interrupt()
	p.Bottleneck.Interrupt()
}

// Observe takes the next reading, and calls decide part of the way through. Up to then a larger
// backlog can only raise the estimated demand. What it says about the workers is learnt afterwards,
// and that order is why more backlog never means fewer workers.
func (p *Pool) Observe(r Reading, set Settings, decide func()) {
	if p.Last != nil && p.Interval > 0 && r.At-p.Last.At > max(set.Target, 10*p.Interval) {
		// Too much may have happened in between to take it as one step, but polls may have become this rare.
		p.noteInterval(r.At - p.Last.At)
		p.Interrupt()
	}
	p.Now = r.At
	if p.Last == nil {
		p.begin(r, set)
	}
	s := p.stepTo(r, set)
	p.noteInterval(s.seconds)
	p.Startup.Observe(p.Last.At, r.At, r.Desired, r.Ready)
	p.Meter.Advance(r.At, r.Lag, p.meteredSlots(r, set, s), p.Last.Standing)
	if r.Completed != nil {
		p.learnFromTotal(r, set, *r.Completed)
	}
	p.followDemand(r, set, s)

	decide()

	if r.Completed == nil && r.Enqueued != nil && r.Lag <= p.Interval {
		p.learnFromTotal(r, set, *r.Enqueued-int64(min(r.Waiting+count(r.InFlight), 1<<62)))
	}
	p.learnFromCounts(r, set, s)
}

func (p *Pool) begin(r Reading, set Settings) {
	p.Last = &Previous{At: r.At, Waiting: r.Waiting, InFlight: count(r.InFlight), Ready: r.Ready, StoodAt: r.At}
	age := 0.0
	if r.Age != nil {
		// The age may be one stuck message's, so it is believed only so far.
		age = min(*r.Age, set.Target/2)
	}
	p.Cohorts.Advance(r.At-age, 0, r.Waiting, 0)
}

func (p *Pool) noteInterval(seconds float64) {
	if p.Interval == 0 {
		p.Interval = seconds
	} else {
		p.Interval += (min(seconds, 4*p.Interval+1) - p.Interval) / 8
	}
}

func (p *Pool) stepTo(r Reading, set Settings) step {
	last := p.Last
	s := step{seconds: max(0, r.At-last.At), growth: r.Waiting + count(r.InFlight) - last.Waiting - last.InFlight}
	all := p.Concurrency(set) * float64(last.Ready+r.Ready) / 2
	switch inFlight := (last.InFlight + count(r.InFlight)) / 2; {
	case inFlight == 0 && last.Standing:
		s.busy = all
	case r.InFlight != nil && set.Concurrency > 0:
		// Any more have been fetched ahead, and are not being worked on.
		s.busy = min(inFlight, set.Concurrency*max(p.Slots.Holders, float64(r.Ready)))
	case r.InFlight != nil:
		s.busy = inFlight
	case p.Measured():
		s.busy = min(all, p.Rates.Completions()*p.ServiceTime(set))
	default:
		// Nothing shows how busy the workers are. The longer no queue forms, the idler they are taken to be.
		s.busy = all * math.Exp(-(r.At-last.StoodAt)/probeTime)
	}
	return s
}

// meteredSlots is what completions are set against. With no count in flight, that is every slot.
func (p *Pool) meteredSlots(r Reading, set Settings, s step) float64 {
	if r.InFlight == nil {
		return p.Concurrency(set) * float64(p.Last.Ready+r.Ready) / 2
	}
	return s.busy
}

func (p *Pool) learnFromTotal(r Reading, set Settings, completed int64) {
	span, ok := p.Meter.Read(r.At-r.Lag, completed)
	if !ok || !p.Service.Believes(span) {
		return
	}
	busy := span.Work / span.Seconds
	if span.Completed == 0 && (span.Standing > 0.9 || r.InFlight != nil && busy > 0.9) {
		service, _ := p.MeasuredService()
		if !p.Service.Known() {
			service = 0
		}
		p.Silence.Extend(span.Seconds, busy, service)
	} else {
		p.Silence = Silence{}
	}
	memory := max(set.Target*serviceShare, 3*p.ServiceTime(set))
	if r.InFlight != nil || span.Standing > 0.9 {
		p.Service.Add(span, memory)
	} else {
		p.Service.AddPartlyIdle(span, memory)
	}
	if p.Service.Known() {
		p.Drain = Drain{}
	}
	p.Rates.Add(r.At, span, p.recentMemory(set))
	p.Rates.Late = r.Lag > p.Interval
	p.Bottleneck.Add(span, p.conditions(set))
}

func (p *Pool) conditions(set Settings) Conditions {
	growth, throughput := p.Recent.GrowthPerSecond(), p.Rates.Completions()
	c := Conditions{Concurrency: p.Concurrency(set), Interval: p.Interval, Ready: float64(p.Last.Ready), Losing: growth > 0, Capped: set.Capped}
	if seconds, ok := p.MeasuredService(); ok {
		c.Pace = c.Concurrency / seconds
	}
	// A pool that keeps up with slowly lengthening jobs also runs ever more workers for the same throughput.
	if set.Capped {
		c.Behind = p.Last.Waiting > throughput*set.Target
	} else {
		c.Behind = math.Abs(growth) > throughput/10 || p.Last.Ready >= set.Max
	}
	return c
}

// followDemand updates the load and the cohorts.
func (p *Pool) followDemand(r Reading, set Settings, s step) {
	service, reaction := p.ServiceTime(set), p.Reaction(set)
	recent := p.recentMemory(set)
	p.Sudden.Add(s.seconds, s.busy, s.growth, p.suddenMemory(set))
	p.Recent.Add(s.seconds, s.busy, s.growth, recent)
	p.Sustained.Add(s.seconds, s.busy, s.growth, max(recent*sustainedTimes, reaction*sustainedReact))
	if p.Known() {
		p.Burst.Add(s.seconds, p.Recent.Slots(service)/service, burstMemory)
	}

	started := p.completedIn(r, s, service) + count(r.InFlight) - p.Last.InFlight
	p.Cohorts.Advance(p.Last.At, started, r.Waiting, set.Target/cohortsPerTarget)
}

// completedIn is how many messages finished during a step.
func (p *Pool) completedIn(r Reading, s step, service float64) float64 {
	if before := p.Last.Completed; before != nil && r.Completed != nil && *r.Completed >= *before && r.Lag <= p.Interval {
		return float64(*r.Completed - *before)
	}
	// Where completions are rare, each shows as a fall in the counts, and no fall means none.
	// Where they are common, arrivals hide them, and the service time is the better guide.
	rate := s.busy / service
	hidden := min(1, rate*max(s.seconds, countsRefresh))
	hidden *= hidden
	return hidden*rate*s.seconds + (1-hidden)*max(0, -s.growth)
}

func (p *Pool) learnFromCounts(r Reading, set Settings, s step) {
	last, standing := p.Last, p.standing(r, set)
	if r.InFlight != nil {
		p.Slots.Observe(s.seconds, count(r.InFlight), r.Ready, r.Ready == last.Ready && r.Ready == r.Desired, standing && last.Standing, p.ServiceTime(set))
	}
	if p.Measured() {
		p.Drain = Drain{}
	} else {
		p.Drain.Add(s.seconds, s.busy, s.growth, standing, set.Target)
		p.Drain.Follow(r, s.busy*s.seconds, count(r.InFlight)-last.InFlight)
	}

	if !p.hasTotals() && r.Completed == nil {
		// Without totals, only workers that take nothing from a backlog that never falls can be seen to stall.
		if standing && r.Ready > 0 && r.InFlight != nil && *r.InFlight == 0 && s.growth >= 0 {
			p.Silence.Extend(s.seconds, 0, 0)
		} else {
			p.Silence = Silence{}
		}
	}
	gone := !standing && r.At-last.StoodAt > max(sampleServices*p.ServiceTime(set), 2*samplePolls*p.Interval)
	if gone || !p.Measured() {
		p.Bottleneck.Ceiling = nil
	}

	last.At, last.Waiting, last.InFlight, last.Ready, last.Standing = r.At, r.Waiting, count(r.InFlight), r.Ready, standing
	if standing || r.InFlight == nil && r.Ready == 0 {
		last.StoodAt = r.At
	}
	switch {
	case r.Completed == nil:
		last.Completed = nil
	case last.Completed == nil:
		last.Completed = new(*r.Completed)
	default:
		*last.Completed = *r.Completed
	}
}

// standing reports whether so much is waiting that no worker has a reason to be idle.
// A few messages prove nothing: they may be stuck, or on their way to a worker.
func (p *Pool) standing(r Reading, set Settings) bool {
	if r.InFlight == nil && p.Measured() {
		// Such a backlog, like Kafka's lag, includes what is being worked on and what is done but not yet committed.
		uncommitted := p.Rates.Completions() * min(set.Target/4, countsRefresh)
		return r.Waiting > p.Concurrency(set)*float64(r.Ready)+uncommitted
	}
	return r.Waiting > 0 && r.Waiting >= float64(r.Ready)
}

func count(n *int64) float64 {
	if n == nil {
		return 0
	}
	return float64(*n)
}
