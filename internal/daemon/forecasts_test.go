package daemon_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/store/history"
	"github.com/qscaled/qscaled/internal/store/state"
	"github.com/qscaled/qscaled/scaler"
)

const (
	timedPool   = "[pools.ingest]\nmin = 0\nmax = 30\ntarget_age = \"30s\"\nconcurrency = 1\n"
	quietDaemon = "journal_mib = 0\n"
)

// runTimer sends a batch every two minutes, so many times. Each worker takes a message a second.
func runTimer(s *site, batches int) {
	var completed int64
	for second := range batches * 120 {
		s.set(func(c *conditions) {
			if second == 0 && c.queue.CompletedTotal != nil {
				completed = *c.queue.CompletedTotal
			}
			completed += *c.queue.InFlight
			if second%120 == 20 {
				c.queue.Ready += 200
			}
			taken := min(c.queue.Ready, int64(c.workers.Ready))
			c.queue.Ready, c.queue.InFlight, c.queue.CompletedTotal = c.queue.Ready-taken, &taken, new(completed)
		})
		pass(time.Second)
	}
}

func (p *process) knowsTheTimer(want bool) {
	p.t.Helper()
	pass(10 * time.Second)
	outlook := p.ingest().Outlook
	if outlook == nil || want != slices.ContainsFunc(outlook.Patterns, func(p scaler.Pattern) bool { return p.Trusted && p.PeriodSeconds == 120 }) {
		p.t.Fatalf("%+v\n%s", outlook, p.log)
	}
}

func storedForecasts(t *testing.T, dir string) map[string]string {
	t.Helper()
	records := map[string]string{}
	if err := history.NewStore(dir, 0).Forecasts(func(pool string, record []byte) { records[pool] = string(record) }); err != nil {
		t.Fatal(err)
	}
	return records
}

// The fixture is the store as a clean stop left it, after runTimer had sent five batches to timedPool. It must keep opening whole.
const forecastFixture = "testdata/forecast-1"

// withTheTimerLearnt returns a directory that holds the fixture.
func withTheTimerLearnt(t *testing.T) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(forecastFixture)); err != nil {
		t.Fatal(err)
	}
	pass(10 * time.Minute)
	return dir
}

func TestANewPatternSurvivesACrashAndAFailover(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		const text = quietDaemon + "history_days = 0\n" + timedPool
		w.lease = &memoryLease{}
		first := w.start(text)
		pass(time.Second)
		second := w.startIn(first.dir, text)
		first.knowsTheTimer(false)
		runTimer(ingest, 7)
		first.knowsTheTimer(true)
		if !slices.ContainsFunc(first.points(), func(p api.Point) bool {
			return p.ForecastWorkers != nil && *p.ForecastWorkers > 1 && *p.ExpectedPerSecond > 1
		}) {
			t.Error("the history shows no forecast")
		}
		if len(first.Outlook("ingest", time.Hour).Ahead) == 0 || first.Pools()[0].Outlook != nil || second.ingest().Outlook != nil {
			t.Error("only the holder has an outlook, and only for one pool at a time")
		}

		first.link.set(true, false)
		pass(20 * time.Second)
		second.knowsTheTimer(true)

		first.stop()
		dir := whatACrashLeaves(t, second)
		w.startIn(dir, text).knowsTheTimer(true)
	})
}

func TestWhatKeepsAForecast(t *testing.T) {
	for _, name := range []string{"reload", "restart"} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world, _ *site) {
				change := changes[name]
				p := w.startIn(withTheTimerLearnt(t), timedPool)
				p.knowsTheTimer(true)
				for _, more := range []string{`labels.team = "mail"`, `forecast = "observe"`, "tolerance = 0.2"} {
					p = change(w, p, timedPool+more)
					p.knowsTheTimer(true)
				}
				w.jobs = map[string]job{"ingest": {site: "other"}}
				p = change(w, p, timedPool)
				p.knowsTheTimer(false)
				w.startIn(whatACrashLeaves(t, p), timedPool).knowsTheTimer(false)
			})
		})
	}
}

func TestSkippedPoolKeepsItsForecast(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ *site) {
		teams := t.TempDir()
		main := fmt.Sprintf("include = [%q]\n", teamFile(t, teams, "team", "oops")) + otherPool
		p := w.startIn(withTheTimerLearnt(t), main)
		pass(10 * time.Second)
		p.stop()
		p = w.startIn(p.dir, main)
		teamFile(t, teams, "team", timedPool)
		changes["reload"](w, p, main).knowsTheTimer(true)
	})
}

func TestDiscoveredPoolKeepsItsForecast(t *testing.T) {
	onPlatform(t, func(t *testing.T, w *world, ingest *site) {
		const declared = "ingest min=0 target_age=30s concurrency=1"
		w.platform.declare(declared, "other")
		p := w.start(quietDaemon + discovering)
		runTimer(ingest, 7)
		w.platform.declare("other")
		pass(time.Minute)
		p.runs("other")
		w.platform.declare(declared, "other")
		p.knowsTheTimer(true)

		w.platform.fail(errNoLeader)
		p = w.startIn(whatACrashLeaves(t, p), discovering)
		pass(10 * time.Second)
		p = w.startIn(whatACrashLeaves(t, p), discovering)
		w.platform.fail(nil)
		pass(time.Minute)
		p.knowsTheTimer(true)
	})
}

func TestAForecastIsSavedAgainAfterACorruptStore(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ *site) {
		p := w.startIn(withTheTimerLearnt(t), timedPool)
		p.knowsTheTimer(true)
		if err := os.WriteFile(filepath.Join(p.dir, history.FileName), []byte("not a database"), 0o600); err != nil {
			t.Fatal(err)
		}
		pass(10 * time.Second)
		p.logged(1, "the history starts afresh")
		w.startIn(whatACrashLeaves(t, p), timedPool).knowsTheTimer(true)
	})
}

func TestAForecastIsDeletedWithItsPoolOrWhenTurnedOff(t *testing.T) {
	for _, text := range []string{otherPool, timedPool + `forecast = "off"`} {
		inWorld(t, func(t *testing.T, w *world, _ *site) {
			p := changes["reload"](w, w.startIn(withTheTimerLearnt(t), timedPool), text)
			pass(time.Second)
			if left := storedForecasts(t, whatACrashLeaves(t, p)); len(left) != 0 {
				t.Error(left)
			}
		})
	}
}

func TestALockedStoreDoesNotCostTheForecast(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ *site) {
		dir := withTheTimerLearnt(t)
		other, err := bbolt.Open(filepath.Join(dir, history.FileName), 0o600, nil)
		if err != nil {
			t.Fatal(err)
		}
		p := w.startIn(dir, timedPool)
		p.knowsTheTimer(false)
		if err := other.Close(); err != nil {
			t.Fatal(err)
		}
		p.knowsTheTimer(true)
	})
}

func TestForecastsAreSavedInTurnAndAtAStop(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ *site) {
		text := timedPool + "interval = \"1m\"\n"
		p := w.start(quietDaemon + text + strings.Replace(text, "ingest", "other", 1))
		pass(time.Minute)
		before := storedForecasts(t, p.dir)
		rewritten := func(want string) {
			t.Helper()
			now, got := storedForecasts(t, p.dir), ""
			for _, name := range []string{"ingest", "other"} {
				if now[name] != before[name] {
					got += name + " "
				}
			}
			if before = now; got != want {
				t.Fatalf("rewritten: %q, want %q", got, want)
			}
		}
		for _, want := range []string{"other ", "ingest "} {
			pass(15 * time.Minute)
			rewritten(want)
		}
		pass(2 * time.Minute)
		p.stop()
		rewritten("ingest other ")
		if saved, err := state.Load(p.dir); err != nil || strings.Contains(string(saved.Pools["ingest"].History), `"forecast"`) {
			t.Errorf("%v, %s", err, saved.Pools["ingest"].History)
		}
	})
}
