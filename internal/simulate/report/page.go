package report

import (
	"fmt"
	"math"
	"slices"
	"time"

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

func describe(a simulate.Action) string {
	at := a.At.Round(time.Second)
	return fmt.Sprintf("%d:%02d:%02d  %s → %s  %s", at/time.Hour, at/time.Minute%60, at/time.Second%60, prose.Count(a.From), prose.Count(a.To), a.Reason)
}

func lengthOf(o simulate.Outcome) time.Duration {
	return time.Duration(o.DurationSeconds * float64(time.Second))
}

func (r Report) series(value func(simulate.Sample) float64) []series {
	all := make([]series, len(r.Outcomes))
	for i, o := range r.Outcomes {
		all[i] = series{class: class(i), end: lengthOf(o)}
		for _, sample := range o.Samples {
			all[i].times, all[i].values = append(all[i].times, sample.At), append(all[i].values, value(sample))
		}
	}
	return all
}

func (r Report) charts(length time.Duration) []chart {
	waiting := r.series(func(s simulate.Sample) float64 { return float64(s.Waiting) })
	charts := []chart{
		r.ageChart(),
		r.workersChart(),
		{title: "Messages waiting", lines: waiting, y: linearAxis(highestOf(waiting), 1)},
		r.arrivalsChart(length),
	}
	if slices.ContainsFunc(r.Outcomes, func(o simulate.Outcome) bool { return o.Policy.CPUPercent > 0 }) {
		cpu := r.series(func(s simulate.Sample) float64 {
			if s.CPUPercent == nil {
				return math.NaN()
			}
			return *s.CPUPercent
		})
		charts = append(charts, chart{title: "CPU", lines: cpu, y: percentAxis})
	}
	return charts
}

func (r Report) ageChart() chart {
	ages := r.series(func(s simulate.Sample) float64 { return s.OldestAgeSeconds })
	var limits []float64
	for _, o := range r.Outcomes {
		limits = append(limits, o.LateAfterSeconds)
	}
	slices.Sort(limits)
	highest := max(highestOf(ages), 1.1*slices.Max(limits))
	c := chart{title: "Oldest message's age", lines: ages, y: secondsAxis(highest, highest > 10*limits[0]), limits: slices.Compact(limits)}
	if c.y.log {
		c.remark = "logarithmic scale"
	}
	return c
}

func (r Report) workersChart() chart {
	workers := r.series(func(s simulate.Sample) float64 { return float64(s.Workers) })
	c := chart{title: "Workers", lines: workers, y: linearAxis(highestOf(workers), 1)}
	for i, o := range r.Outcomes {
		if o.ScaleUps+o.ScaleDowns > maxMarks {
			continue
		}
		for _, a := range o.Actions {
			c.remark = "point at a dot for its reason"
			c.marks = append(c.marks, mark{a, class(i), o.Name})
		}
	}
	return c
}

func (r Report) arrivalsChart(length time.Duration) chart {
	step := max(time.Second, length/arrivalSteps)
	arrivals := []series{{class: "load", values: r.Scenario.Load.Rates(step, length), end: length}}
	for i := range arrivals[0].values {
		arrivals[0].times = append(arrivals[0].times, time.Duration(i)*step)
	}
	return chart{title: "Arrivals a second", lines: arrivals, y: linearAxis(highestOf(arrivals), 0.001)}
}
