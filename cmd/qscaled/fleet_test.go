package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/config"
)

func TestFleetExampleIsShort(t *testing.T) {
	const path = repository + "/deploy/fleet/qscaled.toml"
	c, err := config.Load(config.Options{Path: path, Catalog: adapters.catalog})
	if err != nil || c.IncludeErr() != nil {
		t.Fatal(err, c)
	}
	queues, lines := 0, 0
	for _, pool := range c.Pools {
		queues += len(pool.Sources)
	}
	teams, _ := filepath.Glob(repository + "/deploy/fleet/teams/*")
	for _, file := range append(teams, path) {
		text, _ := os.ReadFile(file)
		lines += strings.Count(string(text), "\n")
	}
	if len(c.Pools) != 40 || queues != 72 || len(c.Notify) != 8 || lines > 220 {
		t.Errorf("%d pools, %d queues and %d notifiers in %d lines", len(c.Pools), queues, len(c.Notify), lines)
	}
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
