// Package review turns a pool's stored figures into its report.
package review

import (
	"cmp"
	"math"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/store/figure"
	"github.com/qscaled/qscaled/scaler"
)

// fineSpan is the longest range that is read in full detail. Longer ones are read by the hour, and by the minute only where that matters.
const fineSpan = 3 * time.Hour

// A Store has the figures, as history.Store does.
type Store interface {
	Figures(pool string, since, until time.Time, step time.Duration) ([]figure.Figure, error)
}

// A Pool is the settings now in force.
type Pool struct {
	Name string
	scaler.Policy
	AlertAge   time.Duration
	WorkerCost float64
}

// Target is the longest wait that counts as on time.
func (p Pool) Target() time.Duration { return cmp.Or(p.TargetAge, p.AlertAge) }

// A review is one pool's report in the making.
type review struct {
	Pool
	store Store
	span  api.Range
	// figures cover the span, oldest first.
	figures []figure.Figure
	// err is the first failure to read.
	err error
}

// Report has everything but a verdict. What cannot be read is not covered, and is named in its Error.
func Report(store Store, pool Pool, span api.Range) api.Report {
	r, step := &review{Pool: pool, store: store, span: span}, time.Hour
	if span.Until.Sub(span.Since) <= fineSpan {
		step = 0
	}
	r.figures = r.read(span.Since, span.Until, step)
	total := merged(r.figures, func(*figure.Figure) bool { return true })
	report := api.Report{
		Pool: pool.Name, Since: span.Since, Until: span.Until, TargetSeconds: pool.Target().Seconds(), TargetSetting: "target_age",
		CoveredSeconds: total.CoveredSeconds, OverTargetSeconds: total.OverTargetSeconds, AtMaxSeconds: total.AtMaxSeconds, IdleAtMinSeconds: total.IdleAtMinSeconds,
		PeakAgeSeconds: figure.Known(total.AgeSeconds), AgeEstimated: total.AgeEstimated, DryRun: total.DryRun,
		WorkerHours: total.WorkerSeconds / 3600, CountedSeconds: total.CountedSeconds, PeakWorkers: figure.Known(max(total.Workers, total.ReadyWorkers)),
	}
	if pool.TargetAge == 0 {
		report.TargetSetting = "alert_age"
	}
	for i := range r.figures {
		report.TargetChanged = report.TargetChanged || !r.hasPresentTarget(&r.figures[i])
	}
	if peak := report.PeakWorkers; peak != nil {
		report.FixedWorkerHours = *peak * total.CountedSeconds / 3600
		report.Cost, report.FixedCost = api.Cost(report.WorkerHours, pool.WorkerCost), api.Cost(report.FixedWorkerHours, pool.WorkerCost)
	}
	report.Forecast, report.Episodes = r.forecastOf(total.Forecast), r.worstEpisodes()
	report.Advice, report.NoAdvice = r.advise(report.Episodes)
	if r.err != nil {
		report.Error = r.err.Error()
	}
	return report
}

// read returns figures from within the span.
func (r *review) read(since, until time.Time, step time.Duration) []figure.Figure {
	if since.Before(r.span.Since) {
		since = r.span.Since
	}
	if until.After(r.span.Until) {
		until = r.span.Until
	}
	figures, err := r.store.Figures(r.Name, since, until, step)
	r.err = cmp.Or(r.err, err)
	return figures
}

// hasPresentTarget allows for the rounding of what is stored.
func (r *review) hasPresentTarget(f *figure.Figure) bool {
	return math.Abs(f.TargetAgeSeconds-r.Target().Seconds()) < 0.1
}

// merged returns one Figure for all those that are wanted.
func merged(figures []figure.Figure, wanted func(*figure.Figure) bool) figure.Figure {
	total := figure.Empty(time.Time{}, 0)
	for i := range figures {
		if wanted(&figures[i]) {
			total.Merge(&figures[i])
		}
	}
	return total
}
