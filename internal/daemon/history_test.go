package daemon_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.etcd.io/bbolt"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/store/history"
	"github.com/qscaled/qscaled/internal/store/state"
	"github.com/qscaled/qscaled/scaler"
)

func (p *process) events(pool string) []api.Event {
	p.t.Helper()
	events, err := p.Events(p.t.Context(), api.Choice{Name: pool}, api.Last(24*time.Hour, time.Now()))
	if err != nil {
		p.t.Fatal(err)
	}
	return events
}

func (p *process) happened(want ...string) {
	p.t.Helper()
	var got []string
	for _, e := range p.events("") {
		text := strings.Join(strings.Fields(fmt.Sprint(e.Kind, " ", e.Action, " ", e.Alert, " ", e.Status, " ", e.By, " ", e.Reason)), " ")
		if e.Kind == api.EventScaled {
			text += fmt.Sprintf(" %d to %d", *e.From, *e.To) + map[bool]string{true: " outside"}[e.Outside]
		}
		got = append(got, text)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		p.t.Fatal(diff)
	}
}

func (p *process) points() []api.Point {
	p.t.Helper()
	past, err := p.History("ingest", api.Last(time.Hour, time.Now()))
	if err != nil {
		p.t.Fatal(err)
	}
	return past.Points
}

func TestEveryKindOfEventSurvivesACrash(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		ingest.set(func(c *conditions) { c.finishing = true })
		const text = ingestPool + `alert_age = "1m"`
		p := w.start(text)
		ingest.set(func(c *conditions) { c.queue.Ready, c.queue.OldestAgeSeconds = 600, new(70.0) })
		pass(time.Minute)
		p.override(&scaler.Override{Until: time.Now().Add(time.Minute)})
		ingest.resize(21)
		pass(2 * time.Minute)
		_, _ = w.reload(p, "nonsense"), w.reload(p, text+"\n"+otherPool)
		pass(time.Second)
		if _, err := p.SetOverride(t.Context(), "ingest", &scaler.Override{Pin: new(21)}, api.Author{By: "root", Reason: "sale"}); err != nil {
			t.Fatal(err)
		}
		dir := whatACrashLeaves(t, p)
		pass(time.Second)

		p = w.startIn(dir, text)
		p.happened("start", "scaled 4 to 20", "alert old_message firing", "override pause", "scaled 20 to 21 outside",
			"override expire qscaled", "reload refused", "reload applied", "override pin root sale", "start")
		events := p.events("ingest")
		if r := events[1].Readings; *r.Ready != 600 || *r.OldestAgeSeconds != 70 || *r.WorkersReady != 4 || !strings.Contains(events[1].Message, "600 waiting") {
			t.Errorf("%+v with %+v", events[1], r)
		}
		if !strings.HasSuffix(events[7].Message, "added other") || events[8].Message != "pinned at 21 by root: sale" {
			t.Errorf("%q and %q", events[7].Message, events[8].Message)
		}
		if _, err := p.Events(t.Context(), api.Choice{Name: "injest"}, api.Last(time.Hour, time.Now())); !errors.Is(err, api.ErrNoPool) {
			t.Errorf("a misspelt pool: %v", err)
		}
	})
}

func TestFiguresAndCounters(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		const text = "[pools.ingest]\nmin = 4\nmax = 4\ntarget_age = \"60s\"\n"
		p := w.start(text)
		for _, c := range []conditions{
			{queue: scaler.Queue{Ready: 9, OldestAgeSeconds: new(10.0)}},
			{queue: scaler.Queue{Ready: 9, OldestAgeSeconds: new(90.0)}},
			{queueErr: errors.New("down")},
		} {
			ingest.set(func(now *conditions) { now.queue, now.queueErr = c.queue, c.queueErr })
			pass(time.Minute)
		}
		if c := p.ingest().Counters; c.WorkerSeconds != 4*180 || math.Abs(c.OverTargetSeconds-60) > 2 {
			t.Errorf("%+v", c)
		}
		before := p.points()
		dir := whatACrashLeaves(t, p)
		pass(10 * time.Minute)
		after := w.startIn(dir, text).points()
		if diff := cmp.Diff(before[:len(before)-2], after[:len(before)-2]); diff != "" || len(before) < 36 || len(after) > len(before)+1 {
			t.Errorf("%d points became %d: %s", len(before), len(after), diff)
		}
	})
}

func TestCorruptStoreCostsNoPauseAndNoWorkers(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		p := twoMinutesIntoTheWindow(w, ingestPool)
		p.override(&scaler.Override{Until: time.Now().Add(time.Minute)})
		dir := whatACrashLeaves(t, p)
		// Only the two header pages are left, so the windows are lost wherever they lay.
		if err := os.Truncate(filepath.Join(dir, history.FileName), 4096); err != nil {
			t.Fatal(err)
		}
		p = w.startIn(dir, ingestPool)
		// The first write may have to wait for the failed read to let go of the file.
		pass(2 * time.Second)
		if p.ingest().Override == nil || !strings.Contains(p.Daemon.Daemon().StateError, "history.db.corrupt-") {
			t.Errorf("override %v, error %q", p.ingest().Override, p.Daemon.Daemon().StateError)
		}
		p.logged(1, "cannot read the pools' windows")
		shrinksAfter(t, ingest, 5*time.Minute-2*time.Second)
		p.happened("start", "override expire qscaled", "scaled 20 to 4")
	})
}

func TestLockedStoreKeepsTheWindowsInTheStateFile(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		p := twoMinutesIntoTheWindow(w, ingestPool)
		other, err := bbolt.Open(filepath.Join(p.dir, history.FileName), 0o600, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = other.Close() }()
		ingest.waiting(600)
		pass(20 * time.Second)
		if warning, err := p.SetOverride(t.Context(), "ingest", &scaler.Override{Until: time.Now().Add(time.Minute)}, api.Author{}); err != nil || warning != "" {
			t.Errorf("%v, %q", err, warning)
		}
		p.logged(1, "locked by another process")
		dir := whatACrashLeaves(t, p)
		ingest.waiting(0)
		if p = w.startIn(dir, ingestPool); p.ingest().Override == nil {
			t.Error("the pause is lost")
		}
		shrinksAfter(t, ingest, 5*time.Minute)
	})
}

func TestHistoryOffStillKeepsWindowsAndTheLastHour(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		p := twoMinutesIntoTheWindow(w, "history_days = 0\n"+ingestPool)
		if len(p.points()) < 24 {
			t.Errorf("%d points", len(p.points()))
		}
		p = w.startIn(whatACrashLeaves(t, p), ingestPool)
		p.happened("start")
		shrinksAfter(t, ingest, 3*time.Minute)
	})
}

func TestCleanStopLeavesEverythingForAnOlderRelease(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ *site) {
		p := twoMinutesIntoTheWindow(w, ingestPool)
		p.stop()
		if saved, err := state.Load(p.dir); err != nil || saved.Version != 1 || saved.ScalersInStore || saved.Pools["ingest"].History == nil {
			t.Errorf("%+v, %v", saved, err)
		}
	})
}

func TestCopiesThatShareADirectoryShareTheHistory(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		w.lease = &memoryLease{}
		first := w.start(ingestPool)
		pass(time.Second)
		second := w.startIn(first.dir, ingestPool)
		ingest.waiting(300)
		pass(time.Minute)
		first.stop()
		ingest.waiting(600)
		pass(time.Minute)
		second.happened("start", "start", "start", "scaled 4 to 10", "start", "scaled 10 to 20")
		if points := second.points(); len(points) < 20 || second.Daemon.Daemon().StateError != "" {
			t.Errorf("%d points, error %q", len(points), second.Daemon.Daemon().StateError)
		}
	})
}

func TestDryRunInAnotherDaemonsDirectoryKeepsToItself(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		ingest.waiting(600)
		acting := w.start(ingestPool)
		pass(time.Minute)
		dry := w.startIn(acting.dir, ingestPool+"dry_run = true")
		pass(time.Minute)
		acting.happened("start", "scaled 4 to 20")
		dry.happened("start")
	})
}

// The fixture is what a crash left of a daemon with a store, two hours after it began and two minutes into
// the window of ingest. It must keep opening whole.
func TestStoreFormat1(t *testing.T) {
	const fixture = "testdata/store-1"
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		dir := t.TempDir()
		if err := os.CopyFS(dir, os.DirFS(fixture)); err != nil {
			t.Fatal(err)
		}
		pass(4 * time.Hour)
		ingest.resize(20)
		w.sites["other"].resize(12)
		p := w.startIn(dir, ingestPool+otherPool)
		p.happened("start", "override pin root sale", "scaled 4 to 12", "scaled 4 to 20", "start")
		past, _ := p.History("ingest", api.Last(4*time.Hour, time.Now()))
		if past.Error != "" || *past.Points[0].WorkersDesired != 4 || !slices.ContainsFunc(past.Points, func(p api.Point) bool { return *p.Ready == 600 }) {
			t.Errorf("%d points, error %q", len(past.Points), past.Error)
		}
		if other, _ := p.Pool("other"); *other.Override.Pin != 12 {
			t.Errorf("%+v", other.Override)
		}
		shrinksAfter(t, ingest, 3*time.Minute)
	})
}
