package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon/notify"
)

func TestFleetExampleIsShort(t *testing.T) {
	const path = repository + "/deploy/fleet/qscaled.toml"
	c, err := config.Load(config.Options{Path: path, Catalog: adapters.catalog})
	if err != nil || c.IncludeErr() != nil {
		t.Fatal(err, c)
	}
	queues, lines, labels := 0, 0, map[string]bool{}
	for _, pool := range c.Pools {
		queues += len(pool.Sources)
		opened, err := adapters.openPool(pool)
		if err != nil || len(opened.Sources) != 1 || strings.Count(opened.Sources[0].Label, "celery/") != len(pool.Sources) {
			t.Errorf("want the Celery queues of %s to be read as one: %+v, %v", pool.Name, opened.Sources, err)
		}
		_ = opened.Close()
		team := pool.Labels["team"]
		labels[team] = true
		var got []string
		for _, n := range c.Notify {
			if slack, ok := n.Settings.(*notify.SlackConfig); ok && n.Reaches(pool) && n.Match.Matches(pool.Labels) {
				got = append(got, filepath.Base(slack.URLFile))
			}
		}
		for _, token := range c.Tokens {
			if token.Match.Matches(pool.Labels) {
				got = append(got, token.Name)
			}
		}
		if want := []string{team + "-slack", team + "-on-call"}; !slices.Equal(got, want) {
			t.Errorf("%s is reached by %v, want %v", pool.Name, got, want)
		}
	}
	teams, _ := filepath.Glob(repository + "/deploy/fleet/teams/*")
	for _, file := range append(teams, path) {
		text, _ := os.ReadFile(file)
		lines += strings.Count(string(text), "\n")
	}
	if len(c.Pools) != 40 || queues != 72 || len(labels) != 8 || lines > 220 {
		t.Errorf("%d pools, %d queues and %d teams in %d lines", len(c.Pools), queues, len(labels), lines)
	}
	invocation{}.run(t, "check --offline --select team=mail --config "+path, 0, "valid: 5 pools")
	invocation{}.run(t, "check --offline --select team=mial --config "+path, exitUsage, "the nearest is team=mail")
	if out, _ := (invocation{}).run(t, "check mail-sync --settings --config "+path, 0, "connections.cache.url", "defaults.max"); strings.Contains(out, "6379") {
		t.Errorf("the URL is shown:\n%s", out)
	}
}

func TestBadSharedValueIsTheMainFilesMistake(t *testing.T) {
	const main = `include = ["team.toml"]
connections.cache = { type = "redis", url = "redis://localhost", acks_late = true }
connections.unused = { type = "redis", layout = "celery" }
defaults = { min = 0, max = 9, target_age = "1m", source.connection = "cache", target = { type = "nomad", address = "http://localhost:4646" } }`
	const team = `pools.mail = { source = { queue = "mail", layout = "celery" }, target.job = "mail" }`
	t.Chdir(t.TempDir())
	load := func(main, team string) (*config.Config, error) {
		if err := os.WriteFile("team.toml", []byte(team), 0o600); err != nil {
			t.Fatal(err)
		}
		return config.Load(config.Options{Path: "main.toml", Text: []byte(main), Catalog: adapters.catalog})
	}
	for key, change := range map[string][2]string{
		"connections.unused.layout": {"celery", "celry"},
		"connections.cache.url":     {"redis://", "http://"},
		"defaults.target.address":   {"http://", "ftp://"},
		"defaults.min":              {"min = 0", "min = 10"},
		"defaults.tolerance":        {"max = 9", "tolerance = 5"},
		"defaults.interval":         {"max = 9", `interval = "1ms"`},
	} {
		if _, err := load(strings.Replace(main, change[0], change[1], 1), team); err == nil || !strings.HasPrefix(err.Error(), key+": ") || strings.Contains(err.Error(), "\n") {
			t.Errorf("want one mistake, in %s: %v", key, err)
		}
	}
	// A shared value that only a pool's own keys make right or wrong stays that pool's business.
	for text, failed := range map[string]int{team: 0, strings.Replace(team, "celery", "rq", 1): 1} {
		if c, err := load(main, text); err != nil || len(c.Failed) != failed {
			t.Errorf("%s: %v, %+v", text, err, c)
		}
	}
}

func TestInitAddsAPool(t *testing.T) {
	path := filepath.Join(t.TempDir(), "q.toml")
	invocation{}.run(t, "init redis://localhost nomad:a --queue a --layout list --config "+path, 0)
	first, _ := os.ReadFile(path)
	add := "init --add postgresql+psycopg2://localhost/app nomad:b --queue b --layout river --config " + path
	invocation{}.run(t, add, 0, "Added")
	invocation{}.run(t, add, 2, "nothing was added")
	invocation{}.run(t, "check --offline --config "+path, 0, "2 pools")
	if both, _ := os.ReadFile(path); !strings.HasPrefix(string(both), string(first)) {
		t.Errorf("the old text has changed:\n%s", both)
	}
}
