package alert

import (
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/scaler"
)

const (
	blindAfter   = time.Minute
	blockedAfter = 2 * time.Minute
	atMaxAfter   = 2 * time.Minute
	// diagnosisGoneAfter rides out polls in which another diagnosis takes precedence.
	diagnosisGoneAfter = time.Minute
	resolveAgeShare    = 0.8
)

type verdict int

const (
	unchanged verdict = iota
	fire
	resolve
)

// A spell is an unbroken stretch of polls in which something was so.
type spell struct {
	on    bool
	since time.Duration
}

// lasted notes whether the condition holds now, and reports whether it has for at least length.
func (s *spell) lasted(holds bool, now, length time.Duration) bool {
	if holds && !s.on {
		s.since = now
	}
	s.on = holds
	return holds && now-s.since >= length
}

// judge fires once the condition has lasted, and resolves as soon as it ends.
func (s *spell) judge(holds bool, now, length time.Duration) verdict {
	switch {
	case s.lasted(holds, now, length):
		return fire
	case holds:
		return unchanged
	}
	return resolve
}

func (t *Tracker) judge(name api.AlertName, p Poll) verdict {
	switch name {
	case api.AlertOldMessage:
		return t.judgeAge(p)
	case api.AlertBlind:
		return t.blind.judge(p.Decision.Blind != "", p.Watched, blindAfter)
	case api.AlertBlocked:
		return t.judgeBlocked(p)
	case api.AlertAtMax:
		return t.judgeAtMax(p)
	case api.AlertBudget:
		return t.judgeBudget(p)
	case api.AlertBottleneck:
		return judgeDiagnosis(p, scaler.ConstraintDependency, true, &t.noBottleneck)
	case api.AlertStalled:
		return judgeDiagnosis(p, scaler.ConstraintStalled, p.Seen.Queue != nil && api.Waiting(p.Seen.Queue) > 0, &t.notStalled)
	}
	return unchanged
}

func (t *Tracker) judgeAge(p Poll) verdict {
	q := p.Seen.Queue
	switch {
	case q == nil || q.OldestAgeSeconds == nil:
		return unchanged
	case *q.OldestAgeSeconds > t.alertAge.Seconds():
		return fire
	case *q.OldestAgeSeconds < resolveAgeShare*t.alertAge.Seconds() && !p.AgeIsLowerBound:
		return resolve
	}
	return unchanged
}

func (t *Tracker) judgeBlocked(p Poll) verdict {
	// A blind poll asks for no change, and nor does a window that a new process began afresh: neither shows a block has gone.
	t.inherited = t.inherited && (p.Decision.Limit == scaler.LimitWindow || p.Decision.Blind != "")
	if p.Seen.Workers == nil || p.Blocked == "" && (p.Decision.Blind != "" || t.inherited) {
		return unchanged
	}
	return t.blocked.judge(p.Blocked != "", p.Watched, blockedAfter)
}

// judgeAtMax resolves only when max stops being the limit, so that a backlog hovering there does not flap.
func (t *Tracker) judgeAtMax(p Poll) verdict {
	if p.Seen.Queue == nil || p.Seen.Workers == nil {
		return unchanged
	}
	wantsMore := beyondMax(p.Decision)
	if p.Seen.Override != nil || budgetStep(p.Decision) != nil {
		wantsMore = false
	} else if !wantsMore && (p.Seen.QueueError != "" || slices.ContainsFunc(p.Decision.Steps, delaysScaleUp)) {
		return unchanged
	}
	backlog := api.Waiting(p.Seen.Queue)
	if !t.atMax.on {
		t.backlogWhenAtMax = backlog
	}
	verdict := t.atMax.judge(wantsMore, p.Watched, atMaxAfter)
	switch {
	case verdict != fire:
		return verdict
	case backlog < t.backlogWhenAtMax:
		t.atMax.since, t.backlogWhenAtMax = p.Watched, backlog
		return unchanged
	case p.Decision.TrendPerSecond != nil && *p.Decision.TrendPerSecond < 0:
		return unchanged
	}
	return fire
}

func delaysScaleUp(step scaler.Step) bool {
	return (step.Limit == scaler.LimitWindow || step.Limit == scaler.LimitRate) && step.Replicas < step.From
}

// beyondMax reports whether a rule wants more now than a max allows, as opposed to a window remembering that one did.
func beyondMax(d *scaler.Decision) bool {
	return wanted(d) > d.Bounds.Max && slices.ContainsFunc(d.Steps, func(step scaler.Step) bool { return step.Limit == scaler.LimitMax })
}

// wanted is the highest proposal.
func wanted(d *scaler.Decision) (replicas int) {
	for _, proposal := range d.Proposals {
		replicas = max(replicas, proposal.Replicas)
	}
	return replicas
}

// judgeDiagnosis fires while the diagnosis names a constraint and that matters. Absent times the polls since.
func judgeDiagnosis(p Poll, constraint scaler.Constraint, matters bool, absent *spell) verdict {
	diagnosis := p.Decision.Diagnosis
	if diagnosis == nil || p.Seen.Queue == nil || p.Seen.Workers == nil {
		return unchanged
	}
	found := diagnosis.Constraint == constraint && matters
	switch gone := absent.lasted(!found, p.Watched, diagnosisGoneAfter); {
	case found:
		return fire
	case gone:
		return resolve
	}
	return unchanged
}
