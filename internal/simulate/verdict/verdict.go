// Package verdict says what qscaled would have done with the arrivals that a dry run saw.
package verdict

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/simulate"
	"github.com/qscaled/qscaled/internal/store/figure"
	"github.com/qscaled/qscaled/scaler"
)

const (
	// These keep a verdict to a few seconds of one core. The latest part of the dry run that fits is used.
	mostMessages, mostPolls = 3_000_000, 100_000

	assumedStartup = 30 * time.Second
	assumedSpread  = 0.5
	// checkInterval is the longest time between polls in the check of the model, which needs few.
	checkInterval = 10 * time.Second
)

// Of compares a dry run's figures, oldest first, with a simulation of the pool's policy.
// The queue is the pool's last reading, if it has one, and shows which signals the policy gets.
func Of(ctx context.Context, pool config.Pool, queue *scaler.Queue, figures []figure.Figure) api.Verdict {
	v, err := compare(ctx, pool, queue, figures)
	if err != nil {
		return api.Verdict{Unavailable: err.Error()}
	}
	v.Measured.Cost, v.Simulated.Cost = api.Cost(v.Measured.WorkerHours, pool.WorkerCost), api.Cost(v.Simulated.WorkerHours, pool.WorkerCost)
	return v
}

func compare(ctx context.Context, pool config.Pool, queue *scaler.Queue, figures []figure.Figure) (v api.Verdict, err error) {
	target := cmp.Or(pool.TargetAge, pool.AlertAge).Seconds()
	figures, cut, err := usable(figures, target, pool.Interval)
	if err != nil {
		return v, err
	} else if queue == nil {
		return v, errors.New("the queue cannot be read now, so there is no telling which of its signals to simulate")
	}
	model, assumptions, err := modelOf(pool, figures)
	if err != nil {
		return v, err
	}
	v = api.Verdict{Since: figures[0].Start, Until: figures[len(figures)-1].End(), Measured: &api.Outcome{}, Assumptions: assumptions}
	for i := range figures {
		v.ComparedSeconds += figures[i].CoveredSeconds
		v.Measured.WorkerHours += meanWorkers(&figures[i]) * figures[i].CoveredSeconds / 3600
		v.Measured.OverTargetSeconds += figures[i].OverTargetSeconds
	}
	if slowed := lateWhileSlow(figures, model.Service); slowed > 0.02*v.ComparedSeconds {
		return v, fmt.Errorf("for %s the pool was over target while messages took much longer than usual. If something that the workers call was overloaded, "+
			"that time depends on their number, which the simulation cannot know", prose.Seconds(slowed))
	}
	trial := trial{figures: figures, model: model, target: target, visibility: visibilityOf(pool, queue)}

	// A model that cannot explain what did happen says nothing about what would have.
	check, err := trial.asMeasured(ctx)
	if err != nil {
		return v, err
	}
	if measured := v.Measured.OverTargetSeconds; math.Abs(check.OverTargetSeconds-measured) > max(0.02*v.ComparedSeconds, measured/3) {
		return v, fmt.Errorf("the simulation does not fit this pool: given the workers that it really had, the model is over target for %s, where the pool was for %s",
			prose.Seconds(check.OverTargetSeconds), prose.Seconds(measured))
	}
	v.Assumptions = append(v.Assumptions, fmt.Sprintf("As a check, the model given the present scaler's counts is over target for %s.", prose.Seconds(check.OverTargetSeconds)))
	v.Assumptions = append(v.Assumptions, forecastAssumptions(pool.Policy, figures)...)
	if cut {
		v.Assumptions = append(v.Assumptions, "Only the latest part of the dry run was simulated, to bound the work: choose another part with --until.")
	}
	if v.Simulated, err = trial.underPolicy(ctx, pool.Policy); err != nil || !trial.hasBursts() {
		return v, err
	}

	// A count for each minute does not show how sudden a burst was. Where that matters, either answer could mislead.
	trial.suddenBursts = true
	sudden, err := trial.underPolicy(ctx, pool.Policy)
	if err == nil && (sudden.WorkerHours > 1.15*v.Simulated.WorkerHours || sudden.OverTargetSeconds > v.Simulated.OverTargetSeconds+0.01*v.ComparedSeconds) {
		return v, fmt.Errorf("the result depends on how sudden the bursts were, which the history does not show. Simulated, qscaled uses %s worker-hours and is over target for %s "+
			"if each was spread out, and %s and %s if each came at once: run `qscaled simulate` on the journal, which has every poll",
			prose.Number(v.Simulated.WorkerHours), prose.Seconds(v.Simulated.OverTargetSeconds), prose.Number(sudden.WorkerHours), prose.Seconds(sudden.OverTargetSeconds))
	}
	return v, err
}

// forecastAssumptions says what the simulation makes of a pattern, if the dry run trusted one.
func forecastAssumptions(policy scaler.Policy, figures []figure.Figure) []string {
	switch {
	case !slices.ContainsFunc(figures, func(f figure.Figure) bool { return f.Forecast.TrustedSeconds > 0 }):
		return nil
	case policy.ForecastMode() == scaler.ForecastAuto:
		return []string{"The simulated forecast starts with nothing learnt, so it does not help until the load has repeated."}
	}
	return []string{`Some of the load repeats, but no worker is started ahead of it, because forecast is not "auto".`}
}

// lateWhileSlow is the time over target that shows the signs of a dependency at its limit.
func lateWhileSlow(figures []figure.Figure, usual time.Duration) (seconds float64) {
	for i := range figures {
		if f := &figures[i]; f.Constraint == scaler.ConstraintDependency || f.ServiceSeconds > 1.5*usual.Seconds() {
			seconds += f.OverTargetSeconds
		}
	}
	return seconds
}

func meanWorkers(f *figure.Figure) float64 { return f.WorkerSeconds / f.CountedSeconds }

// arrivals allows for the part of a Figure in which they were not seen.
func arrivals(f *figure.Figure) float64 { return f.Arrivals / f.ArrivalSeconds * f.Length.Seconds() }

// usable keeps the latest figures that can be simulated, and says whether the bounds on the work left any out.
func usable(figures []figure.Figure, target float64, interval time.Duration) (kept []figure.Figure, cut bool, _ error) {
	// It takes a few times the target for a scaler to show what it does.
	leastCompared := min(max(duration(10*target), time.Minute), 15*time.Minute)
	var watched, known, messages, polls float64
	for _, f := range slices.Backward(figures) {
		if !f.DryRun || f.CoveredSeconds == 0 || math.Abs(f.TargetAgeSeconds-target) > 0.1 {
			continue
		}
		if watched += f.CoveredSeconds; f.ArrivalSeconds == 0 {
			continue
		}
		if messages, polls = messages+arrivals(&f), polls+float64(f.Length)/float64(interval); messages > mostMessages || polls > mostPolls {
			cut = true
			break
		}
		known, kept = known+f.CoveredSeconds, append(kept, f)
	}
	slices.Reverse(kept)
	switch {
	case cut && known < leastCompared.Seconds():
		return nil, cut, fmt.Errorf("over %s messages arrived in %s, which is too many to simulate here: run `qscaled simulate` on the journal", prose.Count(mostMessages), prose.Duration(leastCompared))
	case watched < leastCompared.Seconds():
		return nil, cut, fmt.Errorf("a verdict needs %s of a dry run with the present target in the last week of the range, and there is %s", prose.Duration(leastCompared), prose.Seconds(watched))
	case known < max(watched/2, leastCompared.Seconds()):
		return nil, cut, fmt.Errorf("arrivals were known for only %s of %s: the source must report a total of messages enqueued or completed", prose.Seconds(known), prose.Seconds(watched))
	case messages == 0:
		return nil, cut, errors.New("no message arrived during the dry run")
	}
	return kept, cut, nil
}

// typical returns the median of the figures' known values, or NaN.
func typical(figures []figure.Figure, value func(*figure.Figure) float64) float64 {
	var known []float64
	for i := range figures {
		if v := value(&figures[i]); v > 0 {
			known = append(known, v)
		}
	}
	if slices.Sort(known); len(known) == 0 {
		return math.NaN()
	}
	return known[len(known)/2]
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func modelOf(pool config.Pool, figures []figure.Figure) (model simulate.WorkerModel, assumptions []string, _ error) {
	service := typical(figures, func(f *figure.Figure) float64 { return f.ServiceSeconds })
	slots := cmp.Or(float64(pool.Concurrency), typical(figures, func(f *figure.Figure) float64 { return f.Concurrency }))
	startup := typical(figures, func(f *figure.Figure) float64 { return f.StartupSeconds })
	switch {
	case math.IsNaN(service):
		return model, nil, errors.New("the time that a message takes could not be measured from this source: run `qscaled simulate` on the journal, with --service")
	case math.IsNaN(slots):
		return model, nil, errors.New("the workers were never seen full, so the number of messages that one runs at once is unknown: set concurrency")
	}
	model = simulate.WorkerModel{Service: duration(service), Spread: assumedSpread, Concurrency: max(1, int(math.Round(slots))), Startup: assumedStartup}
	starts := "No worker was seen to start, so that is assumed to take " + prose.Duration(assumedStartup) + "."
	if !math.IsNaN(startup) {
		model.Startup, starts = duration(startup), "A worker starts in about "+prose.Seconds(startup)+"."
	}
	if cpu := typical(figures, func(f *figure.Figure) float64 {
		return f.CPUPercent * f.ReadyWorkers / (arrivals(f) / f.Length.Seconds() * service)
	}); cpu > 0 {
		model.MessageCPU = min(cpu, 100/float64(model.Concurrency))
	}
	return model, []string{
		fmt.Sprintf("A message takes about %s, and a worker runs %s at once.", prose.Seconds(service), prose.Count(model.Concurrency)), starts,
		"The platform and what the workers call are assumed to keep up with any count up to max.",
	}, nil
}

func visibilityOf(pool config.Pool, q *scaler.Queue) simulate.Visibility {
	return simulate.Visibility{
		Interval: pool.Interval, NoInFlight: q.InFlight == nil, NoTotals: q.EnqueuedTotal == nil && q.CompletedTotal == nil,
		NoAge: q.OldestAgeEstimated || (q.OldestAgeSeconds == nil && q.Ready > 0),
		// Statistics published each minute are on average half a minute older than when they arrived.
		StatsDelay: max(0, duration(q.StatsLagSeconds)-30*time.Second),
	}
}
