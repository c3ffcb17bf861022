package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/api/page"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/simulate"
)

// MaxOutcomes is how many policies the page has colours for.
const MaxOutcomes = 10

const (
	arrivalSteps = 360
	// maxMarks is about as many changes of count as a pointer can tell apart.
	maxMarks = 300
)

func class(outcome int) string { return fmt.Sprint("p", outcome) }

func (r Report) describe(a simulate.Action) string {
	return fmt.Sprintf("%s  %s → %s  %s", r.moment(a.At), prose.Count(a.From), prose.Count(a.To), a.Reason)
}

func (r Report) series(value func(simulate.Sample) float64) []page.Series {
	all := make([]page.Series, len(r.Outcomes))
	for i, o := range r.Outcomes {
		all[i].Class = class(i)
		for _, sample := range o.Samples {
			all[i].Add(sample.At, value(sample))
		}
	}
	return all
}

func (r Report) charts() []page.Chart {
	var limits []float64
	for _, o := range r.Outcomes {
		limits = append(limits, o.LateAfterSeconds)
	}
	charts := []page.Chart{
		page.AgeChart(r.series(func(s simulate.Sample) float64 { return s.OldestAgeSeconds }), limits...),
		r.workersChart(),
		page.LinearChart("Messages waiting", r.series(func(s simulate.Sample) float64 { return float64(s.Waiting) }), 1),
		r.arrivalsChart(),
	}
	if slices.ContainsFunc(r.Outcomes, func(o simulate.Outcome) bool { return o.Policy.CPUPercent > 0 }) {
		cpu := r.series(func(s simulate.Sample) float64 { return page.OrGap(s.CPUPercent) })
		charts = append(charts, page.Chart{Title: "CPU", Lines: cpu, Y: page.PercentAxis})
	}
	return charts
}

func (r Report) workersChart() page.Chart {
	c := page.LinearChart("Workers", r.series(func(s simulate.Sample) float64 { return float64(s.Workers) }), 1)
	for i, o := range r.Outcomes {
		if o.ScaleUps+o.ScaleDowns > maxMarks {
			continue
		}
		for _, a := range o.Actions {
			c.Remark = "point at a dot for its reason"
			c.Marks = append(c.Marks, page.Mark{At: a.At, Value: float64(a.To), Class: class(i), Text: o.Name + "  " + r.describe(a)})
		}
	}
	return c
}

func (r Report) arrivalsChart() page.Chart {
	step, arrivals := max(time.Second, r.billed()/arrivalSteps), page.Series{Class: "load"}
	for i, rate := range r.Scenario.Load.Rates(step, r.billed()) {
		arrivals.Add(time.Duration(i)*step, rate)
	}
	return page.LinearChart("Arrivals a second", []page.Series{arrivals}, 0.001)
}
