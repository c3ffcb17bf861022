package web_test

import (
	"testing"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/testkit/webtest"
)

func TestTheDashboardShowsBudgets(t *testing.T) {
	database, memory, bill := api.Budget{Name: "database", Max: 200}, api.Budget{Name: "memory", Max: 64}, api.Budget{Name: "bill", Max: 900}
	database.Add(api.BudgetHolder{Pool: "payments", Priority: 10, UnitsPerWorker: 4, Used: 88, Wanted: 88})
	for _, pool := range webtest.Many(12) {
		database.Add(api.BudgetHolder{Pool: pool.Pool, UnitsPerWorker: 4, Used: 8, Wanted: 20})
	}
	database.Add(api.BudgetHolder{Pool: "ingest", UnitsPerWorker: 4, Used: 16, Wanted: 120})
	memory.Add(api.BudgetHolder{Pool: "media", UnitsPerWorker: 2, Used: 40, Wanted: 40, Unknown: true})
	memory.Add(api.BudgetHolder{Pool: "ingest", UnitsPerWorker: 1, Used: 4, Wanted: 30})
	bill.Add(api.BudgetHolder{Pool: "payments", UnitsPerWorker: 12, Used: 264, Wanted: 264})
	ingest := webtest.Incident()
	ingest.Budgets = []api.Budget{database, memory}
	site := serveSite(t, ingest, webtest.Quiet("payments"))
	site.Edit(func(s *webtest.State) { s.Budgets = []api.Budget{bill, database, memory} })

	b := openTab(t, startBrowser(t), site.url, desktop)
	b.sees("#budgets", "264 of 900", "636 free", "200 of 200", "the pools want 448", "Largest: payments 88", "? of 64", "1 pool not read, so up to 44 in use")
	b.screenshot("budgets-overview")
	b.click("#rows a")
	b.sees("#holders", "22 workers at 4 each, priority 10", "ingest (this pool)", "wants 30 workers", "5 other pools", "up to 40")
	b.screenshot("budgets-pool")
}
