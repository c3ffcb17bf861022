package scaler_test

import (
	"testing"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

// restart saves the rig's history into a new Scaler, which is next asked after the given downtime.
func (r *rig) restart(policy scaler.Policy, downtime time.Duration) *rig {
	r.t.Helper()
	saved, err := r.scaler.Save()
	if err != nil {
		r.t.Fatal(err)
	}
	r.scaler = newRig(r.t, policy, 0).scaler
	if err := r.scaler.Restore(saved); err != nil {
		r.t.Fatal(err)
	}
	r.now, r.seen.Resumed = r.now.Add(downtime), true
	return r
}

func TestUnwatchedTimeIsNotCounted(t *testing.T) {
	policy := backlogPolicy(1, 30, 30)
	twoMinutesIn := func(t *testing.T) *rig {
		return newRig(t, policy, 1).queue(600, 0).decides(20).queue(0, 0).keeps(20, 2*time.Minute)
	}
	t.Run("downtime", func(t *testing.T) {
		twoMinutesIn(t).restart(policy, time.Hour).keeps(20, 3*time.Minute).decides(1)
	})
	t.Run("a clock set back", func(t *testing.T) {
		r := twoMinutesIn(t)
		r.now = r.now.Add(-time.Hour)
		r.keeps(20, 3*time.Minute).decides(1)
	})
	t.Run("a line out of order", func(t *testing.T) {
		r := twoMinutesIn(t)
		r.now = r.now.Add(-time.Hour)
		r.decides(20).now = r.now.Add(time.Hour - pollGap)
		r.keeps(20, 3*time.Minute-pollGap).decides(1)
	})
	t.Run("workers added meanwhile get a whole window", func(t *testing.T) {
		twoMinutesIn(t).restart(policy, time.Hour).hold(25, 25).keeps(25, 5*time.Minute).decides(1)
	})
	t.Run("even if the target is down at first", func(t *testing.T) {
		r := twoMinutesIn(t).restart(policy, time.Hour).hold(25, 25)
		r.seen.WorkersError = "refused"
		r.decides(-1).seen.WorkersError = ""
		r.keeps(25, 5*time.Minute).decides(1)
	})
	t.Run("so do all after another copy has been deciding", func(t *testing.T) {
		r := twoMinutesIn(t)
		r.seen.TookOver = true
		r.keeps(20, 5*time.Minute).decides(1)
	})
}

func TestRateLimitAcrossARestart(t *testing.T) {
	policy := scaler.Policy{Max: 30, BacklogPerWorker: 30, MaxUpPerMinute: scaler.Rate{Workers: 2}}
	r := newRig(t, policy, 1).queue(900, 0).decides(3).restart(policy, time.Second).decides(3)
	r.seen.TookOver = true
	r.decides(3).restart(policy, time.Hour).decides(5)
}

func TestBadHistoryIsRefusedAndChangesNothing(t *testing.T) {
	r := newRig(t, backlogPolicy(1, 30, 30), 1).queue(600, 0).decides(20)
	if r.scaler.Restore([]byte(`{"clock":"soon"}`)) == nil {
		t.Error("no error")
	}
	r.queue(0, 0).decides(20)
}
