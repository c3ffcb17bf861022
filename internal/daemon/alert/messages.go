package alert

import (
	"cmp"
	"fmt"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler"
)

// describe words an alert that is firing.
func (t *Tracker) describe(name api.AlertName, since time.Time, p Poll) api.Alert {
	a := api.Alert{Name: name, Since: since}
	switch name {
	case api.AlertOldMessage:
		a.Condition = fmt.Sprintf("%s (alert at %s), with %s waiting", oldestAge(p.Seen.Queue), prose.Duration(t.alertAge), prose.Count(api.Waiting(p.Seen.Queue)))
	case api.AlertBlocked:
		a.Condition = fmt.Sprintf("for %s the count could not be changed from %s: %s", prose.Duration(p.Watched-t.blocked.since),
			prose.Count(p.Seen.Workers.Desired), p.Blocked)
	case api.AlertAtMax:
		a.Condition = fmt.Sprintf("the pool wants %s but max is %s, and the backlog of %s is not shrinking",
			prose.Plural(wanted(p.Decision), "worker"), prose.Count(p.Decision.Bounds.Max), prose.Count(api.Waiting(p.Seen.Queue)))
	case api.AlertBudget:
		step := budgetStep(p.Decision)
		a.Message = fmt.Sprintf("the pool has been late for %s, with %s waiting: it wants %s but is %s", prose.Duration(p.Watched-t.budget.since),
			prose.Count(api.Waiting(p.Seen.Queue)), prose.Plural(step.From, "worker"), step.Reason)
	case api.AlertBlind:
		cause := cmp.Or(p.Seen.WorkersError, p.Seen.QueueError, "the target reports none")
		a.Message = fmt.Sprintf("%s, so the pool will not scale down: %s", p.Decision.Blind, cause)
	default:
		a.Message = p.Decision.Diagnosis.Message
	}
	if a.Condition != "" {
		a.Message = a.Condition + diagnosed(p.Decision)
	}
	return a
}

func (t *Tracker) resolvedMessage(name api.AlertName, p Poll) string {
	switch name {
	case api.AlertOldMessage:
		if api.Waiting(p.Seen.Queue) == 0 {
			return "nothing is waiting"
		}
		return fmt.Sprintf("%s (alert at %s)", oldestAge(p.Seen.Queue), prose.Duration(t.alertAge))
	case api.AlertBlind:
		return "everything can be read again"
	case api.AlertBlocked:
		return "no change is being held up"
	case api.AlertStalled:
		return "the workers are no longer stalled"
	case api.AlertAtMax:
		return "max is no longer the limit"
	case api.AlertBudget:
		return "no budget is keeping the pool late"
	}
	return "a dependency no longer limits throughput"
}

func oldestAge(q *scaler.Queue) string {
	if q.OldestAgeEstimated {
		return "the oldest message has waited an estimated " + prose.Seconds(*q.OldestAgeSeconds)
	}
	return "the oldest message has waited " + prose.Seconds(*q.OldestAgeSeconds)
}

// diagnosed says what runs out first or, where nothing stands out, what was decided.
func diagnosed(d *scaler.Decision) string {
	if d.Diagnosis == nil || d.Diagnosis.Constraint == scaler.ConstraintNone || d.Diagnosis.Constraint == scaler.ConstraintUnknown {
		return ". Decision: " + d.Reason
	}
	return ". Diagnosis: " + d.Diagnosis.Message
}
