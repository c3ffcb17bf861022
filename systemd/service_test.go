package systemd_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

// Nothing listens at these addresses. A source or target that is down must not delay readiness.
const configuration = `
listen = "127.0.0.1:%s"
[pools.%s]
min = 1
max = 2
backlog_per_worker = 10
source = {type = "redis", url = "redis://127.0.0.1:1", queue = "jobs"}
target = {type = "compose", host = "tcp://127.0.0.1:1", project = "shop", service = "worker"}
`

// manager plays systemd's part: it runs the unit's own command lines in the unit's environment, without the sandbox.
type manager struct {
	unit, program string
	env           []string
}

func (m manager) values(key string) (values []string) {
	for line := range strings.Lines(m.unit) {
		if value, ok := strings.CutPrefix(line, key+"="); ok {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}

func (m manager) command(line string, env ...string) *exec.Cmd {
	line = strings.NewReplacer(installedProgram, m.program, "$$", "$").Replace(line)
	cmd := exec.Command("sh", "-c", "ulimit -c "+m.values("LimitCORE")[0]+"; exec "+line)
	cmd.Env = append(append(m.values("Environment"), m.env...), env...)
	return cmd
}

func (m manager) reload(pid int) error {
	for _, line := range m.values("ExecReload") {
		if text, err := m.command(line, fmt.Sprint("MAINPID=", pid)).CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", line, err, text)
		}
	}
	return nil
}

func TestUnitRunsTheDaemon(t *testing.T) {
	dir, port := testserver.Dir(t), testserver.Port(t)
	notices, err := net.ListenPacket("unixgram", filepath.Join(dir, "notify"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = notices.Close() }()
	configure := func(pool string) string {
		return testserver.WriteFile(t, dir, "config.toml", fmt.Sprintf(configuration, port, pool))
	}
	m := manager{unit: readFile(t, "qscaled.service"), program: testserver.Binary(t), env: []string{
		"QSCALED_CONFIG=" + configure("first"), "STATE_DIRECTORY=" + dir,
		"NOTIFY_SOCKET=" + notices.LocalAddr().String(), "WATCHDOG_USEC=2000000",
	}}
	start := m.command(m.values("ExecStart")[0])
	daemon := testserver.Start(t, start)
	awaitNotice(t, notices, "READY=1")
	awaitNotice(t, notices, "WATCHDOG=1")
	if _, err := os.Stat(filepath.Join(dir, "token")); err != nil {
		t.Error(err)
	}

	configure("second")
	if err := m.reload(daemon.PID()); err != nil {
		t.Fatal(err)
	}
	testserver.Eventually(t, func() error {
		if text, _ := m.command(installedProgram + " status").CombinedOutput(); !strings.Contains(string(text), "second") {
			return fmt.Errorf("after a reload, status says: %s", text)
		}
		return nil
	})

	configure("not toml")
	if m.reload(daemon.PID()) == nil {
		t.Error("a reload of a bad file succeeded")
	}
	noRestart := m.values("RestartPreventExitStatus")[0]
	misconfigured := m.command(m.values("ExecStart")[0])
	if _ = misconfigured.Run(); strconv.Itoa(misconfigured.ProcessState.ExitCode()) != noRestart {
		t.Errorf("a bad file ends in %v, so it would be restarted for ever", misconfigured.ProcessState)
	}

	daemon.Signal(syscall.SIGABRT)
	testserver.Eventually(t, func() error {
		if syscall.Kill(daemon.PID(), 0) == nil {
			return fmt.Errorf("process %d lives", daemon.PID())
		}
		return nil
	})
	if status := daemon.Stop(); strconv.Itoa(status) == noRestart {
		t.Errorf("the watchdog's signal ends in status %d, so there would be no restart", status)
	}
}

func awaitNotice(t *testing.T, notices net.PacketConn, notice string) {
	t.Helper()
	_ = notices.SetDeadline(time.Now().Add(time.Minute))
	for packet := make([]byte, 4096); ; {
		n, _, err := notices.ReadFrom(packet)
		if err != nil {
			t.Fatalf("no %s: %v", notice, err)
		}
		if strings.Contains(string(packet[:n]), notice) {
			return
		}
	}
}
