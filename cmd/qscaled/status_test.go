package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/api/web"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/setting/label"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/internal/testkit/webtest"
)

const servedToken, postToken = "correct-horse", "battery-staple"

// A servedDaemon is the real routes over sample pools, and a configuration that points at them.
type servedDaemon struct {
	*webtest.Backend
	t        *testing.T
	server   *httptest.Server
	down     atomic.Bool
	stateDir string
	environ  []string
}

func serveDaemon(t *testing.T) *servedDaemon {
	d := &servedDaemon{Backend: webtest.New(webtest.Incident(), webtest.Quiet("mail")), t: t, stateDir: t.TempDir()}
	named := []web.NamedToken{{Name: "post-on-call", Get: func() (string, error) { return postToken, nil }, Match: label.Selector{"team": "post"}}}
	routes := web.Handler(web.Options{Backend: d.Backend, Token: func() (string, error) { return servedToken, nil }, NamedTokens: func() []web.NamedToken { return named }})
	d.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if d.down.Load() {
			panic(http.ErrAbortHandler)
		}
		routes.ServeHTTP(w, r)
	}))
	t.Cleanup(d.server.Close)
	configPath := testserver.WriteFile(t, t.TempDir(), "config.toml", "listen = '"+d.server.Listener.Addr().String()+"'\nstate_dir = '"+d.stateDir+"'\n")
	d.environ = []string{"QSCALED_CONFIG=" + configPath}
	return d
}

// expect runs a command, and returns its stdout if it should succeed and its stderr if not.
func (d *servedDaemon) expect(commandLine string, status int, texts ...string) string {
	d.t.Helper()
	var stdout, stderr strings.Builder
	got := execute(d.t.Context(), strings.Fields(commandLine), d.environ, strings.NewReader(""), &stdout, &stderr)
	output := stdout.String()
	if status != 0 {
		output = stderr.String()
	}
	if got != status || strings.Contains(stdout.String()+stderr.String(), servedToken) {
		d.t.Errorf("%s: exit status %d, want %d and no token shown\n%s%s", commandLine, got, status, &stdout, &stderr)
	}
	for _, text := range texts {
		if !strings.Contains(output, text) {
			d.t.Errorf("%s: no %q in:\n%s", commandLine, text, output)
		}
	}
	return output
}

// background runs a command until stop, which returns its exit status.
func (d *servedDaemon) background(commandLine string, output io.Writer) (stop func() int) {
	ctx, cancel := context.WithCancel(d.t.Context())
	status := make(chan int, 1)
	go func() {
		status <- execute(ctx, strings.Fields(commandLine), d.environ, strings.NewReader(""), output, output)
	}()
	stop = sync.OnceValue(func() int {
		cancel()
		return <-status
	})
	d.t.Cleanup(func() { stop() })
	return stop
}

// A transcript is output that can be read while it is being written.
type transcript struct {
	*os.File
	t *testing.T
}

func newTranscript(t *testing.T) transcript {
	file, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return transcript{file, t}
}

// await returns everything written, once that holds text.
func (r transcript) await(text string) string {
	r.t.Helper()
	var written []byte
	testserver.Eventually(r.t, func() error {
		if written, _ = os.ReadFile(r.Name()); !strings.Contains(string(written), text) {
			return errors.New("no " + text + " in:\n" + string(written))
		}
		return nil
	})
	return string(written)
}

func TestStatusCommand(t *testing.T) {
	d := serveDaemon(t)
	if table := d.expect("status", 0, "POOL", "50,000", "1h2m", "all 64 slots are full", "mail"); strings.Contains(table, "\x1b") {
		t.Errorf("colour in a pipe: %q", table)
	}
	d.Edit(func(state *webtest.State) { state.Daemon.ReloadError = "max is below min" })
	d.expect("status", 0, "Reload refused", "max is below min")
}

func TestJSONFlagPrintsWhatTheRouteReturns(t *testing.T) {
	d := serveDaemon(t)
	for commandLine, path := range map[string]string{"status --json": "/v1/pools", "explain --json ingest": "/v1/pools/ingest"} {
		reply := httptest.NewRecorder()
		d.server.Config.Handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
		if printed := d.expect(commandLine, 0); printed != reply.Body.String() {
			t.Errorf("%s printed\n%s\nbut %s returns\n%s", commandLine, printed, path, reply.Body)
		}
	}
}

func TestFindingTheDaemon(t *testing.T) {
	d := serveDaemon(t)
	d.expect("status --addr=", exitUsage, "needs a host and a port")
	d.expect("status --addr 127.0.0.1:"+testserver.Port(t), exitFailure, "nothing is listening", "qscaled run")

	d.environ = []string{"QSCALED_CONFIG=" + filepath.Join(d.stateDir, "absent.toml"), "QSCALED_LISTEN=" + d.server.Listener.Addr().String()}
	d.expect("status", exitUsage, "absent.toml", "give --addr")
	d.expect("status --addr "+d.server.URL, 0, "ingest")
	d.expect("status ingest", exitUsage, "`qscaled explain ingest`")
}

func TestABrokenFileDoesNotHideTheDaemon(t *testing.T) {
	d := serveDaemon(t)
	d.Edit(func(state *webtest.State) { state.Daemon.ReloadError = "line 3" })
	testserver.WriteFile(t, d.stateDir, "token", servedToken)
	address := d.server.Listener.Addr().String()
	in := invocation{config: "state_dir = '" + d.stateDir + "'\n[pools.ingest]\nmin = \n", environ: []string{"QSCALED_LISTEN=" + address}}
	for _, c := range [][2]string{{"status", "Reload refused"}, {"health", "ok"}, {"pause ingest", "is paused"}, {"resume ingest", "is resumed"}} {
		if _, stderr := in.run(t, c[0], 0, c[1], "Trying it at "+address); strings.Count(stderr, "line 3, column") != 1 {
			t.Errorf("%s should warn once:\n%s", c[0], stderr)
		}
	}
}

func TestWhatABrokenFileStillSaysOfTheAddress(t *testing.T) {
	for text, want := range map[string]string{
		"listen = [":                                config.DefaultListen,
		"[pools.a\nlisten = ':1'":                   config.DefaultListen,
		"interval = 2s\r\nlisten = ':1' # here\r\n": ":1",
		"listen = ':1'\nlog_level = 'loud'":         ":1",
	} {
		a := &app{configPaths: []string{testserver.WriteFile(t, t.TempDir(), "config.toml", text)}}
		if got, mistake, err := a.loadDaemonSettings(); got.Listen != want || mistake == nil || err != nil {
			t.Errorf("%q: got %q, mistake %v and error %v, want %q", text, got.Listen, mistake, err, want)
		}
	}
}

func TestWatchOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	d, output := serveDaemon(t), newTranscript(t)
	stop := d.background("status --watch", output.File)
	output.await("ingest")
	d.down.Store(true)
	output.await("cannot reach the daemon")
	d.Edit(func(state *webtest.State) { state.Pools = []*api.Pool{webtest.Quiet("newcomer")} })
	d.down.Store(false)
	if text := output.await("newcomer"); stop() != 0 || strings.Contains(text, "\x1b") {
		t.Errorf("exit status %d after %q", stop(), text)
	}
}

func TestExplainCommand(t *testing.T) {
	d := serveDaemon(t)
	d.expect("explain ingest", 0, "Scale up from 4 to 30 workers", "read 2s ago", "backlog (wins)", "(until ", "45m ago")
	d.expect("explain ingset", exitUsage, "no such pool", "`qscaled status` lists the pools")
	d.expect("explain", exitUsage, "qscaled explain ingest")
}

func TestPoolNamesComplete(t *testing.T) {
	d := serveDaemon(t)
	d.Edit(func(state *webtest.State) { state.Pools = append(state.Pools, webtest.Quiet("in\x1b[2J")) })
	for commandLine, want := range map[string]string{
		"explain in": "ingest\n", "pause m": "mail\n", "resume m": "mail\n", "pin m": "mail\n", "pin mail m": "",
		"explain --addr 127.0.0.1:" + testserver.Port(t) + " m": "",
	} {
		if got := d.expect("__complete "+commandLine, 0); got != want+":4\n" {
			t.Errorf("%s completes to %q, want %q and no files", commandLine, got, want)
		}
	}
}

func TestHealthCommand(t *testing.T) {
	d := serveDaemon(t)
	d.Edit(func(state *webtest.State) { state.Unready = errors.New("2 pools not polled") })
	d.expect("health", 0, "ok")
	d.expect("health --ready", exitFailure, "not ready: 2 pools not polled")
	d.Edit(func(state *webtest.State) { state.Unhealthy = errors.New("a loop is stuck") })
	d.expect("health", exitFailure, "unhealthy: a loop is stuck")
	d.down.Store(true)
	d.expect("health", exitFailure, "cannot reach the daemon")
}
