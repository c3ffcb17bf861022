package journal_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/qscaled/qscaled/internal/store/journal"
	"github.com/qscaled/qscaled/scaler"
)

func add(w *journal.Writer, ready int64) {
	w.Add(&scaler.Observation{Time: time.Unix(ready, 0).UTC(), Pool: "p", Queue: &scaler.Queue{Ready: ready}}, &scaler.Decision{Reason: "why"})
}

func readAll(t *testing.T, paths ...string) (all []scaler.Observation, bytes int) {
	t.Helper()
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		bytes += len(text)
		for lines := journal.NewReader(strings.NewReader(string(text))); ; {
			seen, err := lines.Next()
			if errors.Is(err, io.EOF) {
				break
			}
			if err != nil {
				t.Fatalf("%s: %v", path, err)
			}
			all = append(all, seen)
		}
	}
	return all, bytes
}

func TestRotationKeepsTheNewestLinesWithinTheCap(t *testing.T) {
	const limit, lines = 20_000, 1000
	dir := t.TempDir()
	w := journal.NewWriter(dir, limit)
	for i := range int64(lines) {
		if add(w, i+1); i%250 == 249 {
			if err := w.Flush(); err != nil {
				t.Fatal(err)
			}
		}
	}
	path := filepath.Join(dir, journal.FileName)
	all, bytes := readAll(t, path+".3", path+".2", path+".1", path)
	if files, _ := os.ReadDir(dir); len(files) != 4 || bytes > limit || bytes < limit*2/3 {
		t.Errorf("%d files hold %d bytes", len(files), bytes)
	}
	for i, seen := range all {
		if want := int64(lines - len(all) + i + 1); seen.Queue.Ready != want {
			t.Fatalf("line %d is number %d, want %d", i, seen.Queue.Ready, want)
		}
	}
}

func TestLineCutByACrashDoesNotSpoilTheNext(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, journal.FileName)
	left := `{"time":"2026-01-05T09:00:00Z"}` + "\n" + `{"time":"2026-01-05T09:00:02Z","queue_error":"` + strings.Repeat("x", 2000)
	if err := os.WriteFile(path, []byte(left), 0o600); err != nil {
		t.Fatal(err)
	}
	w := journal.NewWriter(dir, 1<<20)
	add(w, 7)
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	if all, _ := readAll(t, path); len(all) != 2 || all[1].Queue.Ready != 7 {
		t.Errorf("read %+v", all)
	}
}

func TestFullDiskIsReportedAndHoldsNoMemory(t *testing.T) {
	dir := t.TempDir()
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("this system has no /dev/full")
	}
	if err := os.Symlink("/dev/full", filepath.Join(dir, journal.FileName)); err != nil {
		t.Fatal(err)
	}
	w := journal.NewWriter(dir, 1<<20)
	add(w, 1)
	if err := w.Flush(); err == nil || !strings.Contains(err.Error(), "no space") || w.HasPending() {
		t.Errorf("error %v, pending %t", err, w.HasPending())
	}
}

func TestBadLinesAreNamedAndReadingGoesOn(t *testing.T) {
	const at = `{"time":"2026-01-05T09:00:00Z"`
	for line, want := range map[string]string{
		`{"pool":"p"}`:                                            `"time" is required`,
		`{"time":"9999-12-31T23:59:59Z"}`:                         "year 9999",
		`{"time":"2026-01-05T09:00:00+24:00"}`:                    "RFC 3339",
		at + `,"override":{"until":"2026-01-05T09:00:00+24:00"}}`: "RFC 3339",
		`{"time":"yesterday"}`:                                    "RFC 3339",
		at + `,"queue":{}}`:                                       `"queue" needs "ready"`,
		at + `,"queue":{"ready":-1}}`:                             `"queue" needs "ready"`,
		at + `,"queue":{"ready":"many"}}`:                         `"queue.ready" cannot be string`,
		at + `,"workers":{"ready":4}}`:                            `"workers" needs "desired"`,
		at + `,"queue":{"rea`:                                     "cut short",
		"time,ready":                                              "not one JSON object",
		at + strings.Repeat(" ", 1<<20) + "}":                     "over 1 MiB",
	} {
		lines := journal.NewReader(strings.NewReader("\ufeff\r\n" + line + "\r\n" + at + "}"))
		if _, err := lines.Next(); err == nil || !strings.HasPrefix(err.Error(), "line 2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %s", line, err, want)
		}
		if _, err := lines.Next(); err != nil {
			t.Errorf("after %.60s: %v", line, err)
		}
	}
}

func TestAnEndlessLineEndsTheReading(t *testing.T) {
	zeros, err := os.Open("/dev/zero")
	if err != nil {
		t.Skip("this system has no /dev/zero")
	}
	defer zeros.Close()
	_, err = journal.NewReader(zeros).Next()
	if _, canGoOn := errors.AsType[*journal.LineError](err); canGoOn || err == nil || !strings.Contains(err.Error(), "line 1 has not ended") {
		t.Errorf("got %v", err)
	}
}

// The fixture is a released format. It must keep reading as it does here.
func TestFormat1(t *testing.T) {
	all, _ := readAll(t, "testdata/format-1.jsonl")
	at := time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)
	want := []scaler.Observation{{
		Time: at, Pool: "ingest", Resumed: true, TookOver: true,
		Queue: &scaler.Queue{
			Ready: 50_000, InFlight: new(int64(64)), Delayed: new(int64(3)), OldestAgeSeconds: new(3700.5), OldestAgeEstimated: true,
			EnqueuedTotal: new(int64(81_000)), CompletedTotal: new(int64(30_936)), StatsLagSeconds: 120, MaxWorkers: new(64), Paused: true,
		},
		Workers:  &scaler.Workers{Desired: 5, Ready: 4, CPUPercent: new(11.0), CPULagSeconds: 32, HoldDown: "rollout", Min: new(1), Max: new(40)},
		Override: &scaler.Override{Pin: new(9), Until: at.Add(time.Hour)},
	}, {Time: at.Add(2 * time.Second), Pool: "ingest", QueueError: "refused", WorkersError: "timeout"}}
	if diff := cmp.Diff(want, all); diff != "" {
		t.Error(diff)
	}
}
