package scaler

import (
	"math"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler/internal/learn"
)

// settings tells the estimators about the policy as it stands at an observation.
func (s *Scaler) settings() learn.Settings {
	set := learn.Settings{
		Target: s.policy.TargetAge.Seconds(), Concurrency: float64(s.policy.Concurrency),
		Min: float64(s.bounds.Min), Max: float64(s.bounds.Max), Capped: s.policy.TargetAge > 0,
	}
	if set.Target == 0 {
		// With no target to set the pace, the figures follow the last 30 polls or so.
		set.Target = min(max(30*s.memory.Learnt.Interval, 10), 60)
	}
	return set
}

// learnFrom shows an observation to the estimators, which call decide when they are ready for it.
func (s *Scaler) learnFrom(seen Observation, set learn.Settings, decide func()) {
	pool, q := &s.memory.Learnt, seen.Queue
	if seen.Resumed || seen.TookOver || q != nil && q.Paused {
		pool.Interrupt()
	}
	if !readsWhole(seen) {
		decide()
		return
	}
	reading := learn.Reading{
		At: s.memory.Clock.Seconds(), Waiting: float64(q.Ready), InFlight: q.InFlight,
		Desired: seen.Workers.Desired, Ready: seen.Workers.Ready,
		Enqueued: q.EnqueuedTotal, Completed: q.CompletedTotal, Lag: q.StatsLagSeconds,
	}
	if !q.OldestAgeEstimated {
		// An estimate is made from the same counts, and would teach nothing.
		reading.Age = q.OldestAgeSeconds
	}
	pool.Observe(reading, set, decide)
}

// readsWhole reports whether an observation has the whole of a running queue, and its workers.
func readsWhole(seen Observation) bool {
	return seen.Queue != nil && !seen.Queue.Paused && seen.QueueError == "" && seen.Workers != nil
}

// plan needs an observation with a queue and workers.
func (s *Scaler) plan(seen Observation) plan {
	pool, set, q, w := &s.memory.Learnt, s.settings(), seen.Queue, seen.Workers
	service, slots := pool.ServiceTime(set), pool.Concurrency(set)
	// Arrivals take a whole service time to fill the slots they will need, and workers can be added meanwhile.
	filling := min(service, pool.Reaction(set))
	p := plan{
		now: s.memory.Clock.Seconds(), target: set.Target, interval: pool.Interval, startup: pool.StartupTime(set),
		service: service, slots: slots, slotsKnown: set.Concurrency > 0 || pool.Slots.Full, measured: pool.Measured(),
		recent: pool.Recent.Slots(service) / slots, sustained: pool.Sustained.Slots(filling) / slots,
		waiting: float64(q.waiting()), overrun: pool.Overrun.Seconds, deepest: float64(pool.Deepest), cohorts: pool.Cohorts,
		ready: float64(min(w.Ready, w.Desired)), max: set.Max, starting: pool.Startup.Starting,
	}
	if pool.Known() {
		p.sudden = pool.Sudden.Slots(service) / slots
	}
	if p.waiting > 0 || !pool.Dormant(set) {
		p.burst = float64(pool.Burst) / p.pace()
	}
	if p.inFlight = p.ready * slots; q.InFlight != nil {
		p.inFlight = min(p.inFlight, float64(*q.InFlight))
	}
	if seen.QueueError != "" {
		// Part of a queue has no history of its own, so its messages are taken to be halfway to their deadline.
		p.cohorts, p.starting = learn.Cohorts{{Since: p.now - p.target/2, Through: p.waiting}}, nil
	}
	return p
}

// ageRule proposes the fewest workers that start every message within target_age.
func (s *Scaler) ageRule(seen Observation) Proposal {
	if seen.Queue.Paused {
		return Proposal{RuleAge, 0, "the queue is paused"}
	}
	p := s.plan(seen)
	needs := ageNeeds{
		deadlines: max(1, wholeWorkers(max(p.forWaiting(), p.forArriving()))),
		flood:     wholeWorkers(p.forFlood()),
		reserve:   wholeWorkers(p.reserve() - idleSlack),
		kept:      min(seen.Workers.Desired, wholeWorkers(p.worthKeeping()-idleSlack)),
	}
	if p.waiting == 0 {
		needs.deadlines = wholeWorkers(p.forArriving() - idleSlack)
	}
	if s.memory.Learnt.Guessing && p.waiting == 0 {
		// A guess at what cannot be seen is reason to keep a worker, but not to add one.
		needs = needs.atMost(seen.Workers.Desired)
	}
	return Proposal{RuleAge, needs.highest(), s.ageReason(&p, needs, seen.Queue.Ready)}
}

// ageNeeds is the workers wanted for each of the age rule's purposes.
type ageNeeds struct{ deadlines, flood, reserve, kept int }

func (n ageNeeds) highest() int { return max(n.deadlines, n.flood, n.reserve, n.kept) }

func (n ageNeeds) atMost(most int) ageNeeds {
	return ageNeeds{min(n.deadlines, most), min(n.flood, most), min(n.reserve, most), min(n.kept, most)}
}

func (s *Scaler) ageReason(p *plan, needs ageNeeds, waiting int64) string {
	pool, wanted, load := &s.memory.Learnt, needs.highest(), p.recent
	if needs.flood > needs.deadlines {
		load = p.forFlood()
	}
	backlog := "nothing waiting"
	if waiting > 0 {
		backlog = prose.Count(waiting) + " waiting to start within " + prose.Duration(s.policy.TargetAge)
	}
	switch growth := pool.Recent.GrowthPerSecond(); {
	case pool.Guessing && waiting == 0 && wanted > 0:
		return "nothing waiting, but the queue does not show whether workers are busy, so they are let go gradually"
	case !pool.Known() && waiting == 0 && wanted == 0:
		return backlog
	case !pool.Known() && waiting > 0 && growth*p.target >= 1:
		backlog += ", growing by " + prose.Number(*rounded(growth)) + "/s"
		fallthrough
	case !pool.Known():
		return backlog + ", assuming " + prose.Seconds(p.service) + " a job until its length is learnt"
	}

	atLeast, upTo := "at least ", ""
	if !pool.Measured() {
		upTo = "up to "
	}
	if _, measured := pool.MeasuredService(); measured {
		atLeast = ""
	}
	keepUp := wholeWorkers(load - idleSlack)
	reason := upTo + prose.Number(*rounded(load * p.pace())) + "/s arriving, a worker clears " + atLeast + prose.Number(*rounded(p.pace())) +
		"/s: " + prose.Count(keepUp) + " to keep up"
	more := ", " + prose.Count(wanted-keepUp) + " more "
	switch {
	case wanted == keepUp:
		return reason + ", with " + backlog
	case wanted < keepUp:
		return reason + ", but " + prose.Count(wanted) + " will do for now, with " + backlog
	case wanted == needs.deadlines && waiting > 0:
		return reason + more + "to clear " + prose.Count(waiting) + " waiting within " + prose.Duration(s.policy.TargetAge)
	case p.exposure() > 0 || wanted == needs.deadlines:
		return reason + more + "in reserve, as a new one takes " + prose.Seconds(p.startup) + " to start"
	}
	return reason + more + "kept, as demand was lately higher"
}

// wholeWorkers rounds up to a count.
func wholeWorkers(x float64) int {
	if x > 0 {
		// The last digits are rounding error, which must not add a worker.
		return int(math.Ceil(min(x, mostWorkers) - 1e-9))
	}
	return 0
}
