package scaler_test

import (
	"math"
	"testing"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

func TestQueueCapsTheWorkers(t *testing.T) {
	newRig(t, backlogPolicy(1, 30, 30), 2).reading(scaler.Queue{Ready: 9000, MaxWorkers: new(6)}).
		decides(6).because(scaler.RuleBacklog, scaler.LimitCap)
}

func TestBlindness(t *testing.T) {
	t.Run("holds the count, and the window starts over", func(t *testing.T) {
		r := newRig(t, backlogPolicy(1, 20, 10), 10).queue(100, 0).decides(10)
		r.unreadable().keeps(10, 15*time.Minute).because("", scaler.LimitBlind).says("keeping 10 because the queue cannot be read")
		r.queue(0, 0).keeps(10, 5*time.Minute-pollGap).decides(1)
	})
	t.Run("one lost poll does not put off scale-down", func(t *testing.T) {
		r := newRig(t, backlogPolicy(1, 30, 30), 10).queue(0, 0).keeps(10, 200*time.Second)
		r.unreadable().decides(10).queue(0, 0).keeps(10, 95*time.Second).decides(1)
	})
	t.Run("an unreadable target starts the window over too", func(t *testing.T) {
		r := newRig(t, backlogPolicy(1, 20, 10), 10).queue(100, 0).decides(10)
		r.seen.WorkersError = "timeout"
		r.keeps(-1, 15*time.Minute)
		r.seen.WorkersError = ""
		r.queue(0, 0).keeps(10, 5*time.Minute-pollGap).decides(1)
	})
	t.Run("a lower bound scales up and not down", func(t *testing.T) {
		r := newRig(t, withoutWindow(backlogPolicy(1, 20, 10)), 10).queue(10, 0)
		r.seen.QueueError = "the other queue is down"
		r.decides(10).because(scaler.RuleBacklog, scaler.LimitBlind)
		r.seen.Queue.Ready = 150
		r.decides(15)
	})
	withCPU := withoutWindow(scaler.Policy{Min: 2, Max: 6, BacklogPerWorker: 100, CPUPercent: 30})
	t.Run("CPU still scales up", func(t *testing.T) { newRig(t, withCPU, 3).unreadable().cpu(40).decides(4) })
	t.Run("unknown CPU holds", func(t *testing.T) { newRig(t, withCPU, 4).queue(0, 0).keeps(4, time.Hour) })
	t.Run("max still applies", func(t *testing.T) {
		newRig(t, withCPU, 10).queue(0, 0).decides(6).because(scaler.RuleBacklog, scaler.LimitMax)
	})
	t.Run("impossible readings are unknown", func(t *testing.T) {
		newRig(t, withCPU, 4).queue(0, 0).cpu(math.NaN()).decides(4).cpu(-1).decides(4).cpu(1).queue(-5, 0).decides(4)
	})
}

func TestDownWindow(t *testing.T) {
	t.Run("stops the flapping between 6 and 19", func(t *testing.T) {
		r := newRig(t, backlogPolicy(4, 30, 30), 6)
		for range 3 {
			r.queue(180, 0).passes(2*time.Minute).queue(570, 0).keeps(19, 2*time.Minute)
		}
		r.queue(180, 0).keeps(19, 5*time.Minute-pollGap).because(scaler.RuleBacklog, scaler.LimitWindow)
		if until := r.last.Steps[0].Until; !until.Equal(r.now) {
			t.Errorf("the window is said to end at %s, want %s", until, r.now)
		}
		r.decides(6)
	})
	t.Run("holds the first count seen", func(t *testing.T) {
		policy := scaler.Policy{Min: 2, Max: 6, BacklogPerWorker: 1, CPUPercent: 50}
		newRig(t, policy, 5).queue(0, 0).cpu(28).keeps(5, 5*time.Minute).decides(3)
	})
	t.Run("does not delay the next scale-up", func(t *testing.T) {
		newRig(t, backlogPolicy(1, 40, 10), 10).queue(50, 0).passes(5*time.Minute).decides(5).queue(200, 0).decides(20)
	})
	t.Run("never scales up", func(t *testing.T) {
		newRig(t, backlogPolicy(1, 40, 10), 0).hold(17, 17).queue(210, 0).decides(21).queue(140, 0).keeps(17, time.Minute)
	})
}

func TestWindowsTogether(t *testing.T) {
	type stretch struct {
		proposal int64
		seconds  int
	}
	for _, c := range []struct {
		name          string
		up, down      int
		current, want int
		history       []stretch
	}{
		{"down stops at the window's highest", 0, 180, 100, 5, []stretch{{3, 1080}, {4, 5}, {3, 55}, {5, 5}, {3, 60}}},
		{"the up window has no say going down", 300, 0, 100, 3, []stretch{{3, 1080}, {1, 5}, {3, 55}, {2, 5}, {3, 60}}},
		{"no window ignores history", 0, 0, 100, 3, []stretch{{3, 600}, {10, 5}, {3, 55}, {9, 5}, {3, 5}}},
		{"up stops at the window's lowest", 300, 0, 1, 5, []stretch{{100, 300}, {2, 5}, {100, 715}, {9, 5}, {100, 55}, {5, 5}, {100, 55}, {6, 5}, {100, 60}}},
		{"a rising proposal never scales down", 300, 300, 2, 2, []stretch{{3, 1020}, {1, 5}, {3, 180}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			policy := scaler.Policy{Max: 1000, BacklogPerWorker: 1, Tolerance: new(0.0), ScaleUpWindow: time.Duration(c.up) * time.Second, ScaleDownWindow: new(time.Duration(c.down) * time.Second)}
			r := newRig(t, policy, 0).hold(c.current, c.current)
			for _, s := range c.history {
				r.queue(s.proposal, 0).passes(time.Duration(s.seconds) * time.Second)
			}
			if got := *r.last.Replicas; got != c.want {
				t.Errorf("decided %d, want %d (%s)", got, c.want, r.last.Reason)
			}
		})
	}
}

func TestRateLimits(t *testing.T) {
	limited := func(up, down scaler.Rate) scaler.Policy {
		return withoutWindow(scaler.Policy{Max: 30, BacklogPerWorker: 30, MaxUpPerMinute: up, MaxDownPerMinute: down})
	}
	t.Run("the last step to zero obeys", func(t *testing.T) {
		r := newRig(t, limited(scaler.Rate{}, scaler.Rate{Workers: 1}), 5).queue(0, 0)
		for want := 4; want >= 0; want-- {
			r.keeps(want, time.Minute)
		}
	})
	t.Run("a percentage can leave zero, and rounds up", func(t *testing.T) {
		r := newRig(t, limited(scaler.Rate{Percent: 50}, scaler.Rate{}), 0).queue(900, 0)
		for _, want := range []int{1, 2, 3, 5, 8, 12} {
			r.keeps(want, time.Minute).because(scaler.RuleBacklog, scaler.LimitRate)
		}
	})
	t.Run("a decision counts as far as it was carried out", func(t *testing.T) {
		r := newRig(t, limited(scaler.Rate{Workers: 4}, scaler.Rate{}), 0).queue(900, 0)
		r.hold(2, 2).keeps(6, 2*time.Minute).hold(3, 3).keeps(6, 55*time.Second).decides(7)
	})
	t.Run("a change made by others uses no allowance", func(t *testing.T) {
		r := newRig(t, limited(scaler.Rate{Workers: 4}, scaler.Rate{}), 2).queue(60, 0).decides(2)
		r.hold(10, 10).queue(900, 0).decides(14)
	})
}

func TestTargetsHoldStopsScaleDownOnly(t *testing.T) {
	r := newRig(t, backlogPolicy(1, 30, 30), 10)
	r.workers.HoldDown = "rollout"
	r.queue(0, 0).keeps(10, 10*time.Minute).because(scaler.RuleBacklog, scaler.LimitHold).queue(600, 0).decides(20)
}

func TestFallback(t *testing.T) {
	policy := scaler.Policy{Max: 10, BacklogPerWorker: 5, Fallback: 2, FallbackAfter: new(30 * time.Second)}
	r := newRig(t, policy, 0).unreadable().keeps(0, 25*time.Second).queue(0, 0).decides(0)
	r.unreadable().keeps(0, 30*time.Second).decides(2).because("", scaler.LimitFallback)
	newRig(t, policy, 7).unreadable().keeps(7, time.Hour)
}

func TestBounds(t *testing.T) {
	newRig(t, backlogPolicy(3, 5, 30), 0).queue(0, 0).decides(3).because(scaler.RuleBacklog, scaler.LimitMin)
	newRig(t, backlogPolicy(1, 20, 30), 21).queue(630, 0).decides(20)

	r := newRig(t, withoutWindow(backlogPolicy(1, 30, 30)), 5)
	r.workers.Min, r.workers.Max = new(3), new(8)
	r.queue(9000, 0).decides(8).queue(0, 0).decides(3)
}

func TestOverrides(t *testing.T) {
	r := newRig(t, backlogPolicy(2, 30, 30), 5).queue(9000, 0)
	r.seen.Override = &scaler.Override{}
	r.keeps(5, time.Hour).because(scaler.RuleBacklog, scaler.LimitPause)

	r.seen.Override = &scaler.Override{Pin: new(0)}
	r.decides(2).because(scaler.RuleBacklog, scaler.LimitPin)
	r.seen.Override = &scaler.Override{Pin: new(12), Until: r.now.Add(time.Minute)}
	r.keeps(12, time.Minute).decides(30)

	r.seen.Override = &scaler.Override{Pin: new(3)}
	r.unreadable().decides(3)
}
