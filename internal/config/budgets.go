package config

import (
	"maps"
	"slices"

	"github.com/qscaled/qscaled/internal/setting"
)

// A Budget is one [budgets.NAME] table: a limit on the units that all pools' workers use together.
type Budget struct {
	Max int `koanf:"max,required"`
}

func (d *decoder) budgets(root table) map[string]Budget {
	var top struct {
		Budgets map[string]Budget `koanf:"budgets"`
	}
	d.fill("", only(root, "budgets"), &top)
	for _, name := range slices.Sorted(maps.Keys(top.Budgets)) {
		if key := "budgets." + name + ".max"; top.Budgets[name].Max < 1 && !d.isInvalid(key) {
			d.fail(key, "must be at least 1")
		}
	}
	return top.Budgets
}

func (d *decoder) checkBudgetUse(path string, pool Pool, budgets map[string]Budget) {
	for _, name := range slices.Sorted(maps.Keys(pool.Budgets)) {
		key := path + ".budgets." + name
		_, known := budgets[name]
		switch {
		case d.isInvalid(key):
		case !known:
			if near := setting.Nearest(name, slices.Sorted(maps.Keys(budgets))); near != "" {
				d.fail(key, "is not a budget; did you mean %s?", near)
			} else {
				d.fail(key, "is not a budget: add a [budgets.%s] table with a max to the main file", name)
			}
		case pool.Budgets[name] < 1:
			d.fail(key, "must be the units that one worker uses, at least 1")
		}
	}
}

// checkMinimums adds the pools' minimums to the units already needed, and reports each budget that is then too small.
func (d *decoder) checkMinimums(needed map[string]int, pools []Pool, budgets map[string]Budget) {
	for _, pool := range pools {
		for name, units := range pool.Budgets {
			needed[name] += units * pool.Min
		}
	}
	for _, name := range slices.Sorted(maps.Keys(budgets)) {
		if key := "budgets." + name + ".max"; needed[name] > budgets[name].Max && !d.isInvalid(key) {
			d.problems.Add(key, "is %d, but the pools use %d at their minimums: raise it, or lower a min", budgets[name].Max, needed[name])
		}
	}
}
