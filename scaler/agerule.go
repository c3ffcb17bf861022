package scaler

import (
	"math"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler/internal/learn"
	"github.com/qscaled/qscaled/scaler/internal/plan"
)

// ageRule proposes the fewest workers that start every message within target_age.
func (s *Scaler) ageRule(seen Observation, e *learn.Estimate) Proposal {
	if seen.Queue.Paused {
		return Proposal{RuleAge, 0, "the queue is paused"}
	}
	p := plan.Make(e, seen.Workers.Desired, s.bounds.Max)
	s.memory.Planned = p.Workers()
	return Proposal{RuleAge, p.Workers(), ageReason(p, e)}
}

func ageReason(p plan.Plan, e *learn.Estimate) string {
	wanted, backlog := p.Workers(), "nothing waiting"
	if e.Waiting > 0 {
		backlog = waitingMessages(e) + " to start within " + prose.Seconds(e.Target)
	}
	switch guessed := e.Service.Basis == learn.ServiceGuessed; {
	case e.Unseen && !e.HasTotals && e.Waiting == 0 && wanted > 0:
		return "nothing waiting, but the queue does not show whether workers are busy, so they are let go gradually"
	case guessed && e.Waiting == 0 && wanted == 0:
		return backlog
	case guessed && e.Waiting == 0:
		return "nothing waiting and " + prose.Number(math.Ceil(e.Running)) + " running, with about " + prose.Number(*rounded(e.Arrivals.Steady)) +
			"/s arriving, assuming " + prose.Seconds(e.Service.Seconds) + " a job until its length is learnt"
	case guessed && e.Arrivals.Flowing && e.Growing*e.Target >= 1:
		backlog += ", growing by " + prose.Number(*rounded(e.Growing)) + "/s"
		fallthrough
	case guessed:
		return backlog + ", assuming " + prose.Seconds(e.Service.Seconds) + " a job until its length is learnt"
	}

	// The plan's figures include its margins, and without totals they are rough as well.
	roughly, pace := "", p.Pace
	if e.Service.Basis == learn.ServiceMeasured {
		pace *= e.Service.Seconds / e.Service.Mean
	} else {
		roughly = "roughly "
	}
	keepUp := p.ToKeepUp
	if keepUp > wanted {
		// The average holds a batch that has just landed, or load that has just ended. Neither is a rate to keep up with.
		return backlog + ", and a worker clears " + roughly + prose.Number(*rounded(pace)) + "/s"
	}
	reason := roughly + prose.Number(*rounded(p.Load * pace)) + "/s arriving, a worker clears " + roughly + prose.Number(*rounded(pace)) + "/s"
	if e.Slots.Basis == learn.SlotsAtLeast && !e.Unseen && e.Waiting == 0 {
		reason += " (assumed: none has been seen full)"
	}
	reason += ": " + prose.Count(keepUp) + " to keep up"
	more := ", " + prose.Count(wanted-keepUp) + " more "
	switch {
	case wanted == keepUp:
		return reason + ", with " + backlog
	case wanted == p.Flood:
		return reason + more + "as arrivals are outrunning max"
	case wanted == p.Deadlines && e.Waiting > 0:
		return reason + more + "to clear " + waitingMessages(e) + " within " + prose.Seconds(e.Target)
	case wanted == p.BurstReserve && wanted > p.Reserve:
		return reason + more + "in reserve for a burst like recent ones, as a new one takes " + prose.Seconds(e.Startup) + " to start"
	case wanted == p.Reserve:
		return reason + more + "so that prefetched messages do not wait behind a busy worker"
	case wanted == p.Deadlines:
		return reason + more + "for what will arrive in the " + prose.Seconds(e.Startup) + " that a new one takes to start"
	}
	if e.OldestWait > e.Target {
		return reason + more + "kept for " + waitingMessages(e) + ", as some are late"
	}
	return reason + more + "kept, as demand was lately higher"
}

// waitingMessages words the backlog, and how much of it is inside the workers.
func waitingMessages(e *learn.Estimate) string {
	count := func(x float64) string { return prose.Number(math.Ceil(x)) }
	switch {
	case e.Prefetched < 1:
		return count(e.Waiting) + " waiting"
	case e.Slots.Basis == learn.SlotsOnTrial:
		return count(e.Waiting) + " waiting (if " + count(e.Prefetched) + " in flight are only prefetched)"
	}
	return count(e.Waiting) + " waiting (" + count(e.Prefetched) + " prefetched)"
}
