package scaler

import (
	"math"

	"github.com/qscaled/qscaled/scaler/internal/learn"
)

const (
	flood          = 1.5
	crowd          = 0.0
	tol            = 0.0
	keepRecent     = 1.0
	keepSustained  = 1000.0
	detect         = 0.25
	targetShare    = 0.95
	luck           = 1.0
	floorShare     = 0.15
	floorStartup   = 0.5
	settleStartups = 1.0
	lookTargets    = 0.0
	surge          = 1.5
	burstShare     = 1.0
	keepSlack      = 0.1
	holdStartups   = 1.0
	holdJobs       = 1.0
	holdLeast      = 0.0
	deadband       = 0.1
)

// A plan is the age rule's picture of a pool at one moment. Times are in seconds.
type plan struct {
	now, target       float64
	interval, startup float64
	service, slots    float64
	// recent, sustained and burst are the workers it takes to keep up with arrivals.
	recent, sustained, burst float64

	sudden, most float64
	waiting      float64
	cohorts      learn.Cohorts
	ready        int
	starting     []learn.Batch
}

// pace is the messages that one worker clears in a second.
func (p *plan) pace() float64 { return p.slots / p.service }

// forDeadlines is the fewest workers that start every waiting message in time, and those about to arrive.
func (p *plan) forDeadlines() float64 {
	allowed, lead := p.target*targetShare, p.startup+p.interval
	need := 0.0
	allowed *= 1 - crowd*min(1, max(0, 2*p.burst/p.most-1))
	if (p.sudden > flood*p.most || p.recent > p.most) && p.waiting > p.most*p.slots {
		need = max(p.recent, p.sudden)
	}
	for _, cohort := range p.cohorts {
		need = max(need, p.toStart(cohort.Through, max(cohort.Since+allowed-p.now, lead)))
	}
	ahead := max(lookTargets*p.target, lead*(1+settleStartups)-allowed)
	need = max(need, p.toStart(p.waiting+p.recent*p.pace()*ahead, ahead+allowed))
	if soonest := lead + p.shortestUse(); soonest > allowed {
		need = max(need, p.toStart(p.waiting+p.recent*p.pace()*(soonest-allowed), soonest))
	}
	return need
}

func (p *plan) shortestUse() float64 { return max(floorShare*p.target, floorStartup*p.startup) }

// toStart is the fewest workers that start so many messages within so many seconds.
func (p *plan) toStart(messages, within float64) float64 {
	if messages <= 0 {
		return 0
	}
	// Completions come at random, so the ready workers are counted on for fewer than their mean.
	expected := float64(p.ready) * p.pace() * within
	sure := max(0, expected-luck*math.Sqrt(expected))
	if messages <= sure {
		root := luck/2 + math.Sqrt(luck*luck/4+messages)
		return root * root / (p.pace() * within)
	}
	workers, left := float64(p.ready), messages-sure
	for _, batch := range p.starting {
		each := p.startedBy(within - max(0, p.startup-(p.now-batch.At)))
		if p.now-batch.At > 3*p.startup+p.interval {
			each = 0
		}
		if all := each * float64(batch.Workers); left > all {
			workers, left = workers+float64(batch.Workers), left-all
		} else {
			return workers + left/each
		}
	}
	return workers + left/p.startedBy(within-p.startup)
}

// startedBy is how many messages a new worker starts in its first seconds. It fills its slots at once.
func (p *plan) startedBy(seconds float64) float64 {
	return max(p.slots, p.pace()*max(seconds, p.shortestUse()))
}

// reserve is the workers that must already be running, because new ones would come too late.
func (p *plan) reserve() float64 {
	reaction := p.startup + 2*p.interval + p.target*detect
	exposed := 1 - p.target*targetShare/reaction
	if exposed <= 0 {
		return 0
	}
	load := max(p.sustained, 0)
	spare := min(2.3*math.Sqrt(load*p.slots), 4.6*p.service/p.target) / p.slots
	return max(load+spare, exposed*max(surge*load, burstShare*p.burst))
}

func (p *plan) toMeetTarget() float64 {
	return min(p.recent, p.sudden) + float64(p.cohorts[len(p.cohorts)-1].Through)/(p.pace()*p.target)
}

// hold is how long a proposal is kept.
func (p *plan) hold() float64 {
	return max(holdLeast, holdStartups*p.startup+holdJobs*p.service, 2*p.interval)
}
