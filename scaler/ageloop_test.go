package scaler_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/simulate"
	"github.com/qscaled/qscaled/scaler"
)

// ageScenario has workers that clear 2 messages a second each. The load steps from 2 workers' worth to 10 and back.
func ageScenario() (simulate.Scenario, scaler.Policy) {
	return simulate.Scenario{
		WorkerModel: simulate.WorkerModel{Service: 4 * time.Second, Spread: 0.5, Concurrency: 8, Startup: 20 * time.Second},
		Load: simulate.Phases(
			simulate.Phase{For: 20 * time.Minute, PerSecond: 4},
			simulate.Phase{For: 30 * time.Minute, PerSecond: 20},
			simulate.Phase{For: 40 * time.Minute, PerSecond: 4}),
		Seed: 1,
	}, scaler.Policy{Min: 1, Max: 60, Concurrency: 8, TargetAge: 90 * time.Second}
}

// ageLeastHours is ageScenario's work, perfectly packed.
const ageLeastHours = 7.0

// An ageRun is a simulated run, with what its decisions said about a bottleneck.
type ageRun struct {
	*simulate.Result
	caps int
	// flips holds the times at which the dependency diagnosis came and went.
	flips []time.Duration
	last  scaler.Decision
}

func ageSimulate(t *testing.T, s simulate.Scenario, policy scaler.Policy) ageRun {
	t.Helper()
	var run ageRun
	watch := s.Watch
	s.Watch = func(elapsed time.Duration, seen scaler.Observation, d scaler.Decision) {
		if len(d.Steps) > 0 && d.Steps[0].Limit == scaler.LimitCap {
			run.caps++
		}
		if (d.Diagnosis.Constraint == scaler.ConstraintDependency) != (len(run.flips)%2 == 1) {
			run.flips = append(run.flips, elapsed)
		}
		if run.last = d; watch != nil {
			watch(elapsed, seen, d)
		}
	}
	var err error
	if run.Result, err = simulate.Run(t.Context(), s, policy); err != nil {
		t.Fatal(err)
	}
	return run
}

// ageStale repeats each reading of the queue for a while, as RabbitMQ does.
func ageStale(period time.Duration) func(time.Duration, *scaler.Observation) {
	var held *scaler.Queue
	var takenAt time.Duration
	return func(elapsed time.Duration, seen *scaler.Observation) {
		if held == nil || elapsed-takenAt >= period {
			held, takenAt = seen.Queue, elapsed
		}
		seen.Queue = held
	}
}

func TestAgeRuleIsOnTimeWhateverItIsShown(t *testing.T) {
	type alter = func(time.Duration, *scaler.Observation)
	for name, c := range map[string]struct {
		visibility simulate.Visibility
		alter      alter
		unset      bool
		// cost is the most worker-hours allowed, over the least possible. Zero means 1.25.
		cost float64
	}{
		"everything":         {},
		"late totals":        {visibility: simulate.Visibility{StatsDelay: 3 * time.Minute}},
		"no totals":          {visibility: simulate.Visibility{NoTotals: true}, cost: 1.4},
		"no totals or age":   {visibility: simulate.Visibility{NoTotals: true, NoAge: true}, cost: 1.4},
		"no in flight":       {visibility: simulate.Visibility{NoInFlight: true}, cost: 1.4},
		"depth alone":        {visibility: simulate.Visibility{NoTotals: true, NoAge: true, NoInFlight: true}, cost: 1.8},
		"polls every 100 ms": {visibility: simulate.Visibility{Interval: 100 * time.Millisecond}},
		"polls every 30 s":   {visibility: simulate.Visibility{Interval: 30 * time.Second}, cost: 1.4},
		"concurrency unset":  {unset: true},
		"stale counts":       {alter: ageStale(10 * time.Second)},
		"only an enqueued total": {alter: func(_ time.Duration, seen *scaler.Observation) {
			seen.Queue.CompletedTotal = nil
		}},
		"a stuck message": {alter: func(elapsed time.Duration, seen *scaler.Observation) {
			seen.Queue.Ready++
			seen.Queue.OldestAgeSeconds = new(86400 + elapsed.Seconds())
		}},
		"a stuck message and no totals": {visibility: simulate.Visibility{NoTotals: true}, cost: 1.4, alter: func(elapsed time.Duration, seen *scaler.Observation) {
			seen.Queue.Ready++
			seen.Queue.OldestAgeSeconds = new(86400 + elapsed.Seconds())
		}},
		"counters that reset": {alter: func(_ time.Duration, seen *scaler.Observation) {
			seen.Queue.EnqueuedTotal, seen.Queue.CompletedTotal = new(*seen.Queue.EnqueuedTotal%3000), new(*seen.Queue.CompletedTotal%3000)
		}},
		"a counter that jumps": {alter: func(elapsed time.Duration, seen *scaler.Observation) {
			seen.Queue.CompletedTotal = new(*seen.Queue.CompletedTotal + int64(elapsed/(7*time.Minute))*1e9)
		}},
		"every third poll lost": {alter: func(elapsed time.Duration, seen *scaler.Observation) {
			if elapsed%(6*time.Second) == 0 {
				seen.Queue, seen.QueueError = nil, "timeout"
			}
		}},
		"restarts": {alter: func(elapsed time.Duration, seen *scaler.Observation) {
			seen.Resumed = elapsed%(7*time.Minute) == 0
		}},
		"lag that includes what is in hand": {cost: 1.4, alter: func(_ time.Duration, seen *scaler.Observation) {
			seen.Queue.Ready, seen.Queue.InFlight = seen.Queue.Ready+*seen.Queue.InFlight, nil
		}},
		"prefetch": {alter: func(_ time.Duration, seen *scaler.Observation) {
			fetched := min(seen.Queue.Ready, int64(16*seen.Workers.Ready))
			seen.Queue.Ready, seen.Queue.InFlight = seen.Queue.Ready-fetched, new(*seen.Queue.InFlight+fetched)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s, policy := ageScenario()
			if s.Visibility, s.Alter = c.visibility, c.alter; c.unset {
				policy.Concurrency = 0
			}
			run := ageSimulate(t, s, policy)
			cost := run.WorkerHours / ageLeastHours
			t.Logf("%.2f%% late, %.2f times the least hours, peak %d, %d starts", run.LatePercent, cost, run.PeakWorkers, run.Starts)
			if run.LatePercent > 1 || cost > cmp.Or(c.cost, 1.25) || run.PeakWorkers > policy.Max/2 || run.caps > 0 {
				t.Errorf("late, wasteful or capped (%d times)", run.caps)
			}
		})
	}
}

func TestAgeRuleScalesToZeroAndBack(t *testing.T) {
	for name, visibility := range map[string]simulate.Visibility{
		"everything":  {},
		"late totals": {StatsDelay: 3 * time.Minute},
		"depth alone": {NoTotals: true, NoAge: true, NoInFlight: true},
	} {
		t.Run(name, func(t *testing.T) {
			s, policy := ageScenario()
			work, quiet := simulate.Phase{For: 10 * time.Minute, PerSecond: 10}, simulate.Phase{For: 40 * time.Minute}
			s.Visibility, s.Load, policy.Min = visibility, simulate.Phases(quiet, work, quiet, work, quiet), 0
			if run := ageSimulate(t, s, policy); run.LatePercent > 1 || *run.last.Replicas != 0 {
				t.Errorf("%.2f%% late, and in the end %s", run.LatePercent, run.last.Reason)
			}
		})
	}
}

func TestAgeRuleKeepsAReserveForWorkersThatStartTooLate(t *testing.T) {
	s, policy := ageScenario()
	s.Startup, policy.TargetAge = 2*time.Minute, 20*time.Second
	s.Load = simulate.Phases(simulate.Phase{For: 30 * time.Minute, PerSecond: 20}, simulate.Phase{For: 20 * time.Minute, PerSecond: 28},
		simulate.Phase{For: 20 * time.Minute, PerSecond: 38})
	if run := ageSimulate(t, s, policy); run.Late > 0 || run.PeakWorkers > 2*19 {
		t.Errorf("%d late, peak %d", run.Late, run.PeakWorkers)
	}
}

func TestAgeRuleTellsAFloodFromAFamiliarBatch(t *testing.T) {
	s, policy := ageScenario()
	policy.Max, policy.TargetAge = 30, 5*time.Minute
	quiet, batch := simulate.Phase{For: 15 * time.Minute, PerSecond: 2}, simulate.Phase{For: 15 * time.Second, PerSecond: 200}
	flood := simulate.Phase{For: 3 * time.Minute, PerSecond: 200}
	s.Load = simulate.Phases(quiet, batch, quiet, batch, quiet, batch, quiet, flood)
	floodAt := s.Load.Length - flood.For
	s.Watch = func(elapsed time.Duration, _ scaler.Observation, d scaler.Decision) {
		familiar := elapsed > 2*quiet.For && elapsed < floodAt
		if familiar && *d.Replicas > 12 || elapsed > floodAt+30*time.Second && *d.Replicas < policy.Max {
			t.Fatalf("after %s: %s", elapsed, d.Reason)
		}
	}
	ageSimulate(t, s, policy)
}

func TestAgeRuleLearnsThePlant(t *testing.T) {
	for name, visibility := range map[string]simulate.Visibility{"fresh": {}, "late": {StatsDelay: 3 * time.Minute}} {
		s, policy := ageScenario()
		s.Visibility, s.Duration, policy.Concurrency = visibility, 45*time.Minute, 0
		learnt := ageSimulate(t, s, policy).last.Learnt
		for figure, c := range map[string]struct {
			got  *float64
			want float64
		}{
			"arrivals": {learnt.ArrivalsPerSecond, 20}, "completions": {learnt.CompletionsPerSecond, 20},
			"service": {learnt.ServiceSeconds, 4}, "start-up": {learnt.StartupSeconds, 20}, "concurrency": {learnt.Concurrency, 8},
		} {
			if c.got == nil {
				t.Errorf("%s totals: %s is unknown", name, figure)
			} else if *c.got < 0.9*c.want || *c.got > 1.1*c.want {
				t.Errorf("%s totals: %s is %g, want %g", name, figure, *c.got, c.want)
			}
		}
	}
}

// ageRules runs a test under the age rule and under the backlog rule.
func ageRules(t *testing.T, test func(*testing.T, simulate.Scenario, scaler.Policy)) {
	t.Helper()
	s, policy := ageScenario()
	t.Run("age", func(t *testing.T) { test(t, s, policy) })
	t.Run("backlog", func(t *testing.T) {
		backlog := policy
		backlog.TargetAge, backlog.BacklogPerWorker = 0, 30
		test(t, s, backlog)
	})
	t.Run("age with late totals", func(t *testing.T) {
		s.StatsDelay = 2 * time.Minute
		test(t, s, policy)
	})
}

func TestNoBottleneckWithoutOne(t *testing.T) {
	slower := func(at time.Duration, times float64) simulate.Change {
		return simulate.Change{At: at, Apply: func(p *simulate.WorkerModel) { p.Service = time.Duration(float64(p.Service) * times) }}
	}
	var creeping []simulate.Change
	for at := 25 * time.Minute; at < 45*time.Minute; at += time.Minute {
		creeping = append(creeping, slower(at, 1.05))
	}
	for name, change := range map[string]func(*simulate.Scenario){
		"a ramp past max": func(s *simulate.Scenario) {
			s.Load = simulate.Phases(simulate.Phase{For: 5 * time.Minute, PerSecond: 2}, simulate.Phase{For: 20 * time.Minute, PerSecond: 160, Ramp: true})
		},
		"a batch": func(s *simulate.Scenario) {
			s.Load = simulate.Phases(simulate.Phase{For: 5 * time.Minute, PerSecond: 2}, simulate.Phase{For: time.Second, PerSecond: 50_000}, simulate.Phase{For: 20 * time.Minute, PerSecond: 2})
		},
		"jobs that triple":            func(s *simulate.Scenario) { s.Changes = []simulate.Change{slower(35*time.Minute, 3)} },
		"jobs too long for max":       func(s *simulate.Scenario) { s.Changes = []simulate.Change{slower(35*time.Minute, 8)} },
		"jobs that lengthen steadily": func(s *simulate.Scenario) { s.Changes = creeping },
	} {
		t.Run(name, func(t *testing.T) {
			ageRules(t, func(t *testing.T, s simulate.Scenario, policy scaler.Policy) {
				change(&s)
				if run := ageSimulate(t, s, policy); run.caps > 0 || len(run.flips) > 0 {
					t.Errorf("capped %d times, diagnosed at %v", run.caps, run.flips)
				}
			})
		})
	}
}

func TestABottleneckIsDiagnosedOnceAndLifts(t *testing.T) {
	const rush, mended = 10 * time.Minute, 50 * time.Minute
	ageRules(t, func(t *testing.T, s simulate.Scenario, policy scaler.Policy) {
		// The dependency serves six workers, until it is mended.
		s.Load = simulate.Phases(simulate.Phase{For: rush, PerSecond: 4}, simulate.Phase{For: 100 * time.Minute, PerSecond: 20})
		s.DependencyLimit, s.Changes = 48, []simulate.Change{{At: mended, Apply: func(p *simulate.WorkerModel) { p.DependencyLimit = 0 }}}
		most := 0
		s.Watch = func(elapsed time.Duration, _ scaler.Observation, d scaler.Decision) {
			if elapsed > mended-15*time.Minute && elapsed < mended {
				most = max(most, *d.Replicas)
			}
		}
		run := ageSimulate(t, s, policy)
		if len(run.flips) != 2 || run.flips[0] < rush || run.flips[0] > rush+20*time.Minute || run.flips[1] < mended || run.flips[1] > mended+30*time.Minute {
			t.Errorf("the diagnosis came and went at %v", run.flips)
		}
		if capped := most <= 12; capped != (policy.TargetAge > 0) {
			t.Errorf("up to %d workers behind the dependency", most)
		}
		if run.LeftWaiting > 2000 {
			t.Errorf("%d were left waiting", run.LeftWaiting)
		}
	})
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
