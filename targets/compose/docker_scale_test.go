package compose

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/busyprobe"
	"github.com/qscaled/qscaled/internal/adapter/cpumean"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

const identity = "{{.Id}} {{.State.StartedAt}}"

func testIncident(t *testing.T, s *stack) {
	pool := s.up(t, `
  worker: {<<: *offline, scale: 4}`)
	wantCounts(t, pool, 4, 4)
	originals := s.inspect(t, identity, s.workers(1, 2, 3, 4)...)

	settle(t, pool, 30)
	names := s.Running(t, "worker")
	if len(names) != 30 || !slices.Contains(names, s.worker(30)) {
		t.Fatalf("Compose sees %v", names)
	}
	all := s.inspect(t, identity, names...)
	s.Up(t, "--scale", "worker=30")
	wantSet(t, s.inspect(t, identity, s.Containers(t, "worker")...), all...)

	settle(t, pool, 4)
	wantSet(t, s.inspect(t, identity, s.Containers(t, "worker")...), originals...)
}

func testZero(t *testing.T, s *stack) {
	pool := s.up(t, `
  worker: {<<: *offline, scale: 2, restart: unless-stopped}`)
	settle(t, pool, 0)
	wantSet(t, s.Running(t, "worker"))
	wantSet(t, s.Containers(t, "worker"), s.worker(1))

	restarted := open(t, s.config("worker"))
	wantCounts(t, restarted, 0, 0)
	settle(t, restarted, 3)
	wantSet(t, s.Running(t, "worker"), s.workers(1, 2, 3)...)

	s.Up(t)
	wantCounts(t, restarted, 2, 2)
	settle(t, restarted, 3)
	s.Run(t, "down")
	wantSet(t, strings.Fields(s.docker.Run(t, "ps", "-aq", "--filter", "label="+labelProject+"="+s.Name)))
	_, err := restarted.Read(t.Context())
	wantError(t, err, "has no container", "up -d")
}

func testGracefulStop(t *testing.T, s *stack) {
	pool := s.up(t, `
  worker:
    <<: *offline
    command: [sh, -c, "trap 'touch /tmp/asked' USR1; touch /tmp/up; until [ -e /tmp/finish ]; do sleep 0.2; done"]
    healthcheck: {test: [CMD, ls, /tmp/up], interval: 1s, retries: 100}
    stop_signal: SIGUSR1
    stop_grace_period: 10m`)
	settle(t, pool, 2)
	scale(t, pool, 1)
	wantCounts(t, pool, 1, 1)
	testserver.Eventually(t, s.succeeds(s.worker(2), "ls /tmp/asked"))

	// One that is finishing its job is neither counted nor brought back.
	scale(t, pool, 2)
	waitForCounts(t, pool, 2, 2)
	if err := pool.Close(); err != nil {
		t.Fatal(err)
	}
	wantSet(t, s.Running(t, "worker"), s.workers(1, 2, 3)...)

	s.docker.Run(t, "exec", "--detach", s.worker(2), "touch", "/tmp/finish")
	if status := s.docker.Run(t, "wait", s.worker(2)); status != "0" {
		t.Errorf("the worker exited with %s, so it did not end by itself", status)
	}
	successor := open(t, s.config("worker"))
	waitForCounts(t, successor, 2, 2)
	settle(t, successor, 2)
	wantSet(t, s.Containers(t, "worker"), s.workers(1, 3)...)
}

func (s *stack) succeeds(name, script string) func() error {
	return func() error { return s.docker.Command("exec", name, "sh", "-c", script).Run() }
}

func testReadiness(t *testing.T, s *stack) {
	pool := s.up(t, `
  worker:
    <<: *offline
    scale: 2
    healthcheck: {test: [CMD, ls, /tmp/well], interval: 500ms, retries: 1, start_period: 10m}`)
	wantCounts(t, pool, 2, 0)
	s.exec(t, s.worker(1), "touch /tmp/well")
	s.exec(t, s.worker(2), "touch /tmp/well")
	waitForCounts(t, pool, 2, 2)
	s.exec(t, s.worker(1), "rm /tmp/well")
	waitForCounts(t, pool, 2, 1)

	settle(t, pool, 1)
	wantSet(t, s.Containers(t, "worker"), s.worker(2))
}

func testCrashLoop(t *testing.T, s *stack) {
	pool := s.up(t, `
  worker: {<<: *offline, command: ["false"], restart: unless-stopped}`)
	waitForCounts(t, pool, 1, 0)
	settle(t, pool, 0)
}

func testCPU(t *testing.T, s *stack) {
	pool := s.up(t, `
  worker: {<<: *offline, command: [sh, -c, "while :; do :; done"], cpus: 0.05}`)
	defer s.Run(t, "kill")
	// On a clock that runs fast, the span passes sooner and a worker at its limit reads 100% / speed.
	const speed = 5
	start := time.Now()
	pool.now = func() time.Time { return start.Add(speed * time.Since(start)) }
	if workers := read(t, pool); workers.CPUPercent != nil {
		t.Errorf("CPU is %v after one sample", *workers.CPUPercent)
	}
	testserver.Eventually(t, func() error {
		workers := read(t, pool)
		if workers.CPUPercent == nil {
			return errors.New("CPU is unknown")
		}
		if percent := speed * *workers.CPUPercent; percent < 40 || percent > 130 || workers.CPULagSeconds < cpumean.Span.Seconds() {
			return fmt.Errorf("a worker at its limit reads %v%% over %vs", percent, workers.CPULagSeconds)
		}
		return nil
	})
}

const probedService = `
  worker:
    <<: *base
    scale: 3
    command: [sh, -c, "trap exit TERM; echo 1 >/tmp/busy; httpd -f -p 8080 -h /tmp & wait"]`

func testBusyProbe(t *testing.T, s *stack) {
	s.up(t, probedService)
	cfg := s.config("worker")
	cfg.BusyProbe = busyprobe.Config{Port: "8080", Deadline: 3 * time.Minute}
	pool := open(t, cfg)
	advance := stopClock(pool)

	wantBlocked(t, pool.Scale(t.Context(), 1, ""), "2 workers to go idle")
	wantCounts(t, pool, 3, 3)

	testserver.Eventually(t, s.succeeds(s.worker(1), "ls /tmp/busy && echo 0 >/tmp/busy"))
	testserver.Eventually(t, func() error {
		wantBlocked(t, pool.Scale(t.Context(), 1, ""))
		if len(s.Containers(t, "worker")) != 2 {
			return errors.New("the idle worker is still there")
		}
		return nil
	})
	wantSet(t, s.Running(t, "worker"), s.workers(2, 3)...)

	advance(cfg.BusyProbe.Deadline)
	settle(t, pool, 1)
	wantSet(t, s.Containers(t, "worker"), s.worker(2))
}

func testPublishedProbe(t *testing.T, s *stack) {
	s.up(t, probedService+`
    ports: ["127.0.0.1::8080"]`)
	cfg := s.remote
	cfg.Project, cfg.Service, cfg.BusyProbe.Port = s.Name, "worker", "8080"
	pool := open(t, cfg)
	settle(t, pool, 4)
	if address := pool.probeAddresses(pool.last.replicas)[3]; address != s.docker.Run(t, "port", s.worker(4), "8080") {
		t.Errorf("the probe goes to %s", address)
	}
	testserver.Eventually(t, s.succeeds(s.worker(2), "ls /tmp/busy && echo idle >/tmp/busy"))
	settle(t, pool, 3)
	wantSet(t, s.Containers(t, "worker"), s.workers(1, 3, 4)...)

	cfg.TLS.CertFile, cfg.TLS.KeyFile = "", ""
	_, err := open(t, cfg).Read(t.Context())
	wantError(t, err, "tls")
}

func wantBlocked(t testing.TB, err error, phrases ...string) {
	t.Helper()
	if !errors.Is(err, scaler.ErrBlocked) {
		t.Fatalf("got %v, want to be blocked", err)
	}
	wantText(t, err.Error(), phrases...)
}

// testHalfMade leaves what a kill -9 would: containers created, and not yet on their second network.
func testHalfMade(t *testing.T, s *stack) {
	killed := s.up(t, `
  worker: {<<: *base, networks: [front, back]}
networks: {front: {}, back: {}}`)
	read(t, killed)
	plan, err := killed.newBlueprint(t.Context(), killed.last)
	if err != nil {
		t.Fatal(err)
	}
	for number := 2; number <= 4; number++ {
		id, err := plan.create(t.Context(), number)
		if err == nil && number == 3 {
			err = plan.join(t.Context(), replica{id: id, name: s.worker(3)}, plan.furtherNetworks()[0])
		}
		if err != nil {
			t.Fatal(err)
		}
	}

	pool := open(t, s.config("worker"))
	wantCounts(t, pool, 1, 1)
	settle(t, pool, 3)
	wantSet(t, s.Containers(t, "worker"), s.workers(1, 2, 3)...)
	wantSet(t, s.inspect(t, "{{len .NetworkSettings.Networks}}", s.workers(2, 3)...), "2", "2")
}

func testFailedStart(t *testing.T, s *stack) {
	// A range with room for one, the other port being taken.
	pool := s.up(t, `
  taken: {<<: *base, ports: ["127.0.0.1:20001:80"]}
  worker: {<<: *base, ports: ["127.0.0.1:20000-20001:80"], depends_on: [taken]}`)
	wantError(t, pool.Scale(t.Context(), 2, ""), "start "+s.worker(2), "port")
	wantSet(t, s.Containers(t, "worker"), s.worker(1))
	wantCounts(t, pool, 1, 1)
}

func testOneOff(t *testing.T, s *stack) {
	pool := s.up(t, `
  worker: {<<: *offline}
  none: {<<: *offline, scale: 0}`)
	oneOff := s.Run(t, "run", "--detach", "--pull", "never", "worker")
	wantCounts(t, pool, 1, 1)
	settle(t, pool, 0)
	wantSet(t, s.inspect(t, "{{.State.Status}}", oneOff), "running")

	_, err := open(t, s.config("none")).Read(t.Context())
	wantError(t, err, "has no container", "--scale none=1")
	_, err = open(t, s.config("workers")).Read(t.Context())
	wantError(t, err, "the nearest is "+s.Name+"/worker")
}
