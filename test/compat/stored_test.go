package compat_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/store/journal"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

// recording is the folder that TestRecord wrote with the released binary.
const recording = "testdata/6e776ce"

// upgrade starts today's binary on some of the recorded files, with the workers as the release left them,
// except that the blind pool is below its fallback. It returns the pools as the release last showed them.
func upgrade(t *testing.T, files ...string) (*testserver.Daemon, map[string]api.Pool) {
	var pools []api.Pool
	must(t, json.Unmarshal([]byte(readFile(t, filepath.Join(recording, poolsFile))), &pools))
	before, workers := map[string]api.Pool{}, map[string]int{}
	for _, pool := range pools {
		before[pool.Pool], workers[pool.Pool] = pool, pool.Workers.Desired
	}
	workers["blind"] = 1
	s := startSite(t, workers)
	s.mail.enqueued, s.mail.completed = float64(*before["mail"].Queue.EnqueuedTotal), float64(*before["mail"].Queue.CompletedTotal)

	d, leasePath := newDaemon(t, "")
	must(t, os.MkdirAll(d.StateDir, 0o700))
	for _, name := range files {
		dir := d.StateDir
		if name == leaseFile {
			dir = filepath.Dir(leasePath)
		}
		testserver.WriteFile(t, dir, name, readFile(t, filepath.Join(recording, name)))
	}
	d.Start(t)
	waitActive(t, d)
	return d, before
}

func waitActive(t *testing.T, d *testserver.Daemon) {
	d.WaitReady(t, func() error {
		for _, pool := range d.Pools(t) {
			if pool.Decision == nil {
				return fmt.Errorf("%s has not been polled", pool.Pool)
			}
		}
		return nil
	})
}

func TestAnUpgradeKeepsEverything(t *testing.T) {
	d, before := upgrade(t, stateFile, journalFile, leaseFile)
	wantOverridesAndAlerts(t, d, before)

	was, now := before["mail"].Decision.Learnt, d.Pool(t, "mail").Decision.Learnt
	if now == nil {
		t.Fatal("mail has lost what it learnt")
	}
	for name, figure := range map[string][2]*float64{
		"arrivals":     {was.ArrivalsPerSecond, now.ArrivalsPerSecond},
		"completions":  {was.CompletionsPerSecond, now.CompletionsPerSecond},
		"service time": {was.ServiceSeconds, now.ServiceSeconds},
		"startup time": {was.StartupSeconds, now.StartupSeconds},
		"concurrency":  {was.Concurrency, now.Concurrency},
	} {
		// The pool has been polled again since, which moves a figure a little.
		if figure[1] == nil {
			t.Errorf("the learnt %s was %v, and is now unknown", name, *figure[0])
		} else if math.Abs(*figure[1] / *figure[0] - 1) > 0.05 {
			t.Errorf("the learnt %s was %v, and is now %v", name, *figure[0], *figure[1])
		}
	}

	if explained := command(t, d, "explain", "mail"); !strings.Contains(explained, "\nLearnt\n") {
		t.Errorf("explain shows nothing learnt:\n%s", explained)
	}

	// A window that had started afresh would hold the workers for a whole hour from now.
	reports := d.Pool(t, "reports")
	if wasLeft, left := windowLeft(t, before["reports"]), windowLeft(t, reports); left > wasLeft || left < wasLeft-30 {
		t.Errorf("the window had %vs left, and now has %vs", wasLeft, left)
	}
	// The fallback applies at once only if the pool remembers how long it has been blind.
	if blind := d.Pool(t, "blind").Decision; *blind.Replicas != before["blind"].Workers.Desired {
		t.Errorf("the blind pool is not back at its fallback: %s", blind.Reason)
	}

	d.Stop()
	if now := readFile(t, filepath.Join(d.StateDir, journalFile)); !strings.HasPrefix(now, readFile(t, filepath.Join(recording, journalFile))) {
		t.Error("the journal has lost the release's lines")
	}
}

func windowLeft(t *testing.T, pool api.Pool) (seconds float64) {
	t.Helper()
	i := slices.IndexFunc(pool.Decision.Steps, func(step scaler.Step) bool { return step.Limit == scaler.LimitWindow })
	if i < 0 {
		t.Fatalf("no window holds %s: %s", pool.Pool, pool.Decision.Reason)
	}
	return pool.Decision.Steps[i].Until.Sub(pool.Decision.Time).Seconds()
}

func TestTheStateAloneKeepsOverridesAndAlerts(t *testing.T) {
	d, before := upgrade(t, stateFile)
	wantOverridesAndAlerts(t, d, before)
}

func TestTheLeaseAloneKeepsOverridesAndAlerts(t *testing.T) {
	d, before := upgrade(t, leaseFile)
	wantOverridesAndAlerts(t, d, before)
}

func wantOverridesAndAlerts(t *testing.T, d *testserver.Daemon, before map[string]api.Pool) {
	t.Helper()
	overrides, alerts := 0, 0
	for name, was := range before {
		now := d.Pool(t, name)
		if !reflect.DeepEqual(now.Override, was.Override) {
			t.Errorf("%s had the override %+v, and now has %+v", name, was.Override, now.Override)
		}
		if was.Override != nil {
			overrides++
		}
		for _, alert := range was.Alerts {
			alerts++
			if !slices.ContainsFunc(now.Alerts, func(a api.Alert) bool { return a.Name == alert.Name && a.Since.Equal(alert.Since) }) {
				t.Errorf("%s had the alert %+v, and now has %+v", name, alert, now.Alerts)
			}
		}
	}
	if overrides < 2 || alerts < 2 {
		t.Errorf("the recording has only %d overrides and %d alerts", overrides, alerts)
	}
}

func TestTheJournalIsReadWhole(t *testing.T) {
	text := readFile(t, filepath.Join(recording, journalFile))
	reader := journal.NewReader(strings.NewReader(text))
	for line := range strings.Lines(text) {
		seen, err := reader.Next()
		must(t, err)
		again, err := json.Marshal(seen)
		must(t, err)
		var written, read map[string]any
		must(t, json.Unmarshal([]byte(line), &written))
		must(t, json.Unmarshal(again, &read))
		if delete(written, "decision"); !reflect.DeepEqual(read, written) {
			t.Fatalf("line %d was read as %s, and is %s", reader.Line(), again, line)
		}
	}
}

func TestTheJournalReplaysToTheSameCounts(t *testing.T) {
	path := filepath.Join(recording, journalFile)
	d, _ := newDaemon(t, "")
	written, replayed := slices.Collect(strings.Lines(readFile(t, path))), slices.Collect(strings.Lines(command(t, d, "replay", path)))
	if len(replayed) != len(written) || len(written) == 0 {
		t.Fatalf("%d lines gave %d decisions", len(written), len(replayed))
	}
	for i := range written {
		var was struct{ Decision scaler.Decision }
		var now scaler.Decision
		must(t, json.Unmarshal([]byte(written[i]), &was))
		must(t, json.Unmarshal([]byte(replayed[i]), &now))
		// The age rule may improve from one release to the next. The other rules are fixed arithmetic.
		if now.Pool != "mail" && !reflect.DeepEqual(now.Replicas, was.Decision.Replicas) {
			t.Fatalf("line %d replays as %s, and is %s", i+1, replayed[i], written[i])
		}
	}
}
