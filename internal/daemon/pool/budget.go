package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/daemon/budget"
	"github.com/qscaled/qscaled/scaler"
)

const (
	// A need is remembered for needFor, so that a brief dip does not hand workers to another pool.
	needFor = 30 * time.Second
	// A pool whose target has refused to grow for refusedFor stops keeping units from other pools.
	refusedFor = time.Minute
)

// budgeting is what a pool's claims on its budgets rest on, beside the decision.
type budgeting struct {
	// needs runs from the oldest and highest to the latest and lowest.
	needs         []pastNeed
	shrinkRefused bool
	// unmovedAt is the count that the last poll's shrink left as it was, or zero.
	unmovedAt int
	// growthRefusedAt is zero unless every poll since has failed to raise the count.
	growthRefusedAt time.Time
}

type pastNeed struct {
	workers int
	at      time.Time
}

// Account returns the pool's part in its budgets, or nil if it has none.
func (r *Runner) Account() *budget.Account { return r.account }

// withinBudgets claims the workers of a decision made with no allowance, and decides again if the pool may not have them all.
func (r *Runner) withinBudgets(o *outcome, next *scaler.Scaler) (*outcome, *scaler.Scaler) {
	if r.account == nil || o.decision.Replicas == nil {
		return o, next
	}
	claim := r.account.Claim
	if r.config.DryRun {
		claim = r.account.Peek
	}
	grant := claim(r.budgeting.ask(o))
	if o.seen.Allowance = &grant.Workers; grant.Workers < *o.decision.Replicas {
		o.seen.AllowanceReason, next = grant.Reason, r.scaler.Clone()
		o.decision = next.Decide(o.seen)
	}
	return o, next
}

func (b *budgeting) ask(o *outcome) budget.Ask {
	d, workers := &o.decision, o.seen.Workers
	ask := budget.Ask{Current: workers.Desired, Floor: d.Bounds.Min, Want: *d.Replicas, Stuck: b.shrinkRefused || workers.HoldDown != ""}
	if o.seen.Override != nil {
		ask.Floor = ask.Want
	} else if d.Blind != "" {
		ask.Floor = max(ask.Floor, min(workers.Desired, ask.Want))
	}
	now := pastNeed{need(d), time.Now()}
	b.needs = append(slices.DeleteFunc(b.needs, func(n pastNeed) bool { return n.workers <= now.workers || now.at.Sub(n.at) >= needFor }), now)
	ask.Need = min(b.needs[0].workers, ask.Want)
	if at := b.growthRefusedAt; !at.IsZero() && time.Since(at) >= refusedFor {
		// One more is enough to go on trying.
		ask.Need = min(ask.Need, workers.Desired+1)
	}
	ask.Need = max(ask.Need, ask.Floor)
	return ask
}

// need is the decided count without the workers that are only being kept from going.
func need(d *scaler.Decision) int {
	for _, step := range d.Steps {
		if step.Replicas > step.From && (step.Limit == scaler.LimitWindow || step.Limit == scaler.LimitRate || step.Limit == scaler.LimitHold) {
			return step.From
		}
	}
	return *d.Replicas
}

// affordable is the count to write. It is under the decision's only for a min or a pin, which no allowance lowers.
func affordable(o *outcome) int {
	if o.seen.Allowance == nil {
		return *o.decision.Replicas
	}
	return min(*o.decision.Replicas, max(*o.seen.Allowance, o.seen.Workers.Desired))
}

// heldByBudget says why a min or a pin cannot be reached, if a budget is why.
func heldByBudget(o *outcome) string {
	if count := affordable(o); count < *o.decision.Replicas {
		return fmt.Sprintf("wanted %d: limited to %d by %s", *o.decision.Replicas, count, o.seen.AllowanceReason)
	}
	return ""
}

// noteWrite tells the budgets of a write, whatever came of it.
func (r *Runner) noteWrite(o *outcome, count int, err error) {
	if o.refused = err != nil; r.account != nil {
		r.account.Wrote(count, errors.Is(err, scaler.ErrBlocked))
	}
}

// settle ends a poll's business with its budgets.
func (r *Runner) settle(ctx context.Context, o *outcome) {
	if r.account == nil {
		return
	}
	b := &r.budgeting
	b.shrinkRefused = o.refused && affordable(o) < o.seen.Workers.Desired
	switch {
	case o.refused && !b.shrinkRefused && b.growthRefusedAt.IsZero():
		b.growthRefusedAt = time.Now()
	case o.scaledTo != nil || !o.refused && o.seen.AllowanceReason == "":
		b.growthRefusedAt = time.Time{}
	}
	before, unmovedBefore := o.seen.Workers, b.unmovedAt
	if b.unmovedAt = 0; o.scaledTo == nil || *o.scaledTo >= before.Desired {
		return
	}
	// Units are handed on once a reading shows that they are free, and another pool may be waiting for them.
	r.readTarget(ctx)
	if after := r.target.workers; after != nil && after.Desired >= before.Desired {
		// One write may not show yet. Two that leave no trace are as good as refused.
		b.unmovedAt, b.shrinkRefused = before.Desired, unmovedBefore == before.Desired
	}
}

// noteReading tells the budgets of a reading of the target.
func (r *Runner) noteReading(workers scaler.Workers, began time.Time, err error) {
	switch {
	case r.account == nil:
	case err != nil:
		r.account.ReadFailed()
	default:
		r.account.Read(workers.Desired, began)
	}
}

// checkPinFits refuses a pin that no other pool could make room for.
func (r *Runner) checkPinFits(pin int) error {
	if r.account == nil || r.config.DryRun {
		return nil
	}
	if most, name := r.account.MostPinnable(); name != "" && pin > most {
		return fmt.Errorf("%w %s at %d: budget %s has room for %d beside the other pools' minimums, pins and pauses: choose that many or fewer, or raise the budget and reload",
			api.ErrBadOverride, r.config.Name, pin, name, most)
	}
	return nil
}
