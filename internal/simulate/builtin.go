package simulate

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler"
)

// A Builtin is a ready-made scenario. Its figures are invented, to show one difficulty each.
type Builtin struct {
	Name, About string
	Scenario    Scenario
	// Min and Max are bounds that suit it.
	Min, Max int
	// Baseline holds what the user's own policies are compared with.
	Baseline []Candidate
	// alternatives are compared with the age rule. If nil, they are the usual ones.
	alternatives []Candidate
}

// Custom chooses bounds for a scenario from elsewhere: up to twice what its busiest minutes need.
func Custom(s Scenario) Builtin {
	const stretch = 5 * time.Minute
	busiest := slices.Max(s.Load.Rates(stretch, s.Load.Length))
	needed := math.Ceil(2 * busiest * s.Service.Seconds() / float64(s.Concurrency))
	return Builtin{Scenario: s, Min: 1, Max: int(min(max(needed, 4), maxWorkers))}
}

// AgePolicy is the age rule, set to the scenario's bounds and longest wait.
func (b Builtin) AgePolicy() scaler.Policy {
	return scaler.Policy{Min: b.Min, Max: b.Max, Concurrency: b.Scenario.Concurrency, TargetAge: b.Scenario.LateAfter}
}

// Candidates returns the policies to compare when the user names none.
func (b Builtin) Candidates() []Candidate {
	alternatives := b.alternatives
	if alternatives == nil {
		backlog := b.AgePolicy()
		backlog.TargetAge, backlog.BacklogPerWorker = 0, 30
		fixed := backlog
		fixed.Min = b.Max
		alternatives = []Candidate{{Name: fmt.Sprint("always ", b.Max), Policy: fixed}, {Name: "backlog 30", Policy: backlog}}
	}
	return append(slices.Clone(alternatives), Candidate{Name: "age " + prose.Duration(b.Scenario.LateAfter), Policy: b.AgePolicy()})
}

// Builtins lists the built-in scenarios.
func Builtins() []Builtin {
	const second, minute, hour = time.Second, time.Minute, time.Hour
	usual := WorkerModel{Service: 5 * second, Spread: 0.5, Concurrency: 8, Startup: 40 * second, IdleCPU: 3, MessageCPU: 5}
	behindDependency := usual
	behindDependency.DependencyLimit = 60
	return []Builtin{
		incident(),
		{Name: "steady", About: "20 messages a second for three hours", Min: 1, Max: 40, Scenario: Scenario{
			WorkerModel: usual, LateAfter: minute, Load: Phases(Phase{For: 3 * hour, PerSecond: 20}),
		}},
		{Name: "ramp", About: "from 2 to 50 a second over an hour, and back", Min: 1, Max: 50, Scenario: Scenario{
			WorkerModel: usual, LateAfter: minute, Load: Phases(
				Phase{For: 15 * minute, PerSecond: 2}, Phase{For: hour, PerSecond: 50, Ramp: true}, Phase{For: 30 * minute, PerSecond: 50},
				Phase{For: hour, PerSecond: 2, Ramp: true}, Phase{For: 15 * minute, PerSecond: 2}),
		}},
		{Name: "daily", About: "a day, from 2 a second at night to 40 in the afternoon", Min: 1, Max: 40, Scenario: Scenario{
			WorkerModel: usual, LateAfter: minute, Load: day(2, 40),
		}},
		{Name: "bursts", About: "a trickle, with a batch of thousands every 20 to 50 minutes", Min: 1, Max: 60, Scenario: Scenario{
			WorkerModel: usual, LateAfter: 3 * minute, Load: Phases(
				Phase{For: 20 * minute, PerSecond: 1}, Phase{For: minute, PerSecond: 80},
				Phase{For: 35 * minute, PerSecond: 1}, Phase{For: 20 * second, PerSecond: 400},
				Phase{For: 20 * minute, PerSecond: 1}, Phase{For: 4 * minute, PerSecond: 45},
				Phase{For: 50 * minute, PerSecond: 1}, Phase{For: 40 * second, PerSecond: 60},
				Phase{For: 49 * minute, PerSecond: 1}),
		}},
		timer(),
		{Name: "long-jobs", About: "four-minute jobs, one to a worker, with quiet spells at zero workers", Min: 0, Max: 50, Scenario: Scenario{
			WorkerModel: WorkerModel{Service: 4 * minute, Spread: 0.6, Concurrency: 1, Startup: 75 * second, IdleCPU: 2, MessageCPU: 85},
			LateAfter:   10 * minute, Load: Phases(
				Phase{For: 90 * minute, PerSecond: 1.0 / 60}, Phase{For: 45 * minute}, Phase{For: 2 * hour, PerSecond: 0.1},
				Phase{For: 2 * hour, PerSecond: 0.01, Ramp: true}, Phase{For: 105 * minute}),
		}},
		{Name: "slow-dependency", About: "a rush of 20 a second, where the workers' database can serve only 12", Min: 1, Max: 50, Scenario: Scenario{
			WorkerModel: behindDependency, LateAfter: 2 * minute, Load: Phases(
				Phase{For: 30 * minute, PerSecond: 4}, Phase{For: 25 * minute, PerSecond: 20}, Phase{For: 95 * minute, PerSecond: 4}),
		}},
		{Name: "slower-jobs", About: "a steady 10 a second, whose jobs take three times as long in the second hour", Min: 1, Max: 40, Scenario: Scenario{
			WorkerModel: usual, LateAfter: 90 * second, Load: Phases(Phase{For: 3 * hour, PerSecond: 10}),
			Changes: []Change{
				{At: hour, Apply: func(p *WorkerModel) { p.Service *= 3 }},
				{At: 2 * hour, Apply: func(p *WorkerModel) { p.Service /= 3 }},
			},
		}},
	}
}

// incident has workers that mostly wait for a conversion service: with one message each, they use 11% CPU.
func incident() Builtin {
	trickle := func(d time.Duration) Phase { return Phase{For: d, PerSecond: 0.4} }
	alternative := func(name string, concurrency int, backlog float64) Candidate {
		policy := scaler.Policy{Min: 4, Max: 30, Concurrency: concurrency, BacklogPerWorker: backlog, CPUPercent: 70}
		return Candidate{Name: name, Policy: policy, Concurrency: concurrency}
	}
	onCPU := alternative("cpu 70%", 1, 0)
	return Builtin{
		Name: "incident", About: "50,000 documents in ten minutes, for workers that wait on a conversion service", Min: 4, Max: 30,
		Scenario: Scenario{
			WorkerModel: WorkerModel{Service: 6 * time.Second, Spread: 0.5, Concurrency: 16, Startup: 40 * time.Second, IdleCPU: 7, MessageCPU: 4},
			LateAfter:   5 * time.Minute,
			Load:        Phases(trickle(15*time.Minute), Phase{For: 10 * time.Minute, PerSecond: 50_000.0 / 600}, trickle(95*time.Minute)),
		},
		Baseline:     []Candidate{onCPU},
		alternatives: []Candidate{onCPU, alternative("backlog 30", 1, 30), alternative("backlog 30, 16 at once", 16, 30)},
	}
}

// timer has workers that take longer to start than a message may wait, so no rule that only reacts can be on time.
func timer() Builtin {
	const hours, batch, sentOver, trickle = 72, 1200, 10 * time.Second, 0.1
	phases := []Phase{{For: 30 * time.Minute, PerSecond: trickle}}
	for range hours {
		phases = append(phases, Phase{For: sentOver, PerSecond: batch / sentOver.Seconds()}, Phase{For: time.Hour - sentOver, PerSecond: trickle})
	}
	b := Builtin{
		Name: "timer", About: "1,200 messages every hour for three days, for workers that start too slowly to react", Min: 1, Max: 60,
		Scenario: Scenario{
			WorkerModel: WorkerModel{Service: 5 * time.Second, Spread: 0.5, Concurrency: 4, Startup: 90 * time.Second, IdleCPU: 3, MessageCPU: 10},
			LateAfter:   time.Minute, Load: Phases(phases...),
		},
	}
	reacting := b.AgePolicy()
	reacting.Forecast = scaler.ForecastOff
	b.alternatives = []Candidate{{Name: "age 1m, forecast off", Policy: reacting}}
	return b
}

// day is a wave that is lowest at 03:00 and highest at 15:00.
func day(night, peak float64) Load {
	const step = 2 * time.Minute
	var phases []Phase
	for t := step / 2; t < 24*time.Hour; t += step {
		height := (1 - math.Cos(2*math.Pi*(t.Hours()-3)/24)) / 2
		phases = append(phases, Phase{For: step, PerSecond: night + (peak-night)*height})
	}
	return Phases(phases...)
}
