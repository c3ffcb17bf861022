package config_test

import (
	"strings"
	"testing"
)

func TestLabelsAreInherited(t *testing.T) {
	c, err := loadFiles(t, map[string]string{
		"main": strings.Replace(mainFile, "min = 4", "min = 4, labels = {env = 'prod', team = 'none'}", 1),
		"a":    "defaults.labels.team = ' mail '\n[pools.a]\nlabels.tier = 1\n[pools.b]\nlabels.env = ''\n[pools.c]",
	}, "QSCALED_POOLS__C__LABELS__TEAM=ops")
	if err != nil || c.IncludeErr() != nil {
		t.Fatal(err, c)
	}
	for i, want := range []string{"env=prod,team=mail,tier=1", "team=mail", "env=prod,team=ops"} {
		if got := c.Pools[i].Labels.String(); got != want {
			t.Errorf("%s has %s, want %s", c.Pools[i].Name, got, want)
		}
	}
}

func TestUnfitLabelsAreRefusedOnce(t *testing.T) {
	for labels, want := range map[string]string{
		`{cost-centre = "a"}`: "defaults.labels.cost-centre: a label's name must start with a letter",
		`{__name__ = "a"}`:    "must start with a letter",
		`{severity = "a"}`:    "already have a label named severity",
		`{team = "a,b"}`:      "no comma",
		`{team = "a\nb"}`:     "printable",
		`{team = ["a"]}`:      "defaults.labels.team: must be a single value, not a list",
		`["team=mail"]`:       "defaults.labels: must be a table, not a list",
	} {
		_, err := load("defaults.labels = " + labels + "\n" + sample)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: %v", labels, err)
		}
	}
}
