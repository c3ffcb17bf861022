package budget

import (
	"cmp"
	"slices"

	"github.com/qscaled/qscaled/internal/api"
)

// Budgets describes every budget, sorted by name.
func (l *Ledger) Budgets() []api.Budget {
	budgets := l.describe()
	for _, b := range budgets {
		slices.SortFunc(b.Pools, func(x, y api.BudgetHolder) int {
			return cmp.Or(cmp.Compare(y.Used, x.Used), cmp.Compare(x.Pool, y.Pool))
		})
	}
	return budgets
}

func (l *Ledger) describe() []api.Budget {
	l.mu.Lock()
	defer l.mu.Unlock()
	budgets := make([]api.Budget, len(l.names))
	for i, name := range l.names {
		budgets[i] = api.Budget{Name: name, Max: l.limits[i], Unlisted: l.unlisted[i], Pools: []api.BudgetHolder{}}
		for pool, units := range l.absent {
			if units[name] > 0 {
				budgets[i].Add(api.BudgetHolder{Pool: pool, Used: units[name], Wanted: units[name], Absent: true})
			}
		}
	}
	for _, a := range l.accounts {
		held := a.held()
		want := held
		if a.asking {
			want = a.ask.Want
		}
		for _, u := range a.uses {
			budgets[u.budget].Add(api.BudgetHolder{
				Pool: a.pool, Priority: a.priority, UnitsPerWorker: u.units, Used: u.units * held, Wanted: u.units * want, Unknown: a.reading != read,
			})
		}
	}
	return budgets
}
