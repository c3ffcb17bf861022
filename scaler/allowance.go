package scaler

import (
	"cmp"
	"fmt"

	"github.com/qscaled/qscaled/internal/prose"
)

// applyAllowance lowers the count to the pool's share of its budgets. It waits for no window or rate, but never
// goes under min, and takes no worker from a pool that is overridden, blind or held by its target.
func (s *Scaler) applyAllowance(w *working, blind string) {
	if w.seen.Allowance == nil || w.seen.Override.ActiveAt(w.seen.Time) {
		return
	}
	allowed, kept := max(*w.seen.Allowance, s.bounds.Min), min(w.current, w.replicas)
	if w.replicas <= allowed {
		return
	}
	w.set(LimitBudget, allowed, noKnownEnd, fmt.Sprintf("limited to %s by %s", prose.Count(allowed), cmp.Or(w.seen.AllowanceReason, "its budget")))
	switch hold := w.seen.Workers.HoldDown; {
	case allowed >= kept:
	case blind != "":
		w.keepBlind(kept, blind)
	case hold != "":
		w.hold(kept, hold)
	}
}
