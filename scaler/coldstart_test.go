package scaler_test

import (
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

func fromZero(t *testing.T, target time.Duration) *rig {
	return newRig(t, scaler.Policy{Max: 50, TargetAge: target}, 0)
}

// withNoneReady polls for a time in which no worker becomes ready, and returns the most that were wanted.
func (r *rig) withNoneReady(length time.Duration) (most int) {
	for range length / pollGap {
		most = max(most, r.poll())
		r.workers.Ready = 0
	}
	return most
}

func (r *rig) diagnoses(constraint scaler.Constraint, text string) *rig {
	r.t.Helper()
	if d := r.last.Diagnosis; d.Constraint != constraint || !strings.Contains(d.Message, text) {
		r.t.Fatalf("diagnosis %+v, want %s: %s", d, constraint, text)
	}
	return r
}

func TestAMessageOrABatchGetsASlotEach(t *testing.T) {
	for _, target := range []time.Duration{5 * time.Second, 30 * time.Second, 10 * time.Minute} {
		for _, messages := range []int64{1, 3} {
			r := fromZero(t, target).queue(0, 0).keeps(0, time.Minute).queue(messages, 0)
			if most := r.withNoneReady(time.Hour); most < 1 || most > int(messages) {
				t.Errorf("%d messages under a target of %s: %d workers", messages, target, most)
			}
		}
	}
}

func TestWorkersThatNeverBecomeReadyAreStalled(t *testing.T) {
	r := fromZero(t, time.Minute).reading(scaler.Queue{Ready: 3, InFlight: new(int64(0)), EnqueuedTotal: new(int64(3)), CompletedTotal: new(int64(0))})
	r.withNoneReady(time.Minute)
	r.diagnoses(scaler.ConstraintNone, "nothing has run out: 0 of")
	if most := r.withNoneReady(time.Hour); most > 3 {
		t.Errorf("%d workers", most)
	}
	r.diagnoses(scaler.ConstraintStalled, "workers are not becoming ready: 0 of")
	r.restart(scaler.Policy{Max: 50, TargetAge: time.Minute}, time.Minute).withNoneReady(pollGap)
	r.diagnoses(scaler.ConstraintStalled, "after 1h")
}

func TestWorkersThatTakeNothingAreStalledAndNotAddedTo(t *testing.T) {
	for name, q := range map[string]scaler.Queue{
		"depth alone": {Ready: 3},
		"counts":      {Ready: 3, InFlight: new(int64(0))},
		"totals":      {Ready: 3, InFlight: new(int64(0)), CompletedTotal: new(int64(7))},
	} {
		t.Run(name, func(t *testing.T) {
			r := fromZero(t, time.Minute).reading(q)
			for range time.Hour / pollGap {
				if r.poll() > 3 {
					t.Fatal(r.last.Reason)
				}
			}
			r.diagnoses(scaler.ConstraintStalled, "nothing has completed")
		})
	}
}

func TestFewerMessagesThanWorkersCanStillBeAStall(t *testing.T) {
	newRig(t, scaler.Policy{Min: 4, Max: 50, TargetAge: time.Minute}, 4).queue(3, 0).keeps(4, 5*time.Minute).
		diagnoses(scaler.ConstraintStalled, "with 4 workers ready and 3 waiting")
}

func TestOneLongJobKeepsOneWorkerAndThenNone(t *testing.T) {
	r := fromZero(t, 30*time.Second).queue(0, 0).keeps(0, time.Minute).queue(1, 0).decides(1)
	r.queue(0, 1).keeps(1, 150*time.Second).queue(0, 0).passes(2*time.Minute).keeps(0, time.Hour)
}

func TestAJobThatTheQueueMayHideKeepsItsWorkerForFiveMinutes(t *testing.T) {
	partial := func(ready int64) scaler.Queue {
		return scaler.Queue{Ready: ready, InFlight: new(int64(0)), InFlightPartial: true}
	}
	r := fromZero(t, 30*time.Second).reading(partial(0)).keeps(0, 7*time.Minute).reading(partial(1)).decides(1)
	r.reading(partial(0)).keeps(1, 295*time.Second).passes(15*time.Minute).keeps(0, time.Hour)
}

func TestOneMessageInFlightHoldsOneWorkerWhateverWasLearnt(t *testing.T) {
	r := newRig(t, backlogPolicy(0, 20, 10), 20).queue(500, 1).keeps(20, time.Minute)
	r.queue(0, 1).passes(6 * time.Minute).decides(1)
}

func TestTheDiagnosisNamesAnOverrideAndNotMax(t *testing.T) {
	r := newRig(t, backlogPolicy(1, 10, 10), 2).queue(5000, 2)
	r.seen.Override = &scaler.Override{Pin: new(2)}
	r.decides(2).diagnoses(scaler.ConstraintOverride, "pinned at 2 with 5,000 waiting")
	r.seen.Override = &scaler.Override{}
	r.decides(2).diagnoses(scaler.ConstraintOverride, "paused at 2 with 5,000 waiting")
}

func TestDepthAlone(t *testing.T) {
	policy := scaler.Policy{Min: 1, Max: 10, TargetAge: time.Minute}
	t.Run("an empty queue adds no worker", func(t *testing.T) {
		newRig(t, policy, 1).reading(scaler.Queue{}).keeps(1, time.Hour)
	})
	t.Run("workers are gone within three windows of a burst", func(t *testing.T) {
		r := newRig(t, policy, 1).reading(scaler.Queue{}).passes(time.Minute)
		for waiting := int64(300); waiting > 0; waiting -= int64(r.workers.Ready) * 5 {
			r.reading(scaler.Queue{Ready: waiting}).poll()
		}
		r.reading(scaler.Queue{}).keeps(10, 4*time.Minute).passes(11*time.Minute).keeps(1, time.Hour)
	})
}
