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
