package e2e_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

// settableClock replaces package wallclock. It is off by the duration in a file, so the machine's clock is left alone.
const settableClock = `package wallclock

import (
	"os"
	"time"
)

func Now() time.Time {
	text, _ := os.ReadFile(os.Getenv("CLOCK_OFFSET_FILE"))
	offset, _ := time.ParseDuration(string(text))
	return time.Now().Add(offset).UTC().Truncate(time.Millisecond)
}
`

func buildWithSettableClock(t *testing.T) string {
	dir := testserver.Dir(t)
	original, err := filepath.Abs("../../internal/daemon/wallclock/wallclock.go")
	must(t, err)
	overlay, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{original: testserver.WriteFile(t, dir, "clock.go", settableClock)}})
	must(t, err)
	build := exec.Command(testserver.Find(t, "go"), "build", "-ldflags=-s -w",
		"-overlay", testserver.WriteFile(t, dir, "overlay.json", string(overlay)), "-o", dir, "../../cmd/qscaled")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return filepath.Join(dir, "qscaled")
}

func TestClockJumps(t *testing.T) {
	// The compiler goes first, so as not to compete with tests that have a bound on time.
	program := buildWithSettableClock(t)
	s := startSite(t)
	t.Parallel()
	for name, jump := range map[string]time.Duration{"forwards": 26 * time.Hour, "backwards": -26 * time.Hour} {
		for copies, run := range map[string]func(*testing.T, site, *clock){"one copy": testJumpAlone, "two copies": testJumpWithLease} {
			t.Run(name+", "+copies, func(t *testing.T) {
				t.Parallel()
				run(t, s, &clock{program: program, dir: testserver.Dir(t), offset: jump})
			})
		}
	}
}

// A clock is the time of day as the daemons started with its options see it.
type clock struct {
	program, dir string
	offset       time.Duration
}

func (c *clock) options(config string) testserver.DaemonOptions {
	return testserver.DaemonOptions{Program: c.program, Config: config, Env: []string{"CLOCK_OFFSET_FILE=" + filepath.Join(c.dir, "offset")}}
}

func (c *clock) jump(t *testing.T, d *testserver.Daemon) {
	t.Helper()
	must(t, os.Rename(testserver.WriteFile(t, c.dir, "next", c.offset.String()), filepath.Join(c.dir, "offset")))
	if off := time.Until(d.About(t).Time); (off - c.offset).Abs() > time.Minute {
		t.Fatalf("the daemon's clock is off by %s, want %s", off, c.offset)
	}
}

func testJumpAlone(t *testing.T, s site, c *clock) {
	const window = 15 * time.Second
	draining, rising, hook := s.pool(t, "draining", downWindow(window)), s.pool(t, "rising"), startWebhook(t)
	draining.queue.add(50_000)
	rising.queue.add(1)
	d := testserver.StartDaemon(t, c.options(draining.config()+rising.config()+hook.config))
	draining.reaches(draining.max)
	busy := draining.shows(d, "the backlog", hasBacklog)
	draining.queue.drain()
	draining.shows(d, "an empty queue", isEmpty)

	c.jump(t, d)
	jumped := time.Now()
	rising.queue.add(50_000)
	rising.resumes(rising.max)
	if late := draining.shrinksAfterWindow(busy.Time, window).Sub(jumped) - window; late > resumeWithin {
		t.Errorf("shrank %s after the window had ended", late)
	}
	points := d.History(t, rising.name).Points
	if behind := d.About(t).Time.Sub(points[len(points)-1].Time); behind.Abs() > time.Minute {
		t.Errorf("the charts end %s before the daemon's time", behind)
	}
	rising.keepsSecrets(d)
	d.Stop()
	if err := hook.got(); err != nil {
		t.Errorf("the jump made a message old: %v", err)
	}
}

func testJumpWithLease(t *testing.T, s site, c *clock) {
	p, options := s.pool(t, "ingest"), c.options(fileLease(filepath.Join(c.dir, "lease")))
	holder, standby := startPair(p, options, options)
	c.jump(t, holder.Daemon)
	p.queue.add(300)
	p.resumes(10)
	p.queue.drain()
	p.holds(holder.Daemon, 10, leaseTTL/2)
	standby.neverPolled(t)

	holder.Kill()
	standby.takesOver(t, "kill -9", 2*leaseTTL)
	p.queue.add(600)
	p.resumes(20)
	holder.toWorkers.sawWrites(t, 10)
	standby.toWorkers.sawWrites(t, 20)
}
