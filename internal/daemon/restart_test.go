package daemon_test

import (
	"bufio"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/store/journal"
	"github.com/qscaled/qscaled/internal/store/state"
	"github.com/qscaled/qscaled/scaler"
)

// twoMinutesIntoTheWindow leaves the pool at 20, three minutes from scaling down.
func twoMinutesIntoTheWindow(w *world, text string) *process {
	w.sites["ingest"].waiting(600)
	p := w.start(text)
	w.sites["ingest"].waiting(0)
	pass(2 * time.Minute)
	return p
}

func shrinksAfter(t *testing.T, ingest *site, wait time.Duration) {
	t.Helper()
	pass(wait - 3*time.Second)
	ingest.has(t, 20)
	pass(9 * time.Second)
	ingest.has(t, 4)
}

// whatACrashLeaves copies the state as it is on disk now.
func whatACrashLeaves(t *testing.T, p *process) string {
	t.Helper()
	dir := t.TempDir()
	synctest.Wait() // A copy is not atomic, so no save may be under way.
	if err := os.CopyFS(dir, os.DirFS(p.dir)); err != nil {
		t.Fatal(err)
	}
	p.stop()
	return dir
}

func TestDowntimeDoesNotCountTowardsTheWindow(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		p := twoMinutesIntoTheWindow(w, ingestPool)
		p.stop()
		pass(time.Hour)
		w.startIn(p.dir, ingestPool)
		shrinksAfter(t, ingest, 3*time.Minute)
	})
}

func TestCrashJustAfterNewDemandDoesNotShrinkEarly(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		p := twoMinutesIntoTheWindow(w, ingestPool)
		ingest.waiting(600)
		pass(2*time.Second + 100*time.Millisecond)
		dir := whatACrashLeaves(t, p)
		ingest.waiting(0)
		w.startIn(dir, ingestPool)
		shrinksAfter(t, ingest, 5*time.Minute)
	})
}

func TestRestartKeepsOverridesAndRepeatsNoAlert(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		ingest.set(func(c *conditions) { c.finishing = true })
		const text = ingestPool + `alert_age = "1m"`
		ingest.waiting(100)
		p := w.start(text)
		pass(2 * time.Minute)
		p.logged(1, "alert firing")
		p.override(&scaler.Override{Pin: new(7)})

		// The estimated age begins again from nothing, which must not pass for a recovery.
		p = w.startIn(whatACrashLeaves(t, p), text)
		pass(10 * time.Minute)
		ingest.has(t, 7)
		p.logged(0, "alert")
		ingest.waiting(0)
		pass(2 * time.Second)
		p.logged(1, "alert resolved")
	})
}

func TestCorruptStateIsSetAside(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		p := twoMinutesIntoTheWindow(w, ingestPool)
		p.stop()
		if err := os.Truncate(filepath.Join(p.dir, state.FileName), 40); err != nil {
			t.Fatal(err)
		}
		w.startIn(p.dir, ingestPool).logged(1, "set aside")
		shrinksAfter(t, ingest, 5*time.Minute)
	})
}

func TestUnwritableDiskNeverStopsScaling(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		// Permissions would not stop root, but a file where the directory should be does.
		dir := filepath.Join(t.TempDir(), "state")
		if err := os.WriteFile(dir, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		p := w.startIn(dir, ingestPool)
		pass(time.Minute)
		ingest.waiting(600)
		pass(time.Minute)
		ingest.has(t, 20)
		p.logged(1, "cannot write to state_dir")
		if p.Daemon.Daemon().StateError == "" {
			t.Error("the API does not show the failure")
		}

		if err := os.Remove(dir); err != nil {
			t.Fatal(err)
		}
		pass(10 * time.Second)
		p.logged(1, "can be written again")
	})
}

func TestJournalReplaysToTheSameDecisions(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		p := twoMinutesIntoTheWindow(w, ingestPool)
		p.override(&scaler.Override{Pin: new(9), Until: time.Now().Add(time.Minute)})
		pass(30 * time.Second)
		p.stop()
		pass(time.Hour)
		p = w.startIn(p.dir, ingestPool)
		pass(5 * time.Minute)
		p.stop()

		text, err := os.ReadFile(filepath.Join(p.dir, journal.FileName))
		if err != nil {
			t.Fatal(err)
		}
		c, _ := w.load(ingestPool, "")
		again, _ := scaler.New(c.Pools[0].Policy)
		observations, lines := journal.NewReader(strings.NewReader(string(text))), 0
		for scanner := bufio.NewScanner(strings.NewReader(string(text))); scanner.Scan(); lines++ {
			var recorded struct{ Decision scaler.Decision }
			seen, err := observations.Next()
			if err != nil || json.Unmarshal(scanner.Bytes(), &recorded) != nil {
				t.Fatalf("%v: %s", err, scanner.Text())
			}
			if d := again.Decide(seen); d.Reason != recorded.Decision.Reason || *d.Replicas != *recorded.Decision.Replicas {
				t.Fatalf("replay gives %q for %s", d.Reason, scanner.Text())
			}
		}
		if lines < 200 {
			t.Errorf("only %d lines", lines)
		}
	})
}

func TestReload(t *testing.T) {
	t.Run("an unchanged pool keeps its history", func(t *testing.T) {
		inWorld(t, func(t *testing.T, w *world, ingest *site) {
			p := twoMinutesIntoTheWindow(w, ingestPool)
			w.sites["other"].waiting(300)
			if err := w.reload(p, ingestPool+otherPool); err != nil {
				t.Fatal(err)
			}
			shrinksAfter(t, ingest, 3*time.Minute)
			w.sites["other"].has(t, 10)
		})
	})
	t.Run("a changed policy gets a whole window and keeps its override", func(t *testing.T) {
		inWorld(t, func(t *testing.T, w *world, ingest *site) {
			p := twoMinutesIntoTheWindow(w, ingestPool)
			p.override(&scaler.Override{Until: time.Now().Add(time.Minute)})
			if err := w.reload(p, ingestPool+`scale_down_window = "10m"`); err != nil || p.ingest().Override == nil {
				t.Fatalf("error %v, override %v", err, p.ingest().Override)
			}
			shrinksAfter(t, ingest, 10*time.Minute)
		})
	})
	t.Run("a bad file leaves the old configuration", func(t *testing.T) {
		inWorld(t, func(t *testing.T, w *world, ingest *site) {
			p := twoMinutesIntoTheWindow(w, ingestPool)
			if w.reload(p, ingestPool+"tolerant = 0") == nil || !strings.Contains(p.Daemon.Daemon().ReloadError, "pools.ingest.tolerant") {
				t.Fatalf("reload error: %q", p.Daemon.Daemon().ReloadError)
			}
			shrinksAfter(t, ingest, 3*time.Minute)
			if w.reload(p, ingestPool) != nil || p.Daemon.Daemon().ReloadError != "" {
				t.Error("a good file does not clear the error")
			}
		})
	})
	t.Run("a key that needs a restart is named until it is put back", func(t *testing.T) {
		inWorld(t, func(t *testing.T, w *world, _ *site) {
			p := w.start(ingestPool)
			err := p.Reload(func() (*config.Config, error) {
				moved, err := w.load(ingestPool, p.dir)
				moved.Listen = "127.0.0.1:1"
				return moved, err
			})
			if err != nil || strings.Join(p.Daemon.Daemon().RestartNeeded, ",") != "listen" {
				t.Fatalf("error %v, daemon %+v", err, p.Daemon.Daemon())
			}
			if err := w.reload(p, ingestPool); err != nil || p.Daemon.Daemon().RestartNeeded != nil {
				t.Errorf("error %v, daemon %+v", err, p.Daemon.Daemon())
			}
		})
	})
	t.Run("a removed pool is left alone", func(t *testing.T) {
		inWorld(t, func(t *testing.T, w *world, ingest *site) {
			p := twoMinutesIntoTheWindow(w, ingestPool+otherPool)
			if err := w.reload(p, otherPool); err != nil {
				t.Fatal(err)
			}
			before, _, _ := ingest.tally()
			pass(time.Hour)
			if after, _, _ := ingest.tally(); after != before {
				t.Error("it is still polled")
			}
			ingest.has(t, 20)
		})
	})
}

func TestPoolLeftOutOfARunKeepsItsPauseAndLosesItsAlerts(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		p := w.start(ingestPool + `alert_age = "10s"`)
		p.override(&scaler.Override{})
		ingest.waiting(600)
		pass(time.Minute)
		p.stop()
		without := w.startIn(p.dir, otherPool)
		without.logged(1, `"alert resolved" pool=ingest`)
		without.stop()
		w.startIn(p.dir, ingestPool)
		ingest.has(t, 4)
	})
}

func TestSecondDaemonLeavesTheFirstsStateAlone(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ *site) {
		first := w.start(ingestPool)
		second := w.startIn(first.dir, otherPool)
		pass(time.Minute)
		second.stop()
		second.logged(1, "another qscaled is using it")
		for _, name := range []string{state.FileName, journal.FileName} {
			if text, err := os.ReadFile(filepath.Join(first.dir, name)); err != nil || strings.Contains(string(text), `"other"`) {
				t.Errorf("%s: %v\n%s", name, err, text)
			}
		}
	})
}

const format1Pools = ingestPool + "max_up_per_minute = 100\n[pools.other]\nmin = 4\nmax = 30\ntarget_age = \"60s\"\nalert_age = \"10s\"\n"

// The fixture is a released format, saved under format1Pools two minutes into ingest's window. It must keep opening whole.
func TestStateFormat1(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		dir := t.TempDir()
		if err := os.CopyFS(dir, os.DirFS("testdata/format-1")); err != nil {
			t.Fatal(err)
		}
		ingest.resize(20)
		w.sites["other"].resize(12)
		w.sites["other"].set(func(c *conditions) { c.queue.Ready, c.queue.OldestAgeSeconds = 400, new(16.0) })
		p := w.startIn(dir, format1Pools)
		pass(time.Second)
		other, _ := p.Pool("other")
		if *other.Override.Pin != 12 || len(other.Alerts) != 1 || math.Round(*other.Decision.Learnt.ServiceSeconds) != 8 {
			t.Errorf("override %+v, alerts %+v, learnt %+v", other.Override, other.Alerts, other.Decision.Learnt)
		}
		p.logged(0, "\n")
		shrinksAfter(t, ingest, 3*time.Minute)
	})
}
