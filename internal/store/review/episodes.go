package review

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/store/figure"
	"github.com/qscaled/qscaled/scaler"
)

const maxEpisodes = 3

func isLate(f *figure.Figure) bool { return f.OverTargetSeconds > 0 }

// worstEpisodes opens the hours in order of their highest age, until no other could hold one of the worst.
func (r *review) worstEpisodes() []api.Episode {
	t := timeline{review: r, opened: map[int][]figure.Figure{}}
	var late []int
	for i := range r.figures {
		if isLate(&r.figures[i]) {
			late = append(late, i)
		}
	}
	slices.SortStableFunc(late, func(a, b int) int { return cmp.Compare(r.figures[b].AgeSeconds, r.figures[a].AgeSeconds) })
	episodes := []api.Episode{}
	for _, i := range late {
		if len(episodes) >= maxEpisodes && r.figures[i].AgeSeconds <= episodes[maxEpisodes-1].PeakAgeSeconds {
			break
		}
		for j := range t.parts(i) {
			f := t.at(place{i, j})
			if isLate(f) && !slices.ContainsFunc(episodes, func(e api.Episode) bool { return !f.Start.Before(e.Start) && f.Start.Before(e.End) }) {
				episodes = append(episodes, t.episodeAround(place{i, j}))
			}
		}
		slices.SortStableFunc(episodes, func(a, b api.Episode) int { return cmp.Compare(b.PeakAgeSeconds, a.PeakAgeSeconds) })
	}
	return episodes[:min(len(episodes), maxEpisodes)]
}

// A timeline reads an hour's minutes when they are first needed.
type timeline struct {
	*review
	opened map[int][]figure.Figure
}

// A place is one part of one of the review's figures.
type place struct{ figure, part int }

func (t timeline) parts(i int) []figure.Figure {
	f := &t.figures[i]
	// With under a minute on time, an hour cannot hold the end of one episode and the start of another.
	if f.Length <= time.Minute || !isLate(f) || f.OverTargetSeconds > f.Length.Seconds()-60 {
		return t.figures[i : i+1]
	}
	if t.opened[i] == nil {
		if t.opened[i] = t.read(f.Start, f.End(), time.Minute); len(t.opened[i]) == 0 {
			t.opened[i] = t.figures[i : i+1]
		}
	}
	return t.opened[i]
}

func (t timeline) at(p place) *figure.Figure { return &t.parts(p.figure)[p.part] }

// move goes one part forwards or backwards.
func (t timeline) move(p place, by int) (_ place, ok bool) {
	switch next := p.figure + by; {
	case p.part+by >= 0 && p.part+by < len(t.parts(p.figure)):
		return place{p.figure, p.part + by}, true
	case next < 0 || next == len(t.figures):
		return p, false
	case by > 0:
		return place{next, 0}, true
	default:
		return place{next, len(t.parts(next)) - 1}, true
	}
}

// edge returns the last late place in one direction before a minute that is on time or not watched.
func (t timeline) edge(from place, by int) place {
	for p, ok := t.move(from, by); ok; p, ok = t.move(p, by) {
		last, f := t.at(from), t.at(p)
		if max(f.Start.Sub(last.End()), last.Start.Sub(f.End())) >= time.Minute {
			break
		} else if isLate(f) {
			from = p
		}
	}
	return from
}

func (t timeline) episodeAround(p place) api.Episode {
	first, last := t.edge(p, -1), t.edge(p, 1)
	total, seconds, cause := figure.Empty(time.Time{}, 0), map[api.Cause]float64{}, api.CauseUnknown
	byCause := map[api.Cause]*figure.Figure{}
	earlier, _ := t.move(first, -1)
	for p = first; ; p, _ = t.move(p, 1) {
		if f := t.at(p); isLate(f) {
			total.Merge(f)
			c := causeOf(f, t.at(earlier))
			if byCause[c] == nil || f.AgeSeconds > byCause[c].AgeSeconds {
				byCause[c] = f
			}
			// Once a cause has passed, its backlog is still late for a while, with no cause of its own.
			if seconds[c] += f.OverTargetSeconds; c != api.CauseUnknown && (cause == api.CauseUnknown || seconds[c] > seconds[cause]) {
				cause = c
			}
		}
		if earlier = p; p == last {
			break
		}
	}
	return api.Episode{
		Start: t.at(first).Start, End: t.at(last).End(), OverTargetSeconds: total.OverTargetSeconds,
		PeakAgeSeconds: total.AgeSeconds, PeakReady: total.Backlog, AgeEstimated: total.AgeEstimated,
		Cause: cause, Message: explain(cause, byCause[cause]),
	}
}

func isOverridden(f *figure.Figure) bool {
	return f.Limit == scaler.LimitPause || f.Limit == scaler.LimitPin
}

func isHeldByBudget(f *figure.Figure) bool { return f.Constraint == scaler.ConstraintBudget }

// causeOf puts first what no number of workers would have cured.
func causeOf(f, earlier *figure.Figure) api.Cause {
	switch {
	case f.Constraint == scaler.ConstraintStalled:
		return api.CauseStalled
	case f.Constraint == scaler.ConstraintDependency:
		return api.CauseDependency
	case f.DryRun:
		return api.CauseDryRun
	case isOverridden(f):
		return api.CauseOverride
	case isHeldByBudget(f):
		return api.CauseBudget
	case f.ReadyWorkers < f.Workers:
		return api.CauseStartup
	case f.AtMaxSeconds >= f.OverTargetSeconds/2:
		return api.CauseMax
	case f.Limit == scaler.LimitCap || f.Limit == scaler.LimitRate:
		return api.CauseLimit
	case f.ReadyWorkers > earlier.ReadyWorkers:
		return api.CauseStartup
	case f.Constraint == scaler.ConstraintConcurrency:
		return api.CauseConcurrency
	case f.Constraint == scaler.ConstraintCPU:
		return api.CauseCPU
	}
	return api.CauseUnknown
}

// explain words a cause, given the worst Figure in which it held.
func explain(cause api.Cause, f *figure.Figure) string {
	switch cause {
	case api.CauseStalled:
		return "the workers were finishing nothing"
	case api.CauseDependency:
		return "more workers brought no more throughput, so something that they depend on was the limit"
	case api.CauseDryRun:
		return fmt.Sprintf("qscaled was in a dry run, and the pool had %s workers", prose.Number(f.Workers))
	case api.CauseOverride:
		return fmt.Sprintf("a %s held the pool at %s", f.Limit, prose.Number(f.Workers))
	case api.CauseMax:
		return "the pool was at its max of " + prose.Number(f.Max)
	case api.CauseBudget:
		return "a budget held the pool at " + prose.Number(f.Workers)
	case api.CauseLimit:
		return fmt.Sprintf("the %s limit held the pool at %s", f.Limit, prose.Number(f.Workers))
	case api.CauseStartup:
		if f.StartupSeconds > 0 {
			return "new workers were not ready yet, and one usually takes " + prose.Seconds(f.StartupSeconds) + " to start"
		}
		return "new workers were not ready yet"
	case api.CauseConcurrency:
		return "every slot was full while CPU was low"
	case api.CauseCPU:
		return "the workers were short of CPU"
	}
	return fmt.Sprintf("no limit was seen, and the pool had %s workers of at most %s", prose.Number(f.Workers), prose.Number(f.Max))
}
