package scaler_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

func (r *rig) allowed(workers int) *rig {
	r.seen.Allowance = &workers
	return r
}

func TestAnAllowanceLimitsGrowthAndIsDiagnosed(t *testing.T) {
	r := newRig(t, backlogPolicy(2, 30, 10), 4).queue(5000, 64).cpu(95).allowed(9)
	r.seen.AllowanceReason = "budget database"
	r.decides(9).because(scaler.RuleBacklog, scaler.LimitBudget)
	if !strings.HasSuffix(r.last.Reason, "limited to max 30, limited to 9 by budget database") {
		t.Error(r.last.Reason)
	}
	if d := r.last.Diagnosis; d.Constraint != scaler.ConstraintBudget || !strings.HasPrefix(d.Message, "limited to 9 by budget database with 5,000 waiting") {
		t.Error(d)
	}
}

func TestAnAllowanceWaitsForNoWindowOrRate(t *testing.T) {
	policy := backlogPolicy(2, 30, 10)
	policy.MaxDownPerMinute = scaler.Rate{Workers: 1}
	r := newRig(t, policy, 20).queue(10, 0).decides(20).allowed(5).decides(5).because(scaler.RuleBacklog, scaler.LimitBudget)
	if d := r.last.Diagnosis; d.Constraint != scaler.ConstraintNone {
		t.Errorf("the rules want 1 worker, yet: %v", d)
	}
	r.allowed(30).keeps(5, time.Minute)
}

func TestWhatAnAllowanceNeverCuts(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*rig)
		want   int
		limit  scaler.Limit
	}{
		"min":             {func(*rig) {}, 2, scaler.LimitBudget},
		"a blind pool":    {func(r *rig) { r.unreadable() }, 20, scaler.LimitBlind},
		"a target's hold": {func(r *rig) { r.workers.HoldDown = "a rollout" }, 20, scaler.LimitHold},
		"a pause":         {func(r *rig) { r.seen.Override = &scaler.Override{} }, 20, scaler.LimitPause},
		"a pin":           {func(r *rig) { r.seen.Override = &scaler.Override{Pin: new(25)} }, 25, scaler.LimitPin},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, backlogPolicy(2, 30, 10), 20).queue(5000, 0).allowed(0)
			c.change(r)
			if r.decides(c.want); r.last.Limit != c.limit {
				t.Errorf("limit %q: %s", r.last.Limit, r.last.Reason)
			}
		})
	}
}

// The daemon relies on this to decide only once for a pool that gets what it asks for.
func TestAnAllowanceThatIsEnoughChangesNothing(t *testing.T) {
	policy := scaler.Policy{Min: 1, Max: 30, TargetAge: time.Minute}
	free, limited := newRig(t, policy, 4), newRig(t, policy, 4)
	for i := range int64(200) {
		limited.queue(i%50*20, 4).allowed(free.queue(i%50*20, 4).poll()).poll()
		if !reflect.DeepEqual(free.last, limited.last) {
			t.Fatalf("poll %d:\n%+v\n%+v", i, free.last, limited.last)
		}
	}
}

func TestAnAllowanceTeachesNothingFalse(t *testing.T) {
	const arrivals, slots, pace = 100, 8, 10 // in one poll
	r := newRig(t, scaler.Policy{Max: 60, Concurrency: slots, TargetAge: time.Minute}, 12)
	var waiting, completed int64
	for _, allowance := range []int{60, 3, 0, 6, 1, 9} {
		for range 10 * time.Minute / pollGap {
			workers := int64(r.workers.Ready)
			done := min(waiting+arrivals, pace*workers)
			waiting, completed = waiting+arrivals-done, completed+done
			r.allowed(allowance).reading(scaler.Queue{Ready: waiting, InFlight: new(done * slots / pace), CompletedTotal: new(completed)}).poll()
			if c := r.last.Diagnosis.Constraint; c == scaler.ConstraintDependency || c == scaler.ConstraintStalled || r.last.Learnt.Margin != nil {
				t.Fatalf("with an allowance of %d: %v, %+v", allowance, r.last.Diagnosis, r.last.Learnt)
			}
		}
		if allowance < 60 && r.last.Diagnosis.Constraint != scaler.ConstraintBudget {
			t.Fatalf("with an allowance of %d: %v", allowance, r.last.Diagnosis)
		}
	}
	r.allowed(60).decides(60)
}
