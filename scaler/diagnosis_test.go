package scaler_test

import (
	"testing"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

func TestDiagnosis(t *testing.T) {
	backlog := scaler.Policy{Min: 4, Max: 30, BacklogPerWorker: 30}
	atMax := func(f *ageFeed) {
		f.workers, f.inFlight, f.waiting, f.arriving, f.completing = scaler.Workers{Desired: 30, Ready: 30}, 480, 50_000, 20, 60
	}
	for name, c := range map[string]struct {
		policy scaler.Policy
		setUp  func(*ageFeed)
		after  time.Duration
		want   scaler.Diagnosis
	}{
		"the incident, at first sight": {backlog, func(f *ageFeed) {
			f.workers, f.inFlight, f.waiting = scaler.Workers{Desired: 4, Ready: 4, CPUPercent: new(11.0)}, 4, 50_000
		}, 0, scaler.Diagnosis{Constraint: scaler.ConstraintConcurrency, Message: "workers are waiting on I/O: CPU is 11% with every slot full " +
			"(4 in flight on 4 workers) and 50,000 waiting; raise each worker's concurrency from 1, if what they call can take more; limited to max 30 with 50,000 waiting, " +
			"and it is too soon to tell how long that will take to drain; the backlog rule wants 1,667"}},
		"CPU-bound": {backlog, func(f *ageFeed) { f.workers.CPUPercent, f.waiting = new(96.0), 600 }, time.Minute,
			scaler.Diagnosis{Constraint: scaler.ConstraintCPU, Message: "workers are CPU-bound, at 96% with 600 waiting: more workers or more CPU will help, and more concurrency will not"}},
		"max, with a target": {agePolicy(), atMax, 202 * time.Second,
			scaler.Diagnosis{Constraint: scaler.ConstraintMax, Message: "limited to max 30 with 42,000 waiting, which will take 17m30s to drain; a max of 371 would meet the 1m target"}},
		"max, without one": {backlog, atMax, 202 * time.Second,
			scaler.Diagnosis{Constraint: scaler.ConstraintMax, Message: "limited to max 30 with 42,000 waiting, which will take 17m30s to drain; the backlog rule wants 1,400"}},
		"max, at the demo's pace": {backlog, func(f *ageFeed) { atMax(f); f.interval = 250 * time.Millisecond }, 5250 * time.Millisecond,
			scaler.Diagnosis{Constraint: scaler.ConstraintMax, Message: "limited to max 30 with 49,800 waiting, which will take 20m45s to drain; the backlog rule wants 1,660"}},
		"max, and losing": {backlog, func(f *ageFeed) { atMax(f); f.arriving = 70 }, 202 * time.Second,
			scaler.Diagnosis{Constraint: scaler.ConstraintMax, Message: "limited to max 30 with 52,000 waiting, which is not shrinking; the backlog rule wants 1,734"}},
		"stalled": {backlog, func(f *ageFeed) { f.run(time.Minute); f.arriving, f.completing, f.waiting = 0, 0, 100 }, 40 * time.Second,
			scaler.Diagnosis{Constraint: scaler.ConstraintStalled, Message: "nothing has completed for 36s, with 12 workers ready and 100 waiting, 192 in flight: look at the workers' logs and at what they call"}},
		"taking nothing, with no totals": {backlog, func(f *ageFeed) {
			f.inFlight, f.waiting, f.alter = 0, 100, func(seen *scaler.Observation) { seen.Queue.CompletedTotal = nil }
		}, 124 * time.Second,
			scaler.Diagnosis{Constraint: scaler.ConstraintStalled, Message: "nothing has completed for 2m, with 12 workers ready and 100 waiting, 0 in flight: look at the workers' logs and at what they call"}},
		"idle is not stalled": {backlog, func(f *ageFeed) { f.run(time.Minute); f.arriving, f.completing, f.inFlight = 0, 0, 0 }, time.Hour,
			scaler.Diagnosis{Constraint: scaler.ConstraintNone, Message: "nothing is waiting"}},
		"a queue within its target": {backlog, func(f *ageFeed) { f.waiting = 360 }, time.Minute,
			scaler.Diagnosis{Constraint: scaler.ConstraintNone, Message: "nothing has run out: the rules ask for no more workers"}},
		"depth alone": {backlog, func(f *ageFeed) {
			f.waiting, f.alter = 360, func(seen *scaler.Observation) { seen.Queue = &scaler.Queue{Ready: seen.Queue.Ready} }
		}, time.Minute, scaler.Diagnosis{Constraint: scaler.ConstraintUnknown,
			Message: "there is room for more workers, but without a total of completed messages there is no telling whether they would help"}},
		"held by the queue": {backlog, func(f *ageFeed) {
			f.waiting, f.alter = 600, func(seen *scaler.Observation) { seen.Queue.MaxWorkers = new(12) }
		}, time.Minute, scaler.Diagnosis{Constraint: scaler.ConstraintUnknown, Message: "more workers are wanted, but the pool is capped at the 12 that the queue can feed"}},
		"blind": {backlog, func(f *ageFeed) { f.alter = func(seen *scaler.Observation) { seen.Queue = nil } }, 0,
			scaler.Diagnosis{Constraint: scaler.ConstraintUnknown, Message: "the queue cannot be read"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newAgeFeed(t, c.policy)
			c.setUp(f)
			if got := *f.run(c.after).Diagnosis; got != c.want {
				t.Errorf("got  %+v\nwant %+v", got, c.want)
			}
		})
	}
}

func TestADependencyDiagnosisOutlastsLostPollsAndRestarts(t *testing.T) {
	f := newAgeFeed(t, scaler.Policy{Min: 1, Max: 36, BacklogPerWorker: 30})
	f.waiting, f.arriving = 5000, 40
	f.run(2 * time.Minute)
	f.workers, f.inFlight = scaler.Workers{Desired: 36, Ready: 36}, 576
	want := scaler.Diagnosis{Constraint: scaler.ConstraintDependency,
		Message: "something the workers depend on is the limit: 36 busy workers finished 24/s, and about 14 can do 24/s; more workers will not help until it is faster"}
	if d := f.run(10 * time.Minute); *d.Diagnosis != want || *d.Replicas != 36 {
		t.Fatalf("%+v: %s", d.Diagnosis, d.Reason)
	}
	for name, alter := range map[string]func(*scaler.Observation){
		"no queue":  func(seen *scaler.Observation) { seen.Queue = nil },
		"no target": func(seen *scaler.Observation) { seen.Workers = nil },
		"no totals": func(seen *scaler.Observation) { seen.Queue.CompletedTotal = nil },
		"resumed":   func(seen *scaler.Observation) { seen.Resumed = true },
	} {
		f.alter = alter
		during := f.run(0).Diagnosis
		f.alter = nil
		if after := f.run(time.Minute).Diagnosis; *during != want || *after != want {
			t.Errorf("%s: %+v, and then %+v", name, during, after)
		}
	}
}
