package daemon_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/scaler"
)

func TestPoolRisesAndReturnsWhenTheWindowEnds(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		p := w.start(ingestPool)
		ingest.waiting(50_000)
		pass(2 * time.Second)
		ingest.has(t, 30)
		ingest.waiting(0)
		pass(5*time.Minute - time.Second)
		ingest.has(t, 30)
		pass(time.Second)
		ingest.has(t, 4)

		pass(time.Hour)
		p.logged(2, "\n")
		p.logged(2, "msg=scaled")
		if c := p.ingest().Counters; c.ScaleUps != 1 || c.ScaleDowns != 1 || c.MissedPolls != 0 || c.OutsideChanges != 0 {
			t.Errorf("counters: %+v", c)
		}
	})
}

func TestStoppingLeavesTheWorkers(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		ingest.waiting(600)
		p := w.start(ingestPool)
		ingest.set(func(c *conditions) { c.queueHangs = true })
		pass(3 * time.Second)
		began := time.Now()
		p.stop()
		if took := time.Since(began); took > 0 {
			t.Errorf("stopping waited %s for a call that hangs", took)
		}
		ingest.has(t, 20)
		p.logged(0, "cannot read")
	})
}

func TestOnePoolsFaultNeverDelaysAnother(t *testing.T) {
	for name, fault := range map[string]func(*conditions){
		"hang":  func(c *conditions) { c.queueHangs = true },
		"panic": func(c *conditions) { c.queuePanics = true },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world, ingest *site) {
				w.sites["other"].set(fault)
				p := w.start(ingestPool + otherPool)
				pass(time.Minute)
				ingest.waiting(600)
				pass(2 * time.Second)
				ingest.has(t, 20)
				if c := p.ingest().Counters; c.Polls != 32 || c.MissedPolls != 0 || p.Healthy() != nil || p.Ready() != nil {
					t.Errorf("counters %+v, health %v, readiness %v", c, p.Healthy(), p.Ready())
				}
			})
		})
	}
}

func TestEndsThatAreDownAtStartAreRetried(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		down := errors.New("dial redis://user:hunter2@host: refused")
		ingest.set(func(c *conditions) { c.queue.Ready, c.queueErr, c.targetErr = 600, down, down })
		p := w.start(ingestPool)
		pass(59 * time.Second)
		p.logged(0, "alert firing")
		pass(10 * time.Minute)
		ingest.set(func(c *conditions) { c.queueErr, c.targetErr = nil, nil })
		pass(2 * time.Second)
		ingest.has(t, 20)
		for _, once := range []string{"cannot read the queue", "cannot read the target", `"alert firing" pool=ingest alert=blind`, `"alert resolved" pool=ingest alert=blind`} {
			p.logged(1, once)
		}
		p.logged(0, "hunter2")
	})
}

func TestTargetIsReadSeldomButAlwaysBeforeAWrite(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		w.start(ingestPool)
		pass(time.Minute)
		if queueReads, targetReads, _ := ingest.tally(); queueReads != 31 || targetReads != 11 {
			t.Errorf("%d reads of the queue and %d of the target, want 31 and 11", queueReads, targetReads)
		}
		// On the stale count of 4, writing 20 would be a scale-up. It is really a scale-down in a rollout.
		ingest.set(func(c *conditions) {
			c.queue.Ready, c.workers = 600, scaler.Workers{Desired: 25, Ready: 25, HoldDown: "rollout"}
		})
		pass(2 * time.Second)
		ingest.has(t, 25)
	})
}

func TestDryRunWritesNothingAndSaysSoOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		ingest.waiting(600)
		p := w.start(ingestPool + "dry_run = true")
		pass(5 * time.Minute)
		ingest.has(t, 4)
		p.logged(1, "would scale")
		p.logged(0, "alert=blocked")
	})
}

func TestBlockedChangeIsRetriedAndAlertsAfterTwoMinutes(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		ingest.set(func(c *conditions) {
			c.queue.Ready, c.scaleErr = 600, fmt.Errorf("%w by a deployment", scaler.ErrBlocked)
		})
		p := w.start(ingestPool)
		pass(119 * time.Second)
		p.logged(1, "\n")
		p.logged(0, "level=WARN")
		pass(time.Second)
		if alerts := p.ingest().Alerts; len(alerts) != 1 || alerts[0].Name != api.AlertBlocked || !strings.Contains(alerts[0].Message, "by a deployment") {
			t.Fatalf("alerts: %+v", alerts)
		}
		ingest.set(func(c *conditions) { c.scaleErr = nil })
		pass(2 * time.Second)
		ingest.has(t, 20)
		p.logged(1, `"alert resolved" pool=ingest alert=blocked`)
	})
}

func TestChangeMadeByAFailedScaleIsReportedOnce(t *testing.T) {
	for name, c := range map[string]struct {
		err                error
		ready              int64
		left               int
		wantUps, wantDowns int64
	}{
		"blocked part of the way down": {scaler.ErrBlocked, 0, 7, 0, 1},
		"blocked part of the way up":   {scaler.ErrBlocked, 600, 15, 1, 0},
		"answer lost":                  {context.DeadlineExceeded, 600, 20, 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world, ingest *site) {
				ingest.resize(10)
				ingest.set(func(now *conditions) { now.queue.Ready, now.scaleErr, now.leftByFailedScale = c.ready, c.err, c.left })
				p := w.start(ingestPool)
				pass(6 * time.Minute)

				p.logged(1, "msg=scaled")
				p.logged(1, fmt.Sprintf("msg=scaled pool=ingest from=10 to=%d", c.left))
				if got := p.ingest().Counters; got.ScaleUps != c.wantUps || got.ScaleDowns != c.wantDowns || got.OutsideChanges != 0 {
					t.Errorf("counters are %+v", got)
				}
				history, _ := p.History("ingest", api.Last(time.Hour, time.Now()))
				if got := history.Changes; len(got) != 1 || got[0].From != 10 || got[0].To != c.left || got[0].Outside || got[0].Reason == "" {
					t.Errorf("changes are %+v", got)
				}
			})
		})
	}
}

func TestTargetsHoldIsABlockOnlyAboveMin(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		ingest.set(func(c *conditions) { c.workers.HoldDown = "a failed rollout" })
		p := w.start(ingestPool)
		pass(10 * time.Minute)
		p.logged(0, "alert=blocked")
		ingest.resize(10)
		pass(3 * time.Minute)
		p.logged(1, "alert=blocked")
	})
}

func TestAgeAlertWorksOnAQueueThatGivesNoAge(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		p := w.start(ingestPool + `alert_age = "1m"`)
		for i := range 300 {
			ingest.waiting(int64(2 + i%3))
			pass(2 * time.Second)
		}
		p.logged(0, "old_message")
		ingest.waiting(100)
		pass(70 * time.Second)
		p.logged(1, "has waited an estimated")
		ingest.waiting(0)
		pass(2 * time.Second)
		p.logged(2, "old_message")
	})
}

func TestOutsideChangesAreCorrectedAndNamed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		ingest.waiting(600)
		p := w.start(ingestPool)
		for _, count := range []int{4, 28, 10} {
			pass(time.Minute)
			ingest.resize(count)
			pass(6 * time.Second)
			ingest.has(t, 20)
		}
		p.logged(2, "something other than qscaled changed the count")
		p.logged(1, "keeps changing the count")
		if got := p.ingest().Counters.OutsideChanges; got != 3 {
			t.Errorf("%d outside changes, want 3", got)
		}
	})
}

func TestWritesThatAreUndoneAtOnceAreNoticed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		ingest.waiting(600)
		p := w.start(ingestPool)
		for range 6 {
			ingest.resize(4)
			pass(2 * time.Second)
		}
		p.logged(1, "keeps changing the count")
	})
}

func TestOverrides(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		p := w.start(ingestPool)
		p.override(&scaler.Override{})
		ingest.waiting(600)
		pass(time.Hour)
		ingest.has(t, 4)

		p.override(&scaler.Override{Pin: new(9), Until: time.Now().Add(2 * time.Hour)})
		ingest.has(t, 9)
		pass(2*time.Hour - time.Second)
		ingest.has(t, 9)
		pass(2 * time.Second)
		ingest.has(t, 20)

		if _, err := p.SetOverride(t.Context(), "ingest", &scaler.Override{Pin: new(31)}, api.Author{}); !errors.Is(err, api.ErrBadOverride) {
			t.Errorf("a pin above max: %v", err)
		}
		if _, err := p.SetOverride(t.Context(), "injest", nil, api.Author{}); !errors.Is(err, api.ErrNoPool) || !strings.Contains(err.Error(), `"ingest"`) {
			t.Errorf("a misspelt pool: %v", err)
		}
	})
}

func TestPauseStopsAWriteThatWasAlreadyDecided(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, ingest *site) {
		p := w.start(ingestPool)
		reading, paused := make(chan struct{}), make(chan struct{})
		ingest.set(func(c *conditions) {
			c.queue.Ready, c.duringTargetRead = 600, func() { close(reading); <-paused }
		})
		<-reading
		if _, err := p.SetOverride(t.Context(), "ingest", &scaler.Override{}, api.Author{}); err != nil {
			t.Error(err)
		}
		close(paused)
		pass(time.Minute)
		ingest.has(t, 4)
	})
}

func TestNoScaleDownOnACPUReadingThatHasSinceChanged(t *testing.T) {
	for want, cpu := range map[int]*float64{20: nil, 30: new(200.0)} {
		inWorld(t, func(t *testing.T, w *world, ingest *site) {
			ingest.set(func(c *conditions) { c.workers = scaler.Workers{Desired: 20, Ready: 20, CPUPercent: new(5.0)} })
			w.start(ingestPool + "cpu_percent = 70\nscale_down_window = \"62s\"")
			pass(61 * time.Second)
			ingest.set(func(c *conditions) { c.workers.CPUPercent = cpu })
			pass(time.Second)
			ingest.has(t, want)
		})
	}
}
