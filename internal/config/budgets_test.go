package config_test

import (
	"fmt"
	"strings"
	"testing"
)

// budgetFile has a min of 4 in its defaults.
var budgetFile = "budgets = {db.max = 40, cpu.max = 100}\n" + strings.Replace(mainFile, "min = 4", "min = 4, budgets.db = 2", 1)

func TestBudgetsAreInheritedAndCleared(t *testing.T) {
	c, err := loadFiles(t, map[string]string{
		"main": budgetFile,
		"a":    "[pools.a]\nbudgets.cpu = 3\npriority = -2\n[pools.b]\nbudgets = {db = 'off', cpu = 1}\n[pools.c]\nbudgets = 'off'",
	}, "QSCALED_BUDGETS__DB__MAX=50")
	if err != nil || c.IncludeErr() != nil || c.Budgets["db"].Max != 50 || c.Pools[0].Priority != -2 {
		t.Fatal(err, c)
	}
	for i, want := range []string{"map[cpu:3 db:2]", "map[cpu:1]", "map[]"} {
		if got := fmt.Sprint(c.Pools[i].Budgets); got != want {
			t.Errorf("%s has %s, want %s", c.Pools[i].Name, got, want)
		}
	}
}

func TestMistakesInBudgetsAreNamedOnce(t *testing.T) {
	for top, want := range map[string]string{
		"budgets.db.max = 7\ndefaults.budgets.db = 2":   "budgets.db.max: is 7, but the pools use 8 at their minimums",
		"budgets.db.max = 0\ndefaults.budgets.db = 2":   "budgets.db.max: must be from 1 to",
		"budgets.db = 5\ndefaults.budgets.db = 2":       "budgets.db: must be a table",
		"budgets.db = {}\ndefaults.budgets.db = 2":      "budgets.db.max: is required",
		"budgets.db.max = 9\ndefaults.budgets.dbs = 2":  "defaults.budgets.dbs: is not a budget; did you mean db?",
		"defaults.budgets.db = 2":                       "add a [budgets.db] table",
		"budgets.db.max = 9\ndefaults.budgets.db = 0":   "must be the units that one worker uses",
		"budgets.db.max = 9\ndefaults.budgets.db = 0.5": "whole number",
		"budgets.db.max = 9\ndefaults.budgets.db = 10":  "not even one worker fits",
		"budgets.db.max = 9\ndefaults = {budgets.db = 2, schedule = [{cron = '0 9 * * *', duration = '1h', min = 5}]}": "budget db has room for only 4 workers",
	} {
		_, err := load(top + "\n" + sample)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: %v", top, err)
		}
	}
}

func TestAFileThatRaisesMinimumsOverABudgetKeepsItsOldOnes(t *testing.T) {
	files := map[string]string{"main": budgetFile, "a": "[pools.a]", "b": "[pools.b]"}
	old, err := loadFiles(t, files)
	if err != nil {
		t.Fatal(err)
	}
	files["a"] = "[pools.a]\nmin = 18\nmax = 20"
	next, err := loadFiles(t, files)
	if err != nil || len(next.Failed) != 1 {
		t.Fatal(err, next)
	}
	kept, err := next.Keeping(old)
	if err != nil || len(kept.Pools) != 2 || kept.Pools[0].Min != 4 || !strings.Contains(kept.IncludeErr().Error(), "the pools use 44 at their minimums") {
		t.Fatal(err, kept)
	}
}
