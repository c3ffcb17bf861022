package scaler_test

import (
	"math"
	"testing"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

func TestTheIncident(t *testing.T) {
	r := newRig(t, scaler.Policy{Min: 4, Max: 30, BacklogPerWorker: 30, CPUPercent: 70}, 4).cpu(11)
	r.queue(110, 4).decides(4)
	r.queue(50_000, 4).decides(30).because(scaler.RuleBacklog, scaler.LimitMax).
		says("50,000 waiting is 12,500 per worker (target 30): wants 1,667, limited to max 30")
}

func TestCPUAloneMissesTheIncident(t *testing.T) {
	newRig(t, scaler.Policy{Min: 4, Max: 30, CPUPercent: 70}, 4).cpu(11).queue(50_000, 4).keeps(4, time.Hour)
}

func TestBacklogRule(t *testing.T) {
	for _, c := range []struct {
		name                 string
		perWorker, tolerance float64
		waiting              int64
		desired, ready, want int
	}{
		{"rounds up", 2222, 0.1, 8600, 3, 3, 4},
		{"an exact multiple is not rounded up", 2150, 0.1, 8600, 3, 3, 4},
		{"just under a multiple", 2867, 0.1, 8600, 5, 5, 3},
		{"a whole quotient", 5, 0.1, 65, 3, 3, 13},
		{"decimals are exact", 0.7, 0, 21, 1, 1, 30},
		{"one message wakes a pool", 100, 0.1, 1, 0, 0, 1},
		{"tolerance does not keep a pool at zero", 1000, 0.1, 1000, 0, 0, 1},
		{"slightly under target", 2200, 0.1, 8600, 4, 4, 4},
		{"on the upper edge of tolerance", 30, 0.1, 330, 10, 10, 10},
		{"on the lower edge of tolerance", 30, 0.1, 270, 10, 10, 10},
		{"past the upper edge", 30, 0.1, 331, 10, 10, 12},
		{"just outside a small tolerance", 5000, 0.01, 20208, 4, 4, 5},
		{"starting workers count as asked for", 30, 0.1, 300, 10, 2, 10},
		{"past 32 bits", 0.1, 0.1, 214_748_365, 50, 50, 50},
		{"past 64 bits", 1e-300, 0.1, math.MaxInt64, 1, 1, 50},
	} {
		t.Run(c.name, func(t *testing.T) {
			policy := withoutWindow(backlogPolicy(0, 50, c.perWorker))
			policy.Tolerance = &c.tolerance
			newRig(t, policy, 0).hold(c.desired, c.ready).queue(c.waiting, 0).keeps(c.want, time.Minute)
		})
	}
}

func TestPausedQueueAsksForNoWorkers(t *testing.T) {
	newRig(t, backlogPolicy(1, 30, 30), 1).reading(scaler.Queue{Ready: 9000, Paused: true}).keeps(1, time.Minute).
		says("the queue is paused: wants 0, held at 1 for another 4m5s by the 5m scale-down window")
}

func TestBusyRule(t *testing.T) {
	concurrent := func(least, concurrency int) scaler.Policy {
		return scaler.Policy{Min: least, Max: 30, BacklogPerWorker: 30, Concurrency: concurrency}
	}
	t.Run("keeps the workers that keep the queue empty", func(t *testing.T) {
		newRig(t, concurrent(4, 16), 12).queue(0, 190).keeps(12, 15*time.Minute).because(scaler.RuleBusy, "")
	})
	t.Run("adds no worker", func(t *testing.T) {
		newRig(t, concurrent(1, 1), 3).queue(0, 500).keeps(3, time.Minute)
	})
	t.Run("but for the first", func(t *testing.T) {
		newRig(t, concurrent(0, 1), 0).queue(0, 500).keeps(1, time.Minute)
	})
	t.Run("keeps the last worker for one message", func(t *testing.T) {
		r := newRig(t, concurrent(0, 0), 1).queue(0, 1).keeps(1, 30*time.Minute)
		r.queue(0, 0).passes(5 * time.Minute).decides(0)
	})
	t.Run("lets a trickle go", func(t *testing.T) {
		newRig(t, concurrent(0, 10), 20).queue(0, 10).keeps(20, 5*time.Minute).decides(1)
	})
	t.Run("learns concurrency while messages wait", func(t *testing.T) {
		r := newRig(t, concurrent(1, 0), 10).queue(300, 160).keeps(10, 2*time.Minute)
		r.queue(0, 48).passes(5 * time.Minute).decides(3).says("48 in flight at 16 per worker (learnt): wants 3")
	})
	t.Run("learns nothing while workers start", func(t *testing.T) {
		r := newRig(t, withoutWindow(concurrent(1, 0)), 0).hold(10, 2).queue(300, 32).passes(time.Minute)
		r.hold(10, 10).queue(0, 6).decides(6).
			says("6 in flight at 1 per worker (assumed: concurrency is unset and not yet learnt): wants 6")
	})
	t.Run("a source with no in-flight count is not blind", func(t *testing.T) {
		newRig(t, concurrent(1, 0), 10).reading(scaler.Queue{Ready: 60}).keeps(10, 5*time.Minute).decides(2)
	})
}

func TestCPURule(t *testing.T) {
	for _, c := range []struct {
		name                   string
		target, tolerance, cpu float64
		desired, ready, want   int
	}{
		{"a hot worker counts", 70, 0.1, 140, 4, 4, 8},
		{"slightly over", 100, 0.1, 102, 3, 3, 3},
		{"just inside the lower edge", 55, 0.1, 50, 10, 10, 10},
		{"just outside a tolerance of 8%", 100, 0.08, 109, 3, 3, 4},
		{"just outside a tolerance of 34%", 100, 0.34, 65, 3, 3, 2},
		{"down", 50, 0.1, 28, 5, 5, 3},
		{"up, with an unready worker taken as idle", 30, 0.1, 60, 3, 2, 4},
		{"not up, as unready workers cover the excess", 30, 0.1, 60, 3, 1, 3},
		{"down counts ready workers only", 50, 0.1, 30, 5, 3, 2},
		{"idle stops at min", 90, 0.1, 0, 3, 3, 2},
		{"cut to max", 90, 0.1, 616, 3, 3, 20},
	} {
		t.Run(c.name, func(t *testing.T) {
			policy := withoutWindow(scaler.Policy{Min: 2, Max: 20, BacklogPerWorker: 1, CPUPercent: c.target, Tolerance: &c.tolerance})
			newRig(t, policy, 0).hold(c.desired, c.ready).cpu(c.cpu).queue(0, 0).decides(c.want)
		})
	}
}

func TestLateCPUFigureIsNotCountedTwice(t *testing.T) {
	r := newRig(t, scaler.Policy{Min: 1, Max: 30, BacklogPerWorker: 30, CPUPercent: 50}, 4).queue(0, 4)
	r.workers.CPULagSeconds = 90
	r.cpu(50).keeps(4, 2*time.Minute)
	r.cpu(100).decides(8).keeps(8, 90*time.Second).decides(16)
}

func TestIdleCPUDoesNotPreventZero(t *testing.T) {
	policy := withoutWindow(scaler.Policy{Max: 10, BacklogPerWorker: 5, CPUPercent: 85})
	newRig(t, policy, 1).cpu(60).queue(0, 0).decides(0).queue(1, 0).decides(1)
	// With no in-flight count, CPU is the only sign of a job in hand.
	newRig(t, policy, 1).reading(scaler.Queue{}).cpu(17).decides(1).cpu(16.9).decides(0)
}
