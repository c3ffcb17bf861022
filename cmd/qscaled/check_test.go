package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

const (
	poolPolicy   = "[pools.ingest]\nmin = 4\nmax = 30\nbacklog_per_worker = 30\n"
	poolAdapters = "source = {type = \"redis\", url = \"redis://127.0.0.1:1\", queue = \"jobs\"}\n" +
		"target = {type = \"nomad\", job = \"ingest\", address = \"http://127.0.0.1:1\"}\n"
	wholePool = poolPolicy + poolAdapters
)

func TestEachMistakeExits2NamingItsKey(t *testing.T) {
	changed := func(old, replacement string) string { return strings.Replace(wholePool, old, replacement, 1) }
	inGroup := func(pool, group string) string {
		return strings.NewReplacer("pools.ingest", "pools."+pool, "job =", `group = "`+group+`", job =`).Replace(wholePool)
	}
	sidecar := poolPolicy + "source = {type = \"http\", url = \"http://127.0.0.1:1\"}\ntarget = {type = \"ecs\"}\n"
	for _, c := range [][2]string{
		{changed("backlog_per_worker", "backlog_per_wroker"), "pools.ingest.backlog_per_wroker: unknown key; did you mean backlog_per_worker?"},
		{changed("max = 30", "maximum = 30"), "pools.ingest.maximum: unknown key; did you mean max?"},
		{changed("source", "sources"), "pools.ingest.sources: unknown key; did you mean source?"},
		{changed("queue =", "qeue ="), "pools.ingest.source.qeue: unknown key; did you mean queue?"},
		{"lisen = \":1\"\n" + wholePool, "lisen: unknown key; did you mean listen?"},
		{changed("min = 4", "min = 40"), "pools.ingest.min: 40 is above max 30"},
		{changed("min = 4", "min = -1"), "pools.ingest.min: -1 is not from 0"},
		{changed("min = 4", "min = 4.5"), "pools.ingest.min: 4.5 is not a whole number"},
		{changed("max = 30", ""), "pools.ingest.max: is required"},
		{changed("max = 30", `max = "1,000"`), "pools.ingest.max: \"1,000\" is not a number"},
		{changed("worker = 30", "worker = 0"), "pools.ingest.backlog_per_worker: must be above 0"},
		{changed("worker = 30", "worker = nan"), "pools.ingest.backlog_per_worker: \"NaN\" is not a number"},
		{changed("backlog_per_worker = 30", ""), "pools.ingest.backlog_per_worker: set this, target_age or both"},
		{changed("backlog_per_worker = 30", "cpu_percent = 70"), "cpu_percent alone"},
		{wholePool + "scale_down_window = 300", `pools.ingest.scale_down_window: 300 has no unit: write "300s"`},
		{wholePool + `target_age = "-1m"`, "pools.ingest.target_age: \"-1m\" must not be negative"},
		{wholePool + "cpu_percent = 0.7", "pools.ingest.cpu_percent: 0.7 is a percentage, not a fraction: did you mean 70?"},
		{wholePool + "tolerance = 10", "pools.ingest.tolerance: 10 must be below 1: did you mean 0.1?"},
		{wholePool + "fallback = 31", "pools.ingest.fallback: 31 is above max 30"},
		{wholePool + "max_up_per_minute = 0", "pools.ingest.max_up_per_minute: \"0\" is not"},
		{wholePool + `interval = "1ms"`, "pools.ingest.interval: must be at least 100ms"},
		{wholePool + `schedule = [{cron = "0 8 * *", duration = "1h", min = 5}]`, "pools.ingest.schedule[0].cron"},
		{wholePool + `schedule = [{cron = "0 8 30 2 *", duration = "1h", min = 5}]`, "a date that does not exist"},
		{wholePool + `schedule = [{cron = "0 8 * * *", duration = "1h", min = 50}]`, "pools.ingest.schedule[0].min: 50 is above max 30"},
		{wholePool + `schedule = [{cron = "0 8 * * *", duration = "1h", min = 5, timezone = "Berlin"}]`, "pools.ingest.schedule[0].timezone"},
		{changed(`"redis"`, `"reddis"`), `pools.ingest.source.type: "reddis" is not one of http, kafka, mysql, nats, postgres, prometheus, rabbitmq, redis, sqs (did you mean "redis"?)`},
		{changed("redis://127.0.0.1:1", "redis://app:hunter2/x@host"), "pools.ingest.source.url: "},
		{changed("redis://127.0.0.1:1", "${QUEUE_URL}"), "pools.ingest.source.url: ${QUEUE_URL} is not set"},
		{wholePool + changed("pools.ingest", "pools.second"), "pools.second.target: is also the target of pools.ingest"},
		{wholePool + inGroup("second", "worker"), "pools.second.target: is also the target of pools.ingest"},
		{wholePool + inGroup("a", "worker"), "pools.ingest.target: is also the target of pools.a"},
		{inGroup("a", "worker") + inGroup("b", "web") + inGroup("c", "web"), "pools.c.target: is also the target of pools.b"},
		{wholePool + "[[notify]]\ntype = \"webhook\"", "notify[0].url: is required"},
		{wholePool + "[lease]\ntype = \"file\"", "lease.path: is required"},
		{`listen = "9712"` + "\n" + wholePool, "listen: "},
		{sidecar, "needs a [lease]"},
		{strings.Replace(sidecar, "min = 4", "min = 0", 1) + "[lease]\ntype = \"dynamodb\"\ntable = \"leases\"", "pools.ingest.min: must be at least 1 for a sidecar"},
	} {
		_, stderr := invocation{config: c[0]}.run(t, "check --offline", exitUsage, c[1], "has 1 mistake:")
		if strings.Contains(stderr, "hunter2") {
			t.Errorf("a password was printed: %s", stderr)
		}
	}
}

func TestAllMistakesAreReportedInOneGo(t *testing.T) {
	config := "interval = 2\n[pools.a]\nmin = 9\nmax = 3\ncpu_percent = 0.7\ntarget_age = 60\n[pools.b]\nmin = 1\nbacklog_per_worker = 5\n" + poolAdapters
	invocation{config: config}.run(t, "run", exitUsage, "has 7 mistakes",
		"  interval: ", "pools.a.min", "pools.a.cpu_percent", "pools.a.target_age", "pools.a.source", "pools.a.target:", "pools.b.max")
}

func TestSyntaxErrorsNameTheLineButDoNotShowIt(t *testing.T) {
	for line, hint := range map[string]string{
		"token = hunter2":     "need quotes",
		"```toml":             "Markdown fence",
		"interval = 2s":       "need quotes",
		"token = “hunter2”":   "straight quotes",
		"token: \"hunter2\"":  "key = value",
		"token = \"hunter2\n": "line 2",
	} {
		if _, stderr := (invocation{config: "\n" + line + "\n" + wholePool}).run(t, "check --offline", exitUsage, "line 2", hint); strings.Contains(stderr, "hunter2") {
			t.Errorf("a password was printed: %s", stderr)
		}
	}
	invocation{config: wholePool + "#" + strings.Repeat(" ", 8<<20)}.run(t, "check --offline", exitUsage, "over 8 MiB")
}

func TestCheckSaysWhatIsMissingAndWhatFollows(t *testing.T) {
	redis := testserver.StartRedis(t)
	if err := redis.Client(t).RPush(t.Context(), "jobs:main", "one").Err(); err != nil {
		t.Fatal(err)
	}
	config := strings.Replace(wholePool, "redis://127.0.0.1:1", redis.URL, 1)
	invocation{config: config}.run(t, "check", exitFailure,
		"jobs:main", "scale_down_window must outlast the longest job", "age is estimated", "processing_list", "timestamp_field",
		"nothing would change", "1 pool of 1 could not be read")
}

func TestCheckSaysWhetherThePoolCanBeScaled(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case path == "/queue":
			fmt.Fprint(w, `{"ready":900}`)
		case strings.HasSuffix(path, "/scale"):
			fmt.Fprintf(w, `{"JobStopped":%t,"TaskGroups":{"g":{"Desired":4,"Placed":0,"Running":0}}}`, strings.Contains(path, "stopped"))
		case strings.HasPrefix(path, "/v1/job/"):
			fmt.Fprint(w, `{"Type":"service","TaskGroups":[{"Name":"g"}]}`)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	onJob := func(job string) invocation {
		return invocation{config: poolPolicy + fmt.Sprintf("source = {type = 'http', url = '%s/queue'}\ntarget = {type = 'nomad', address = '%[1]s', job = '%s'}\n", server.URL, job)}
	}
	onJob("live").run(t, "check", 0, "would scale from 4 to 30", "Permission to scale was not tested for 1 pool")
	if stdout, _ := onJob("stopped").run(t, "check", exitFailure, "cannot scale from 4 to 30", "1 pool of 1 cannot be scaled"); strings.Contains(stdout, "Start scaling") {
		t.Errorf("a pool that cannot be scaled passed:\n%s", stdout)
	}
}

func TestAnIgnoredConfigIsNamed(t *testing.T) {
	invocation{config: wholePool}.run(t, "check --offline -c first.toml", 0, "first.toml is ignored", "valid")
	if _, stderr := (invocation{config: wholePool}).run(t, "check --offline", 0); stderr != "" {
		t.Errorf("one --config gave %q", stderr)
	}
}

func TestAShortTokenBeyondLoopbackIsWarnedOf(t *testing.T) {
	file := testserver.WriteFile(t, t.TempDir(), "token", "hunter2\n")
	for keys, warns := range map[string]bool{
		"listen = ':9712'\ntoken = 'hunter2'":                     true,
		"listen = '[::]:9712'\ntoken = 'hunter2'":                 true,
		"listen = 'ops.internal:80'\ntoken_file = '" + file + "'": true,
		"listen = ':9712'\ntoken = 'hunter2-89abcdef'":            false,
		"listen = ':9712'":                                        false,
		"listen = '[::1]:9712'\ntoken = 'hunter2'":                false,
		"listen = 'localhost:9712'\ntoken = 'hunter2'":            false,
		"token = 'hunter2'":                                       false,
	} {
		stdout, _ := invocation{config: keys + "\n" + wholePool}.run(t, "check --offline", 0)
		if strings.Contains(stdout, "Warning: the token has fewer than 16") != warns || strings.Contains(stdout, "hunter2") {
			t.Errorf("%s: got %q, want a warning: %t", keys, stdout, warns)
		}
	}
}
