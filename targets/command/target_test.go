package command

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/preflight"
	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

const printThree = `echo '{"desired": 3, "ready": 2}'`

// shell runs a script as both programs. Its $1 is a directory for notes, and its $2 the count.
func shell(t *testing.T, script string, env ...string) (_ scaler.Target, dir string) {
	t.Helper()
	dir = t.TempDir()
	program := []string{"sh", "-c", script, "sh", dir}
	return testkit.Open(t, new(Connector).Open, Config{Read: program, Scale: program, Env: env}), dir
}

// calls has a target's two calls, for what is true of both.
var calls = map[string]func(context.Context, scaler.Target) error{
	"read": func(ctx context.Context, target scaler.Target) error {
		_, err := target.Read(ctx)
		return err
	},
	"scale": func(ctx context.Context, target scaler.Target) error { return target.Scale(ctx, 4, "why") },
}

func expectError(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got the error %v, want %q in it", err, phrase)
	}
}

// note waits for a script to write a line to a file.
func note(t *testing.T, dir, name string) (line string) {
	t.Helper()
	testserver.Eventually(t, func() error {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		var whole bool
		if line, whole = strings.CutSuffix(string(text), "\n"); !whole {
			return fmt.Errorf("%s has not been written", name)
		}
		return nil
	})
	return line
}

// awaitEnd takes a zombie for ended, since nothing may reap orphans in a container.
func awaitEnd(t *testing.T, pid string) {
	t.Helper()
	testserver.Eventually(t, func() error {
		number, _ := strconv.Atoi(pid)
		if state, _ := os.ReadFile("/proc/" + pid + "/stat"); syscall.Kill(number, 0) == nil && !strings.Contains(string(state), ") Z ") {
			return fmt.Errorf("process %s lives", pid)
		}
		return nil
	})
}

func TestReadGivesTheWorkersObject(t *testing.T) {
	for _, object := range []string{
		`{"desired":0,"ready":0}`,
		`{"desired":3,"ready":4,"cpu_percent":61.5,"cpu_lag_seconds":30,"hold_down":"a deploy is running","min":1,"max":8}`,
	} {
		for _, format := range []string{`%s`, `\357\273\277 %s\r\n`} {
			target, _ := shell(t, fmt.Sprintf("printf '%s' '%s'", format, object))
			workers, err := target.Read(t.Context())
			if got, _ := json.Marshal(workers); err != nil || string(got) != object {
				t.Errorf("got %s and %v, want %s", got, err, object)
			}
		}
	}
}

func TestCountsAreReadAsScriptsWriteThem(t *testing.T) {
	for _, object := range []string{
		`{"desired": 3.0, "ready": 2e0}`,
		`{"desired": "3", "ready": "2"}`,
		`{"desired": 3, "ready": 2, "max": null, "cpu_percent": null, "hold_down": null}`,
		`{"desired": 3, "ready": 2, "Desired": 0, "MAX": 1}`,
	} {
		if workers, _, err := decode(object); err != nil || workers != (scaler.Workers{Desired: 3, Ready: 2}) {
			t.Errorf("%s: got %+v and %v", object, workers, err)
		}
	}
}

func TestAnythingElseIsUnreadableAndNeverZero(t *testing.T) {
	for script, want := range map[string]string{
		`true`:                                            "one JSON object",
		`echo 3`:                                          "one JSON object",
		`echo '{"desired": 3, "rea'`:                      "one JSON object",
		`echo starting; ` + printThree:                    "one JSON object",
		printThree + "; " + printThree:                    "one JSON object",
		`echo 'no such group' >&2`:                        "no such group",
		`echo null`:                                       `no "desired"`,
		`echo '{"ready": 1}'`:                             `no "desired"`,
		`echo '{"desired": 1}'`:                           `no "ready"`,
		`echo '{"desired":null,"ready":1}'`:               `no "desired"`,
		`echo '{"desired":"","ready":1}'`:                 `"desired" that is not a number`,
		`echo '{"desired":1,"ready":0.5}'`:                `"ready" that is not a whole number`,
		`echo '{"desired":1,"ready":1,"max":0}'`:          "would stop every worker",
		`echo '{"desired":1,"ready":1,"hold_down":true}'`: "not text",
		`echo '{"desired":-1,"ready":0}'`:                 `negative "desired"`,
		`echo '{"desired":1,"ready":2000000}'`:            "from 0 to 1000000",
		`echo '{"desired":1,"ready":1,"min":3,"max":2}'`:  "above its max",
		`echo '{"desired":1,"ready":1,"cpu_percent":-1}'`: "negative",
		printThree + "; echo broken >&2; exit 3":          "failed with exit status 3: broken",
		printThree + "; exit 75":                          "exit status 75",
		printThree + "; kill -9 $$":                       "signal: killed",
		`yes`:                                             "more than 64 KiB",
		`printf '%70000s'; ` + printThree:                 "more than 64 KiB",
	} {
		t.Run(script, func(t *testing.T) {
			target, _ := shell(t, script)
			expectError(t, calls["read"](t.Context(), target), want)
		})
	}
}

func TestTextArrivesOnlyAsArgumentsAndVariables(t *testing.T) {
	dir := t.TempDir()
	text := fmt.Sprintf("a b; touch %s/ran $(touch %[1]s/ran) * \"'\n$HOME", dir)
	target := testkit.Open(t, new(Connector).Open, Config{
		Read:  []string{"true"},
		Scale: []string{"sh", "-c", `printf '%s|' "$@" "$QSCALED_REASON" "$(cat)" >"$0/got"; echo >>"$0/got"`, dir, text, ""},
	})
	if err := target.Scale(t.Context(), 12, text+"\x00"); err != nil {
		t.Fatal(err)
	}
	if got, want := note(t, dir, "got"), text+"||12|"+text+"||"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, err := os.Stat(dir + "/ran"); err == nil {
		t.Error("a shell has read the text")
	}
}

func TestOnlyExit75IsBlocked(t *testing.T) {
	for status, want := range map[int]string{75: "blocked: try later", 1: "failed with exit status 1: try later"} {
		target, _ := shell(t, fmt.Sprint("echo try; echo later >&2; exit ", status))
		err := target.Scale(t.Context(), 1, "")
		if expectError(t, err, want); errors.Is(err, scaler.ErrBlocked) != (status == 75) {
			t.Errorf("status %d gave %v", status, err)
		}
	}
}

func TestAHangEndsAtTheDeadline(t *testing.T) {
	for name, call := range calls {
		target, _ := shell(t, printThree+"; sleep 600")
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		expectError(t, call(ctx, target), "the "+name+" program did not finish within the pool's timeout")
		cancel()
	}
}

func TestTheWholeProcessGroupIsEnded(t *testing.T) {
	for _, call := range calls {
		target, dir := shell(t, `trap '' TERM INT HUP; sleep 600 & echo $! >"$1/child"; wait`)
		ctx, cancel := context.WithCancel(t.Context())
		result := make(chan error)
		go func() { result <- call(ctx, target) }()
		child := note(t, dir, "child")
		cancel()
		if err := <-result; !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		awaitEnd(t, child)
	}
}

func TestNothingStartsAfterTheDeadline(t *testing.T) {
	target, dir := shell(t, `touch "$1/ran"`)
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	err := target.Scale(ctx, 1, "")
	if _, missing := os.Stat(dir + "/ran"); missing == nil || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, and %v for the program's trace", err, missing)
	}
}

func TestAChildThatKeepsThePipesOpen(t *testing.T) {
	t.Run("is ended after read", func(t *testing.T) {
		target, dir := shell(t, `sleep 600 & echo $! >"$1/child"; `+printThree)
		if workers, err := target.Read(t.Context()); err != nil || workers.Desired != 3 {
			t.Errorf("got %+v and %v", workers, err)
		}
		awaitEnd(t, note(t, dir, "child"))
	})

	t.Run("does not hold up read from another session", func(t *testing.T) {
		testserver.Find(t, "setsid")
		target, dir := shell(t, `setsid sh -c 'echo $$ >"$0/child"; exec sleep 600' "$1" & until [ -s "$1/child" ]; do sleep 0.05; done; `+printThree)
		if workers, err := target.Read(t.Context()); err != nil || workers.Desired != 3 {
			t.Errorf("got %+v and %v", workers, err)
		}
		pid, _ := strconv.Atoi(note(t, dir, "child"))
		if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
			t.Error(err)
		}
	})

	for _, status := range []int{0, 1} {
		t.Run(fmt.Sprint("outlives scale and may go on printing, after status ", status), func(t *testing.T) {
			const worker = `until [ -e "$1/go" ] || [ ! -d "$1" ]; do sleep 0.05; done; printf '%300000s' && echo alive >"$1/worker"`
			target, dir := shell(t, fmt.Sprintf("(%s) & exit %d", worker, status))
			ctx, cancel := context.WithCancel(t.Context())
			if err := target.Scale(ctx, 1, ""); (err == nil) != (status == 0) {
				t.Errorf("got %v", err)
			}
			cancel()
			_ = target.Close()
			testserver.WriteFile(t, dir, "go", "")
			note(t, dir, "worker")
		})
	}
}

func TestOnlyTheEndOfALongMessageIsKept(t *testing.T) {
	for _, call := range calls {
		target, _ := shell(t, `yes noise | head -c 3000000 >&2; printf 'the\033\ncause\n' >&2; exit 1`)
		err := call(t.Context(), target)
		if expectError(t, err, "noise the cause"); len(fmt.Sprint(err)) > 2*maxMessageRunes {
			t.Errorf("the error has %d bytes", len(err.Error()))
		}
	}
}

func TestProgramsGetOnlyHarmlessVariablesAndThoseInEnv(t *testing.T) {
	for _, name := range []string{"QSCALED_TOKEN", "NOMAD_TOKEN", "AWS_SECRET_ACCESS_KEY", "REDIS_URL", "NOTIFY_SOCKET", "PATH_TOKEN"} {
		t.Setenv(name, "hunter2")
	}
	t.Setenv("TZ", "Europe/Oslo")
	for _, call := range calls {
		target, dir := shell(t, `env >"$1/env"; `+printThree, "REGION=north=1", "HOME=/srv")
		if err := call(t.Context(), target); err != nil {
			t.Fatal(err)
		}
		got := note(t, dir, "env")
		for text, want := range map[string]bool{"hunter2": false, "TZ=Europe/Oslo": true, "REGION=north=1": true, "HOME=/srv": true} {
			if strings.Contains(got, text) != want {
				t.Errorf("want %s there to be %t in:\n%s", text, want, got)
			}
		}
	}
	if env := (program{"read", []string{"a"}, newEnvironment(Config{Read: []string{"a"}, Scale: []string{"a"}}, nil)}).command(t.Context()).Env; env == nil {
		t.Error("with no harmless variable, a program would get them all")
	}
}

func TestSecretsAreScrubbed(t *testing.T) {
	t.Setenv("DEPLOY", "hunter2-expanded")
	const say = `echo "denied: $LOGIN $LONGER $1 $3 https://me:hunter2@host/?sig=hunter2 $(cat "$0") retries=1" >&2; `
	file := testserver.WriteFile(t, t.TempDir(), "own", `DB_PASSWORD=hunter2-a {"token": "hunter2-b"} Authorization: Bearer hunter2-c`)
	open := func(script string) scaler.Target {
		program := []string{"sh", "-c", script, file, os.Getenv("DEPLOY"), "--api-key", "hunter2-flag"}
		return testkit.Open(t, new(Connector).Open, Config{Read: program, Scale: program, Env: []string{"LOGIN=prefix", "LONGER=prefix-hunter2", "N=1"}})
	}
	var texts []string
	for _, call := range calls {
		for _, end := range []string{"exit 1", "exit 75"} {
			texts = append(texts, fmt.Sprint(call(t.Context(), open(say+end))))
		}
	}
	target := open(say + `echo "{\"desired\": 1, \"ready\": 1, \"hold_down\": \"denied: $LONGER retries=1\"}"`)
	workers, _ := target.Read(t.Context())
	for _, text := range append(texts, workers.HoldDown, fmt.Sprint(target.(scaler.Advisor).Advise(t.Context()))) {
		if strings.Contains(text, "hunter2") || !strings.Contains(text, "denied: [hidden]") || !strings.Contains(text, "retries=1") {
			t.Errorf("got %q", text)
		}
	}
}

func TestTheWorkingDirectoryIsNoSecret(t *testing.T) {
	t.Setenv("PWD", "/srv/shop")
	program := []string{"sh", "/srv/shop/absent.sh"}
	target := testkit.Open(t, new(Connector).Open, Config{Read: program, Scale: program})
	expectError(t, calls["read"](t.Context(), target), "/srv/shop/absent.sh")
}

func TestAProgramThatCannotStartIsExplained(t *testing.T) {
	dir := t.TempDir()
	executable := func(name, text string) string {
		path := testserver.WriteFile(t, dir, name, text)
		if err := os.Chmod(path, 0o700); err != nil {
			t.Fatal(err)
		}
		return path
	}
	for name, want := range map[string]string{
		"no-such-program":                        `"no-such-program" cannot be started: executable file not found in $PATH`,
		"echo --token hunter2":                   "list each argument by itself",
		testserver.WriteFile(t, dir, "text", ""): "permission denied",
		executable("bare", "echo\n"):             "#!/bin/sh",
		executable("dos", "#!/bin/sh\r\n"):       "carriage return",
	} {
		target := testkit.Open(t, new(Connector).Open, Config{Read: []string{name}, Scale: []string{name}})
		for _, call := range calls {
			err := call(t.Context(), target)
			if expectError(t, err, want); strings.Contains(fmt.Sprint(err), "hunter2") {
				t.Errorf("got %v", err)
			}
		}
	}
}

func TestWarnings(t *testing.T) {
	target := testkit.Open(t, new(Connector).Open, Config{
		Read:  []string{"sh", "-c", `echo '{"desired":1,"ready":1,"cpu":5,"hostnames":[]}'; echo one worker keeps failing >&2`},
		Scale: []string{"no-such-program"},
	})
	if _, err := target.Read(t.Context()); err != nil {
		t.Fatal(err)
	}
	obstacle := target.(preflight.Target).Preflight(t.Context(), 2).Obstacle
	want := []string{obstacle, `The read program's field "cpu" is ignored; did you mean "cpu_percent"?`, "The read program says: one worker keeps failing"}
	if got := target.(scaler.Advisor).Advise(t.Context()); fmt.Sprint(got) != fmt.Sprint(want) || !strings.Contains(obstacle, "the scale program") {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestConfig(t *testing.T) {
	sourcetest.ExpectProblems(t, Config{}.Validate(), "read", "scale")
	sourcetest.ExpectProblems(t, Config{Read: []string{" "}, Scale: []string{"a", "\x00"}, Env: []string{"A=", "TOKEN", "=x"}}.Validate(), "read", "scale", "env[1]", "env[2]")

	mail := Config{Read: []string{"a"}, Scale: []string{"s", "mail"}, Env: []string{"A=hunter2", "B=2"}}
	for _, c := range []struct {
		other Config
		same  bool
	}{
		{Config{Read: []string{"b"}, Scale: mail.Scale, Env: []string{"B=2", "A=hunter2"}}, true},
		{Config{Read: mail.Read, Scale: []string{"s mail"}, Env: mail.Env}, false},
		{Config{Read: mail.Read, Scale: mail.Scale}, false},
	} {
		if (c.other.ID() == mail.ID()) != c.same || strings.Contains(c.other.ID(), "hunter2") {
			t.Errorf("%+v has the ID %s", c.other, c.other.ID())
		}
	}
}
