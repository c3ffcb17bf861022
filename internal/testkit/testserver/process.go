package testserver

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	patience      = 90 * time.Second
	stopGrace     = 20 * time.Second
	retryInterval = 50 * time.Millisecond
	logTailBytes  = 4 << 10
)

// A Process is a program that runs until it is stopped or the test ends.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// Start runs cmd with its output in a log, whose end is shown if the test fails.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{cmd: cmd, logPath: filepath.Join(Dir(t), "log"), exited: make(chan struct{})}
	log, err := os.Create(p.logPath)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = log.Close() }()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Stop()
		if t.Failed() {
			text := p.Log()
			t.Logf("end of the log of %v:\n%s", cmd.Args, text[max(0, len(text)-logTailBytes):])
		}
	})
	return p
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal, unless the process has exited.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Stop asks the process to exit, kills it if it lingers, and returns its exit status.
func (p *Process) Stop() int {
	p.Signal(syscall.SIGTERM)
	p.Signal(syscall.SIGCONT)
	select {
	case <-p.exited:
	case <-time.After(stopGrace):
		p.Kill()
	}
	return p.cmd.ProcessState.ExitCode()
}

// Kill ends the process with no warning.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Log returns everything the process has printed.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.logPath)
	return string(text)
}

// WaitReady is Eventually, but gives up at once if the process exits.
func (p *Process) WaitReady(t testing.TB, ready func() error) {
	t.Helper()
	Eventually(t, func() error {
		select {
		case <-p.exited:
			t.Fatalf("%v exited: %v", p.cmd.Args, p.cmd.ProcessState)
		default:
		}
		return ready()
	})
}

// Eventually retries check until it returns nil. Its patience suits a loaded machine.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(retryInterval) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still, after %s: %v", patience, err)
		}
	}
}

// Listening is a readiness check that passes once address accepts a TCP connection.
func Listening(address string) func() error {
	return func() error {
		conn, err := net.DialTimeout("tcp", address, time.Second)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

// Dir makes a scratch directory with a path short enough for a Unix socket.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "qs")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// WriteFile writes text to name in dir and returns the path.
func WriteFile(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

var portsGiven sync.Map

// Port returns a free loopback port that this process has not been given before.
func Port(t testing.TB) string {
	t.Helper()
	for {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			t.Fatal(err)
		}
		port := strconv.Itoa(int(listener.Addr().(*net.TCPAddr).AddrPort().Port()))
		_ = listener.Close()
		if _, given := portsGiven.LoadOrStore(port, true); !given {
			return port
		}
	}
}
