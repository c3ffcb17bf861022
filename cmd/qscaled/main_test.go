package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

// An invocation is one run of the program, in this process.
type invocation struct {
	// config, if not empty, is saved and passed with --config.
	config, stdin string
	environ       []string
}

// run checks the exit status and that the output holds each text, and returns both streams.
func (in invocation) run(t *testing.T, commandLine string, status int, texts ...string) (stdout, stderr string) {
	t.Helper()
	args := strings.Fields(commandLine)
	if in.config != "" {
		args = append(args, "--config", testserver.WriteFile(t, t.TempDir(), "config.toml", in.config))
	}
	var out, errs strings.Builder
	// An empty QSCALED_CONFIG keeps this machine's own configuration out of the test.
	got := execute(t.Context(), args, append(in.environ, "QSCALED_CONFIG="), strings.NewReader(in.stdin), &out, &errs)
	if got != status {
		t.Errorf("qscaled %s exited %d, want %d:\n%s%s", commandLine, got, status, &out, &errs)
	}
	for _, text := range texts {
		if !strings.Contains(out.String()+errs.String(), text) {
			t.Errorf("qscaled %s does not say %q:\n%s%s", commandLine, text, &out, &errs)
		}
	}
	return out.String(), errs.String()
}

func TestUsage(t *testing.T) {
	var bare invocation
	bare.run(t, "version", 0, "qscaled ")
	bare.run(t, "completion bash", 0, "complete")
	bare.run(t, "completion", 0, "powershell")
	bare.run(t, "completion tcsh", exitUsage, "bash, zsh, fish or powershell")
	bare.run(t, "__complete init --layout s", 0, "sidekiq\n")
	bare.run(t, "__complete init --type r", 0, "rabbitmq\n")
	bare.run(t, "__complete simulate --date-order d", 0, "dmy\n")
	bare.run(t, "replay --help", 0, "journal.jsonl in state_dir")
	bare.run(t, "simulate --help", 0, "journal.jsonl in state_dir")
	bare.run(t, "chekc", exitUsage, "check", "qscaled --help")
	bare.run(t, "run --dry", exitUsage, "qscaled run --help")
	bare.run(t, "run now", exitUsage)
	bare.run(t, "run", exitUsage, "qscaled init")
	bare.run(t, "demo --speed 0", exitUsage, "--speed")
	bare.run(t, "run --config "+filepath.Join(t.TempDir(), "absent.toml"), exitUsage, "absent.toml", "qscaled init")
}

func TestOnlyCtrlCCutsAStopShort(t *testing.T) {
	for sent, want := range map[[2]os.Signal]string{
		{syscall.SIGTERM, syscall.SIGTERM}: "stop",
		{syscall.SIGINT, syscall.SIGTERM}:  "stop",
		{syscall.SIGINT, syscall.SIGINT}:   "stop, quit",
	} {
		signals, got := make(chan os.Signal, 2), ""
		signals <- sent[0]
		signals <- sent[1]
		close(signals)
		if handleSignals(signals, func() { got += "stop" }, func() { got += ", quit" }); got != want {
			t.Errorf("%v: got %q, want %q", sent, got, want)
		}
	}
}

func TestDemoLivesThroughTheIncident(t *testing.T) {
	if testing.Short() {
		t.Skip("the demo runs in real time")
	}
	t.Parallel()
	invocation{}.run(t, "demo --speed 8 --listen 127.0.0.1:0", 0,
		"Dashboard: http://127.0.0.1:", "batch of 50,000", "target_age is 7.5s", "Scaled 4 -> ", "The backlog is gone", "The longest wait was", "never passed 11%", "On time", "if fixed at the peak")
}
