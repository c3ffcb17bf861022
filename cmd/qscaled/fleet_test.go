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
