// Package supervisor_test runs the shipped script, through the command target, against a real Supervisor.
package supervisor_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/laraveltest"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
	"github.com/qscaled/qscaled/targets/command"
)

func program(name, command string, numprocs int, more string) string {
	return fmt.Sprintf("[program:%s]\ncommand=%s\nnumprocs=%d\nprocess_name=%%(process_num)d\nautostart=false\nautorestart=true\n%s\n", name, command, numprocs, more)
}

type workers struct {
	scaler.Target
	t *testing.T
}

func open(t *testing.T, server, name string, env ...string) workers {
	return workers{testkit.Open(t, new(command.Connector).Open, command.Config{
		Read:  []string{"./qscaled-supervisor", "read", name, "--server", server},
		Scale: []string{"./qscaled-supervisor", "scale", name, "--server", server},
		Env:   env,
	}), t}
}

func (w workers) scale(count int) {
	w.t.Helper()
	if err := w.Scale(w.t.Context(), count, ""); err != nil {
		w.t.Fatal(err)
	}
}

func (w workers) await(desired, ready, most int) {
	w.t.Helper()
	want := fmt.Sprintf(`{"desired":%d,"ready":%d,"max":%d}`, desired, ready, most)
	testserver.Eventually(w.t, func() error {
		read, err := w.Read(w.t.Context())
		if got, _ := json.Marshal(read); err == nil && string(got) != want {
			return fmt.Errorf("got %s, want %s", got, want)
		}
		return err
	})
}

func awaitState(t *testing.T, s *testserver.Supervisor, name, state string, want int) {
	t.Helper()
	s.WaitReady(t, func() error {
		if got := s.Count(name, state); got != want {
			return fmt.Errorf("%d processes are %s, want %d", got, state, want)
		}
		return nil
	})
}

func expectError(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got the error %v, want %q in it", err, phrase)
	}
}

func TestScalesOneProgramWithinItsNumprocs(t *testing.T) {
	t.Parallel()
	s := testserver.StartSupervisor(t, program("mail", "sleep 600", 4, "")+program("mail2", "sleep 600", 1, "autostart=true"))
	w := open(t, s.URL, "mail")
	w.await(0, 0, 4)
	for _, count := range []int{3, 3, 1, 0} {
		w.scale(count)
		w.await(count, count, 4)
		awaitState(t, s, "mail", "RUNNING", count)
	}
	expectError(t, w.Scale(t.Context(), 5, ""), "Raise its numprocs")
	w.await(4, 4, 4)
	awaitState(t, s, "mail2", "RUNNING", 1)
}

func TestALongJobOutlastsTheCallThatStopsItsWorker(t *testing.T) {
	app := laraveltest.New(t, laraveltest.Connection{URL: testserver.StartRedis(t).URL, RetryAfter: 3600})
	t.Parallel()
	s := testserver.StartSupervisor(t, program("jobs", strings.Join(app.Command("queue:work", "--timeout=0"), " "), 2, "stopwaitsecs=3600"))
	t.Cleanup(func() { app.Release(t) })
	app.Dispatch(t, 2, laraveltest.Job{Length: time.Hour})
	w := open(t, s.URL, "jobs")
	w.scale(2)
	app.AwaitStarted(t, 2)

	w.scale(0)
	w.await(0, 0, 2)
	if err := w.Scale(t.Context(), 1, ""); !errors.Is(err, scaler.ErrBlocked) {
		t.Errorf("with every process still stopping, got %v", err)
	}
	awaitState(t, s, "jobs", "STOPPING", 2)

	app.Release(t)
	awaitState(t, s, "jobs", "STOPPED", 2)
	if app.Started() != 2 || app.Finished() != 2 {
		t.Errorf("%d jobs started and %d finished", app.Started(), app.Finished())
	}
	w.scale(1)
	w.await(1, 1, 2)
}

func TestWorkersThatCannotStart(t *testing.T) {
	t.Parallel()
	// Process N fails while a file named N exists. A long startsecs keeps a slow failure from looking like a start.
	dir := testserver.Dir(t)
	failing := fmt.Sprintf(`sh -c "test ! -e %s/%%(process_num)d && exec sleep 600"`, dir)
	s := testserver.StartSupervisor(t, program("fatal", failing, 2, "startretries=0\nstartsecs=600")+
		program("backoff", "false", 1, "startretries=1000\nstartsecs=600")+program("absent", "/no/such/program", 1, ""))

	t.Run("BACKOFF is asked for but not ready, and can be stopped", func(t *testing.T) {
		w := open(t, s.URL, "backoff")
		w.scale(1)
		awaitState(t, s, "backoff", "BACKOFF", 1)
		w.await(1, 0, 1)
		w.scale(0)
		awaitState(t, s, "backoff", "STOPPED", 1)
	})

	t.Run("FATAL is reported and replaced", func(t *testing.T) {
		testserver.WriteFile(t, dir, "0", "")
		w := open(t, s.URL, "fatal")
		w.scale(1)
		awaitState(t, s, "fatal", "FATAL", 1)
		w.await(0, 0, 2)
		if advice := fmt.Sprint(w.Target.(scaler.Advisor).Advise(t.Context())); !strings.Contains(advice, "fatal:0 cannot start: Exited too quickly") {
			t.Errorf("got the advice %s", advice)
		}
		w.scale(1)
		w.await(1, 0, 2)
		awaitState(t, s, "fatal", "FATAL", 1)

		if err := os.Remove(filepath.Join(dir, "0")); err != nil {
			t.Fatal(err)
		}
		expectError(t, w.Scale(t.Context(), 2, ""), "blocked: fatal:0 cannot start")
		awaitState(t, s, "fatal", "STARTING", 2)
	})

	t.Run("a missing program fails the call", func(t *testing.T) {
		expectError(t, open(t, s.URL, "absent").Scale(t.Context(), 1, ""), "NO_FILE")
	})
}

func TestMistakesAreErrorsAndNotZeroWorkers(t *testing.T) {
	address := "127.0.0.1:" + testserver.Port(t)
	s := testserver.StartSupervisor(t, program("mail", "sleep 600", 1, "")+"[inet_http_server]\nport="+address+"\nusername=me\npassword=p@ss/word\n")
	t.Parallel()
	open(t, "http://"+address, "mail", "SUPERVISOR_USERNAME=me", "SUPERVISOR_PASSWORD=p@ss/word").await(0, 0, 1)
	for want, w := range map[string]workers{
		"no program or group named mial. It has: mail.": open(t, s.URL, "mial"),
		"Cannot reach Supervisor":                       open(t, s.URL+"-absent", "mail"),
		"401 Unauthorized. Set SUPERVISOR_USERNAME":     open(t, "http://"+address, "mail"),
	} {
		_, err := w.Read(t.Context())
		expectError(t, err, want)
	}
}
