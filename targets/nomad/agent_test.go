package nomad

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/qscaled/qscaled/internal/adapter/busyprobe"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

func TestMain(m *testing.M) { os.Exit(testserver.Isolated(m)) }

// A cluster is a real agent with ACLs on, and a token with the least that the manual asks for.
type cluster struct {
	*testserver.Nomad
	version testserver.NomadVersion
	token   string
}

func TestAgainstNomad(t *testing.T) {
	cases := map[string]func(*testing.T, cluster){
		"scales within bounds":      testScales,
		"deployment blocks":         testDeploymentBlocks,
		"stopped job":               testStoppedJob,
		"broken spec holds":         testBrokenSpecHolds,
		"lack of room":              testLackOfRoom,
		"unplaceable spec holds":    testUnplaceableSpecHolds,
		"cpu":                       testCPU,
		"busy probe":                testBusyProbe,
		"namespace and token":       testNamespaceAndToken,
		"jobs that cannot be named": testRefusals,
		"advice":                    testAdvice,
		"version tag":               testVersionTag,
		"two names for one group":   testTwoNames,
		"preflight":                 testPreflight,
		"misspelt job":              testMisspeltJob,
		"watch sees restarts":       testWatchSeesRestarts,
		"watch sees failures":       testWatchSeesFailures,
		"watch sees rollouts":       testWatchSeesRollouts,
		"watch spans namespaces":    testWatchSpansNamespaces,
		"watch without list-jobs":   testWatchWithoutListJobs,
	}
	for _, version := range testserver.NomadVersions {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			agent := testserver.StartNomad(t, testserver.NomadOptions{Version: version, ACL: true})
			c := cluster{agent, version, agent.NewToken(t, `namespace "default" { capabilities = ["read-job", "scale-job"] }`)}
			// The cases mostly wait for Nomad, so all run at once, which t.Parallel would not allow.
			var running sync.WaitGroup
			for name, test := range cases {
				running.Go(func() { t.Run(name, func(t *testing.T) { test(t, c) }) })
			}
			running.Wait()
		})
	}
}

func (c cluster) config(job string) Config { return Config{Job: job, Address: c.URL, Token: c.token} }

func (c cluster) run(t *testing.T, job *api.Job) *subject {
	t.Helper()
	c.Register(t, job)
	return open(t, new(Connector), c.config(*job.ID))
}

func testScales(t *testing.T, c cluster) {
	job := c.SleepingJob("odd/name?", 1)
	job.TaskGroups[0].Scaling = &api.ScalingPolicy{Min: new(int64(0)), Max: new(int64(2))}
	s := c.run(t, job)
	for _, count := range []int{2, 0, 1} {
		s.scaleEventually(count)
		w := s.await(func(w scaler.Workers) bool { return w.Desired == count && w.Ready == count })
		if w.Min == nil || *w.Min != 0 || w.Max == nil || *w.Max != 2 || w.HoldDown != "" {
			t.Errorf("read %+v, want bounds 0 and 2 and no hold", w)
		}
	}
	if err := s.scale(3); err == nil || errors.Is(err, scaler.ErrBlocked) {
		t.Errorf("scaling past the job's max gave %v", err)
	}

	job.TaskGroups[0].Scaling.Max = new(int64(5))
	c.Register(t, job)
	if c.version != testserver.NomadOldest {
		wantBlocked(t, s.Scale(t.Context(), 2, "on a stale read"), "changed since it was read")
	}
	if w := s.read(); *w.Max != 5 {
		t.Errorf("max is %d after a redeploy, want 5", *w.Max)
	}
}

func testStoppedJob(t *testing.T, c cluster) {
	s := c.run(t, c.UnplacedJob("stopped", 2))
	if _, _, err := c.API.Jobs().Deregister("stopped", false, nil); err != nil {
		t.Fatal(err)
	}
	wantText(t, s.read().HoldDown, "is stopped")
	wantBlocked(t, s.scale(5), "is stopped")
	if desired, _ := c.Count(t, "stopped"); desired != 2 {
		t.Errorf("the stopped job's count became %d", desired)
	}
	c.Register(t, c.UnplacedJob("stopped", 2))
	s.scaleEventually(5)
}

func testCPU(t *testing.T, c cluster) {
	idle := c.run(t, c.SleepingJob("idle", 1))
	job := c.SleepingJob("spinning", 1)
	spin := fmt.Sprintf("while kill -0 %d; do i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done; sleep 0.2; done", c.PID())
	job.TaskGroups[0].Tasks[0].SetConfig("command", "sh").SetConfig("args", []string{"-c", spin})
	spinning := c.run(t, job)
	defer func() { _, _, _ = c.API.Jobs().Deregister("spinning", false, nil) }()

	if w := idle.await(func(w scaler.Workers) bool { return w.Ready == 1 }); w.CPUPercent != nil {
		t.Errorf("a new worker's CPU is %v, want unknown", *w.CPUPercent)
	}
	// The agent overstates its node's speed, so a little work is far above a reservation of 100 MHz.
	for s, plausible := range map[*subject]func(float64) bool{
		idle:     func(percent float64) bool { return percent < 50 },
		spinning: func(percent float64) bool { return percent > 100 },
	} {
		s.await(func(w scaler.Workers) bool {
			s.skip(15 * time.Second)
			return w.CPUPercent != nil && plausible(*w.CPUPercent) && w.CPULagSeconds >= 30
		})
	}
}

func testBusyProbe(t *testing.T, c cluster) {
	job := c.SleepingJob("probed", 3)
	job.TaskGroups[0].Networks = []*api.NetworkResource{{DynamicPorts: []api.Port{{Label: "status"}}}}
	c.Register(t, job)
	c.WaitRunning(t, "probed", 3)
	cfg := c.config("probed")
	cfg.BusyProbe = busyprobe.Config{Port: "status"}
	s := open(t, new(Connector), cfg)

	// The test answers on the port that Nomad gave each worker.
	var busy [3]atomic.Bool
	stubs, _, err := c.API.Jobs().Allocations("probed", false, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, stub := range stubs {
		alloc, _, err := c.API.Allocations().Info(stub.ID, nil)
		if err != nil {
			t.Fatal(err)
		}
		port := alloc.AllocatedResources.Shared.Ports[0]
		listener, err := net.Listen("tcp", net.JoinHostPort(port.HostIP, strconv.Itoa(port.Value)))
		if err != nil {
			t.Fatal(err)
		}
		state := &busy[allocation{Name: stub.Name}.index()]
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, state.Load()) })}
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(func() { _ = server.Close() })
	}

	busy[1].Store(true)
	testserver.Eventually(t, func() error {
		if err := s.scale(0); !errors.Is(err, scaler.ErrBlocked) || !strings.Contains(err.Error(), "probed.worker[1] is busy") {
			return fmt.Errorf("scale gave %w", err)
		}
		return nil
	})
	c.WaitRunning(t, "probed", 2)
	left, err := s.api.allocations(t.Context())
	if err != nil || len(left) != 2 || left[0].index()+left[1].index() != 1 {
		t.Errorf("Nomad kept %+v (%v), want indexes 0 and 1", left, err)
	}
	busy[1].Store(false)
	s.scaleEventually(0)
}

func testNamespaceAndToken(t *testing.T, c cluster) {
	if _, err := c.API.Namespaces().Register(&api.Namespace{Name: "team"}, nil); err != nil {
		t.Fatal(err)
	}
	job := c.UnplacedJob("elsewhere", 7)
	job.Namespace = new("team")
	c.Register(t, job)

	dir := t.TempDir()
	s := open(t, new(Connector), Config{
		Job: "elsewhere", Address: c.URL, Namespace: "team", Region: "global",
		TokenFile: testserver.WriteFile(t, dir, "token", c.token),
	})
	_, err := s.Read(t.Context())
	wantText(t, fmt.Sprint(err), "403")
	testserver.WriteFile(t, dir, "token", c.NewToken(t, `namespace "team" { capabilities = ["read-job"] }`)+"\n")
	if w := s.read(); w.Desired != 7 {
		t.Errorf("desired is %d, want 7", w.Desired)
	}
	if err := s.scale(8); errors.Is(err, scaler.ErrBlocked) || !strings.Contains(fmt.Sprint(err), "policy") {
		t.Errorf("scaling with a token that may only read gave %v", err)
	}
}

func testRefusals(t *testing.T, c cluster) {
	two := c.UnplacedJob("two", 1)
	second := c.UnplacedJob("two", 4).TaskGroups[0]
	second.Name = new("web")
	c.Register(t, two.AddTaskGroup(second))
	system := c.UnplacedJob("system", 1)
	system.Type = new(api.JobTypeSystem)
	c.Register(t, system)
	periodic := c.UnplacedJob("periodic", 1)
	periodic.Type, periodic.TaskGroups[0].Update = new(api.JobTypeBatch), nil
	c.Register(t, periodic.AddPeriodicConfig(&api.PeriodicConfig{Spec: new("@yearly")}))

	for _, refused := range []struct{ job, group, want string }{
		{"absent", "", `no job "absent" in namespace "default"`},
		{"two", "", "several groups: set group to one of web, worker"},
		{"two", "wroker", `no group "wroker"`},
		{"system", "", "is a system job"},
		{"periodic", "", "only launches other jobs"},
	} {
		cfg := c.config(refused.job)
		cfg.Group = refused.group
		_, err := open(t, new(Connector), cfg).Read(t.Context())
		wantText(t, fmt.Sprint(err), refused.want)
	}
	cfg := c.config("two")
	cfg.Group = "web"
	if w := open(t, new(Connector), cfg).read(); w.Desired != 4 {
		t.Errorf("group web has %d, want 4", w.Desired)
	}
}

func testAdvice(t *testing.T, c cluster) {
	job := c.SleepingJob("defaults", 1)
	job.TaskGroups[0].Update = nil
	job.TaskGroups[0].Scaling = &api.ScalingPolicy{Max: new(int64(3)), Policy: map[string]any{"cooldown": "1m"}}
	c.Register(t, job)
	cfg := c.config("defaults")
	cfg.BusyProbe.Port = "status"
	s := open(t, new(Connector), cfg)
	s.await(func(w scaler.Workers) bool { return w.Ready == 1 })
	advice := strings.Join(s.Advise(t.Context()), "\n")
	for _, want := range []string{"min_healthy_time", "progress_deadline", "kill_timeout", "Nomad Autoscaler", `no port "status"`} {
		wantText(t, advice, want)
	}
	if grace := s.Grace(); grace != nil {
		t.Errorf("with a busy probe, the grace is %+v", grace)
	}

	job = c.UnplacedJob("patient", 1)
	job.TaskGroups[0].Tasks[0].KillTimeout = new(25 * time.Second)
	c.Register(t, job)
	s = open(t, new(Connector), c.config("patient"))
	s.read()
	if advice := s.Advise(t.Context()); s.Grace() == nil || s.Grace().Timeout != 25*time.Second || len(advice) > 0 {
		t.Errorf("got the grace %+v and %q, want 25s and no advice", s.Grace(), advice)
	}
}

func testVersionTag(t *testing.T, c cluster) {
	if c.version == testserver.NomadOldest {
		t.Skip("version tags came with Nomad 1.9")
	}
	c.Register(t, c.UnplacedJob("tagged", 1))
	if _, err := c.API.Jobs().TagVersion("tagged", 0, "golden", "", nil); err != nil {
		t.Fatal(err)
	}
	s := open(t, new(Connector), c.config("tagged"))
	s.scaleEventually(2)
	// The version that the scale made has the tag too.
	s.read()
	wantText(t, fmt.Sprint(s.Advise(t.Context())), `has the tag "golden"`)

	c.Register(t, c.UnplacedJob("tagged-later", 1))
	s = open(t, new(Connector), c.config("tagged-later"))
	s.read()
	if _, err := c.API.Jobs().TagVersion("tagged-later", 0, "golden", "", nil); err != nil {
		t.Fatal(err)
	}
	s.read()
	wantText(t, fmt.Sprint(s.Advise(t.Context())), "has the tag")
	if _, err := c.API.Jobs().UntagVersion("tagged-later", "golden", nil); err != nil {
		t.Fatal(err)
	}
	s.read()
	if advice := fmt.Sprint(s.Advise(t.Context())); strings.Contains(advice, "has the tag") {
		t.Errorf("after the tag was removed: %s", advice)
	}
}

func testTwoNames(t *testing.T, c cluster) {
	c.Register(t, c.UnplacedJob("shared", 1))
	connector, cfg := new(Connector), c.config("shared")
	first := open(t, connector, cfg)
	first.read()
	cfg.Region = "global"
	second := open(t, connector, cfg)
	for _, s := range []*subject{second, first} {
		_, err := s.Read(t.Context())
		wantText(t, fmt.Sprint(err), "another pool scales the same workers")
	}
	_ = second.Close()
	first.read()
}

// BenchmarkSteadyRead reads, in turn, 100 jobs that have no allocations and a full list of scaling events.
func BenchmarkSteadyRead(b *testing.B) {
	const jobs, eventsKept = 100, 20
	agent, connector := testserver.StartNomad(b, testserver.NomadOptions{}), new(Connector)
	var subjects []*subject
	for i := range jobs {
		job := agent.UnplacedJob(fmt.Sprint("job", i), 1)
		agent.Register(b, job)
		s := open(b, connector, Config{Job: *job.ID, Address: agent.URL})
		for count := range eventsKept {
			s.read()
			if err := s.Scale(b.Context(), 2+count, "50,000 waiting is 12,500 per worker (target 30): wants 1,667, limited to max 30"); err != nil {
				b.Fatal(err)
			}
		}
		s.read()
		subjects = append(subjects, s)
	}
	b.ReportAllocs()
	before := cpuTime(b)
	for i := 0; b.Loop(); i++ {
		subjects[i%jobs].read()
	}
	b.ReportMetric(float64((cpuTime(b)-before).Microseconds())/float64(b.N), "cpu-µs/op")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
