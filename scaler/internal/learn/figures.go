package learn

import "math"

const (
	longestPrior     = 30.0
	sustainedReact   = 2.0
	recentShare      = 0.25
	recentJobs       = 1.0
	sustainedTimes   = 4.0
	burstMemory      = 3600.0
	cohortsPerTarget = 12.0
	serviceShare     = 2.0
	priorShare       = 0.5
	// countsRefresh is how stale a queue's counts may be, in seconds.
	countsRefresh = 5.0
	// probeTime sets how fast workers are shed to find out whether they are needed, when nothing else shows it.
	probeTime = 600.0
	// totalsExpire is how long totals may be missing before the counts take over. SQS's can be 15 minutes late.
	totalsExpire = 900.0
)

// Measured reports whether the service time comes from the queue's totals.
func (p *Pool) Measured() bool { return p.Service.Known() && p.hasTotals() }

func (p *Pool) hasTotals() bool {
	return p.Rates.Seconds > 0 && p.Now-p.Rates.At < max(totalsExpire, 3*p.Interval)
}

// Known reports whether the service time is measured or at least bounded, and not a guess.
func (p *Pool) Known() bool { return p.Service.Known() || p.Drain.Known() }

// MeasuredService is the mean service time, unless there is only a guess or a bound.
func (p *Pool) MeasuredService() (float64, bool) {
	return p.Service.Seconds(), p.Measured() && !p.Service.Bound
}

// ServiceTime is how long a message holds a slot. Where that is not measured it errs on the long side.
func (p *Pool) ServiceTime(set Settings) float64 {
	switch {
	case p.Drain.Known():
		return p.Drain.Seconds()
	case p.Service.Known():
		return p.Service.Cautious()
	}
	return max(min(longestPrior, set.Target*priorShare), p.Drain.Seconds())
}

// Concurrency is how many messages a worker holds: as configured, unless full workers are seen to hold far fewer.
func (p *Pool) Concurrency(set Settings) float64 {
	if set.Concurrency == 0 || p.Slots.Full && p.Slots.Each < clearFall*set.Concurrency {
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
	return max(min(60, 2*set.Target), min(p.Startup.Waited(p.Now), longestGuess))
}

const longestGuess = 300.0

// Reaction is the time from a rise in demand to more workers taking messages: a poll to see it, one to be sure, and the start.
func (p *Pool) Reaction(set Settings) float64 { return 2*p.Interval + p.StartupTime(set) }

// Standing reports whether so much was waiting at the last reading that no worker had a reason to be idle.
func (p *Pool) Standing() bool { return p.Last != nil && p.Last.Standing }

// Flow is the messages arriving and completing per second, if there are totals to tell.
func (p *Pool) Flow(set Settings) (arrivals, completions float64, ok bool) {
	completions = p.Rates.Completions()
	if p.Rates.Late && p.Measured() && p.Silence.Seconds == 0 {
		completions = p.Recent.BusySlots() / p.ServiceTime(set)
	}
	return max(0, completions+p.Recent.GrowthPerSecond()), completions, p.hasTotals()
}

// DrainTime is how long the backlog will take to clear, if it is shrinking.
func (p *Pool) DrainTime(set Settings) (float64, bool) {
	if p.Last == nil || p.Last.Waiting == 0 {
		return 0, false
	}
	fall := -p.Recent.GrowthPerSecond()
	// A batch lingers in the longer average, so the shorter one is used when it is clearly more than noise.
	memory := p.suddenMemory(set)
	if sudden := -p.Sudden.GrowthPerSecond(); sudden > clearRise*fall && sudden*memory > 2*math.Sqrt(p.Sudden.BusySlots()/p.ServiceTime(set)*memory+1) {
		fall = sudden
	}
	const week = 7 * 24 * 3600
	if fall*week <= p.Last.Waiting {
		return 0, false
	}
	return p.Last.Waiting / fall, true
}

// Stalled reports whether the workers have had work and finished none for too long to be chance, and for how long.
func (p *Pool) Stalled(set Settings) (float64, bool) {
	return p.Silence.Seconds, p.Silence.Stalled(set.Target)
}

func (p *Pool) recentMemory(set Settings) float64 {
	return max(set.Target*recentShare, p.ServiceTime(set)*recentJobs, 2*p.Interval)
}

func (p *Pool) suddenMemory(set Settings) float64 {
	return max(set.Target/20, 2*p.Interval, p.ServiceTime(set)/8)
}
