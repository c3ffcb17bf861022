package metrics

import (
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/testkit/webtest"
)

func withBudget(others ...api.BudgetHolder) *webtest.Backend {
	backend, budget := webtest.New(fullPool()), api.Budget{Name: "db", Max: 100}
	for _, holder := range append(others, api.BudgetHolder{Pool: "p", UnitsPerWorker: 4, Used: 20, Wanted: 80}) {
		budget.Add(holder)
	}
	backend.Edit(func(s *webtest.State) { s.Budgets = []api.Budget{budget} })
	return backend
}

func TestABudgetsSumsAreLeftOutWhileAPoolIsUnknown(t *testing.T) {
	for want, backend := range map[string]api.Backend{
		`max 100 pool_used,pool="p" 20 unknown_pools 0 used 20 wanted 80 `: withBudget(),
		`max 100 pool_used,pool="p" 20 unknown_pools 1 `:                   withBudget(api.BudgetHolder{Pool: "q", Used: 50, Unknown: true}),
	} {
		got, short := "", strings.NewReplacer(`{budget="db"`, "", "}", "", "\n", " ")
		for line := range strings.Lines(scrape(t, backend)) {
			if sample, isBudget := strings.CutPrefix(line, "qscaled_budget_"); isBudget {
				got += short.Replace(sample)
			}
		}
		if got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}
