package scaler_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/simulate"
)

// ordinaryPool draws a pool as people run them: any length of job and start, workers that may prefetch,
// a platform that may have no health check, a queue that may show little, and concurrency often unset.
// Its target is one that a reactive rule can meet.
func ordinaryPool(seed uint64) (loop, string) {
	rng := rand.New(rand.NewPCG(seed, 7))
	seconds := func(low, high float64) time.Duration {
		return time.Duration(math.Round(low*math.Pow(high/low, rng.Float64()))) * time.Second
	}
	var l loop
	l.WorkerModel = simulate.WorkerModel{
		Service: seconds(2, 90), Spread: 0.2 + rng.Float64(), Concurrency: []int{1, 2, 3, 5, 10}[rng.IntN(5)],
		Startup: seconds(4, 90), StartupSpread: 0.2,
	}
	slots := l.WorkerModel.Concurrency
	l.TargetAge = max(2*l.Startup+20*time.Second, l.Service) + seconds(1, 240)
	shows := rng.IntN(5)
	l.Visibility = []simulate.Visibility{{Prefetched: true}, {}, lateTotals, countsAlone, depthAlone}[shows]
	l.Interval = 5 * time.Second
	if !l.NoInFlight && rng.IntN(2) == 0 {
		l.Prefetch = slots * (1 + rng.IntN(4))
	}
	if rng.IntN(3) == 0 {
		l.ReadyAfter = 2 * time.Second
	}
	if rng.IntN(2) == 0 {
		l.Concurrency = slots
	}
	workers := min(3+12*rng.Float64(), 5*l.Service.Seconds()/float64(slots))
	l.Min, l.Max = 1, int(6*workers)+4
	rate := workers * float64(slots) / l.Service.Seconds()
	phases := []simulate.Phase{phase(time.Minute, rate/5), {For: 10 * time.Minute, PerSecond: rate, Ramp: true}}
	for range 7 {
		phases = append(phases, simulate.Phase{For: seconds(300, 1500), PerSecond: rate * (0.3 + 1.7*rng.Float64()), Ramp: rng.IntN(2) == 0})
	}
	l.Load = simulate.Phases(phases...)
	if l.Load.Poisson = true; rng.IntN(5) == 0 && rate > 0.5 {
		l.Load.Batch = 5
	}
	return l, fmt.Sprintf("seed %d: %s, jobs of %s, %d slots (set %d), prefetch %d, start %s (ready %s), target %s, batches of %d",
		seed, []string{"prefetch shown", "totals", "late totals", "counts", "depth"}[shows],
		l.Service, slots, l.Concurrency, l.Prefetch, l.Startup, l.ReadyAfter, l.TargetAge, l.Load.Batch)
}

func TestOrdinaryPoolsAreOnTime(t *testing.T) {
	t.Parallel()
	var all runs
	for i := range uint64(10 * *seedCount) {
		l, description := ordinaryPool(*firstSeed + i)
		r := l.run(t, *firstSeed+i)
		if all = append(all, r); r.LatePercent > 1 || r.cost > 2.2 || r.stalled > 0 {
			t.Logf("%.1f%% late at a cost of %.2f, stalled %d: %s", r.LatePercent, r.cost, r.stalled, description)
		}
	}
	late := func(r run) float64 { return r.LatePercent }
	all.atMost(t, "percent late", 0.8, 1, late)
	all.atMost(t, "percent late", 0.9, 6, late)
	all.costsAtMost(t, 1.5)
	all.atMost(t, "decisions that call a working pool stalled", 0.95, 0, func(r run) float64 { return float64(r.stalled) })
}
