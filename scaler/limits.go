package scaler

import (
	"fmt"
	"time"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler/internal/learn"
	"github.com/qscaled/qscaled/scaler/internal/plan"
)

// working is a count on its way through the limits.
type working struct {
	seen      Observation
	estimate  *learn.Estimate
	proposals []Proposal
	current   int
	replicas  int
	steps     []Step
	// remarks are worth saying although they changed nothing.
	remarks []string
}

func (w *working) set(limit Limit, replicas int, until time.Time, reason string) {
	w.steps = append(w.steps, Step{Limit: limit, From: w.replicas, Replicas: replicas, Reason: reason, Until: until})
	w.replicas = replicas
}

// capAt takes a format for the count, which is filled in only if the cap applies.
func (w *working) capAt(ceiling int, format string) {
	if w.replicas > ceiling {
		w.set(LimitCap, ceiling, noKnownEnd, fmt.Sprintf(format, prose.Count(ceiling)))
	}
}

var noKnownEnd time.Time

func (s *Scaler) applyLimits(w *working, blind string) {
	s.applyCaps(w)
	capped := w.replicas
	if blind != "" {
		w.keepWhileBlind(blind)
	}
	s.applyWindows(w, capped)
	s.applyRates(w)
	if hold := w.seen.Workers.HoldDown; hold != "" && w.replicas < w.current {
		w.hold(w.current, hold)
	}
	if s.policy.Fallback > w.replicas && s.memory.hasLasted(s.memory.QueueLostAt, s.policy.fallbackAfter()) {
		w.set(LimitFallback, s.policy.Fallback, noKnownEnd, fmt.Sprintf("raised to fallback %s after %s without the queue",
			prose.Count(s.policy.Fallback), prose.Duration(s.memory.Clock-*s.memory.QueueLostAt)))
	}
	s.applyBounds(w)
	s.applyAllowance(w, blind)
	s.applyOverride(w)
}

func (w *working) hold(replicas int, why string) {
	w.set(LimitHold, replicas, noKnownEnd, fmt.Sprintf("held at %s by the target (%s)", prose.Count(replicas), why))
}

func (s *Scaler) applyCaps(w *working) {
	if q := w.seen.Queue; q != nil && q.MaxWorkers != nil {
		w.capAt(max(1, *q.MaxWorkers), "capped at the %s that the queue can feed")
	}
	if ceiling := w.estimate.Ceiling; ceiling.State != learn.NoCeiling && s.policy.TargetAge > 0 {
		format := "capped at %s, as more workers bring no more throughput"
		if ceiling.State == learn.Probing {
			format = "capped at %s, to see whether more workers now bring more throughput"
		}
		w.capAt(max(1, plan.Whole(ceiling.Cap())), format)
	}
}

func (w *working) keepWhileBlind(blind string) {
	if w.replicas >= w.current {
		w.remarks = append(w.remarks, blind)
		return
	}
	w.keepBlind(w.current, blind)
}

func (w *working) keepBlind(replicas int, blind string) {
	w.set(LimitBlind, replicas, noKnownEnd, fmt.Sprintf("keeping %s because %s", prose.Count(replicas), blind))
}

// applyWindows takes the proposal as it was before blindness raised it.
func (s *Scaler) applyWindows(w *working, capped int) {
	m, up, down := &s.memory, s.policy.ScaleUpWindow, s.policy.downWindow()
	m.Up.addLow(m.Clock, w.replicas)
	m.Up.expire(m.Clock, up)
	m.Down.addHigh(m.Clock, s.underDownWindow(w.proposals, capped))
	s.holdThroughBlindSpell()
	m.Down.expire(m.Clock, down)
	holding := m.Down
	if picked := s.advanceAgeWindow(w, capped); m.Down.extreme(0) < min(m.AgeDown.extreme(0), w.current) {
		holding, down = m.AgeDown, picked
	}

	lowest, highest := m.Up.extreme(w.replicas), max(w.replicas, holding.extreme(0))
	switch held := min(max(w.current, lowest), highest); {
	case held > w.replicas:
		ends := holding.lastAt(func(replicas int) bool { return replicas >= held }) + down
		w.set(LimitWindow, held, m.wallTime(ends), fmt.Sprintf("held at %s for another %s by the %s scale-down window",
			prose.Count(held), prose.Duration(ends-m.Clock), prose.Duration(down)))
	case held < w.replicas:
		ends := m.Up.lastAt(func(replicas int) bool { return replicas <= held }) + up
		w.set(LimitWindow, held, m.wallTime(ends), fmt.Sprintf("held at %s for another %s by the %s scale-up window",
			prose.Count(held), prose.Duration(ends-m.Clock), prose.Duration(up)))
	}
}

// holdThroughBlindSpell restarts the down window during a long blind spell.
// A short one is left out, or the odd lost poll would put off scale-down for ever.
func (s *Scaler) holdThroughBlindSpell() {
	if m := &s.memory; m.Counts != nil && m.hasLasted(m.BlindSince, s.policy.downWindow()/10) {
		m.Down.addHigh(m.Clock, m.Counts.Desired)
	}
}

func (s *Scaler) applyRates(w *working) {
	rate, direction, way := s.policy.MaxUpPerMinute, 1, "more"
	if w.replicas < w.current {
		rate, direction, way = s.policy.MaxDownPerMinute, -1, "fewer"
	}
	if rate == (Rate{}) {
		return
	}
	room, allowance, growsAt := s.memory.Rates.room(rate, direction, w.current, s.memory.Clock)
	if (w.replicas-w.current)*direction > room {
		allowed := w.current + direction*room
		w.set(LimitRate, allowed, s.memory.wallTime(growsAt),
			fmt.Sprintf("limited to %s by the rate of %s %s a minute", prose.Count(allowed), prose.Count(allowance), way))
	}
}

func (s *Scaler) applyBounds(w *working) {
	limit, change, origin := LimitMin, "raised to ", s.bounds.MinOrigin
	if w.replicas > s.bounds.Max {
		limit, change, origin = LimitMax, "limited to ", s.bounds.MaxOrigin
	}
	bounded, until := s.bounds.clamp(w.replicas), noKnownEnd
	if bounded == w.replicas {
		return
	}
	switch origin {
	case OriginSchedule:
		change, until = change+"the scheduled ", s.scheduleEnds
	case OriginTarget:
		change += "the target's own "
	}
	w.set(limit, bounded, until, change+string(limit)+" "+prose.Count(bounded))
}

func (s *Scaler) applyOverride(w *working) {
	override := w.seen.Override
	if !override.ActiveAt(w.seen.Time) {
		return
	}
	limit, replicas, reason := LimitPause, w.current, "paused at "
	if override.Pin != nil {
		limit, replicas, reason = LimitPin, s.bounds.clamp(*override.Pin), "pinned at "
	}
	reason += prose.Count(replicas)
	if !override.Until.IsZero() {
		reason += " for another " + prose.Duration(override.Until.Sub(w.seen.Time))
	}
	if replicas == w.replicas {
		w.remarks = append(w.remarks, reason)
		return
	}
	w.set(limit, replicas, override.Until, reason)
}
