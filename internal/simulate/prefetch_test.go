package simulate

import (
	"math"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/qscaled/qscaled/scaler"
)

// poissonLoad keeps each of the given one-slot workers, whose messages take a second, 70% busy.
func poissonLoad(workers int, model WorkerModel) Scenario {
	model.Service, model.Concurrency = time.Second, 1
	return Scenario{
		Load: Phases(Phase{For: 150 * time.Hour, PerSecond: 0.7 * float64(workers)}), WorkerModel: model, Visibility: Visibility{Interval: time.Hour},
	}
}

func TestOneWorkersPrefetchChangesNoWait(t *testing.T) {
	plain := mustRun(t, poissonLoad(1, WorkerModel{Spread: 1}), fixed(1))
	if diff := cmp.Diff(plain.Wait, mustRun(t, poissonLoad(1, WorkerModel{Spread: 1, Prefetch: 3}), fixed(1)).Wait); diff != "" {
		t.Error(diff)
	}
}

// With no limit on prefetch, each of two workers gets every second message, which makes it an E2/G/1 queue.
// Its mean wait is estimated within a few percent by the formula of Krämer and Langenbach-Belz.
func TestUnlimitedPrefetchSplitsTheQueue(t *testing.T) {
	const busy, arrivalVariance, serviceVariance = 0.7, 0.5, 1.0
	kingman := busy / (1 - busy) * (arrivalVariance + serviceVariance) / 2
	want := kingman * math.Exp(-2*(1-busy)*(1-arrivalVariance)*(1-arrivalVariance)/(3*busy*(arrivalVariance+serviceVariance)))
	split := mustRun(t, poissonLoad(2, WorkerModel{Spread: 1, Prefetch: 10_000}), fixed(2)).Wait.Mean
	near(t, "mean wait", split, want, 0.06)
	if shared := mustRun(t, poissonLoad(2, WorkerModel{Spread: 1}), fixed(2)).Wait.Mean; shared > 0.7*split {
		t.Errorf("one shared queue waits %gs, and two apart %gs", shared, split)
	}
}

// A batch waits as one long message would in an M/D/1 queue, and each message then waits for those before it in the batch.
func TestBatchesAgreeWithQueueingTheory(t *testing.T) {
	const busy, batch = 0.7, 4
	s := poissonLoad(1, WorkerModel{})
	s.Load.Batch = batch
	r := mustRun(t, s, fixed(1))
	near(t, "mean wait", r.Wait.Mean, busy*batch/(2*(1-busy))+(batch-1)/2.0, 0.04)
	near(t, "messages", float64(r.Messages), s.Load.Before(s.Load.Length), 0.01)
	if r.Messages%batch != 0 {
		t.Errorf("%d messages are not whole batches", r.Messages)
	}
}

func pinFrom(from time.Duration, workers int) func(time.Duration, *scaler.Observation) {
	return func(elapsed time.Duration, seen *scaler.Observation) {
		if elapsed >= from {
			seen.Override = &scaler.Override{Pin: &workers}
		}
	}
}

func watchAll(s *Scenario) map[time.Duration]scaler.Observation {
	all := map[time.Duration]scaler.Observation{}
	s.Watch = func(elapsed time.Duration, seen scaler.Observation, _ scaler.Decision) { all[elapsed] = seen }
	return all
}

func TestPrefetchedMessagesWaitUnseenForTheirOwnWorker(t *testing.T) {
	for shown, want := range map[bool]scaler.Queue{
		false: {InFlight: new(int64(4)), OldestAgeSeconds: new(0.0)},
		true:  {InFlight: new(int64(4)), OldestAgeSeconds: new(50.0), Prefetched: new(int64(3))},
	} {
		s := Scenario{
			Load: atOnce(4, time.Hour), WorkerModel: WorkerModel{Service: 100 * time.Second, Concurrency: 1, Prefetch: 3},
			Visibility: Visibility{NoTotals: true, Prefetched: shown}, InitialWorkers: new(1), Alter: pinFrom(0, 4),
		}
		seen := watchAll(&s)
		r := mustRun(t, s, scaler.Policy{Max: 4, BacklogPerWorker: 1})
		if diff := cmp.Diff(want, *seen[50*time.Second].Queue); diff != "" {
			t.Error(diff)
		}
		// The three workers that were added stay idle.
		near(t, "longest wait", r.Wait.Longest, 300, 1e-9)
		if first := r.Samples[1]; r.Late != 3 || first.Waiting != 3 || first.OldestAgeSeconds == 0 {
			t.Errorf("%d late, and the chart has %+v", r.Late, first)
		}
	}
}

func TestAStoppedWorkerReturnsItsBufferToTheHeadOfTheQueue(t *testing.T) {
	// Two workers each run one message and hold two more. A seventh arrives at 5s, and one worker is stopped at 10s.
	s := Scenario{
		Load:        Load{Spans: []Span{{Count: 6}, {5 * time.Second, 5 * time.Second, 1}}, Length: time.Hour},
		WorkerModel: WorkerModel{Service: 100 * time.Second, Concurrency: 1, Prefetch: 2}, InitialWorkers: new(2), Alter: pinFrom(10*time.Second, 1),
	}
	seen := watchAll(&s)
	r := mustRun(t, s, scaler.Policy{Min: 1, Max: 2, BacklogPerWorker: 1})
	if q := seen[20*time.Second].Queue; q.Ready != 3 || *q.InFlight != 4 || *q.OldestAgeSeconds != 20 {
		t.Errorf("%d ready, %d in flight, %gs old", q.Ready, *q.InFlight, *q.OldestAgeSeconds)
	}
	near(t, "longest wait", r.Wait.Longest, 495, 1e-9)
	near(t, "mean wait", r.Wait.Mean, (100+200+300+400+495)/7.0, 1e-9)

	s.Duration = 20 * time.Second
	r = mustRun(t, s, scaler.Policy{Min: 1, Max: 2, BacklogPerWorker: 1})
	near(t, "mean wait so far", r.Wait.Mean, (4*20+15)/7.0, 1e-9)
}

func TestWithNoHealthCheckAWorkerIsCalledReadyBeforeItWorks(t *testing.T) {
	s := Scenario{Load: atOnce(1, time.Hour), WorkerModel: WorkerModel{Service: time.Second, Concurrency: 1, Startup: time.Minute, ReadyAfter: 3 * time.Second}}
	seen := watchAll(&s)
	near(t, "wait", mustRun(t, s, scaler.Policy{Max: 1, BacklogPerWorker: 1}).Wait.Longest, 60, 1e-9)
	if before, after := seen[2*time.Second].Workers.Ready, seen[4*time.Second].Workers.Ready; before != 0 || after != 1 {
		t.Errorf("%d ready at 2s, and %d at 4s", before, after)
	}
}

func TestStartupTimesAreLogNormal(t *testing.T) {
	const workers, spread = 2000, 0.75
	s := Scenario{
		Load: atOnce(1, 5*time.Minute), WorkerModel: WorkerModel{Service: time.Second, Concurrency: 1, Startup: 50 * time.Second, StartupSpread: spread},
		Alter: pinFrom(0, workers),
	}
	seen := watchAll(&s)
	mustRun(t, s, scaler.Policy{Max: workers, BacklogPerWorker: 1})
	// The median is the mean over √(1+spread²), which is 40s, and 84% are within e^σ = 1.95 times that.
	near(t, "ready by the median", float64(seen[40*time.Second].Workers.Ready), 0.5*workers, 0.08)
	near(t, "ready by one deviation more", float64(seen[78*time.Second].Workers.Ready), 0.84*workers, 0.04)
}
