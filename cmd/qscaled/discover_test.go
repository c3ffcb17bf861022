package main

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/workload"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/sources/kafka"
	"github.com/qscaled/qscaled/sources/nats"
	"github.com/qscaled/qscaled/sources/redis"
	"github.com/qscaled/qscaled/sources/sqs"
	"github.com/qscaled/qscaled/targets/nomad"
)

const discoverConfig = `
[connections]
cache = {type = "redis", url = "redis://127.0.0.1:1"}
private = {type = "redis", url = "redis://127.0.0.1:2"}
aws = {type = "sqs", url = "http://127.0.0.1:1/123456789012", region = "us-east-1"}
log = {type = "kafka", brokers = ["127.0.0.1:1"]}
bus = {type = "nats", url = "nats://127.0.0.1:1"}
stats = {type = "http", url = "http://127.0.0.1:1"}
cluster = {type = "nomad", address = "http://127.0.0.1:1"}

[defaults]
max = 80
target_age = "60s"
labels.env = "prod"
source.connection = "cache"

[[discover]]
connection = "cluster"
namespace = "*"
connections = ["cache", "aws", "log", "bus", "stats", "cluster"]
queues = ["mail*", "jobs"]
max = 50
prefix = "eu-"
labels.team = "mail"
`

// declared makes the pool of a workload that has these keys and values.
func declared(t *testing.T, pairs ...string) (config.Pool, error) {
	t.Helper()
	c, err := config.Load(config.Options{Text: []byte(discoverConfig), Environ: []string{"SECRET=hunter2", "TEN=10"}, Catalog: adapters.catalog})
	if err != nil {
		t.Fatal(err)
	}
	w := workload.Workload{Name: "mail", Target: map[string]string{"namespace": "apps", "job": "${SECRET}", "group": "worker"}, Keys: map[string]string{}}
	for pair := range slices.Chunk(pairs, 2) {
		w.Keys[pair[0]] = pair[1]
	}
	return c.Discover[0].Pool(w)
}

func TestDeclaredPoolTakesTheDefaultsAndExpandsNothing(t *testing.T) {
	pool, err := declared(t, "queue", "mail/high, jobs", "target_age", "2 min", "label.tier", "${SECRET}", "label.env", "prod")
	if err != nil {
		t.Fatal(err)
	}
	if pool.Name != "eu-mail" || pool.Min != 0 || pool.Max != 50 || pool.TargetAge != 2*time.Minute || pool.Labels.String() != "env=prod,team=mail,tier=${SECRET}" {
		t.Errorf("%+v", pool)
	}
	if target := *pool.Target.Settings.(*nomad.Config); target != (nomad.Config{Address: "http://127.0.0.1:1", Namespace: "apps", Job: "${SECRET}", Group: "worker"}) {
		t.Errorf("%+v", target)
	}
	if len(pool.Sources) != 2 || pool.Sources[0].Settings.(*redis.Config).Queue != "mail/high" {
		t.Errorf("%+v", pool.Sources)
	}
}

func TestDeclaredQueueGoesWhereItsSourceExpectsIt(t *testing.T) {
	for _, test := range []struct {
		keys []string
		want config.Settings
	}{
		{[]string{"connection", "aws", "queue", "mail.fifo"}, &sqs.Config{URL: "http://127.0.0.1:1/123456789012/mail.fifo", Region: "us-east-1"}},
		{[]string{"connection", "log", "queue", "mail jobs", "group", "g"}, &kafka.Config{Brokers: []string{"127.0.0.1:1"}, Topics: []string{"mail", "jobs"}, Group: "g"}},
		{[]string{"connection", "bus", "queue", "mail", "group", "g"}, &nats.Config{URL: "nats://127.0.0.1:1", Stream: "mail", Consumer: "g"}},
	} {
		if pool, err := declared(t, test.keys...); err != nil || len(pool.Sources) != 1 || !reflect.DeepEqual(pool.Sources[0].Settings, test.want) {
			t.Errorf("%q: %v, %+v", test.keys, err, pool.Sources)
		}
	}
}

// TestEveryOtherKeyIsRefused goes through every key that the configuration has, so that a new one is covered too.
func TestEveryOtherKeyIsRefused(t *testing.T) {
	allowed := map[string]string{
		"connection": "cache", "queue": "mail", "min": "1", "max": "50", "target_age": "1m", "backlog_per_worker": "5", "cpu_percent": "70", "concurrency": "2",
		"tolerance": "0.2", "scale_down_window": "1m", "scale_up_window": "10s", "max_up_per_minute": "50%", "max_down_per_minute": "2",
		"fallback": "3", "fallback_after": "2m", "alert_age": "10m", "worker_cost": "0.04",
	}
	tables := []any{&config.Pool{}, &config.Daemon{}, &config.Discover{}}
	for _, kinds := range []config.Kinds{adapters.catalog.Sources, adapters.catalog.Targets, adapters.catalog.Notifiers, adapters.catalog.Leases} {
		for _, settings := range kinds {
			tables = append(tables, settings())
		}
	}
	keys := map[string]bool{"type": true, "source": true, "target": true, "include": true, "notify": true, "priority": true, "command": true, "Max": true, "": true}
	for _, table := range tables {
		for _, field := range reflect.VisibleFields(reflect.TypeOf(table).Elem()) {
			key, _, _ := strings.Cut(field.Tag.Get("koanf"), ",")
			keys[key], keys["source."+key], keys["target."+key] = true, true, true
		}
	}
	for _, key := range []string{"url", "url_file", "query", "token", "interval", "target_interval", "timeout", "dry_run", "schedule", "job", "address"} {
		if !keys[key] {
			t.Errorf("%s is not among the keys that were found", key)
		}
	}
	delete(keys, "group")
	maps.DeleteFunc(keys, func(key string, _ bool) bool { return allowed[key] != "" })
	for key := range keys {
		if _, err := declared(t, "queue", "mail", key, "1"); !strings.HasPrefix(fmt.Sprint(err), strings.TrimPrefix(key+": cannot be declared", ": ")) {
			t.Errorf("%s: %v", key, err)
		}
	}
	for key, value := range allowed {
		if _, err := declared(t, "queue", "mail", key, value); err != nil {
			t.Errorf("%s: %v", key, err)
		}
	}
}

func TestDeclaredValuesStayWithinTheTable(t *testing.T) {
	for _, test := range [][]string{
		{"max: is 51, and the [[discover]] table allows at most 50", "max", "51"},
		{"min: 51 is above max 50", "min", "51"},
		{"fallback: 51 is above max 50", "fallback", "51"},
		{`max: "${TEN}" is not a number`, "max", "${TEN}"},
		{"connection: must be one of cache, aws", "connection", "private"},
		{"connection: must be one of cache, aws", "connection", "redis://:hunter2@127.0.0.1:3"},
		{"connection: cluster is not a connection to a queue", "connection", "cluster"},
		{"queue: does not apply to connection stats", "connection", "stats"},
		{`queue: "billing" does not match`, "queue", "mail,billing"},
		{"queue: must name from 1 to 20", "queue", " "},
		{"queue: must name from 1 to 20", "queue", strings.Repeat("mail ", 21)},
		{"repeats an earlier source", "queue", "mail mail"},
		{"queue: must be a plain name", "queue", "mail${SECRET}"},
		{"queue: must be a plain name", "queue", "mail://:hunter2@127.0.0.1:3/0"},
		{"queue: must be a plain name", "queue", "mail/../billing"},
		{"queue: must be a plain name", "queue", "mail*"},
		{"queue: must be a plain name", "queue", "mail';--"},
		{"queue: must be a plain name", "queue", "mail%2F"},
		{"queue: must be a plain name", "queue", "mail\x00"},
		{"queue: must be the name of an SQS queue", "connection", "aws", "queue", "mail/210987654321/x"},
		{"queue: must be the name of an SQS queue", "connection", "aws", "queue", "mail#x"},
		{"group: must be a plain name", "connection", "log", "group", "${SECRET}"},
		{"must be a name, not a subject", "connection", "bus", "group", "a.b"},
		{"label.env: cannot be changed", "label.env", "test"},
		{"label.env: cannot be changed", "label.env", ""},
		{"label.team: cannot be changed", "label.team", "billing"},
		{"label.severity: alerts or metrics already have", "label.severity", "none"},
		{"label.team : a label's name", "label.team ", "billing"},
		{"label.tier: a label's value", "label.tier", "gold,team=billing"},
	} {
		_, err := declared(t, append([]string{"queue", "mail"}, test[1:]...)...)
		if text := fmt.Sprint(err); !strings.Contains(text, test[0]) || strings.Contains(text, "hunter2") || strings.Contains(text, "\n") {
			t.Errorf("%q: got %q, want only %q", test[1:], text, test[0])
		}
	}
}

func TestMistakesInADiscoverTable(t *testing.T) {
	invocation{config: discoverConfig}.run(t, "check --offline", 0, "valid")
	invocation{config: discoverConfig}.run(t, "replay", exitUsage, "write a discovered pool's policy", "1 mistake")
	for _, test := range [][3]string{
		{"max = 50", "", "discover[0].max: is required"},
		{"max = 50", "max = 50\nmax_pool = 1", "did you mean max_pools?"},
		{`"stats", "cluster"]`, `"stat"]`, "discover[0].connections: may name only"},
		{`"mail*"`, `"mail["`, "is not a pattern"},
		{`namespace = "*"`, `job = "mail"`, "discover[0].job: cannot be set here"},
		{`namespace = "*"`, `address = "ftp://127.0.0.1:1"`, "discover[0].address"},
		{`connection = "cluster"`, `type = "redis"`, "is not one of compose, ecs, nomad"},
		{"[[discover]]", "[[discover]]\nconnection = 'cluster'\nnamespace = '*'\nconnections = 'cache'\nqueues = '*'\nmax = 1\n[[discover]]", "looks in the same place as discover[0]"},
	} {
		invocation{config: strings.Replace(discoverConfig, test[0], test[1], 1)}.run(t, "check --offline", exitUsage, test[2], "1 mistake")
	}
}

func TestDryRunCoversDiscoveredPools(t *testing.T) {
	a := app{environ: []string{"QSCALED_CONFIG=" + testserver.WriteFile(t, t.TempDir(), "qscaled.toml", discoverConfig)}}
	for _, dryRun := range []bool{false, true} {
		c, err := a.loadForRun(dryRun)
		if err != nil {
			t.Fatal(err)
		}
		pool, err := c.Discover[0].Pool(workload.Workload{Name: "a", Target: map[string]string{"namespace": "apps", "job": "a"}, Keys: map[string]string{"queue": "mail"}})
		if err != nil || pool.DryRun != dryRun || c.IsDryRun() != dryRun {
			t.Errorf("with --dry-run=%t: %v, %+v", dryRun, err, pool)
		}
	}
}
