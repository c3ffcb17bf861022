// Package laraveltest runs the real Laravel framework, to dispatch jobs and to work them.
package laraveltest

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

const stockRetryAfter = 90

var (
	//go:embed artisan.php
	artisan string
	//go:embed config.php
	configuration string
)

// A Connection is the application's queue connection.
type Connection struct {
	URL        string // redis://, or mysql:// or postgres:// for the database queue
	Prefix     string // of Redis keys, or of tables
	RetryAfter int    // seconds; by default 90, as in a new application
}

// A Job says what to dispatch. Delay and RetryIn are rounded down to seconds.
type Job struct {
	Queue   string        // "default" if empty
	Length  time.Duration // how long it runs
	Delay   time.Duration
	RetryIn time.Duration // if set, its first attempt releases it for this long. Work it with --tries=2.
}

// An App is a Laravel application.
type App struct{ php, dir string }

// New writes an application. For a database queue it also runs the framework's migration, which creates the jobs table.
func New(t testing.TB, connection Connection) *App {
	t.Helper()
	testserver.Find(t, "/usr/share/php/Illuminate/autoload.php")
	a := &App{php: testserver.Find(t, "php"), dir: testserver.Dir(t)}
	for _, folder := range []string{"bootstrap/cache", "database/migrations"} {
		if err := os.MkdirAll(filepath.Join(a.dir, folder), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	connection.RetryAfter = cmp.Or(connection.RetryAfter, stockRetryAfter)
	settings, err := json.Marshal(connection)
	if err != nil {
		t.Fatal(err)
	}
	testserver.WriteFile(t, a.dir, "settings.json", string(settings))
	testserver.WriteFile(t, a.dir, "bootstrap/cache/config.php", configuration)
	testserver.WriteFile(t, a.dir, "artisan", artisan)
	if !strings.HasPrefix(connection.URL, "redis") {
		a.Artisan(t, "create-table")
	}
	return a
}

// Command is the program and arguments that run `artisan` with args, such as "queue:work", for a platform to run.
func (a *App) Command(args ...string) []string {
	return append([]string{a.php, filepath.Join(a.dir, "artisan")}, args...)
}

// Artisan runs a command to its end, such as "queue:work", "--once".
func (a *App) Artisan(t testing.TB, args ...string) {
	t.Helper()
	if output, err := exec.Command(a.php, a.Command(args...)[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("artisan %v: %v\n%s", args, err, output)
	}
}

// Dispatch returns once count such jobs are on the queue.
func (a *App) Dispatch(t testing.TB, count int, job Job) {
	t.Helper()
	numbers := fmt.Sprint(count, job.Length.Seconds(), int(job.Delay.Seconds()), int(job.RetryIn.Seconds()))
	a.Artisan(t, append([]string{"send", cmp.Or(job.Queue, "default")}, strings.Fields(numbers)...)...)
}

// StartWorker runs `queue:work` with args until the test ends.
func (a *App) StartWorker(t testing.TB, args ...string) *testserver.Process {
	t.Helper()
	worker := testserver.Start(t, exec.Command(a.php, append(a.Command("queue:work")[1:], args...)...))
	t.Cleanup(func() { a.Release(t) })
	return worker
}

// Release ends every running job now, and every later one as soon as it starts.
func (a *App) Release(t testing.TB) { testserver.WriteFile(t, a.dir, "release", "") }

// Started counts the attempts that have begun.
func (a *App) Started() int { return a.count("started") }

// Finished counts the jobs that have run to their end.
func (a *App) Finished() int { return a.count("finished") }

// AwaitStarted waits until count attempts have begun.
func (a *App) AwaitStarted(t testing.TB, count int) {
	t.Helper()
	testserver.Eventually(t, func() error {
		if started := a.Started(); started < count {
			return fmt.Errorf("%d of %d jobs have started", started, count)
		}
		return nil
	})
}

func (a *App) count(name string) int {
	// The file is missing until the first job writes to it.
	text, _ := os.ReadFile(filepath.Join(a.dir, name))
	return strings.Count(string(text), "\n")
}
