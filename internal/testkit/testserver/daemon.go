package testserver

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/api"
)

// DaemonOptions say how to run qscaled.
type DaemonOptions struct {
	// Config is the file's text, or empty for no file. It must leave log_level at info or
	// debug, since the address is read from the log. Its listen and state_dir are overridden.
	Config string
	// Args follow `run`.
	Args []string
	// Env holds further variables, as NAME=value.
	Env []string
	// Program is Binary unless set.
	Program string
}

// Daemon is the real qscaled, on a free loopback port and with a state directory of its own.
type Daemon struct {
	// Process and Addr are those of the latest Start.
	*Process
	Addr     string
	StateDir string

	options    DaemonOptions
	configPath string
}

var dashboardInLog = regexp.MustCompile(`dashboard\W+http://(127\.0\.0\.1:\d+)\W`)

// StartDaemon runs `qscaled run` and waits until it listens. The package's TestMain must be Isolated.
func StartDaemon(t testing.TB, options DaemonOptions) *Daemon {
	t.Helper()
	d := NewDaemon(t, options)
	d.Start(t)
	return d
}

// NewDaemon prepares a daemon's files without starting it.
func NewDaemon(t testing.TB, options DaemonOptions) *Daemon {
	t.Helper()
	if options.Program == "" {
		options.Program = Binary(t)
	}
	dir := Dir(t)
	d := &Daemon{options: options, StateDir: filepath.Join(dir, "state")}
	if options.Config != "" {
		d.configPath = WriteFile(t, dir, "qscaled.toml", options.Config)
	}
	return d
}

// Start runs the daemon, for the first time or again on the same state, with an empty log.
func (d *Daemon) Start(t testing.TB) {
	t.Helper()
	d.Addr = ""
	d.Process = Start(t, d.command(append([]string{"run"}, d.options.Args...)))
	d.WaitReady(t, func() error {
		found := dashboardInLog.FindStringSubmatch(d.Log())
		if found == nil {
			return errors.New("the daemon has not logged its address")
		}
		d.Addr = found[1]
		return nil
	})
}

func (d *Daemon) command(args []string) *exec.Cmd {
	cmd := exec.Command(d.options.Program, args...)
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "QSCALED_") || strings.HasPrefix(entry, "NOTIFY_SOCKET=") || strings.HasPrefix(entry, "WATCHDOG_")
	})
	own := []string{"QSCALED_CONFIG=" + d.configPath, "QSCALED_LISTEN=" + cmp.Or(d.Addr, "127.0.0.1:0"), "QSCALED_STATE_DIR=" + d.StateDir}
	cmd.Env = slices.Concat(inherited, own, d.options.Env)
	return cmd
}

// CLI runs another command with the daemon's configuration, and returns what it printed and its exit status.
func (d *Daemon) CLI(t testing.TB, args ...string) (output string, status int) {
	t.Helper()
	cmd := d.command(args)
	text, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return string(text), cmd.ProcessState.ExitCode()
}

// Rewrite replaces the configuration file, for the next SIGHUP or Start.
func (d *Daemon) Rewrite(t testing.TB, config string) {
	t.Helper()
	WriteFile(t, filepath.Dir(d.configPath), filepath.Base(d.configPath), config)
}

// Get returns a route's body, and an error unless the status is 200.
func (d *Daemon) Get(path string) (string, error) {
	return get("http://" + d.Addr + path)
}

// WaitPolled waits until every pool has been polled, or the daemon is standing by.
func (d *Daemon) WaitPolled(t testing.TB) {
	t.Helper()
	d.WaitReady(t, func() error {
		_, err := d.Get("/readyz")
		return err
	})
}

// About reads /v1/daemon.
func (d *Daemon) About(t testing.TB) api.Daemon {
	t.Helper()
	return route[api.Daemon](t, d, "/v1/daemon")
}

// Pools reads /v1/pools.
func (d *Daemon) Pools(t testing.TB) []api.Pool {
	t.Helper()
	return route[[]api.Pool](t, d, "/v1/pools")
}

// Pool reads one pool.
func (d *Daemon) Pool(t testing.TB, name string) api.Pool {
	t.Helper()
	return route[api.Pool](t, d, "/v1/pools/"+name)
}

// History reads one pool's last hour.
func (d *Daemon) History(t testing.TB, name string) api.History {
	t.Helper()
	return route[api.History](t, d, "/v1/pools/"+name+"/history")
}

func route[T any](t testing.TB, d *Daemon, path string) T {
	t.Helper()
	reply, err := getJSON[T]("http://" + d.Addr + path)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}
