// Package celerytest runs real Celery workers whose tasks record how long they waited.
package celerytest

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

// python is Debian's interpreter, which is the one that sees Debian's packages.
const python = "/usr/bin/python3"

//go:embed app.py
var program string

// Settings are Celery's, by name. Those left out keep their defaults.
type Settings map[string]any

// An App is a Celery app with a producer running.
type App struct {
	dir      string
	producer *testserver.Process
	input    io.Writer
	sent     int
}

// Start starts the producer of an app on a broker.
func Start(t testing.TB, brokerURL string, settings Settings) *App {
	t.Helper()
	testserver.Find(t, "/usr/lib/python3/dist-packages/celery")
	a := &App{dir: testserver.Dir(t)}
	all := Settings{"broker_url": brokerURL}
	maps.Copy(all, settings)
	text, err := json.Marshal(all)
	if err != nil {
		t.Fatal(err)
	}
	testserver.WriteFile(t, a.dir, "settings.json", string(text))
	cmd := exec.Command(python, testserver.WriteFile(t, a.dir, "app.py", program))
	if a.input, err = cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	a.producer = testserver.Start(t, cmd)
	return a
}

// WorkerCommand is the program and arguments of a worker, for a platform to run. args are those of `celery worker`.
func (a *App) WorkerCommand(args ...string) []string {
	return append([]string{python, "-m", "celery", "--workdir", a.dir, "--app", "app", "worker"}, args...)
}

// StartWorker runs a worker until the test ends.
func (a *App) StartWorker(t testing.TB, args ...string) *testserver.Process {
	t.Helper()
	command := a.WorkerCommand(args...)
	worker := testserver.Start(t, exec.Command(command[0], command[1:]...))
	// A worker does not stop until its tasks have.
	t.Cleanup(func() { a.Release(t) })
	return worker
}

// SendAsync has the producer send tasks that each run for a time, and does not wait for it.
func (a *App) SendAsync(t testing.TB, queue string, count int, length time.Duration) {
	t.Helper()
	if _, err := io.WriteString(a.input, strings.Repeat(fmt.Sprintln(queue, length.Seconds()), count)); err != nil {
		t.Fatal(err)
	}
	a.sent += count
}

// Send sends tasks that each run for a time, and returns once the broker has them.
func (a *App) Send(t testing.TB, queue string, count int, length time.Duration) {
	t.Helper()
	a.SendAsync(t, queue, count, length)
	a.producer.WaitReady(t, func() error {
		if sent := len(a.records(t, "sent")); sent < a.sent {
			return fmt.Errorf("%d of %d tasks have been sent", sent, a.sent)
		}
		return nil
	})
}

// Release ends every running task now, and every later one as soon as it starts.
func (a *App) Release(t testing.TB) { testserver.WriteFile(t, a.dir, "release", "") }

// Waits is how long each task that has started waited, from being sent, as its worker measured it.
func (a *App) Waits(t testing.TB) []time.Duration {
	t.Helper()
	var waits []time.Duration
	for _, seconds := range a.records(t, "started") {
		var wait float64
		if _, err := fmt.Sscan(seconds, &wait); err != nil {
			t.Fatal(err)
		}
		waits = append(waits, time.Duration(wait*float64(time.Second)))
	}
	return waits
}

// Finished counts the tasks that have run to their end.
func (a *App) Finished(t testing.TB) int { return len(a.records(t, "finished")) }

func (a *App) records(t testing.TB, name string) []string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(a.dir, name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	return strings.Fields(string(text))
}
