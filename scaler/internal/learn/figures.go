package learn

const (
	// totalsExpire is how long totals may be missing before the counts take over. SQS's can be 15 minutes late.
	totalsExpire = 900.0
	// Until they are learnt, a job and a start are taken to last this long, which few exceed.
	assumedService, assumedStartup = 30.0, 60.0
	// longestMemory is the usual down window. A longer average would keep idle workers for longer than that.
	longestMemory = 300.0
)

// Measured reports whether the service time comes from the queue's totals.
func (p *Pool) Measured() bool { return p.Service.Known() && p.hasTotals() }

func (p *Pool) hasTotals() bool {
	return p.Throughput.Seconds > 0 && p.Now-p.Throughput.At < max(totalsExpire, 3*p.Interval)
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
	return max(min(assumedService, set.Target/2), p.Drain.Seconds())
}

// Concurrency is how many messages a worker holds: as configured, unless full workers are seen to hold far fewer.
func (p *Pool) Concurrency(set Settings) float64 {
	if set.Concurrency == 0 || p.Slots.Full && p.Slots.Each < clearFall*set.Concurrency {
		return max(1, p.Slots.Each)
	}
	return set.Concurrency
}

// StartupTime is how long a worker takes to become ready. Until one has, the guess is less
// under a target that would make no sense with so slow a start, and more once one has taken longer.
func (p *Pool) StartupTime(set Settings) float64 {
	if p.Startup.Seconds > 0 {
		return p.Startup.Seconds
	}
	return max(min(assumedStartup, 2*set.Target), min(p.Startup.Waited(p.Now), longestMemory))
}

// Reaction is the time from a rise in demand to more workers taking messages: a poll to see it, one to be sure, and the start.
func (p *Pool) Reaction(set Settings) float64 { return 2*p.Interval + p.StartupTime(set) }

// Standing reports whether so much was waiting at the last reading that no worker had a reason to be idle.
func (p *Pool) Standing() bool { return p.Last != nil && p.Last.Standing }

// Dormant reports whether the pool has had no work for so long that it is not merely between bursts.
func (p *Pool) Dormant(set Settings) bool {
	return p.Last != nil && p.Now-p.Last.WorkedAt > min(10*p.Reaction(set), 2*longestMemory)
}

// Flow is the messages arriving and completing per second, if there are totals to tell.
func (p *Pool) Flow(set Settings) (arrivals, completions float64, ok bool) {
	completions = p.Throughput.PerSecond()
	if p.Throughput.Late && p.Measured() && p.Silence.Seconds == 0 {
		completions = p.Recent.BusySlots() / p.ServiceTime(set)
	}
	return max(0, completions+p.Recent.GrowthPerSecond()), completions, p.hasTotals()
}

// recentMemory is the time over which demand is averaged for planning. Anything much shorter than
// the target is absorbed by the queue, and anything shorter than a job is single arrivals.
func (p *Pool) recentMemory(set Settings) float64 {
	return max(min(set.Target/2, longestMemory), p.ServiceTime(set), 2*p.Interval)
}

// suddenMemory is just long enough to tell a flood from a few messages.
func (p *Pool) suddenMemory(set Settings) float64 {
	return max(min(set.Target/2, longestMemory)/20, p.ServiceTime(set)/8, 2*p.Interval)
}
