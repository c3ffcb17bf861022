package daemon

import (
	"maps"
	"slices"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon/budget"
)

// configureBudgets makes the ledger match a set of pools, before any new one starts.
// A pool that is being skipped keeps the units that held gives it. Hold changing and adopting.
func (d *Daemon) configureBudgets(c *config.Config, pools *poolSet, held budget.Holdings) {
	var accounts []*budget.Account
	for _, runner := range pools.sorted {
		if account := runner.Account(); account != nil {
			accounts = append(accounts, account)
		}
	}
	maps.DeleteFunc(held, func(name string, _ map[string]int) bool {
		_, isSkipped := d.skipped[name]
		return !isSkipped
	})
	places := d.discovery.last.Places
	unlisted := len(places) < len(c.Discover) || slices.ContainsFunc(places, func(place api.Discovery) bool { return !place.Listed })
	d.ledger.Configure(c.Budgets, accounts, held, unlisted)
}

// Budgets returns every budget, sorted by name. A standby returns none, since its counts are stale.
func (d *Daemon) Budgets() []api.Budget {
	if d.standingBy() {
		return nil
	}
	return d.ledger.Budgets()
}

func (d *Daemon) budgetsOf(pool config.Pool) []api.Budget {
	if len(pool.Budgets) == 0 {
		return nil
	}
	return slices.DeleteFunc(d.Budgets(), func(b api.Budget) bool { return pool.Budgets[b.Name] == 0 })
}
