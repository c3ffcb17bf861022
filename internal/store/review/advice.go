package review

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/store/figure"
	"github.com/qscaled/qscaled/scaler"
)

const (
	// Advice needs this much covered time under the present settings. Advice to have fewer workers needs a whole day's rise and fall.
	leastCovered, leastCoveredToSave = 6 * time.Hour, 24 * time.Hour
	// tolerated is the share of the time over target that calls for no change.
	tolerated = 0.01
	// oftenIdle is the share of the time idle at min from which a lower min is worth a mention.
	oftenIdle = 0.25
	// headroom allows for what a count by the minute hides.
	headroom = 1.1
)

// advise judges each setting only by the time for which it has been as it is now, so that advice that was taken is not given again.
func (r *review) advise(episodes []api.Episode) (advice []api.Advice, whyNone string) {
	advice = []api.Advice{}
	present := merged(r.figures, r.hasPresentTarget)
	if present.CoveredSeconds < leastCovered.Seconds() {
		return advice, fmt.Sprintf("advice needs %s of history with the present target, and there is %s", prose.Duration(leastCovered), prose.Seconds(present.CoveredSeconds))
	}
	for _, found := range []*api.Advice{r.onMax(episodes), r.onConcurrency(&present), r.onForecast(episodes), r.onMin(), r.onTarget(&present)} {
		if found != nil {
			advice = append(advice, *found)
		}
	}
	return advice, ""
}

// wasInCharge reports whether qscaled's rules set the count, and more workers could have helped.
func (r *review) wasInCharge(f *figure.Figure) bool {
	return r.hasPresentTarget(f) && !f.DryRun && !isOverridden(f) && !isHeldByBudget(f) &&
		f.Constraint != scaler.ConstraintStalled && f.Constraint != scaler.ConstraintDependency
}

// lateIn sums the time over target that share puts down to one cause. It is enough if it is more than is tolerated.
func (r *review) lateIn(wanted func(*figure.Figure) bool, share func(*figure.Figure) float64) (seconds float64, of figure.Figure, enough bool) {
	of = merged(r.figures, func(f *figure.Figure) bool {
		if !wanted(f) {
			return false
		}
		seconds += share(f)
		return true
	})
	return seconds, of, of.CoveredSeconds >= leastCovered.Seconds() && seconds > tolerated*of.CoveredSeconds
}

func lateAtMax(f *figure.Figure) float64    { return min(f.OverTargetSeconds, f.AtMaxSeconds) }
func lateBelowMax(f *figure.Figure) float64 { return f.OverTargetSeconds - lateAtMax(f) }

func (r *review) onMax(episodes []api.Episode) *api.Advice {
	late, of, enough := r.lateIn(func(f *figure.Figure) bool { return r.wasInCharge(f) && f.Max == float64(r.Max) }, lateAtMax)
	if !enough {
		return nil
	}
	advice := &api.Advice{
		Setting: "max", Message: fmt.Sprintf("Raise max from %s.", prose.Count(r.Max)),
		Evidence: fmt.Sprintf("The pool was over target at its max for up to %s of %s.", prose.Seconds(late), prose.Seconds(of.CoveredSeconds)),
	}
	if i := slices.IndexFunc(episodes, func(e api.Episode) bool { return e.Cause == api.CauseMax }); i >= 0 {
		if needed := r.workersFor(episodes[i]); needed > float64(r.Max) {
			advice.Suggested, advice.Message = &needed, fmt.Sprintf("Raise max from %s to %s.", prose.Count(r.Max), prose.Number(needed))
			advice.Evidence += " Once started, " + prose.Number(needed) + " workers would have kept up with the worst such episode."
		}
	}
	return advice
}

// workersFor returns the fewest workers that would have kept an episode's arrivals within the target. It is NaN if a figure is unknown.
func (r *review) workersFor(e api.Episode) float64 {
	// A backlog builds for a while before it is late. The start of a long episode shows its rate well enough.
	const leadIn, longest, mostWorkers = 15 * time.Minute, 6 * time.Hour, 1_000_000
	minutes := r.read(e.Start.Add(-r.Target()-leadIn), e.Start.Add(min(e.End.Sub(e.Start), longest)), time.Minute)
	total := merged(minutes, func(*figure.Figure) bool { return true })
	perWorker := total.Concurrency / total.ServiceSeconds
	if total.ArrivalSeconds < 0.9*total.CoveredSeconds || !(perWorker > 0) {
		return math.NaN()
	}
	return math.Ceil(headroom * float64(sort.Search(mostWorkers, func(workers int) bool {
		backlog, perSecond := 0.0, float64(workers)*perWorker
		for i := range minutes {
			if backlog = max(0, backlog+minutes[i].Arrivals-perSecond*minutes[i].Length.Seconds()); backlog > perSecond*r.Target().Seconds() {
				return false
			}
		}
		return true
	})))
}

func (r *review) onConcurrency(present *figure.Figure) *api.Advice {
	cpu := 0.0
	late, of, enough := r.lateIn(func(f *figure.Figure) bool { return r.hasPresentTarget(f) && f.Concurrency == present.Concurrency }, func(f *figure.Figure) float64 {
		if f.Constraint != scaler.ConstraintConcurrency || !isLate(f) || !(f.CPUPercent > 0) {
			return 0
		}
		cpu = max(cpu, f.CPUPercent)
		return f.OverTargetSeconds
	})
	// Twice the work must leave CPU under the usual target of 70%.
	if !enough || cpu > 35 {
		return nil
	}
	slots := math.Round(present.Concurrency)
	return &api.Advice{
		Setting: "concurrency", Suggested: new(2 * slots),
		Message:  fmt.Sprintf("Raise each worker's concurrency from %s to %s, if what the workers call can take it.", prose.Number(slots), prose.Number(2*slots)),
		Evidence: fmt.Sprintf("The pool was over target for up to %s of %s with every slot full and CPU at %s%% or less.", prose.Seconds(late), prose.Seconds(of.CoveredSeconds), prose.Number(cpu)),
	}
}

func (r *review) onMin() *api.Advice {
	late, of, tooLate := r.lateIn(func(f *figure.Figure) bool { return r.wasInCharge(f) && f.Min == float64(r.Min) }, lateBelowMax)
	target, covered := r.Target().Seconds(), prose.Seconds(of.CoveredSeconds)
	startsInTime := of.StartupSeconds <= target/2
	if tooLate && of.StartupSeconds > target/2 {
		return &api.Advice{
			Setting: "min", Message: fmt.Sprintf("Raise min from %s, or add a schedule for the busy hours, so that workers are ready before a rush.", prose.Count(r.Min)),
			Evidence: fmt.Sprintf("The pool was over target below its max for %s of %s, and a worker takes about %s to start.", prose.Seconds(late), covered, prose.Seconds(of.StartupSeconds)),
		}
	}
	if r.Min == 0 || of.CoveredSeconds < leastCoveredToSave.Seconds() || of.OverTargetSeconds > tolerated*of.CoveredSeconds {
		return nil
	}
	lower := func(to float64, evidence string) *api.Advice {
		return &api.Advice{Setting: "min", Suggested: &to, Message: fmt.Sprintf("Lower min from %s to %s.", prose.Count(r.Min), prose.Number(to)), Evidence: evidence}
	}
	// One worker is always left, since only its owner knows whether a pool can do without any.
	if busiest := max(1, math.Ceil(headroom*of.InFlight/of.Concurrency)); busiest < float64(r.Min) && of.Workers <= of.Min {
		return lower(busiest, fmt.Sprintf("In %s the pool never rose above its min, and had at most %s messages in flight at %s a worker.", covered, prose.Number(of.InFlight), prose.Number(of.Concurrency)))
	}
	if r.Min > 1 && r.TargetAge > 0 && startsInTime && of.IdleAtMinSeconds >= oftenIdle*of.CoveredSeconds {
		return lower(1, fmt.Sprintf("The pool was idle at its min for %s of %s, so about %s worker-hours would be saved. A worker starts in about %s, well within the target.",
			prose.Seconds(of.IdleAtMinSeconds), covered, prose.Number(of.IdleAtMinSeconds/3600*float64(r.Min-1)), prose.Seconds(of.StartupSeconds)))
	}
	return nil
}

func (r *review) onTarget(present *figure.Figure) *api.Advice {
	if r.TargetAge == 0 {
		return &api.Advice{
			Setting: "target_age", Message: "Set target_age to the longest wait that you can accept, so that the pool is scaled and judged by it.",
			Evidence: fmt.Sprintf("The pool is judged only by its alert_age of %s. The longest wait in %s was %s.",
				prose.Duration(r.AlertAge), prose.Seconds(present.CoveredSeconds), prose.Seconds(present.AgeSeconds)),
		}
	}
	late, of, enough := r.lateIn(r.wasInCharge, lateBelowMax)
	if !enough || !(of.StartupSeconds >= r.TargetAge.Seconds()) {
		return nil
	}
	// One start-up to get the workers, and as long again to clear what came meanwhile.
	suggested := math.Ceil(2*of.StartupSeconds/10) * 10
	return &api.Advice{
		Setting: "target_age", Suggested: &suggested,
		Message: fmt.Sprintf("Raise target_age from %s to %s, or make the workers start sooner.", prose.Duration(r.TargetAge), prose.Seconds(suggested)),
		Evidence: fmt.Sprintf("A worker takes about %s to start, so none can be added in time for a rush. The pool was over target below its max for %s of %s.",
			prose.Seconds(of.StartupSeconds), prose.Seconds(late), prose.Seconds(of.CoveredSeconds)),
	}
}
