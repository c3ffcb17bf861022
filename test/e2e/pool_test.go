package e2e_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/store/journal"
	"github.com/qscaled/qscaled/internal/store/state"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

const (
	sampleEvery = 200 * time.Millisecond
	// resumeWithin is how soon scaling must follow the end of a fault, at the default interval and timeout.
	resumeWithin = 10 * time.Second
	// quickPolls is for cases that have no bound on time to meet.
	quickPolls = "interval = \"250ms\"\n"
)

// A pool is a queue, its workers and the settings that join them.
type pool struct {
	t                          *testing.T
	name                       string
	queue                      *queue
	workers                    *workers
	min, max, backlogPerWorker int
	// keys are the pool's other lines of TOML.
	keys string
}

// newPool has the incident's policy, and defaults for whatever keys leaves out.
func newPool(t *testing.T, name string, q *queue, w *workers, keys ...string) *pool {
	return &pool{t: t, name: name, queue: q, workers: w, min: 4, max: 30, backlogPerWorker: 30, keys: strings.Join(keys, "\n")}
}

func downWindow(length time.Duration) string { return fmt.Sprintf("scale_down_window = %q", length) }

func (p *pool) config() string {
	return fmt.Sprintf("[pools.%s]\nmin = %d\nmax = %d\nbacklog_per_worker = %d\nsource = %s\ntarget = %s\n%s\n",
		p.name, p.min, p.max, p.backlogPerWorker, p.queue.table(), p.workers.table(), p.keys)
}

// count fails the test if the pool is out of bounds.
func (p *pool) count() int {
	p.t.Helper()
	n := p.workers.count()
	if n < p.min || n > p.max {
		p.t.Fatalf("%s has %d workers, outside %d to %d", p.name, n, p.min, p.max)
	}
	return n
}

func (p *pool) has(want int) {
	p.t.Helper()
	if n := p.count(); n != want {
		p.t.Fatalf("%s has %d workers, want %d", p.name, n, want)
	}
}

// eventually is testserver.Eventually at a pace that many cases can keep up at once.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	pace := time.NewTicker(sampleEvery)
	defer pace.Stop()
	testserver.Eventually(t, func() error {
		err := check()
		if err != nil {
			<-pace.C
		}
		return err
	})
}

func (p *pool) reaches(want int) {
	p.t.Helper()
	eventually(p.t, func() error {
		if n := p.count(); n != want {
			return fmt.Errorf("%s has %d workers, want %d", p.name, n, want)
		}
		return nil
	})
}

// resumes checks that the pool reaches a count soon enough after a fault that has just ended.
func (p *pool) resumes(want int) {
	p.t.Helper()
	ended := time.Now()
	p.reaches(want)
	checkResumed(p.t, ended)
}

func checkResumed(t *testing.T, faultEnded time.Time) {
	t.Helper()
	took := time.Since(faultEnded).Round(time.Millisecond)
	if t.Logf("scaling resumed after %s", took); took > resumeWithin {
		t.Errorf("that is more than %s", resumeWithin)
	}
}

// holds checks that the count stays as it is for a length of time in which the daemon polls at least twice.
func (p *pool) holds(d *testserver.Daemon, want int, length time.Duration) {
	p.t.Helper()
	until, polls := time.Now().Add(length), d.Pool(p.t, p.name).Counters.Polls+2
	eventually(p.t, func() error {
		waiting := time.Now().Before(until) || d.Pool(p.t, p.name).Counters.Polls < polls
		if p.has(want); waiting {
			return errors.New("the daemon has stopped polling")
		}
		return nil
	})
}

// shrinksAfterWindow checks that a pool at max, whose messages the daemon saw at busyAt, keeps every worker
// for a window from then. It returns when the first one was seen to be gone.
func (p *pool) shrinksAfterWindow(busyAt time.Time, window time.Duration) time.Time {
	p.t.Helper()
	pace := time.NewTicker(sampleEvery)
	defer pace.Stop()
	for time.Until(busyAt.Add(window)) > 0 && p.count() == p.max {
		<-pace.C
	}
	eventually(p.t, func() error {
		if p.count() == p.max {
			return fmt.Errorf("%s has not shrunk", p.name)
		}
		return nil
	})
	shrank := time.Now()
	if held := shrank.Sub(busyAt); held < window {
		p.t.Fatalf("%s shrank after %s, within its window of %s", p.name, held, window)
	}
	p.reaches(p.min)
	return shrank
}

// shows waits until the daemon's view of the pool passes a test, and returns that view.
func (p *pool) shows(d *testserver.Daemon, what string, test func(api.Pool) bool) (view api.Pool) {
	p.t.Helper()
	eventually(p.t, func() error {
		if view = d.Pool(p.t, p.name); !test(view) {
			return fmt.Errorf("%s does not show %s: %+v, %+v", p.name, what, view.Observation, view.Decision)
		}
		return nil
	})
	return view
}

func isEmpty(view api.Pool) bool    { return view.Queue != nil && view.Queue.Ready == 0 }
func hasBacklog(view api.Pool) bool { return view.Queue != nil && view.Queue.Ready > 0 }
func isBlind(view api.Pool) bool    { return view.QueueError != "" || view.WorkersError != "" }

// keepsSecrets looks for the pool's secrets, and the daemon's token, in all that the daemon shows and writes.
func (p *pool) keepsSecrets(d *testserver.Daemon) {
	p.t.Helper()
	shown := map[string]string{"the log": d.Log()}
	for _, route := range []string{"/v1/daemon", "/v1/pools", "/v1/pools/" + p.name + "/history", "/v1/events", "/metrics", "/dashboard/overview"} {
		body, err := d.Get(route)
		must(p.t, err)
		shown[route] = body
	}
	for _, name := range []string{state.FileName, journal.FileName} {
		text, err := os.ReadFile(filepath.Join(d.StateDir, name))
		if !errors.Is(err, fs.ErrNotExist) {
			must(p.t, err)
		}
		shown[name] = string(text)
	}
	token, err := os.ReadFile(filepath.Join(d.StateDir, state.TokenFileName))
	must(p.t, err)
	for _, secret := range slices.Concat(p.queue.secrets, p.workers.secrets, strings.Fields(string(token))) {
		for where, text := range shown {
			if at := strings.Index(text, secret); at >= 0 {
				p.t.Errorf("%s holds a secret: ...%s", where, text[max(0, at-150):at+len(secret)])
			}
		}
	}
}

func start(t *testing.T, config string, args ...string) *testserver.Daemon {
	t.Helper()
	d := testserver.StartDaemon(t, testserver.DaemonOptions{Config: config, Args: args})
	d.WaitPolled(t)
	return d
}

// command runs a command that must succeed, and returns what it printed.
func command(t *testing.T, d *testserver.Daemon, args ...string) string {
	t.Helper()
	output, status := d.CLI(t, args...)
	if status != 0 {
		t.Fatalf("qscaled %v exited %d:\n%s", args, status, output)
	}
	return output
}

func waitForLog(t *testing.T, d *testserver.Daemon, text string) {
	t.Helper()
	d.WaitReady(t, func() error {
		if !strings.Contains(d.Log(), text) {
			return fmt.Errorf("the log does not say %q", text)
		}
		return nil
	})
}
