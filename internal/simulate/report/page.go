package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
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

func (r Report) describe(a simulate.Action) string {
	return fmt.Sprintf("%s  %s → %s  %s", r.moment(a.At), prose.Count(a.From), prose.Count(a.To), a.Reason)
}

// A tick is a label on the axis of time.
type tick struct {
	at    time.Duration
	label string
}

// timeTicks are few enough for a phone. They fall on round times of the clock, if the input has one.
func (r Report) timeTicks() (ticks []tick) {
	step := time.Duration(firstAtLeast(roundSeconds, r.billed().Seconds()/5) * float64(time.Second))
	start, first := r.Scenario.Load.Start, time.Duration(0)
	if r.Began != "" {
		sinceMidnight := start.Sub(time.Date(start.Year(), start.Month(), start.Day(), 0, 0, 0, 0, start.Location()))
		round := min(step, 24*time.Hour)
		first = (round - sinceMidnight%round) % round
	}
	for at := first; at <= r.billed(); at += step {
		switch clock := start.Add(at).Format(time.TimeOnly); {
		case r.Began == "":
			ticks = append(ticks, tick{at, prose.Duration(at)})
		case clock == "00:00:00" && r.billed() > 24*time.Hour:
			ticks = append(ticks, tick{at, start.Add(at).Format("Jan 2")})
		case step >= time.Minute:
			ticks = append(ticks, tick{at, strings.TrimSuffix(clock, ":00")})
		default:
			ticks = append(ticks, tick{at, clock})
		}
	}
	return ticks
}

func (r Report) series(value func(simulate.Sample) float64) []series {
	all := make([]series, len(r.Outcomes))
	for i, o := range r.Outcomes {
		all[i] = series{class: class(i)}
		for _, sample := range o.Samples {
			all[i].times, all[i].values = append(all[i].times, sample.At), append(all[i].values, value(sample))
		}
	}
	return all
}

func (r Report) charts() []chart {
	waiting := r.series(func(s simulate.Sample) float64 { return float64(s.Waiting) })
	charts := []chart{
		r.ageChart(),
		r.workersChart(),
		{title: "Messages waiting", lines: waiting, y: linearAxis(highestOf(waiting), 1)},
		r.arrivalsChart(),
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

func (r Report) arrivalsChart() chart {
	length := r.billed()
	step := max(time.Second, length/arrivalSteps)
	arrivals := []series{{class: "load", values: r.Scenario.Load.Rates(step, length)}}
	for i := range arrivals[0].values {
		arrivals[0].times = append(arrivals[0].times, time.Duration(i)*step)
	}
	return chart{title: "Arrivals a second", lines: arrivals, y: linearAxis(highestOf(arrivals), 0.001)}
}
