package verdict

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/simulate"
	"github.com/qscaled/qscaled/internal/store/figure"
	"github.com/qscaled/qscaled/scaler"
)

// A recording is what the daemon would have stored about a world.
type recording struct {
	figures []figure.Figure
	queue   *scaler.Queue
	api.Outcome
}

// record runs a world under acting, with pool watching it in a dry run or, if acting is nil, in charge.
func record(t testing.TB, world simulate.Scenario, pool config.Pool, acting *scaler.Policy) (r recording) {
	t.Helper()
	watching, err := scaler.New(pool.Policy)
	if err != nil {
		t.Fatal(err)
	}
	recorder := figure.Recorder{Step: time.Minute, TargetAge: pool.TargetAge, DryRun: acting != nil}
	world.Watch = func(_ time.Duration, seen scaler.Observation, d scaler.Decision) {
		poll := figure.Poll{Seen: &seen, Decision: &d, ScaledTo: d.Replicas}
		if acting != nil {
			poll.Decision, poll.ScaledTo = new(watching.Decide(seen)), nil
		}
		sums := recorder.Record(poll, func(f *figure.Figure) { r.figures = figure.Append(r.figures, f, time.Minute) })
		r.queue, r.WorkerHours, r.OverTargetSeconds = seen.Queue, r.WorkerHours+sums.WorkerSeconds/3600, r.OverTargetSeconds+sums.OverTargetSeconds
	}
	policy := pool.Policy
	if acting != nil {
		policy = *acting
	}
	if _, err := simulate.Run(context.Background(), world, policy); err != nil {
		t.Fatal(err)
	}
	return r
}

// builtin returns a world, with other random times than the verdict's own, and a pool for it.
func builtin(t testing.TB, name string) (simulate.Scenario, config.Pool) {
	t.Helper()
	for _, b := range simulate.Builtins() {
		if b.Name == name {
			b.Scenario.Seed = 7
			return b.Scenario, config.Pool{Interval: simulate.DefaultInterval, Policy: b.AgePolicy()}
		}
	}
	t.Fatal("no scenario is named", name)
	return simulate.Scenario{}, config.Pool{}
}

func byBacklog(pool config.Pool) *scaler.Policy {
	return &scaler.Policy{Min: pool.Min, Max: pool.Max, BacklogPerWorker: 30}
}

func TestTheVerdictSaysWhatItMakesOfAPattern(t *testing.T) {
	world, pool := builtin(t, "timer")
	world.Duration = 6 * time.Hour
	dry := record(t, world, pool, byBacklog(pool))
	for mode, want := range map[scaler.ForecastMode]string{"": "starts with nothing learnt", "observe": `forecast is not "auto"`} {
		if pool.Forecast = mode; !strings.Contains(fmt.Sprint(forecastAssumptions(pool.Policy, dry.figures)), want) {
			t.Errorf("%q: no %q", mode, want)
		}
		if got := forecastAssumptions(pool.Policy, dry.figures[:60]); got != nil {
			t.Errorf("before any pattern: %q", got)
		}
	}
}

// Each world is run twice: under another scaler, to get the verdict, and under qscaled from the same count, to get the truth.
func TestTheVerdictMatchesARealRun(t *testing.T) {
	for _, c := range []struct {
		world, trait string
		change       func(*simulate.Scenario, *config.Pool)
	}{
		{world: "steady"}, {world: "ramp"}, {world: "bursts"}, {world: "long-jobs"}, {world: "slower-jobs"}, {world: "incident"},
		{"ramp", "max too low", func(_ *simulate.Scenario, p *config.Pool) { p.Max = 26 }},
		{"incident", "max too low", func(_ *simulate.Scenario, p *config.Pool) { p.Max = 10 }},
		{"bursts", "target too short", func(_ *simulate.Scenario, p *config.Pool) { p.TargetAge = 30 * time.Second }},
		{"bursts", "concurrency unset", func(_ *simulate.Scenario, p *config.Pool) { p.Concurrency = 0 }},
		{"ramp", "late statistics", func(s *simulate.Scenario, _ *config.Pool) { s.StatsDelay = time.Minute }},
	} {
		for _, other := range []string{"backlog 30", "fixed at max"} {
			t.Run(c.world+" "+c.trait+" beside "+other, func(t *testing.T) {
				world, pool := builtin(t, c.world)
				if c.change != nil {
					c.change(&world, &pool)
				}
				acting := byBacklog(pool)
				if other == "fixed at max" {
					acting.Min, world.InitialWorkers = pool.Max, &pool.Max
				}
				dry, truth := record(t, world, pool, acting), record(t, world, pool, nil)
				v := Of(t.Context(), pool, dry.queue, dry.figures)
				if c.trait == "target too short" && strings.Contains(v.Unavailable, "how sudden") {
					return
				} else if v.Unavailable != "" {
					t.Fatal(v.Unavailable)
				}
				t.Logf("measured %.1f h, %.0f s over; simulated %.1f h, %.0f s; truth %.1f h, %.0f s", v.Measured.WorkerHours, v.Measured.OverTargetSeconds,
					v.Simulated.WorkerHours, v.Simulated.OverTargetSeconds, truth.WorkerHours, truth.OverTargetSeconds)
				if math.Abs(v.Measured.WorkerHours/dry.WorkerHours-1) > 0.01 || math.Abs(v.Measured.OverTargetSeconds-dry.OverTargetSeconds) > 1 {
					t.Errorf("the other scaler really had %+v", dry.Outcome)
				}
				if math.Abs(v.Simulated.WorkerHours/truth.WorkerHours-1) > 0.15 {
					t.Error("the hours are over 15% out")
				}
				if math.Abs(v.Simulated.OverTargetSeconds-truth.OverTargetSeconds) > max(0.01*v.ComparedSeconds, 0.3*truth.OverTargetSeconds) {
					t.Error("the time over target is over 30% out, and by over 1% of the whole")
				}
			})
		}
	}
}

func TestThereIsNoVerdictBehindAnOverloadedDependency(t *testing.T) {
	world, pool := builtin(t, "slow-dependency")
	for _, least := range []int{pool.Min, pool.Max} {
		acting := byBacklog(pool)
		acting.Min = least
		dry := record(t, world, pool, acting)
		if v := Of(t.Context(), pool, dry.queue, dry.figures); !strings.Contains(v.Unavailable, "overloaded") {
			t.Errorf("beside a min of %d: got %+v", least, v)
		}
	}
}

func TestAGapIsLeftOutOfBothOutcomes(t *testing.T) {
	world, pool := builtin(t, "steady")
	pool.WorkerCost = 2
	dry := record(t, world, pool, byBacklog(pool))
	v := Of(t.Context(), pool, dry.queue, slices.Delete(dry.figures, 60, 120))
	// Twenty messages a second of 5 s each fill 12.5 workers of 8 slots.
	if v.Simulated == nil || math.Abs(v.ComparedSeconds-7200) > 5 || math.Abs(v.Simulated.WorkerHours-26) > 3 || *v.Simulated.Cost != 2*v.Simulated.WorkerHours {
		t.Errorf("got %+v, with %+v simulated", v, v.Simulated)
	}
}

func TestNoVerdictComesWithItsReason(t *testing.T) {
	world, pool := builtin(t, "steady")
	world.Duration = time.Hour
	dry := record(t, world, pool, byBacklog(pool))
	for want, change := range map[string]func(i int, f *figure.Figure){
		"needs 10m":           func(i int, f *figure.Figure) { f.DryRun = i < 8 },
		"arrivals were known": func(_ int, f *figure.Figure) { f.Arrivals, f.ArrivalSeconds = 0, 0 },
		"no message arrived":  func(_ int, f *figure.Figure) { f.Arrivals = 0 },
		"too many":            func(_ int, f *figure.Figure) { f.Arrivals = 1e6 },
		"--service":           func(_ int, f *figure.Figure) { f.ServiceSeconds = math.NaN() },
		"does not fit":        func(_ int, f *figure.Figure) { f.OverTargetSeconds = 30 },
	} {
		figures := slices.Clone(dry.figures)
		for i := range figures {
			change(i, &figures[i])
		}
		if v := Of(t.Context(), pool, dry.queue, figures); !strings.Contains(v.Unavailable, want) || v.Simulated != nil {
			t.Errorf("got %+v, want %s", v, want)
		}
	}
}

func BenchmarkVerdictOnADay(b *testing.B) {
	world, pool := builtin(b, "daily")
	dry := record(b, world, pool, byBacklog(pool))
	for b.Loop() {
		if v := Of(b.Context(), pool, dry.queue, dry.figures); v.Unavailable != "" {
			b.Fatal(v.Unavailable)
		}
	}
}
