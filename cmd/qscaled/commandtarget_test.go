package main

import (
	"testing"

	"github.com/qscaled/qscaled/internal/adapter/workload"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

func TestAnIncludedFileMayNameACommandButNotWriteOne(t *testing.T) {
	const main = `include = ["team.toml"]
connections.vm = {type = "command", read = ["workers", "read"], scale = ["workers", "scale"]}
defaults = {min = 0, max = 2, target_age = "1m", source = {type = "redis", url = "redis://127.0.0.1:1", queue = "q"}}
pools.own.target = {type = "command", read = ["a"], scale = ["b"]}
`
	for team, refused := range map[string]string{
		`pools.a.target.connection = "vm"`:                                     "",
		`pools.a.target = {type = "command", read = ["x"], scale = ["x"]}`:     "pools.a.target.read",
		`pools.a.target = {connection = "vm", scale = ["x"]}`:                  "pools.a.target.scale",
		`pools.a.target = {connection = "vm", env = ["LD_PRELOAD=x"]}`:         "pools.a.target.env",
		"defaults.target = {connection = \"vm\", read = \"x\"}\n[pools.a]":     "pools.a.target.read",
		`pools.a.target = {connection = "vm", type = "COMMAND", read = ["x"]}`: "pools.a.target.read",
	} {
		dir := t.TempDir()
		testserver.WriteFile(t, dir, "team.toml", team)
		check := "check --offline --config " + testserver.WriteFile(t, dir, "main.toml", main)
		if refused != "" {
			invocation{}.run(t, check, exitUsage, refused+": cannot be set in an included file", "target.connection")
			continue
		}
		invocation{}.run(t, check, 0, "2 pools")
		invocation{environ: []string{"QSCALED_POOLS__A__TARGET__ENV=REGION=north"}}.run(t, check, 0, "2 pools")
	}
}

func TestCheckRunsReadButNeverScale(t *testing.T) {
	config := `[pools.a]
min = 2
max = 3
target_age = "1m"
source = {type = "redis", url = "redis://127.0.0.1:1", queue = "q"}
target = {type = "command", read = ["echo", '{"desired": 1, "ready": 1}'], scale = `
	dir := t.TempDir()
	invocation{config: config + `["rmdir", "` + dir + `"]}`}.run(t, "check", 1, "command rmdir", "would scale from 1 to 2 workers")
	// This fails if the directory has gone.
	testserver.WriteFile(t, dir, "still-here", "")
	invocation{config: config + `["no-such-program"]}`}.run(t, "check", 1, `cannot scale from 1 to 2 workers: the scale program "no-such-program"`)
}

// TestEveryOtherKeyIsRefused shows that a workload cannot write one either.
func TestADiscoveredPoolNeverGetsACommand(t *testing.T) {
	const shared = `connections.cache = {type = "redis", url = "redis://127.0.0.1:1"}
defaults = {max = 2, target_age = "1m", target = {type = "command", read = ["a"], scale = ["b"]}}
[[discover]]
connections = ["cache"]
queues = ["*"]
max = 2
`
	for _, platform := range []string{"", `type = "command"`} {
		invocation{config: shared + platform}.run(t, "check --offline", exitUsage, `"command" is not one of`)
	}
	c, err := config.Load(config.Options{Text: []byte(shared + `type = "nomad"`), Catalog: adapters.catalog})
	if err != nil {
		t.Fatal(err)
	}
	pool, err := c.Discover[0].Pool(workload.Workload{Name: "a", Target: map[string]string{"job": "a"}, Keys: map[string]string{"connection": "cache", "queue": "q"}})
	if err != nil || pool.Target.Type != "nomad" {
		t.Errorf("got the target %+v and %v", pool.Target, err)
	}
}
