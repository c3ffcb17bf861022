package learn

const (
	recentShare      = 0.25
	recentJobs       = 1.0
	sustainedTimes   = 4.0
	burstMemory      = 3600.0
	cohortsPerTarget = 12.0
	// countsRefresh is how stale a queue's counts may be, in seconds.
	countsRefresh = 5.0
	// probeTime sets how fast workers are shed to find out whether they are needed, when nothing else shows it.
	probeTime = 600.0
	// totalsExpire is how long totals may be missing before the counts take over. SQS's can be 15 minutes late.
	totalsExpire = 900.0
)

// Measured reports whether the service time comes from the queue's totals.
func (p *Pool) Measured(now float64) bool {
	return p.Service.Known() && now-p.Rates.At < totalsExpire
}

// Known reports whether the service time is measured or at least bounded, and not a guess.
func (p *Pool) Known(now float64) bool { return p.Measured(now) || p.Drain.Known() }

// ServiceTime is how long a message holds a slot. Where that is not measured it errs on the long side.
func (p *Pool) ServiceTime(set Settings) float64 {
	switch {
	case p.Drain.Known():
		return p.Drain.Seconds()
	case p.Service.Known():
		return p.Service.Cautious()
	}
	return max(set.Target/2, p.Drain.Seconds())
}

// Concurrency is how many messages a worker holds: as configured, unless full workers are seen to hold far fewer.
func (p *Pool) Concurrency(set Settings) float64 {
	switch {
	case set.Concurrency == 0:
		return max(1, p.Slots.Each)
	case p.Slots.Full && p.Slots.Each < 0.75*set.Concurrency:
		return max(1, p.Slots.Each)
	}
	return set.Concurrency
}

// StartupTime is how long a worker takes to become ready. Until one has, it is a minute, as is usual
// for a container, or less under a target that would make no sense with so slow a start.
func (p *Pool) StartupTime(set Settings) float64 {
	if p.Startup.Seconds > 0 {
		return p.Startup.Seconds
	}
	return max(min(60, 2*set.Target), p.Startup.Waited(p.now()))
}

// Reaction is the time from a rise in demand to more workers taking messages: a poll to see it, one to be sure, and the start.
func (p *Pool) Reaction(set Settings) float64 { return 2*p.Interval + p.StartupTime(set) }

func (p *Pool) now() float64 {
	if p.Last == nil {
		return 0
	}
	return p.Last.At
}
