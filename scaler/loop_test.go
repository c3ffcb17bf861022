package scaler_test

import (
	"cmp"
	"flag"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/simulate"
	"github.com/qscaled/qscaled/scaler"
)

// The closed-loop tests run each case on many seeds, and assert on quantiles. These flags choose other seeds.
var (
	firstSeed = flag.Uint64("first-seed", 1, "the first seed of the closed-loop tests")
	seedCount = flag.Int("seeds", 10, "how many seeds each closed-loop test runs")
)

// A loop is a scenario and a policy to run it under. Concurrency is the policy's, and WorkerModel.Concurrency the true one.
type loop struct {
	simulate.Scenario
	scaler.Policy
}

// stepLoop has workers that clear 2 messages a second each. The load steps from 2 workers' worth to 10 and back.
func stepLoop() loop {
	return loop{simulate.Scenario{
		WorkerModel: simulate.WorkerModel{Service: 4 * time.Second, Spread: 0.5, Concurrency: 8, Startup: 20 * time.Second},
		Load:        simulate.Phases(phase(10*time.Minute, 4), phase(20*time.Minute, 20), phase(20*time.Minute, 4)),
		Visibility:  simulate.Visibility{Interval: 5 * time.Second},
	}, scaler.Policy{Min: 1, Max: 60, Concurrency: 8, TargetAge: 90 * time.Second}}
}

func phase(length time.Duration, perSecond float64) simulate.Phase {
	return simulate.Phase{For: length, PerSecond: perSecond}
}

var (
	countsAlone = simulate.Visibility{Interval: 5 * time.Second, NoTotals: true, NoAge: true}
	depthAlone  = simulate.Visibility{Interval: 5 * time.Second, NoTotals: true, NoAge: true, NoInFlight: true}
	lateTotals  = simulate.Visibility{Interval: 5 * time.Second, StatsDelay: 3 * time.Minute}
)

// A run is one seed's result.
type run struct {
	*simulate.Result
	// cost is the worker-hours over those of the work perfectly packed.
	cost float64
	// capped counts the decisions under a cap, and flips holds the times at which the dependency diagnosis came and went.
	capped int
	flips  []time.Duration
	// stalled counts the decisions with that diagnosis.
	stalled int
	last    scaler.Decision
}

func (l loop) run(t testing.TB, seed uint64) run {
	t.Helper()
	var r run
	s := l.Scenario
	s.Seed = seed
	s.Watch = func(elapsed time.Duration, seen scaler.Observation, d scaler.Decision) {
		if len(d.Steps) > 0 && d.Steps[0].Limit == scaler.LimitCap {
			r.capped++
		}
		if d.Diagnosis.Constraint == scaler.ConstraintStalled {
			r.stalled++
		}
		if (d.Diagnosis.Constraint == scaler.ConstraintDependency) != (len(r.flips)%2 == 1) {
			r.flips = append(r.flips, elapsed)
		}
		if r.last = d; l.Watch != nil {
			l.Watch(elapsed, seen, d)
		}
	}
	var err error
	if r.Result, err = simulate.Run(t.Context(), s, l.Policy); err != nil {
		t.Fatal(err)
	}
	r.cost = r.WorkerHours / (float64(r.Messages) * s.Service.Hours() / float64(s.Concurrency))
	return r
}

type runs []run

// eachSeed runs the loop that build returns, which is built anew for each seed in case it has state.
func eachSeed(t *testing.T, build func() loop) (all runs) {
	t.Helper()
	for i := range uint64(*seedCount) {
		all = append(all, build().run(t, *firstSeed+i))
	}
	return all
}

func (all runs) quantile(q float64, figure func(run) float64) float64 {
	sorted := slices.SortedFunc(slices.Values(all), func(a, b run) int { return cmp.Compare(figure(a), figure(b)) })
	return figure(sorted[max(0, int(math.Ceil(q*float64(len(all))))-1)])
}

// atMost checks that a figure is within a limit in the share q of the runs.
func (all runs) atMost(t *testing.T, name string, q, limit float64, figure func(run) float64) {
	t.Helper()
	got := all.quantile(q, figure)
	if t.Logf("%s: %.3g at quantile %g (limit %g), %.3g at worst", name, got, q, limit, all.quantile(1, figure)); got > limit {
		t.Errorf("%s is over its limit", name)
	}
}

// onTime checks that at most 1% of messages are late in four runs of five.
func (all runs) onTime(t *testing.T) {
	t.Helper()
	all.atMost(t, "percent late", 0.8, 1, func(r run) float64 { return r.LatePercent })
}

// costsAtMost checks the median run's worker-hours, as a multiple of the least possible.
func (all runs) costsAtMost(t *testing.T, limit float64) {
	t.Helper()
	all.atMost(t, "cost", 0.5, limit, func(r run) float64 { return r.cost })
}

// mostly checks that something holds in four runs of five.
func (all runs) mostly(t *testing.T, name string, holds func(run) bool) {
	t.Helper()
	all.atMost(t, "not "+name, 0.8, 0, func(r run) float64 {
		if holds(r) {
			return 0
		}
		return 1
	})
}
