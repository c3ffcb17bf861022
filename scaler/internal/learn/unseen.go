package learn

import (
	"math"

	"github.com/qscaled/qscaled/scaler/internal/fading"
)

const (
	// mostPatience is the most times longer that shedding becomes after mistakes.
	mostPatience = 16.0
	// measuredPatience is how many times slower workers are shed when totals show what they finish, as jobs change only over hours.
	measuredPatience = 12.0
	// proofJobs is how many jobs must finish for their rate to be more than luck.
	proofJobs = 100.0
)

const (
	// idleDeviations is how many standard deviations of the slots are taken to be free as soon as the queue is empty.
	idleDeviations = 0.56
	// drainDoubt is the share of the workers that drained a backlog which are still taken to be busy once it has gone.
	drainDoubt = 0.4
	// shedReactions is how many reaction times it takes to guess that the workers have become idle.
	shedReactions = 7.5
	// leastBusy is the least share of the slots that totals account for which is taken to be in use.
	leastBusy = 0.5
	// A backlog within this many reaction times of a scale-down, that waits this share of the target, shows that workers were shed too soon.
	regretReactions, regretShare = 4.0, 0.25
	// patienceStep is how many times slower shedding becomes after each such mistake, and patienceMemory how many seconds that lasts.
	patienceStep, patienceMemory = 2.0, 5 * 3600.0
)

// Unseen guesses how busy the workers are when the queue does not show what is running.
// Only a backlog can show how few workers would do, so the longer none forms, the idler they are taken to be.
type Unseen struct {
	// Uncounted says that messages finish although a backlog leaves none in flight: they are acknowledged as they are taken.
	Uncounted bool `json:"uncounted,omitempty"`
	// BackloggedAt is when there was last a backlog, MovedAt when its size last changed, and WorkedAt when there was last any sign of work.
	BackloggedAt float64 `json:"backlogged_at,omitempty"`
	MovedAt      float64 `json:"moved_at,omitempty"`
	WorkedAt     float64 `json:"worked_at,omitempty"`
	// Load is the slots that it took to keep up during the last backlog.
	Load float64 `json:"load,omitempty"`
	// Stuck is a few queued messages that have long not moved, and so are no backlog.
	Stuck float64 `json:"stuck,omitempty"`
	// Proven is how many workers there were when the queue last fell or was empty. Any added since may be taking nothing.
	Proven float64 `json:"proven,omitempty"`
	// ShedAt is when workers were last removed, unless that has been regretted. Regret is how much slower shedding has become.
	ShedAt float64 `json:"shed_at,omitempty"`
	Regret float64 `json:"regret,omitempty"`
	// Idle gathers the spans in which the workers may have been partly idle. Bound says that there have been no others, so jobs may be shorter than measured.
	Idle  Span `json:"idle,omitzero"`
	Bound bool `json:"bound,omitempty"`
}

// backloggedUnseen reports whether so much is waiting that no worker has a reason to be idle.
func (p *Pool) backloggedUnseen(s step, set Settings) bool {
	if p.measured(s.At) {
		// Such a backlog may be like Kafka's lag, which includes what is running and what is done but not yet committed.
		slots, throughput := s.slots*s.working, p.Totals.Throughput()
		return s.waiting > min(slots+throughput*countsRefresh, max(nearlyFull*slots, throughput*set.Target/2))
	}
	return s.waiting > 0
}

// guessRunning is how many messages are taken to be running.
func (p *Pool) guessRunning(s step, set Settings) float64 {
	all := s.slots * s.working
	if s.backlogged {
		return all
	}
	// Workers are shed as fast as a mistake can be undone, and faster where the target leaves time for that.
	reaction := Reaction(s.startup, p.Interval)
	patience := (1+p.Unseen.Regret)*shedReactions*reaction*min(1, reaction/set.Target) + 2*p.Interval
	quiet := max(0, s.At-p.Unseen.BackloggedAt)
	if !p.measured(s.At) {
		return max(0, min(all-idleDeviations*math.Sqrt(all), p.Unseen.Load+drainDoubt*(all-p.Unseen.Load))) * fading.Kept(quiet, patience)
	}
	if !p.Unseen.Bound {
		patience = measuredPatience * max(patience, longestStartup)
	}
	return min(all, p.Totals.Throughput()*s.service) * max(leastBusy, fading.Kept(quiet, patience))
}

// Add takes a step, and whether anything was seen to finish in it.
func (u *Unseen) Add(s step, last *Previous, finished bool, e *Estimate) {
	if s.backlogged {
		u.BackloggedAt, u.Load = s.At, e.Arrivals.Rates[shortestSteady]*s.service
	}
	if s.Queued != last.Queued {
		u.MovedAt, u.Stuck = s.At, min(u.Stuck, s.Queued)
	} else if s.At-u.MovedAt > max(longestSpan, min(serviceLengths*s.service, e.Target/2)) && s.Queued < s.working {
		u.Stuck = s.Queued
	}
	if s.Queued+s.held > 0 || finished {
		u.WorkedAt = s.At
	}
	if s.Queued == 0 || s.growth < 0 || finished {
		u.Proven = s.working
	}
	u.Uncounted = s.held == 0 && (u.Uncounted || finished && s.backlogged && last.Backlogged && last.Held == 0 && s.Ready > 0)

	u.Regret = fading.Trim(u.Regret * fading.Kept(s.seconds, patienceMemory))
	if s.working < last.Working {
		u.ShedAt = s.At
	}
	if s.unseen && s.backlogged && u.ShedAt > 0 && s.At-u.ShedAt < regretReactions*e.Reaction() && e.OldestWait > regretShare*e.Target {
		u.Regret, u.ShedAt = min(mostPatience, (1+u.Regret)*patienceStep)-1, 0
	}
}

// Proves reports whether a span of totals, in which the workers may have been partly idle, can be taken for their pace.
// One with a backlog can. Others are gathered into *span until they hold enough jobs, and count only if they show shorter jobs.
func (u *Unseen) Proves(span *Span, slots, seconds float64, service *Service, target float64) bool {
	if backlogged := span.Backlogged > nearlyFull*span.Seconds; backlogged || !service.Known() {
		u.Bound = !backlogged
		return true
	}
	if u.Idle = u.Idle.plus(*span); u.Idle.Completed < min(proofJobs, service.Completed) && u.Idle.Seconds < serviceTargets*target {
		return false
	}
	if rate := provedRate(u.Idle.Completed, u.Idle.work(slots)); rate*service.Mean() > 1 {
		service.Completed = max(service.Completed, min(u.Idle.Completed, rememberJobs))
		service.All.Work = service.Completed / rate
	}
	u.Idle = Span{}
	return false
}
