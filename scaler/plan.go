package scaler

import (
	"math"

	"github.com/qscaled/qscaled/scaler/internal/learn"
)

const (
	// targetShare leaves a margin for error in the learnt figures.
	targetShare = 0.95
	// surge is the sudden rise in demand that a pool must ride out with the workers it has.
	surge = 1.5
	// deadband is the share by which a reserve must shrink before a worker goes, so that noise starts and stops none.
	// A pool that is barely exposed has less, as it can let a queue absorb the noise.
	deadband = 0.2
	// idleSlack is the share of a worker that is not worth keeping one for. A fading average never reaches zero.
	idleSlack = 0.1
)

// A plan is the age rule's picture of a pool at one moment. Times are in seconds.
type plan struct {
	now, target       float64
	interval, startup float64
	// A worker has so many slots, each of which a message holds for the service time.
	service, slots float64
	// slotsKnown is false while slots is only the most that a worker has been seen to hold.
	slotsKnown bool
	// measured is false while service is only a guess or a bound.
	measured bool
	// These are the workers it takes to keep up with arrivals, from the shortest average to the longest, and at their recent peak.
	sudden, recent, sustained, burst float64

	// overrun is how long arrivals have outrun max.
	overrun float64
	// deepest is the largest backlog that has lately stopped growing.
	waiting, deepest float64
	// inFlight is every slot, where the queue does not say.
	inFlight float64
	cohorts  learn.Cohorts

	ready, max float64
	starting   []learn.Batch
}

// pace is the messages that one worker clears in a second.
func (p *plan) pace() float64 { return p.slots / p.service }

func (p *plan) freeSlots() float64 { return p.ready*p.slots - p.inFlight }

// allowed is how long a message may wait.
func (p *plan) allowed() float64 { return targetShare * p.target }

// lead is how long workers take to arrive if they are left to the next poll.
func (p *plan) lead() float64 { return p.startup + p.interval }

// exposure is 0 if workers asked for when demand rises come in time, and nears 1 the later they would be.
// Noticing the rise takes a poll to see it, one to be sure, and a while for the averages to follow.
func (p *plan) exposure() float64 {
	return max(0, 1-p.allowed()/(p.startup+2*p.interval+p.target/4))
}

// forWaiting is the fewest workers that start each waiting message by its deadline.
// One that cannot be saved is due as soon as a new worker could take it.
func (p *plan) forWaiting() float64 {
	need := 0.0
	for _, cohort := range p.cohorts {
		need = max(need, p.toStart(cohort.Through, max(cohort.Since+p.allowed()-p.now, p.lead())))
	}
	return need
}

// forArriving is the fewest workers for the messages that will arrive before the next workers
// could catch up, which takes their start and as long again. Under a target longer than that,
// it adds nothing: messages can be planned for once they are here, so a queue is left to stand.
func (p *plan) forArriving() float64 {
	if p.waiting == 0 && !p.slotsKnown {
		return 0 // nothing shows that the workers have a limit
	}
	// A standing queue uses up the wait that an exposed pool needs for a surge, so it counts up to four times.
	// A service time that is only guessed or bounded is margin enough.
	backlog := p.waiting
	if p.measured {
		backlog += 3 * p.exposure() * max(0, p.waiting-p.freeSlots())
	}
	need := 0.0
	for _, within := range [...]float64{p.lead() + p.shortestUse(), 2 * p.lead()} {
		within = max(within, p.allowed())
		need = max(need, p.toStart(backlog+p.recent*p.pace()*(within-p.allowed()), within))
	}
	return need
}

// forFlood is the workers to keep up with arrivals that outrun max, and otherwise zero.
// Time lost then cannot be made up by adding more later, so there is no waiting for deadlines.
func (p *plan) forFlood() float64 {
	// Every batch begins like a flood. It is not one until it has lasted a few seconds, nor while it is
	// small beside what max can clear in time, or no larger than the batches that came and went before it.
	if p.overrun < min(10, p.target/6) || p.recent <= p.max && p.sudden <= surge*p.max {
		return 0
	}
	inTime := p.max * p.pace() * p.target
	batch := max(p.max*p.slots, inTime/20)
	if p.deepest < inTime/2 {
		batch = max(batch, surge*p.deepest)
	}
	if p.waiting <= batch {
		return 0
	}
	return max(p.recent, p.sudden)
}

// reserve is the workers that must be running already, because new ones would come too late.
func (p *plan) reserve() float64 {
	exposure := p.exposure()
	if exposure == 0 {
		return 0
	}
	// Chance alone makes a queue. Either of these many spare slots keeps 99% of its waits under the
	// target: enough that 99% find one free, or enough that a queue dies away in time (e^-4.6 is 1%).
	spare := min(2.3*math.Sqrt(p.sustained*p.slots), 4.6*p.service/p.target) / p.slots
	// The wait allowed absorbs the rest of a surge until help comes.
	return max(p.sustained+spare, exposure*max(surge*p.sustained, p.burst))
}

// worthKeeping is how many workers to keep if they are running, although none would be started to reach it.
// The longer average rides out a lull, unless the shorter one shows that demand has clearly fallen.
func (p *plan) worthKeeping() float64 {
	return max(p.recent, min(p.sustained, surge*p.recent), (1+min(deadband, p.exposure()/2))*p.reserve())
}

// toMeetTarget is the workers that would keep up, and clear the backlog within one target.
// A batch that has landed lingers in the longer average, and must not be counted twice.
func (p *plan) toMeetTarget() float64 {
	return min(p.recent, p.sudden) + p.waiting/max(p.slots, p.pace()*p.target)
}

// toStart is the fewest workers that start so many messages within so many seconds.
func (p *plan) toStart(messages, within float64) float64 {
	if messages <= 0 {
		return 0
	}
	// A slot for each is always enough. This is what keeps a stuck message from asking for ever more.
	return min(p.byThroughput(messages, within), (p.inFlight+messages)/p.slots+p.overdue())
}

// byThroughput counts on the ready workers first, then on those starting, and then on new ones.
func (p *plan) byThroughput(messages, within float64) float64 {
	// Completions come at random, so ready workers are counted on for a standard deviation under their mean.
	mean := p.ready * p.pace() * within
	sure := max(0, mean-math.Sqrt(mean))
	if messages <= sure {
		deviation := 0.5 + math.Sqrt(0.25+messages)
		return deviation * deviation / (p.pace() * within)
	}
	workers, left := p.ready, messages-sure
	for _, batch := range p.starting {
		each := 0.0
		if !p.isOverdue(batch) {
			each = p.startedBy(within - max(0, batch.At+p.startup-p.now))
		}
		if all := each * float64(batch.Workers); left > all {
			workers, left = workers+float64(batch.Workers), left-all
			continue
		}
		return workers + left/each
	}
	return workers + left/p.startedBy(within-p.startup)
}

// startedBy is how many messages a new worker starts in its first seconds. It fills its slots at once.
func (p *plan) startedBy(seconds float64) float64 {
	return max(p.slots, p.pace()*max(seconds, p.shortestUse()))
}

// shortestUse is the least work that a worker is started for. Without it, a few messages
// about to be late would call for any number of workers, each wanted for a moment.
func (p *plan) shortestUse() float64 { return max(p.target/8, p.startup/2) }

// isOverdue reports whether a batch has taken so long that it may never start.
func (p *plan) isOverdue(batch learn.Batch) bool { return p.now-batch.At > 3*p.lead() }

func (p *plan) overdue() (workers float64) {
	for _, batch := range p.starting {
		if p.isOverdue(batch) {
			workers += float64(batch.Workers)
		}
	}
	return workers
}
