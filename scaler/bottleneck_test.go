package scaler_test

import (
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/simulate"
	"github.com/qscaled/qscaled/scaler"
)

// underEachRule runs a test under the age rule, with fresh and with late totals, and under the backlog rule.
func underEachRule(t *testing.T, test func(*testing.T, func() loop)) {
	t.Helper()
	for name, change := range map[string]func(*loop){
		"age":                  func(*loop) {},
		"age with late totals": func(l *loop) { l.StatsDelay = 2 * time.Minute },
		"backlog":              func(l *loop) { l.TargetAge, l.BacklogPerWorker = 0, 30 },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, func() loop {
				l := stepLoop()
				l.Interval = 2 * time.Second
				change(&l)
				return l
			})
		})
	}
}

func TestNoBottleneckWithoutOne(t *testing.T) {
	slower := func(at time.Duration, times float64) simulate.Change {
		return simulate.Change{At: at, Apply: func(w *simulate.WorkerModel) { w.Service = time.Duration(float64(w.Service) * times) }}
	}
	var creeping []simulate.Change
	for at := 12 * time.Minute; at < 30*time.Minute; at += time.Minute {
		creeping = append(creeping, slower(at, 1.05))
	}
	for name, change := range map[string]func(*loop){
		"a ramp past max": func(l *loop) {
			l.Load = simulate.Phases(phase(5*time.Minute, 2), simulate.Phase{For: 15 * time.Minute, PerSecond: 160, Ramp: true})
		},
		"a batch": func(l *loop) {
			l.Load = simulate.Phases(phase(5*time.Minute, 2), phase(time.Second, 50_000), phase(10*time.Minute, 2))
		},
		"jobs that triple":            func(l *loop) { l.Changes = []simulate.Change{slower(18*time.Minute, 3)} },
		"jobs too long for max":       func(l *loop) { l.Changes = []simulate.Change{slower(18*time.Minute, 8)} },
		"jobs that lengthen steadily": func(l *loop) { l.Changes = creeping },
	} {
		t.Run(name, func(t *testing.T) {
			underEachRule(t, func(t *testing.T, build func() loop) {
				all := eachSeed(t, func() loop {
					l := build()
					change(&l)
					return l
				})
				all.mostly(t, "free of the diagnosis", func(r run) bool { return len(r.flips) == 0 })
				all.atMost(t, "decisions under a cap", 0.5, 0, func(r run) float64 { return float64(r.capped) })
			})
		})
	}
}

func TestABottleneckIsDiagnosedOnceAndLifts(t *testing.T) {
	const rush, mended = 10 * time.Minute, 45 * time.Minute
	underEachRule(t, func(t *testing.T, build func() loop) {
		capped, kept := build().TargetAge > 0, 0
		all := eachSeed(t, func() loop {
			// The dependency serves six workers, until it is mended.
			l := build()
			l.Load = simulate.Phases(phase(rush, 4), phase(70*time.Minute, 20))
			l.DependencyLimit, l.Changes = 48, []simulate.Change{{At: mended, Apply: func(w *simulate.WorkerModel) { w.DependencyLimit = 0 }}}
			l.Watch = func(elapsed time.Duration, _ scaler.Observation, d scaler.Decision) {
				if elapsed == mended-time.Minute && *d.Replicas <= 14 {
					kept++
				}
			}
			return l
		})
		all.mostly(t, "diagnosed once, and lifted", func(r run) bool {
			return len(r.flips) == 2 && r.flips[0] > rush && r.flips[0] < rush+20*time.Minute && r.flips[1] > mended && r.flips[1] < mended+30*time.Minute
		})
		all.atMost(t, "messages left waiting", 0.8, 2000, func(r run) float64 { return float64(r.LeftWaiting) })
		if capped && kept < len(all)*4/5 || !capped && kept > 0 {
			t.Errorf("%d of %d runs kept near the useful count", kept, len(all))
		}
	})
}
