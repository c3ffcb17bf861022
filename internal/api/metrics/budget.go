package metrics

import "github.com/qscaled/qscaled/internal/api"

var (
	budgetMax     = gauge("budget_max", "The budget's max, in its own units.", "budget")
	budgetUsed    = gauge("budget_used", "The units that its pools hold.", "budget")
	budgetWanted  = gauge("budget_wanted", "The units that its pools would use with no budget.", "budget")
	budgetUnknown = gauge("budget_unknown_pools", "Its pools whose target has not been read.", "budget")
	budgetHeld    = gauge("budget_pool_used", "The units of the budget that one pool holds.", "budget", "pool")
)

func collectBudget(out output, b api.Budget) {
	out.put(budgetMax, float64(b.Max), b.Name)
	if out.put(budgetUnknown, float64(b.UnknownPools), b.Name); b.UnknownPools == 0 && !b.Unlisted {
		out.put(budgetUsed, float64(b.Used), b.Name)
		out.put(budgetWanted, float64(b.Wanted), b.Name)
	}
	for _, holder := range b.Pools {
		if !holder.Unknown {
			out.put(budgetHeld, float64(holder.Used), b.Name, holder.Pool)
		}
	}
}
