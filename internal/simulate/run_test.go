package simulate

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler"
)

func fixed(workers int) scaler.Policy {
	return scaler.Policy{Min: workers, Max: workers, BacklogPerWorker: 1}
}

func atOnce(count float64, length time.Duration) Load {
	return Load{Spans: []Span{{Count: count}}, Length: length}
}

func mustRun(t testing.TB, s Scenario, policy scaler.Policy) *Result {
	t.Helper()
	result, err := Run(t.Context(), s, policy)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func near(t *testing.T, what string, got, want, share float64) {
	t.Helper()
	if !(math.Abs(got-want) <= share*want) {
		t.Errorf("%s = %g, want %g within %g%%", what, got, want, 100*share)
	}
}

func builtin(t testing.TB, name string) Builtin {
	for _, b := range Builtins() {
		if b.Name == name {
			return b
		}
	}
	t.Fatalf("no scenario %q", name)
	return Builtin{}
}

func TestABatchIsWorkedOffInOrder(t *testing.T) {
	// Ten slots take 100 ten-second messages in ten rounds, which wait 0, 10, ... 90 seconds.
	r := mustRun(t, Scenario{
		Load: atOnce(100, time.Hour), WorkerModel: WorkerModel{Service: 10 * time.Second, Concurrency: 5}, LateAfter: 65 * time.Second,
	}, fixed(2))
	if r.Messages != 100 || r.Completed != 100 || r.Late != 30 || r.Starts != 0 || r.PeakWaiting != 90 {
		t.Errorf("got %+v", r)
	}
	near(t, "mean", r.Wait.Mean, 45, 1e-9)
	near(t, "median", r.Wait.P50, 40, 0.004)
	near(t, "p95", r.Wait.P95, 90, 0.004)
	near(t, "longest", r.Wait.Longest, 90, 1e-9)
	near(t, "worker-hours", r.WorkerHours, 2, 1e-9)
}

func TestOvertimeLastsWhileMessagesWait(t *testing.T) {
	for overtime, want := range map[time.Duration]float64{0: 5, 40 * time.Second: 46, time.Hour: 100} {
		r := mustRun(t, Scenario{Load: atOnce(10, 5*time.Second), Overtime: overtime, WorkerModel: WorkerModel{Service: 11 * time.Second, Concurrency: 1}}, fixed(1))
		near(t, "duration", r.DurationSeconds, want, 0)
	}
}

func TestEveryPolicyIsBilledToTheSameEnd(t *testing.T) {
	// One worker starts the last of 100 ten-second messages at 990s. Five need a fifth as long, and are then idle.
	s := Scenario{Load: atOnce(100, 5*time.Second), Overtime: time.Hour, WorkerModel: WorkerModel{Service: 9999 * time.Millisecond, Concurrency: 1}}
	outcomes, err := Compare(t.Context(), s, []Candidate{{Policy: fixed(5), Interval: 7 * time.Second}, {Policy: fixed(1)}})
	if err != nil {
		t.Fatal(err)
	}
	for _, o := range outcomes {
		near(t, "duration", o.DurationSeconds, 990, 0)
		near(t, "worker-seconds", o.WorkerHours*3600, 990*float64(o.Policy.Max), 1e-9)
	}
}

func TestTheDiagnosisIsFromThePeakNotTheLongestWait(t *testing.T) {
	load := Load{Spans: []Span{{0, 10 * time.Minute, 3000}}, Length: time.Hour}
	r := mustRun(t, Scenario{Load: load, WorkerModel: WorkerModel{Service: time.Second, Concurrency: 1}}, fixed(1))
	near(t, "peak", float64(r.PeakWaiting), 2400, 0.005)
	if r.PeakWaitingAt != 10*time.Minute || r.DiagnosisAt != r.PeakWaitingAt || !strings.Contains(r.Diagnosis.Message, prose.Count(r.PeakWaiting)) {
		t.Errorf("%d waited at %s, and at %s: %s", r.PeakWaiting, r.PeakWaitingAt, r.DiagnosisAt, r.Diagnosis.Message)
	}
}

// Pollaczek and Khinchine's formula gives the mean wait at one server for any spread of service times.
func TestMeanWaitAgreesWithQueueingTheory(t *testing.T) {
	const busy = 0.7
	for _, spread := range []float64{0, 0.5, 1} {
		r := mustRun(t, Scenario{
			Load:        Phases(Phase{For: 200 * time.Hour, PerSecond: busy}),
			WorkerModel: WorkerModel{Service: time.Second, Spread: spread, Concurrency: 1}, Visibility: Visibility{Interval: time.Hour},
		}, fixed(1))
		near(t, "mean wait", r.Wait.Mean, busy*(1+spread*spread)/(2*(1-busy)), 0.04)
	}
}

func TestWorkersArePaidForWhileStartingAndDraining(t *testing.T) {
	// The worker is asked for at 0s, starts its message at 30s, is stopped at 60s and finishes at 130s.
	r := mustRun(t, Scenario{
		Load: atOnce(1, time.Hour), WorkerModel: WorkerModel{Service: 100 * time.Second, Concurrency: 1, Startup: 30 * time.Second},
		Alter: func(elapsed time.Duration, seen *scaler.Observation) {
			if elapsed >= time.Minute {
				seen.Override = &scaler.Override{Pin: new(0)}
			}
		},
	}, scaler.Policy{Max: 1, BacklogPerWorker: 1})
	near(t, "wait", r.Wait.Longest, 30, 1e-9)
	near(t, "worker-seconds", r.WorkerHours*3600, 130, 1e-9)
	if r.Completed != 1 || r.Starts != 1 || r.ScaleUps != 1 || r.ScaleDowns != 1 {
		t.Errorf("got %+v", r)
	}
}

func TestThroughputIsBoundByWhatRunsOutFirst(t *testing.T) {
	halfway := func(apply func(*WorkerModel)) []Change { return []Change{{500 * time.Second, apply}} }
	for name, c := range map[string]struct {
		limit      int
		messageCPU float64
		changes    []Change
		want       float64
	}{
		"slots":           {want: 40_000},
		"dependency":      {limit: 10, want: 10_000},
		"cpu":             {messageCPU: 20, want: 20_000},
		"limit lifts":     {limit: 10, changes: halfway(func(p *WorkerModel) { p.DependencyLimit = 0 }), want: 25_000},
		"jobs lengthen":   {changes: halfway(func(p *WorkerModel) { p.Service *= 4 }), want: 25_000},
		"fewer slots":     {changes: halfway(func(p *WorkerModel) { p.Concurrency = 5 }), want: 30_000},
		"everything ends": {changes: halfway(func(p *WorkerModel) { p.Stalled = true }), want: 20_000},
	} {
		r := mustRun(t, Scenario{
			Load: atOnce(100_000, 1000*time.Second), Changes: c.changes,
			WorkerModel: WorkerModel{Service: time.Second, Spread: 0.3, Concurrency: 10, DependencyLimit: c.limit, MessageCPU: c.messageCPU},
		}, fixed(4))
		near(t, name, float64(r.Completed), c.want, 0.01)
		near(t, name+": wait of those left", r.Wait.Longest, 1000, 1e-9)
	}
}

func observations(t *testing.T, visibility Visibility) map[time.Duration]scaler.Observation {
	all := map[time.Duration]scaler.Observation{}
	mustRun(t, Scenario{
		Load: atOnce(1000, 10*time.Minute), Visibility: visibility, WorkerModel: WorkerModel{Service: 7 * time.Second, Concurrency: 1, IdleCPU: 7, MessageCPU: 4},
		Watch: func(elapsed time.Duration, seen scaler.Observation, _ scaler.Decision) { all[elapsed] = seen },
	}, fixed(1))
	return all
}

func TestWhatThePolicySees(t *testing.T) {
	const at = 200 * time.Second
	for name, c := range map[string]struct {
		visibility Visibility
		want       scaler.Queue
	}{
		"everything": {Visibility{}, scaler.Queue{
			Ready: 971, InFlight: new(int64(1)), OldestAgeSeconds: new(200.0), EnqueuedTotal: new(int64(1000)), CompletedTotal: new(int64(28)),
		}},
		"late": {Visibility{StatsDelay: 2 * time.Minute}, scaler.Queue{
			Ready: 971, InFlight: new(int64(1)), OldestAgeSeconds: new(60.0), EnqueuedTotal: new(int64(1000)), CompletedTotal: new(int64(8)), StatsLagSeconds: 140,
		}},
		"not yet published": {Visibility{StatsDelay: 5 * time.Minute}, scaler.Queue{Ready: 971, InFlight: new(int64(1))}},
		"depth alone":       {Visibility{NoTotals: true, NoInFlight: true, NoAge: true}, scaler.Queue{Ready: 971}},
	} {
		if diff := cmp.Diff(c.want, *observations(t, c.visibility)[at].Queue); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	seen := observations(t, Visibility{})
	if cpu := seen[28*time.Second].Workers.CPUPercent; cpu != nil {
		t.Errorf("CPU is %g before it has been watched for 30s", *cpu)
	}
	near(t, "CPU", *seen[at].Workers.CPUPercent, 11, 1e-9)
	near(t, "CPU lag", seen[at].Workers.CPULagSeconds, 30, 0)
}

func TestTheIncident(t *testing.T) {
	b := builtin(t, "incident")
	run := func(c Candidate) *Result {
		s := b.Scenario
		s.Concurrency = c.Policy.Concurrency
		return mustRun(t, s, c.Policy)
	}
	before, hint := run(b.Candidates()[0]), run(b.Candidates()[2])
	if before.PeakWorkers != 4 || before.Wait.Longest < 3600 || before.PeakWaiting < 49_000 {
		t.Errorf("on CPU alone: %d workers, %d waiting, for %gs", before.PeakWorkers, before.PeakWaiting, before.Wait.Longest)
	}
	near(t, "CPU", *before.Samples[len(before.Samples)-1].CPUPercent, 11, 1e-6)
	if hint.PeakWorkers != 30 || hint.Late != 0 || hint.Messages != before.Messages {
		t.Errorf("cured: %d workers, %d of %d late", hint.PeakWorkers, hint.Late, hint.Messages)
	}
}

func TestTheSeedFixesTheResult(t *testing.T) {
	b := builtin(t, "bursts")
	b.Scenario.Duration = 30 * time.Minute
	policy := b.Candidates()[1].Policy
	first := mustRun(t, b.Scenario, policy)
	if diff := cmp.Diff(first, mustRun(t, b.Scenario, policy)); diff != "" {
		t.Error(diff)
	}
	b.Scenario.Seed++
	if mustRun(t, b.Scenario, policy).Wait == first.Wait {
		t.Error("another seed gave the same waits")
	}
}

func TestLoads(t *testing.T) {
	arrivals := func(load Load) (all, inFirstHalf float64) {
		for c := newCursor(load, 1); !math.IsInf(c.at, 1); c.advance() {
			if all++; c.at < load.Length.Seconds()/2 {
				inFirstHalf++
			}
		}
		return all, inFirstHalf
	}
	all, early := arrivals(Phases(Phase{For: 1000 * time.Second, PerSecond: 200, Ramp: true}))
	near(t, "a ramp", all, 100_000, 0.01)
	near(t, "its first half", early, 25_000, 0.02)

	counted := Load{Spans: []Span{{0, time.Minute, 30_000}}, Length: time.Minute}
	all, early = arrivals(counted)
	near(t, "a count", all, 30_000, 0)
	near(t, "its first half", early, 15_000, 0.02)

	ones := Load{Length: 1000 * time.Second}
	for at := time.Duration(0); at < ones.Length; at += time.Second {
		ones.Spans = append(ones.Spans, Span{at, at, 1})
	}
	all, _ = arrivals(ones.Scaled(0.1))
	near(t, "a tenth of single messages", all, 100, 0)
}

func TestNoMessageIsLostOrMade(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		seconds := func(least, most int, label string) time.Duration {
			return time.Duration(rapid.IntRange(least, most).Draw(rt, label)) * time.Second
		}
		count := rapid.IntRange(0, 2000).Draw(rt, "count")
		s := Scenario{
			Load:        Load{Spans: []Span{{0, seconds(0, 300, "span"), float64(count)}}, Length: 10 * time.Minute},
			WorkerModel: WorkerModel{Service: seconds(1, 60, "service"), Spread: 1, Concurrency: rapid.IntRange(1, 8).Draw(rt, "concurrency"), Startup: seconds(0, 60, "startup")},
			Visibility:  Visibility{Interval: seconds(3, 40, "interval")},
		}
		s.Prefetch, s.StartupSpread = rapid.IntRange(0, 8).Draw(rt, "prefetch"), 0.5
		s.Watch = func(_ time.Duration, seen scaler.Observation, _ scaler.Decision) {
			q := seen.Queue
			if *q.EnqueuedTotal != q.Ready+*q.InFlight+*q.CompletedTotal {
				rt.Fatalf("%d arrived, but %d wait, %d are in flight and %d are done", *q.EnqueuedTotal, q.Ready, *q.InFlight, *q.CompletedTotal)
			}
			if q.Ready > 0 && *q.InFlight < int64(seen.Workers.Ready*(s.Concurrency+s.Prefetch)) {
				rt.Fatalf("%d wait while %d workers hold only %d", q.Ready, seen.Workers.Ready, *q.InFlight)
			}
		}
		r := mustRun(t, s, scaler.Policy{Max: 20, BacklogPerWorker: 10, Concurrency: 100, ScaleDownWindow: new(time.Duration(0))})
		if r.Messages != int64(count) {
			rt.Fatalf("%d of %d messages arrived", r.Messages, count)
		}
	})
}

func TestAbsurdInputIsRefused(t *testing.T) {
	for want, spoil := range map[string]func(*Scenario, *scaler.Policy){
		"messages is over":  func(s *Scenario, _ *scaler.Policy) { s.Load = s.Load.Scaled(1e30) },
		"polls":             func(s *Scenario, _ *scaler.Policy) { s.Interval = time.Nanosecond },
		"workers is over":   func(_ *Scenario, p *scaler.Policy) { p.Min, p.Max = 1e9, 1e9 },
		"lower max":         func(_ *Scenario, p *scaler.Policy) { p.Max, p.BacklogPerWorker = 1e9, 1e-6 },
		"in flight":         func(s *Scenario, _ *scaler.Policy) { s.Load, s.Concurrency = s.Load.Scaled(1e6), 1e9 },
		"spread":            func(s *Scenario, _ *scaler.Policy) { s.Spread = math.NaN() },
		"service time must": func(s *Scenario, _ *scaler.Policy) { s.Service = 0 },
	} {
		s, policy := Scenario{Load: atOnce(100, time.Hour), WorkerModel: WorkerModel{Service: time.Second, Concurrency: 1}}, fixed(1)
		spoil(&s, &policy)
		if _, err := Run(t.Context(), s, policy); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestARunCanBeInterrupted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	b := builtin(t, "daily")
	b.Scenario.Alter = func(time.Duration, *scaler.Observation) { cancel() }
	if _, err := Run(ctx, b.Scenario, b.AgePolicy()); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkDay(b *testing.B) {
	daily := builtin(b, "daily")
	run := func(name string, s Scenario, policy scaler.Policy) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(float64(mustRun(b, s, policy).Messages), "messages")
			}
		})
	}
	run("backlog", daily.Scenario, daily.Candidates()[1].Policy)
	run("age", daily.Scenario, daily.AgePolicy())
	prefetching := daily.Scenario
	prefetching.Prefetch = 3 * prefetching.Concurrency
	run("age with prefetch", prefetching, daily.AgePolicy())
	daily.Scenario.Load, daily.Max = daily.Scenario.Load.Scaled(5), 5*daily.Max
	run("age at five times the load", daily.Scenario, daily.AgePolicy())
}
