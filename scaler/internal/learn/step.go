package learn

import "math"

const (
	// countsRefresh is how stale a queue's counts may be, in seconds.
	countsRefresh = 5.0
	// probeTime sets how fast workers are shed to find out whether they are needed, when nothing else shows it.
	probeTime = 600.0
	// cohortsPerTarget sets how finely arrival times are kept.
	cohortsPerTarget = 12
	// burstMemory is how many reaction times a burst is remembered for.
	burstMemory = 30
	// batchMemory is how many seconds the size of a backlog is remembered for: enough to span an hourly batch.
	batchMemory = 3 * 3600
)

// A step is the change from one reading to the next.
type step struct {
	seconds float64
	// growth is the change in messages waiting or in flight.
	growth float64
	// busy is the mean number of slots at work, and guessed whether nothing shows it.
	busy    float64
	guessed bool
	// metered is the slots that completions are set against. With no count in flight, that is all of them.
	metered float64
	// completed is the rise in a total, if counted says that there is a fresh one.
	completed float64
	counted   bool
}

func (p *Pool) stepTo(r Reading, set Settings) step {
	last := p.Last
	s := step{seconds: max(0, r.At-last.At), growth: r.Waiting + count(r.InFlight) - last.Waiting - last.InFlight}
	if r.Completed != nil && last.Completed != nil && *r.Completed >= *last.Completed && r.Lag <= p.Interval {
		s.completed, s.counted = float64(*r.Completed-*last.Completed), true
	}
	all := p.Concurrency(set) * float64(last.Ready+r.Ready) / 2
	switch inFlight := (last.InFlight + count(r.InFlight)) / 2; {
	case inFlight == 0 && last.Standing:
		// Either the queue does not count them, or they are acknowledged as they are taken.
		s.busy, s.metered = all, all
	case r.InFlight == nil:
		s.busy, s.metered, s.guessed = p.guessBusy(all, set), all, true
	case set.Concurrency > 0:
		// Any more have been fetched ahead, and are not being worked on.
		s.busy = min(inFlight, set.Concurrency*p.Slots.Holders)
		s.metered = s.busy
	default:
		s.busy, s.metered = inFlight, inFlight
	}
	return s
}

// guessBusy is for a pool with no queue and no count in flight. Only a queue can show how few
// workers would do, so the longer none forms, the idler they are taken to be.
func (p *Pool) guessBusy(all float64, set Settings) float64 {
	quiet := p.Last.At - p.Last.StoodAt
	if !p.Measured() {
		// A pool near its limit shows a message now and then. One that never does is shed as fast as a mistake can be undone.
		empty := p.Last.At - p.Last.WorkedAt
		return all * math.Exp(-quiet/probeTime-empty/max(set.Target, 2*p.Reaction(set)))
	}
	if !p.Service.Bound {
		quiet /= 12 // a queue has shown it before, and jobs change over hours
	}
	return min(all, p.Throughput.PerSecond()*p.ServiceTime(set)) * max(0.5, math.Exp(-quiet/probeTime))
}

// stands reports whether so much is waiting that no worker has a reason to be idle.
// A few messages prove nothing: they may be stuck, or on their way to a worker.
func (p *Pool) stands(r Reading, set Settings) bool {
	if r.InFlight == nil && p.Measured() {
		// Such a backlog may be like Kafka's lag, which includes what is in hand and what is done but not yet committed.
		slots, throughput := p.Concurrency(set)*float64(r.Ready), p.Throughput.PerSecond()
		return r.Waiting > min(slots+throughput*countsRefresh, max(alike*slots, throughput*set.Target/2))
	}
	return r.Waiting > 0 && r.Waiting >= float64(r.Ready)
}

// followDemand updates the loads and the cohorts.
func (p *Pool) followDemand(r Reading, set Settings, s step) {
	service, recent := p.ServiceTime(set), p.recentMemory(set)
	p.Guessing = s.guessed && !p.Measured()
	p.Sudden.Add(s.seconds, s.busy, s.growth, p.suddenMemory(set))
	p.Recent.Add(s.seconds, s.busy, s.growth, recent)
	p.Sustained.Add(s.seconds, s.busy, s.growth, max(4*recent, 2*p.Reaction(set)))
	if p.Known() {
		p.Burst.Add(s.seconds, p.Sudden.Slots(service)/service, burstMemory*p.Reaction(set))
	}
	p.Overrun.Observe(r.At, s.growth, (set.Max*p.Concurrency(set)-s.busy)/service*s.seconds)
	started := s.completions(service) + count(r.InFlight) - p.Last.InFlight
	p.Cohorts.Advance(p.Last.At, started, r.Waiting, set.Target/cohortsPerTarget)
}

// completions is how many messages finished during the step.
func (s step) completions(service float64) float64 {
	if s.counted {
		return s.completed
	}
	// Where completions are rare, each shows as a fall in the counts, and no fall means none.
	// Where they are common, arrivals hide them, and the service time is the better guide.
	rate := s.busy / service
	common := min(1, rate*max(s.seconds, countsRefresh))
	hidden := common * common
	return hidden*rate*s.seconds + (1-hidden)*max(0, -s.growth)
}

func (p *Pool) learnFromTotal(r Reading, set Settings, completed int64) {
	span, ok := p.Meter.Read(r.At-r.Lag, completed)
	if !ok || !p.Service.Believes(span) {
		return
	}
	// Without a count in flight, only a standing queue shows that the slots were at work.
	exact := r.InFlight != nil || span.Standing > 0.9
	if busy := span.Work / span.Seconds; span.Completed == 0 && exact && busy > 0.9 {
		p.Silence.Extend(span.Seconds, busy, p.Service)
	} else {
		p.Silence = Silence{}
	}
	if memory := max(2*set.Target, 3*p.ServiceTime(set)); exact {
		p.Service.Add(span, memory)
	} else {
		p.Service.AddPartlyIdle(span, memory)
	}
	if p.Service.Known() {
		p.Drain = Drain{}
	}
	p.Throughput.Add(r.At, span, p.recentMemory(set))
	p.Throughput.Late = r.Lag > p.Interval
	p.Bottleneck.Add(span, p.conditions(set))
}

func (p *Pool) conditions(set Settings) Conditions {
	growth, throughput := p.Recent.GrowthPerSecond(), p.Throughput.PerSecond()
	c := Conditions{Settings: set, Interval: p.Interval, Ready: float64(p.Last.Ready), Losing: growth > 0}
	c.Concurrency = p.Concurrency(set)
	if seconds, ok := p.MeasuredService(); ok {
		c.Pace = c.Concurrency / seconds
	}
	// A pool that keeps up with slowly lengthening jobs also runs ever more workers for the same throughput.
	if set.Capped {
		inTime := throughput * set.Target
		c.Behind = p.Last.Waiting > 2*inTime || p.Last.Waiting > inTime && (growth > throughput/5 || c.Ready >= set.Max)
	} else {
		c.Behind = math.Abs(growth) > throughput/10 || c.Ready >= set.Max
	}
	return c
}

func (p *Pool) learnFromCounts(r Reading, set Settings, s step, standing bool) {
	last := p.Last
	if standing && last.Standing && r.Ready == last.Ready {
		p.Slots.SeeFull(count(r.InFlight), r.Ready)
	}
	switch {
	case p.Measured():
		if !standing && r.At-last.StoodAt > max(sampleServices*p.ServiceTime(set), 2*samplePolls*p.Interval) {
			p.Bottleneck.Ceiling = nil // the queue has gone
		}
		return
	case s.guessed:
		p.Drain.Interrupt()
	default:
		p.Drain.Add(s.seconds, s.busy, s.growth, standing, set.Target)
		p.Drain.Follow(r, s.busy*s.seconds, count(r.InFlight)-last.InFlight)
	}
	p.Bottleneck.Ceiling = nil // without totals it could never be seen to lift

	// Nor can workers be seen to stall, unless they take nothing from a backlog that never falls.
	switch {
	case p.hasTotals():
	case standing && r.Ready > 0 && r.InFlight != nil && *r.InFlight == 0 && s.growth >= 0:
		p.Silence.Extend(s.seconds, 0, Service{})
	default:
		p.Silence = Silence{}
	}
}
