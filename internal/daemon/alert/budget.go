package alert

import (
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/scaler"
)

const budgetAfter = 2 * time.Minute

func (t *Tracker) judgeBudget(p Poll) verdict {
	q := p.Seen.Queue
	if q == nil || p.Seen.Workers == nil {
		return unchanged
	}
	// A backlog of unknown age is not taken to be on time.
	late := api.Waiting(q) > 0 && (q.OldestAgeSeconds == nil || *q.OldestAgeSeconds > p.LateAge.Seconds())
	switch {
	case budgetStep(p.Decision) == nil && p.Seen.QueueError == "":
		return t.budget.judge(false, p.Watched, budgetAfter)
	case budgetStep(p.Decision) == nil, !late && p.AgeIsLowerBound:
		return unchanged
	}
	return t.budget.judge(late, p.Watched, budgetAfter)
}

// budgetStep returns the step in which a budget gave the pool fewer workers than a rule wants now, if one did.
func budgetStep(d *scaler.Decision) *scaler.Step {
	i := slices.IndexFunc(d.Steps, func(step scaler.Step) bool { return step.Limit == scaler.LimitBudget })
	if i < 0 || wanted(d) <= *d.Replicas {
		return nil
	}
	return &d.Steps[i]
}
