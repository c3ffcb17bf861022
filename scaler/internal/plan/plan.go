// Package plan works out from an Estimate how many workers start every message within the target.
package plan

import (
	"math"

	"github.com/qscaled/qscaled/scaler/internal/learn"
)

const (
	// targetShare is how much of the target a message is planned to wait at most.
	targetShare = 0.95
	// dormantAfter is how many seconds without any work mean that a pool is not merely between bursts.
	dormantAfter = 600.0
	// A flood must have lasted this many seconds and polls, since every batch begins like one.
	floodSeconds, floodPolls = 10.0, 2.0
	// smallBacklog is the share of what max can clear in time under which a backlog is no flood.
	smallBacklog = 0.05
	// largerBatch is how many times the largest recent backlog one must be, to be more than another batch like it.
	largerBatch = 1.5
)

const (
	// reactionShare is the share of a reaction time that is kept in hand, since starts and polls vary.
	reactionShare = 0.3
	// chanceDeviations is how many standard deviations of the completions are allowed for when starting waiting messages.
	chanceDeviations = 0.6
	// catchUpReactions is how many reaction times ahead arrivals are planned for: new workers must start, and then catch up.
	catchUpReactions = 1.55
	// mostOverLoad is how many times the workers that arrivals keep busy may be asked for on their account.
	mostOverLoad = 1.5
	// A new worker starts firstFill of its slots at once, beyond its pace, and is counted on for at least leastUse of a start-up time.
	firstFill, leastUse = 0.25, 0.5
	// idleSlack is the share of a worker that is not worth keeping one for. A fading average never reaches zero.
	idleSlack = 0.1

	// untestedRatio is how many times the most that a worker has held it is assumed to manage, while nothing waits.
	untestedRatio = 1.6
	// hiddenFlights is how many times its time in flight is set aside for a message that may be prefetched.
	hiddenFlights = 2.5

	// leastBuffer is the share of its slots that a worker must hold beyond them, to count as prefetching.
	leastBuffer = 0.2
	// Prefetching workers get a share of spare ones: unevenJobs over the jobs that each clears within the target,
	// between leastSpare and mostSpare. Each unit of margin adds marginSpare times as much.
	unevenJobs, leastSpare, mostSpare, marginSpare = 0.7, 0.03, 0.4, 4.0

	// burstSpans is how many times its span a burst that shows in an average is taken to last.
	burstSpans = 2.4
	// burstHelp is what the workers started for a burst clear, as a multiple of max at its pace, since each fills its slots at once.
	burstHelp = 1.2

	// Running workers are kept for the load of keepCycles times a start and a job, plus keepErrors of its standard error.
	keepCycles, keepErrors = 1.5, 1.6
	// deadband is the share by which a reserve must shrink before a worker goes, so that noise starts and stops none.
	deadband = 0.2
	// lateShare is the share of the target within which a late backlog is cleared, if the workers for that have been asked for already.
	lateShare = 0.3
	// holdCycles is the share of a start and a job for which an idle worker is kept.
	holdCycles = 0.25
)

// A Plan is the workers wanted for each of the age rule's purposes.
type Plan struct {
	// Deadlines starts in time the messages that wait and those about to arrive.
	Deadlines int
	// Flood is max while arrivals far outrun it, and otherwise zero.
	Flood int
	// Reserve keeps prefetched messages from waiting long behind a busy worker.
	// BurstReserve must be running already for a burst like recent ones, because new workers would come too late.
	Reserve, BurstReserve int
	// Kept is the workers that stay if they are running, although none would be started to reach it.
	Kept int

	// Pace is the messages that a worker clears in a second, and Load the workers that it takes to keep up.
	Pace, Load float64
	ToKeepUp   int
}

// Workers is the highest of the counts.
func (p Plan) Workers() int { return max(p.Deadlines, p.Flood, p.Reserve, p.BurstReserve, p.Kept) }

type planner struct {
	*learn.Estimate
	slots, pace float64
	// allowed is how long a message may wait, and reaction how long help takes to arrive.
	allowed, reaction float64
	// buffer is how many messages a worker prefetches.
	buffer float64
	most   float64
}

func newPlanner(e *learn.Estimate, most float64) planner {
	p := planner{Estimate: e, slots: e.Slots.Each, allowed: targetShare * e.Target / e.Margin, most: most}
	if e.Slots.Basis == learn.SlotsAtLeast && e.Waiting == 0 && !e.Unseen {
		// Nothing shows that the workers are near a limit. Planning on the most seen would keep them from ever showing it.
		p.slots *= untestedRatio
	}
	p.pace = p.slots / e.Service.Seconds
	if e.Slots.MayPrefetch && e.Slots.Basis != learn.SlotsOnTrial {
		p.allowed -= min(p.allowed/2, hiddenFlights*e.Service.Seconds*min(1, e.Running/max(1, e.Slots.Each*e.Working)))
	}
	if e.Slots.Buffer > leastBuffer*e.Slots.Each && !e.Slots.Inferred {
		p.buffer = e.Slots.Buffer
	}
	p.reaction = e.Reaction()
	p.allowed -= min(p.allowed/2, reactionShare*p.reaction)
	return p
}

// Make plans for a pool that has been asked for desired workers, and may have at most most.
func Make(e *learn.Estimate, desired, most int) Plan {
	p := newPlanner(e, float64(most))
	present := (e.Proven + e.Waiting) / p.slots
	arriving, reserve, burst := p.forArriving(present), p.reserve(), p.burstReserve()
	if !e.Arrivals.Flowing {
		// A message or a batch is not a rate, so it gets no more than a slot each.
		arriving = min(arriving, present)
		reserve, burst = min(reserve, max(present, float64(desired))), min(burst, max(present, float64(desired)))
	}
	kept := p.worthKeeping(max(reserve, burst))
	if !e.Arrivals.Flowing && !e.Unseen && (!e.HasTotals || e.IdleFor > Hold(e)) {
		// Nor is it a load to keep workers for, once it is done.
		kept = min(kept, max(present, reserve, burst))
	}
	if e.OldestWait > e.Target {
		// Late messages are given a whole start-up to clear, which is no reason to cancel workers that are nearly through theirs.
		kept = max(kept, min(present, e.Waiting/(p.pace*lateShare*e.Target)))
	}
	plan := Plan{
		Deadlines: max(Whole(min(p.forWaiting(), present)), Whole(arriving-idleSlack)),
		Reserve:   Whole(reserve - idleSlack), BurstReserve: Whole(burst - idleSlack),
		Kept: min(desired, Whole(kept-idleSlack)),
		Pace: p.pace, Load: e.Arrivals.Steady / p.pace,
	}
	plan.ToKeepUp = Whole(plan.Load - idleSlack)
	if e.Waiting > 0 || e.Queued {
		plan.Deadlines = max(1, plan.Deadlines)
	}
	if p.isFlood() {
		plan.Flood = max(most, Whole(min(e.Arrivals.Rates[1]/p.pace, present)))
	}
	if e.Unseen && e.Waiting == 0 && !e.HasTotals {
		// A guess at what cannot be seen is reason to keep a worker, but not to add one.
		plan.Deadlines, plan.Reserve, plan.BurstReserve = min(plan.Deadlines, max(1, desired)), min(plan.Reserve, desired), min(plan.BurstReserve, desired)
	}
	return plan
}

// forWaiting is the fewest workers that start each waiting message by its deadline.
// One that cannot be saved is due as soon as a new worker could take it.
func (p *planner) forWaiting() (need float64) {
	for _, cohort := range p.Cohorts {
		need = max(need, p.toStart(cohort.Through+chanceDeviations*math.Sqrt(cohort.Through), cohort.Since+p.allowed-p.Now))
	}
	return need
}

// forArriving is the fewest workers for the messages that will arrive before the next workers could catch up.
// Under a target much longer than that, it adds little: messages can be planned for once they are here.
func (p *planner) forArriving(present float64) (need float64) {
	horizon := catchUpReactions*p.reaction - p.allowed
	if horizon <= 0 {
		return 0
	}
	for _, ahead := range [...]float64{horizon / 3, horizon} {
		need = max(need, p.toStart(p.Waiting+p.Arrivals.Within(ahead), p.allowed+ahead))
	}
	lasting := p.Service.Seconds + p.Startup
	return min(need, present+mostOverLoad*p.Arrivals.Within(lasting)/lasting/p.pace)
}

// reserve is the workers that keep waits short although each has a queue of its own. Prefetched messages
// wait for their worker while others are idle, and that gets worse the busier the workers are.
func (p *planner) reserve() float64 {
	inTime := p.pace * p.allowed
	spare := min(mostSpare, unevenJobs*(1+marginSpare*(p.Margin-1))/inTime) * min(1, p.buffer/inTime)
	if spare < leastSpare {
		return 0
	}
	return p.Arrivals.Steady / p.pace * (1 + spare)
}

// burstReserve is the workers that would start a burst like the recent ones in time, with the help of those started for it.
func (p *planner) burstReserve() (need float64) {
	if p.IdleFor > dormantAfter {
		return 0
	}
	usual, reaction := p.Arrivals.Usual, p.Startup+p.Interval
	for i, rise := range p.Arrivals.Bursts {
		if i == 0 {
			continue // so short a span shows single polls, and is not kept
		}
		lasts := burstSpans * learn.Spans[i]
		due := lasts + p.allowed
		messages := usual*p.Service.Seconds + (usual+rise)*lasts - burstHelp*p.most*p.pace*max(0, due-reaction)
		need = max(need, messages/(p.slots+p.pace*min(reaction, due)))
	}
	return min(p.most, p.Margin*need)
}

// worthKeeping is the load over the time that replacing a worker would waste, or a little more than the reserve.
func (p *planner) worthKeeping(reserve float64) float64 {
	ahead := keepCycles * (p.Startup + p.Service.Seconds)
	return max((p.Arrivals.Within(ahead)/ahead+keepErrors*p.Arrivals.Error)/p.pace, (1+deadband)*reserve)
}

// isFlood reports whether arrivals far outrun max. Time lost then cannot be made up by adding more later, so there is no waiting for deadlines.
func (p *planner) isFlood() bool {
	inTime := p.most * p.pace * p.Target
	familiar := p.Flood.Deepest < inTime/2 && p.Waiting <= largerBatch*p.Flood.Deepest
	return p.Flood.Seconds >= max(floodSeconds, floodPolls*p.Interval) && p.Waiting > max(p.most*p.slots, smallBacklog*inTime) && !familiar
}

// toStart is the fewest workers that start so many messages within so many seconds, or as soon as a new one could help.
// It counts on the working ones first, then on those starting, and then on new ones.
func (p *planner) toStart(messages, within float64) float64 {
	within = max(within, p.Startup+p.Interval)
	each := p.pace * within
	if p.Working > 0 {
		each += max(0, p.slots-p.Running/max(p.Working, p.Holders))
	}
	if messages <= each*p.Working {
		return messages / each
	}
	workers, left := p.Working, messages-each*p.Working
	for _, start := range p.Starting {
		each = p.startedBy(within - max(0, start.At+p.Startup-p.Now))
		if left <= each*start.Workers {
			return workers + left/each
		}
		workers, left = workers+start.Workers, left-each*start.Workers
	}
	return workers + left/p.startedBy(within-p.Startup)
}

// startedBy is how many messages a new worker starts in its first seconds. It fills its slots at once.
func (p *planner) startedBy(seconds float64) float64 {
	// Without a least use, a few messages about to be late would call for any number of workers, each wanted for a moment.
	return max(p.slots, firstFill*p.slots+p.pace*max(seconds, leastUse*p.Startup))
}

// ToMeetTarget is the workers that would keep up, and clear the backlog within one target.
func ToMeetTarget(e *learn.Estimate) int {
	pace := e.Slots.Each / e.Service.Seconds
	// A batch that has landed lingers in the longer averages, and must not be counted twice.
	return Whole(min(e.Arrivals.Rates[0], e.Arrivals.Steady)/pace + e.Waiting/max(e.Slots.Each, pace*e.Target))
}

// Hold is how many seconds an idle worker is worth keeping for. Stopping one and starting another wastes a drain and a start.
func Hold(e *learn.Estimate) float64 { return holdCycles * (e.Startup + e.Service.Seconds) }

// Whole rounds up to a count of workers.
func Whole(x float64) int {
	const (
		most = 1e9
		// The last digits are rounding error, which must not add a worker.
		rounding = 1e-9
	)
	if x > 0 {
		return int(math.Ceil(min(x, most) - rounding))
	}
	return 0
}
