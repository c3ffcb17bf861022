package scaler

import (
	"math"
	"time"

	"github.com/qscaled/qscaled/scaler/internal/learn"
	"github.com/qscaled/qscaled/scaler/internal/plan"
)

// shortestAgeWindow, in seconds, spares a platform from starting and stopping workers many times a minute.
const shortestAgeWindow = 30.0

// ageWindow is the down window that the age rule picks for its own proposals. Where running
// messages cannot all be seen, nothing else protects a job in hand, so it is the usual one.
func ageWindow(seen Observation, e *learn.Estimate) time.Duration {
	if seen.Queue == nil || e.Unseen {
		return defaultDownWindow
	}
	hold := max(plan.Hold(e), 2*e.Interval, min(e.Target, shortestAgeWindow))
	return time.Duration(math.Ceil(min(hold, defaultDownWindow.Seconds()))) * time.Second
}

// picksWindow reports whether the age rule picks the down window for its own proposals.
func (s *Scaler) picksWindow() bool { return s.policy.TargetAge > 0 && s.policy.ScaleDownWindow == nil }

// advanceAgeWindow adds a count to the age rule's window, if it has one, and returns that window's length.
func (s *Scaler) advanceAgeWindow(w *working, capped int) time.Duration {
	m := &s.memory
	if !s.picksWindow() {
		m.AgeDown = nil
		return 0
	}
	length := ageWindow(w.seen, w.estimate)
	// Above max, one proposal holds as many as another, and keeping each would let the window grow.
	m.AgeDown.addHigh(m.Clock, min(capped, max(w.current, s.bounds.Max)))
	m.AgeDown.expire(m.Clock, length)
	return length
}

// underDownWindow is how much of the capped proposal the pool's own down window holds. Where the age
// rule is the only one set, busy shares its window: a lasting backlog keeps every worker busy, so
// five minutes of busy would hold every peak for that long, whatever window the age rule picked.
func (s *Scaler) underDownWindow(proposals []Proposal, capped int) int {
	if !s.picksWindow() {
		return capped
	}
	ageAlone, held := s.policy.BacklogPerWorker == 0 && s.policy.CPUPercent == 0, 0
	for _, p := range proposals {
		if p.Rule != RuleAge && p.Rule != RuleForecast && (p.Rule != RuleBusy || !ageAlone) {
			held = max(held, p.Replicas)
		}
	}
	return min(held, capped)
}
