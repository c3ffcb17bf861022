package daemon_test

import (
	"errors"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/scaler"
)

const ttl = 15 * time.Second

func twoCopies(w *world, text string) (holder, standby *process) {
	w.lease = &memoryLease{}
	holder = w.start(text)
	pass(time.Second)
	return holder, w.start(text)
}

func (p *process) active() bool { return p.Daemon.Daemon().Role == api.RoleActive }

func TestOnlyTheHolderPollsAndTakesOverrides(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ *site) {
		holder, standby := twoCopies(w, ingestPool)
		pass(time.Hour)
		if !holder.active() || standby.active() || standby.ingest().Counters.Polls != 0 || standby.Ready() != nil {
			t.Errorf("holder %+v, standby %+v", holder.Daemon.Daemon(), standby.Daemon.Daemon())
		}
		if _, err := standby.SetOverride(t.Context(), "ingest", &scaler.Override{}, api.Author{}); !errors.Is(err, api.ErrStandby) {
			t.Errorf("a pause on the standby: %v", err)
		}
	})
}

func TestCutOffHolderStopsBeforeTheStandbyStarts(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ *site) {
		holder, standby := twoCopies(w, ingestPool)
		pass(time.Minute)
		holder.link.set(true, false)
		cutAt := time.Now()
		for !standby.active() {
			pass(50 * time.Millisecond)
			if holder.active() && standby.active() || time.Since(cutAt) > 2*ttl {
				t.Fatalf("after %s: holder active %t, standby active %t", time.Since(cutAt), holder.active(), standby.active())
			}
		}
		if holder.Ready() == nil {
			t.Error("a copy that cannot see the lease passes for ready")
		}
		polls := holder.ingest().Counters.Polls
		holder.link.set(false, false)
		pass(time.Hour)
		if holder.active() || holder.ingest().Counters.Polls != polls {
			t.Error("the old holder acts again")
		}
		holder.logged(1, "lost the lease")
	})
}

func TestLeaseThatRunsOutDuringAPollStopsItsWrite(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		w.lease = &memoryLease{}
		holder := w.start(ingestPool + `timeout = "1m"`)
		holder.link.set(true, false)
		ingest.set(func(c *conditions) { c.queue.Ready, c.duringTargetRead = 600, func() { <-time.After(ttl) } })
		pass(time.Minute)
		ingest.has(t, 4)
		holder.link.set(false, false)
		pass(ttl / 5)
		ingest.has(t, 20)
	})
}

func TestLostAnswerDoesNotLoseTheLease(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ *site) {
		holder, standby := twoCopies(w, ingestPool)
		holder.link.set(false, true)
		pass(ttl / 5)
		holder.link.set(false, false)
		pass(ttl / 5)
		if !holder.active() || standby.active() {
			t.Error("the lease changed hands")
		}
	})
}

func TestStoppingHandsOverAtOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ *site) {
		holder, standby := twoCopies(w, ingestPool)
		holder.stop()
		pass(ttl / 5)
		if !standby.active() || standby.ingest().Decision == nil {
			t.Error("the standby has not begun")
		}
	})
}

func TestHolderThatCannotReleaseDoesNotSayItStandsBy(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world, _ *site) {
		w.lease = &memoryLease{}
		p := w.start(ingestPool)
		p.link.set(true, false)
		p.stop()
		p.logged(1, "cannot release the lease")
		p.logged(0, "standing by")
	})
}

func TestFailoverUndoesNoPauseAndRepeatsNoAlert(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		ingest.set(func(c *conditions) { c.finishing = true })
		ingest.waiting(100)
		holder, standby := twoCopies(w, ingestPool+`alert_age = "1m"`)
		pass(2 * time.Minute)
		holder.logged(1, "alert firing")
		holder.override(&scaler.Override{})
		holder.link.set(true, false)
		ingest.waiting(600)
		pass(10 * time.Minute)
		if !standby.active() || len(standby.ingest().Alerts) != 1 {
			t.Fatalf("active %t, alerts %v", standby.active(), standby.ingest().Alerts)
		}
		ingest.has(t, 4)
		standby.logged(0, "alert")

		// Nor does the first copy's stale pause come back with it.
		standby.override(nil)
		holder.link.set(false, false)
		pass(ttl)
		standby.stop()
		pass(ttl)
		if !holder.active() || holder.ingest().Override != nil {
			t.Errorf("active %t, override %v", holder.active(), holder.ingest().Override)
		}
	})
}

func TestPauseThatCannotBeStoredIsRefused(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ *site) {
		holder, _ := twoCopies(w, ingestPool)
		holder.link.set(true, false)
		if _, err := holder.SetOverride(t.Context(), "ingest", &scaler.Override{}, api.Author{}); err == nil || holder.ingest().Override != nil {
			t.Error("the pause was accepted")
		}
	})
}

func TestPauseSurvivesAHolderThatLacksThePool(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ *site) {
		w.lease = &memoryLease{}
		first := w.start(ingestPool)
		first.override(&scaler.Override{})
		first.stop()
		w.start(otherPool).stop()
		if w.start(ingestPool).ingest().Override == nil {
			t.Error("the pause was lost")
		}
	})
}

func TestWindowsSurviveARestartOnlyIfNobodyElseDecided(t *testing.T) {
	for name, othersDecided := range map[string]bool{"alone": false, "after another copy": true} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world, ingest *site) {
				w.lease = &memoryLease{}
				first, wait := twoMinutesIntoTheWindow(w, ingestPool), 3*time.Minute
				if first.stop(); othersDecided {
					w.start(ingestPool).stop()
					wait = 5 * time.Minute
				}
				w.startIn(first.dir, ingestPool)
				shrinksAfter(t, ingest, wait)
			})
		})
	}
}

func TestAStandbyInTheHoldersDirectoryStartsItsWindowsAfresh(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		w.lease = &memoryLease{}
		first := twoMinutesIntoTheWindow(w, ingestPool)
		w.startIn(first.dir, ingestPool)
		pass(30 * time.Second)
		first.stop()
		shrinksAfter(t, ingest, 5*time.Minute)
	})
}

func TestCorruptLeaseIsWaitedOutAndReplaced(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ *site) {
		w.lease = &memoryLease{record: "\x00\x00", version: 7}
		p := w.start(ingestPool)
		pass(ttl - time.Second)
		if p.active() {
			t.Error("taken too soon")
		}
		pass(ttl / 5)
		if !p.active() {
			t.Error("never taken")
		}
	})
}

func TestResumeDoesNothingUntilItIsStored(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		holder, _ := twoCopies(w, ingestPool)
		holder.override(&scaler.Override{})
		ingest.waiting(600)
		w.lease.mu.Lock()
		holder.link.cut, holder.link.duringSwap = true, func() { <-time.After(3 * time.Second) }
		w.lease.mu.Unlock()
		if _, err := holder.SetOverride(t.Context(), "ingest", nil, api.Author{}); err == nil {
			t.Error("the resume was accepted")
		}
		ingest.has(t, 4)
	})
}

func TestPauseSurvives(t *testing.T) {
	for name, mishap := range map[string]func(w *world, holder *process){
		"the holder reloading without the pool": func(w *world, holder *process) { _ = w.reload(holder, otherPool) },
		"a corrupt record":                      func(w *world, _ *process) { w.lease.overwrite("{") },
		"a corrupt record and a dead holder": func(w *world, holder *process) {
			holder.link.set(true, false)
			w.lease.overwrite("{")
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world, ingest *site) {
				holder, standby := twoCopies(w, ingestPool+otherPool)
				holder.override(&scaler.Override{})
				ingest.waiting(600)
				pass(ttl)
				mishap(w, holder)
				pass(ttl / 2)
				holder.stop()
				if pass(2 * ttl); !standby.active() {
					t.Error("the standby did not take over")
				}
				ingest.has(t, 4)
			})
		})
	}
}

func (m *memoryLease) overwrite(record string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.record = record
	m.version++
}

func TestFreshWindowsResolveNoAlert(t *testing.T) {
	for alert, cause := range map[string]func(*conditions){
		"blocked": func(c *conditions) { c.workers = scaler.Workers{Desired: 20, Ready: 20, HoldDown: "a failed rollout"} },
		"at_max":  func(c *conditions) { c.queue.Ready = 50_000 },
	} {
		t.Run(alert, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world, ingest *site) {
				ingest.set(cause)
				holder, standby := twoCopies(w, ingestPool+`scale_up_window = "30s"`)
				pass(8 * time.Minute)
				holder.logged(1, "alert="+alert)
				holder.stop()
				pass(8 * time.Minute)
				standby.logged(0, "alert="+alert)
			})
		})
	}
}

func TestLeaseThatCannotBeUsedRaisesAnAlert(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ *site) {
		holder, _ := twoCopies(w, ingestPool)
		holder.link.set(true, false)
		pass(time.Minute - time.Second)
		holder.logged(0, "alert")
		pass(time.Hour)
		holder.logged(1, `"alert firing" pool=* alert=blocked`)
		holder.link.set(false, false)
		pass(ttl)
		holder.logged(1, `"alert resolved" pool=* alert=blocked`)
	})
}
