package learn

const (
	// A worker that has never been seen full is tried with hopedRatio times the most that it has held, or the pool would never
	// shrink far enough to show its limit. One that has held under severalSlots is not, as each may be running its only job.
	hopedRatio, severalSlots = 1.4, 1.2
)

// An Estimate is what is believed about a pool at one reading. Times are in seconds.
type Estimate struct {
	Now, Interval, Target float64

	// Waiting is the messages that have not started, and Prefetched those of them that workers hold.
	Waiting, Prefetched float64
	// Cohorts says when they arrived, and OldestWait is the least that the first can have waited.
	Cohorts    Cohorts
	OldestWait float64
	// Backlogged says that so much is queued that no worker has a reason to be idle.
	Backlogged bool
	// Running is the messages in slots. If Unseen it is a guess, and Proven is the most that there is evidence for.
	Running, Proven float64
	Unseen          bool
	// Queued says that the queue is not empty, although what is in it may be stuck and so not count as Waiting.
	Queued bool
	// IdleFor is how long there has been no sign of work.
	IdleFor float64

	// Working is the workers that take messages, and Holders adds those stopped but still finishing.
	Working, Holders float64
	// Starting holds the others, oldest first.
	Starting []Start
	// Startup is the time from asking for a worker until it takes messages. StartupTimed leaves out what is only assumed, and is zero if all is.
	Startup, StartupTimed float64

	Slots   SlotsEstimate
	Service ServiceEstimate

	Arrivals Arrivals
	// Finishing and Growing are the messages a second that finish, and that add to those outstanding. Finishing needs totals.
	Finishing, Growing float64
	HasTotals          bool
	Flood              Flood

	// Margin is 1, or more after waits that the plan did not foresee.
	Margin float64
	Stall  Stall
	// StalledFor is how long that has lasted.
	StalledFor float64
	Ceiling    Ceiling
}

// A Start is workers that were asked for together, and do not take messages yet.
type Start struct{ At, Workers float64 }

// SlotsEstimate is how many messages a worker runs at once.
type SlotsEstimate struct {
	// Each is never under 1.
	Each  float64
	Basis SlotsBasis
	// Hoped is what a worker is tried with: a little more than Each, while it has not shown its limit.
	Hoped float64
	// Inferred says that Each was told apart from a prefetch by how the pool behaves.
	Inferred bool
	// Buffer is how many more a worker has been seen to hold.
	Buffer float64
	// MayPrefetch says that some of the messages taken to be running could be waiting inside workers.
	MayPrefetch bool
}

// A SlotsBasis says where a number of slots comes from.
type SlotsBasis int

// The bases.
const (
	// SlotsAtLeast is the most seen, with no sign yet of a limit.
	SlotsAtLeast SlotsBasis = iota
	SlotsConfigured
	SlotsLearnt
	// SlotsOnTrial is fewer than a full worker holds, to find out whether the rest are prefetched.
	SlotsOnTrial
)

// ServiceEstimate is how long a message holds a slot.
type ServiceEstimate struct {
	// Seconds is the figure to plan on. It includes a margin for its error.
	Seconds float64
	Basis   ServiceBasis
	// Mean is the figure as measured, and Error its standard error as a share of it. They are zero for a guess.
	Mean, Error float64
}

// A ServiceBasis says where a service time comes from.
type ServiceBasis int

// The bases.
const (
	ServiceGuessed ServiceBasis = iota
	// ServiceInferred is from the counts alone, or from workers that may have been partly idle.
	ServiceInferred
	ServiceMeasured
)

// Reaction is the time from a rise in demand until more workers take messages.
func Reaction(startup, interval float64) float64 { return startup + interval }

// Reaction is the time from a rise in demand until more workers take messages.
func (e *Estimate) Reaction() float64 { return Reaction(e.Startup, e.Interval) }

// measured reports whether the service time comes from the queue's totals.
func (p *Pool) measured(now float64) bool {
	return p.Service.Known() && p.Totals.Present(now, p.Interval)
}

// Recall is the Estimate for a reading that cannot be learnt from, such as one of part of a queue.
// Its messages have no history, so they are taken to be halfway to their deadline.
func (p Pool) Recall(r Reading, set Settings) Estimate {
	p = p.Clone()
	p.Last.Valid = false
	s := p.stepTo(r, set)
	p.Cohorts = nil
	p.Cohorts.Advance(r.At-set.Target/2, 0, s.waiting, set.Target)
	e := p.estimate(s, set)
	e.OldestWait = 0
	return e
}

func (p *Pool) estimate(s step, set Settings) Estimate {
	e := Estimate{
		Now: s.At, Interval: p.Interval, Target: set.Target,
		Waiting: s.waiting, Prefetched: max(0, s.waiting-s.Queued), Cohorts: p.Cohorts, Backlogged: s.backlogged, Queued: s.Queued > 0,
		Running: s.running, Proven: s.running, Unseen: s.unseen,
		Working: s.working, Holders: p.Workers.Holders, Startup: s.startup, StartupTimed: max(p.Workers.WorkSeconds, p.Workers.ReadySeconds),
		Slots: p.slotsEstimate(s, set), Service: ServiceEstimate{Seconds: s.service},
		HasTotals: p.Totals.Present(s.At, p.Interval) && p.Totals.Recent.Seconds > 0, Finishing: p.Totals.Throughput(),
		Flood: p.Flood, Margin: p.Margin.Factor(), Ceiling: p.Bottleneck.Ceiling,
	}
	if len(e.Cohorts) > 0 {
		e.OldestWait = max(0, s.At-e.Cohorts[0].Since-s.seconds)
	}
	if s.unseen {
		e.Proven = min(s.running, p.Unseen.Proven*s.slots)
	}
	if s.Queued+s.held == 0 {
		e.IdleFor = s.At - p.Unseen.WorkedAt
	}
	for _, b := range p.Workers.Batches {
		if b.Workers > b.Working {
			e.Starting = append(e.Starting, Start{b.At, float64(b.Workers - b.Working)})
		}
	}
	if p.Service.Known() {
		e.Service.Mean, e.Service.Error, e.Service.Basis = p.Service.Mean(), p.Service.Error(), ServiceInferred
		if p.measured(s.At) && (!s.unseen || !p.Unseen.Bound) {
			e.Service.Basis = ServiceMeasured
		}
	}
	e.Arrivals = p.Demand.arrivals(s.At, s.service, e.Reaction(), p.Interval)
	busy, growth := p.Demand.average(recentSpan(s.service, set.Target))
	if e.Growing = growth; p.Totals.Late && e.Service.Basis == ServiceMeasured && p.Silence.Seconds <= p.Silence.Lag {
		e.Finishing = busy / e.Service.Mean
	}
	e.Stall, e.StalledFor = p.stall(s, set)
	return e
}

// recentSpan is the one of the Spans that is nearest to the time over which throughput is averaged.
func recentSpan(service, target float64) (i int) {
	for i < baseline && 2*Spans[i] < max(target/2, service) {
		i++
	}
	return i
}

func (p *Pool) slotsEstimate(s step, set Settings) SlotsEstimate {
	slots := SlotsEstimate{Each: s.slots, Inferred: set.Concurrency == 0 && p.Service.Limit > 0, Buffer: max(0, p.Slots.InFlight.Most-s.slots)}
	switch {
	case s.slots == set.Concurrency:
		slots.Basis = SlotsConfigured
	case set.Concurrency == 0 && p.Service.Limit > 0 && !p.Service.Shown():
		slots.Basis = SlotsOnTrial
	case p.Slots.Started.Full || p.Service.Limit > 0:
		slots.Basis = SlotsLearnt
	}
	if slots.Hoped = slots.Each; slots.Basis == SlotsAtLeast && slots.Each > severalSlots && p.Service.Known() && s.waiting == 0 {
		slots.Hoped *= hopedRatio
	}
	if set.Concurrency == 0 && s.Prefetched == nil && !s.unseen {
		lowest, _ := p.Service.plausible()
		slots.MayPrefetch = lowest < farFewer*s.slots
	}
	return slots
}
