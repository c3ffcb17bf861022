package discovery_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

// eventually asks at a gentle pace, since most checks here start a process.
func eventually(t testing.TB, check func() error) {
	t.Helper()
	pace := time.NewTicker(100 * time.Millisecond)
	defer pace.Stop()
	testserver.Eventually(t, func() error {
		<-pace.C
		return check()
	})
}

func (p platform) reaches(t testing.TB, name string, want int) {
	t.Helper()
	eventually(t, func() error {
		if count := p.count(name); count != want {
			return fmt.Errorf("%s has %d workers, want %d", name, count, want)
		}
		return nil
	})
}

func runs(t *testing.T, d *testserver.Daemon, want ...string) {
	t.Helper()
	eventually(t, func() error {
		var names []string
		for _, pool := range d.Pools(t) {
			names = append(names, pool.Pool)
		}
		if !slices.Equal(names, want) {
			return fmt.Errorf("the pools are %q, want %q: %+v", names, want, d.About(t).Discovery)
		}
		return nil
	})
}

// says waits until a command exits with the status and prints each text.
func says(t *testing.T, d *testserver.Daemon, commandLine string, status int, texts ...string) {
	t.Helper()
	eventually(t, func() error {
		output, got := d.CLI(t, strings.Fields(commandLine)...)
		if got != status || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(output, text) }) {
			return fmt.Errorf("qscaled %s exited %d, want %d and %q:\n%s", commandLine, got, status, texts, output)
		}
		return nil
	})
}

const (
	cache   = "connection=cache"
	refusal = " is not used: url: cannot be declared"
)

// startBeside starts a daemon beside one good declaration and one bad, and sees each handled.
func startBeside(t *testing.T, p platform) *testserver.Daemon {
	p.deploy("mail", cache, "queue=mail", "max=2")
	p.deploy("bad", cache, "queue=mail", "url=redis://127.0.0.1:1")
	d := testserver.StartDaemon(t, testserver.DaemonOptions{Config: p.config(t)})
	p.reaches(t, "mail", 2)
	runs(t, d, p.pool("mail"))
	says(t, d, "status", 0, p.pool("bad")+refusal, p.pool("mail"))
	says(t, d, "check", 2, p.pool("bad")+refusal, p.pool("mail")+": would keep 2 workers")
	says(t, d, "check "+p.pool("bad"), 2, "is refused: url: cannot be declared")
	says(t, d, "explain "+p.pool("bad"), 2, "its declaration is refused: url: cannot be declared")
	if output, status := d.CLI(t, "explain", p.pool("mail")); status != 0 || strings.Contains(output, refusal) {
		t.Errorf("explain exited %d, or shows another pool's refusal:\n%s", status, output)
	}
	says(t, d, "check --settings "+p.pool("mail"), 0, "the workload", "defaults.backlog_per_worker")
	if page, err := d.Get("/dashboard/overview"); !strings.Contains(page, p.pool("bad")+refusal) {
		t.Errorf("the dashboard shows no refusal: %v\n%s", err, page)
	}
	return d
}

// followChanges adds, changes and removes workloads while the daemon runs.
func followChanges(t *testing.T, p platform, d *testserver.Daemon) {
	p.remove("bad")
	p.deploy("late", cache, "queue=mail", "max=2")
	p.reaches(t, "late", 2)
	p.deploy("late", cache, "queue=idle", "max=2", "scale_down_window=0")
	p.reaches(t, "late", 0)

	d.Kill()
	d.Start(t)
	runs(t, d, p.pool("late"), p.pool("mail"))
	says(t, d, "pin "+p.pool("late")+" 1", 0)
	p.reaches(t, "late", 1)
	says(t, d, "check", 0, "Discovered 2 pools")

	p.remove("late")
	runs(t, d, p.pool("mail"))
	p.remove("mail")
	says(t, d, "status", 0, "has suddenly become empty", p.pool("mail"))
}

func TestCompose(t *testing.T) {
	p := onCompose(t)
	t.Parallel()
	followChanges(t, p, startBeside(t, p))
}

// TestECS leaves changes to the lister's own tests and the benchmark, since each takes a listing's 20 s.
func TestECS(t *testing.T) {
	p := onECS(t)
	t.Parallel()
	startBeside(t, p)
}

func TestNomad(t *testing.T) {
	for _, version := range testserver.NomadVersions {
		t.Run(string(version), func(t *testing.T) {
			agent := testserver.StartNomad(t, testserver.NomadOptions{Version: version, ACL: true})
			p := onNomad(t, agent)
			followChanges(t, p, startBeside(t, p))
			loseRights(t, agent)
		})
	}
}

// loseRights looks in every namespace, where Nomad answers a token with no rights with an empty list.
func loseRights(t *testing.T, agent *testserver.Nomad) {
	if _, err := agent.API.Namespaces().Register(&api.Namespace{Name: "apps"}, nil); err != nil {
		t.Fatal(err)
	}
	const declaration = "min = 0\nmax = 3\npolicy {\nqscaled {\nconnection = \"cache\"\nqueue = [\"mail\", \"idle\"]\nlabel {\nteam = \"mail\"\nshard = 1\n}\n}\n%s}"
	runJob(t, agent, nomadJob("apps", "a", fmt.Sprintf(declaration, "")))
	runJob(t, agent, nomadJob("default", "b", fmt.Sprintf(declaration, "")))
	runJob(t, agent, nomadJob("default", "contested", fmt.Sprintf(declaration, "check \"cpu\" {\n}\n")))
	runJob(t, agent, nomadJob("default", "undeclared", "max = 3"))

	tokenFile := testserver.WriteFile(t, testserver.Dir(t), "token", agent.NewToken(t, `node { policy = "read" }`))
	p := platform{table: fmt.Sprintf("type = 'nomad'\nnamespace = '*'\naddress = %q\ntoken_file = %q", agent.URL, tokenFile)}
	d := testserver.StartDaemon(t, testserver.DaemonOptions{Config: p.config(t)})
	says(t, d, "check", 1, "the token may list scaling policies in no namespace")

	// A change of any policy ends the blocking query, which would otherwise hold the old token for a while.
	edits := 0
	useToken := func(rules string) {
		testserver.WriteFile(t, strings.TrimSuffix(tokenFile, "token"), "token", agent.NewToken(t, rules))
		edits++
		runJob(t, agent, nomadJob("default", "undeclared", fmt.Sprint("max = ", 3+edits)))
	}
	useToken(strings.ReplaceAll(shippedPolicy(t), `"default"`, `"*"`))
	runs(t, d, "apps.a.worker", "default.b.worker")
	says(t, d, "status", 0, "default.contested.worker is not used: the scaling block is enabled and has a check")
	if pool := d.Pool(t, "apps.a.worker"); pool.Settings.Max != 3 || pool.Labels.String() != "shard=1,team=mail" || !strings.Contains(pool.Settings.Source, "idle") {
		t.Errorf("%+v", pool)
	}

	useToken(shippedPolicy(t))
	says(t, d, "status", 0, "apps.a.worker keeps its old settings: its scaling policy cannot be read")
	useToken(`node { policy = "read" }`)
	says(t, d, "status", 0, "its pools stay as they were: the token may list scaling policies in no namespace")
	runs(t, d, "apps.a.worker", "default.b.worker")
}

// BenchmarkDiscovery times each platform from the end of a deploy until the workload has been scaled to two workers.
// Each deploy follows the last one's scaling at once, which is just after a listing, so it waits the longest for the next.
func BenchmarkDiscovery(b *testing.B) {
	for name, start := range map[string]func(testing.TB) platform{
		"compose": onCompose, "ecs": onECS,
		"nomad": func(b testing.TB) platform {
			return onNomad(b, testserver.StartNomad(b, testserver.NomadOptions{Version: testserver.NomadCurrent, ACL: true}))
		},
	} {
		b.Run(name, func(b *testing.B) {
			p := start(b)
			testserver.StartDaemon(b, testserver.DaemonOptions{Config: p.config(b)}).WaitPolled(b)
			var seconds []float64
			for i := range 7 {
				name := fmt.Sprint("mail", i)
				p.deploy(name, cache, "queue=mail", "max=2")
				deployed := time.Now()
				p.reaches(b, name, 2)
				seconds = append(seconds, time.Since(deployed).Seconds())
			}
			slices.Sort(seconds)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(seconds[len(seconds)/2], "median-s")
			b.ReportMetric(slices.Max(seconds), "worst-s")
		})
	}
}
