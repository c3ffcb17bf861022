package config

import (
	"maps"
	"slices"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/setting"
)

// These keep every sum of units far from overflowing.
const largestBudget, mostUnitsPerWorker = 1_000_000_000, 1_000_000

// A Budget is one [budgets.NAME] table: a limit on the units that all pools' workers use together.
type Budget struct {
	Max int `koanf:"max,required"`
	// InDefaults says that the main file's defaults name it, so that discovered pools are in it.
	InDefaults bool
}

func (d *decoder) budgets(root table) map[string]Budget {
	var top struct {
		Budgets map[string]Budget `koanf:"budgets"`
	}
	d.fill("", only(root, "budgets"), &top)
	for _, name := range slices.Sorted(maps.Keys(top.Budgets)) {
		if key := "budgets." + name + ".max"; (top.Budgets[name].Max < 1 || top.Budgets[name].Max > largestBudget) && !d.isInvalid(key) {
			d.fail(key, "must be from 1 to %s", prose.Count(largestBudget))
		}
	}
	return top.Budgets
}

func (d *decoder) markDefaultBudgets(budgets map[string]Budget) {
	defaults := only(d.defaults, "budgets")
	d.clearOff(defaults)
	for name, budget := range budgets {
		budget.InDefaults = asTable(defaults["budgets"])[name] != nil
		budgets[name] = budget
	}
}

func (d *decoder) checkBudgetUse(path string, pool Pool, budgets map[string]Budget) {
	for _, name := range slices.Sorted(maps.Keys(pool.Budgets)) {
		key := path + ".budgets." + name
		units := pool.Budgets[name]
		budget, known := budgets[name]
		switch {
		case d.isInvalid(key):
		case !known:
			if near := setting.Nearest(name, slices.Sorted(maps.Keys(budgets))); near != "" {
				d.fail(key, "is not a budget; did you mean %s?", near)
			} else {
				d.fail(key, "is not a budget: add a [budgets.%s] table with a max to the main file", name)
			}
		case units < 1 || units > mostUnitsPerWorker:
			d.fail(key, `must be the units that one worker uses, from 1 to %s, or "off"`, prose.Count(mostUnitsPerWorker))
		case budget.Max < 1:
		case units > budget.Max:
			d.fail(key, "is %d, so not even one worker fits in the budget's max of %d", units, budget.Max)
		case !d.partial:
			for i, schedule := range pool.Schedule {
				if schedule.Min != nil && *schedule.Min > budget.Max/units {
					d.fail(setting.Index(path+".schedule", i)+".min", "is %d, but budget %s has room for only %s", *schedule.Min, name, prose.Plural(budget.Max/units, "worker"))
				}
			}
		}
	}
}

// checkMinimums adds the pools' minimums to the units already needed, and reports each budget that is then too small.
func (d *decoder) checkMinimums(needed map[string]int, pools []Pool, budgets map[string]Budget) {
	for _, pool := range pools {
		for name, units := range pool.Budgets {
			if !d.isInvalid(poolPath(pool.Name) + ".budgets." + name) {
				needed[name] += units * pool.Min
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(budgets)) {
		if key := "budgets." + name + ".max"; needed[name] > budgets[name].Max && budgets[name].Max > 0 && !d.isInvalid(key) {
			d.problems.Add(key, "is %d, but the pools use %d at their minimums: raise it, or lower a min", budgets[name].Max, needed[name])
		}
	}
}

// checkKeptBudgets reports budgets that no longer suit the pools that failed files keep running.
func (c *Config) checkKeptBudgets() error {
	d := (&loading{}).forFile("")
	for _, pool := range c.Pools {
		d.checkBudgetUse(poolPath(pool.Name), pool, c.Budgets)
	}
	d.checkMinimums(map[string]int{}, c.Pools, c.Budgets)
	return d.problems.Err()
}

// fileWithHigherMinimums returns an included file in which a pool needs more of some budget than it did in old, or "".
func (c *Config) fileWithHigherMinimums(old *Config) string {
	before := map[string]*Pool{}
	for i := range old.Pools {
		before[old.Pools[i].Name] = &old.Pools[i]
	}
	for _, pool := range c.Pools {
		for name, units := range pool.Budgets {
			if was := before[pool.Name]; pool.File != "" && pool.Min > 0 && (was == nil || units*pool.Min > was.Budgets[name]*was.Min) {
				return pool.File
			}
		}
	}
	return ""
}
