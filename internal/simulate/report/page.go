package report

import (
	"fmt"
	"io"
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

type page struct {
	Name, About, Headline, Warning string
	Headings, Notes                []string
	Policies                       []policy
	Charts                         []chart
}

type policy struct {
	Class, Name, Settings string
	Figures, Findings     []string
	Changes               []string
	ChangeCount           string
}

func class(outcome int) string { return fmt.Sprint("p", outcome) }

// WriteHTML writes the report as a page that loads nothing and runs no script.
func (r Report) WriteHTML(w io.Writer) error {
	p := page{Name: r.Name, About: r.About, Headline: r.headline(), Warning: r.Warning, Headings: headings, Notes: r.Notes, Charts: r.charts()}
	for i, o := range r.Outcomes {
		shown := policy{Class: class(i), Name: o.Name, Settings: settings(o), Figures: cells(o)[1:], Findings: findings(o)}
		shown.ChangeCount = prose.Plural(o.ScaleUps+o.ScaleDowns, "change")
		if len(o.Actions) < o.ScaleUps+o.ScaleDowns {
			shown.ChangeCount = "the first " + prose.Count(len(o.Actions)) + " of " + shown.ChangeCount
		}
		for _, action := range o.Actions {
			shown.Changes = append(shown.Changes, describe(action))
		}
		p.Policies = append(p.Policies, shown)
	}
	var m markup
	m.page(p)
	_, err := io.WriteString(w, m.String())
	return err
}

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

func (r Report) charts() []chart {
	length := time.Second
	for _, o := range r.Outcomes {
		length = max(length, lengthOf(o))
	}
	waiting := r.series(func(s simulate.Sample) float64 { return float64(s.Waiting) })
	charts := []chart{
		r.ageChart(length),
		r.workersChart(length),
		newChart("Messages waiting", waiting, linearAxis(highestOf(waiting), 1), prose.Number, length),
		r.arrivalsChart(length),
	}
	if slices.ContainsFunc(r.Outcomes, func(o simulate.Outcome) bool { return o.Policy.CPUPercent > 0 }) {
		cpu := r.series(func(s simulate.Sample) float64 {
			if s.CPUPercent == nil {
				return math.NaN()
			}
			return *s.CPUPercent
		})
		charts = append(charts, newChart("CPU", cpu, axis{ticks: ticksUpTo(100, 25)}, func(v float64) string { return prose.Number(v) + "%" }, length))
	}
	return charts
}

func (r Report) ageChart(length time.Duration) chart {
	ages := r.series(func(s simulate.Sample) float64 { return s.OldestAgeSeconds })
	var limits []float64
	for _, o := range r.Outcomes {
		limits = append(limits, o.LateAfterSeconds)
	}
	slices.Sort(limits)
	highest := max(highestOf(ages), 1.1*slices.Max(limits))
	y := secondsAxis(highest, highest > 10*limits[0])
	c := newChart("Oldest message's age", ages, y, prose.Seconds, length)
	if y.log {
		c.Remark = "logarithmic scale"
	}
	for _, limit := range slices.Compact(limits) {
		c.Limits = append(c.Limits, tick{y.position(limit), "late after " + prose.Seconds(limit)})
	}
	return c
}

func (r Report) workersChart(length time.Duration) chart {
	workers := r.series(func(s simulate.Sample) float64 { return float64(s.Workers) })
	y := linearAxis(highestOf(workers), 1)
	c := newChart("Workers", workers, y, prose.Number, length)
	for i, o := range r.Outcomes {
		if o.ScaleUps+o.ScaleDowns > maxMarks {
			continue
		}
		for _, a := range o.Actions {
			c.Remark = "point at a dot for its reason"
			c.Marks = append(c.Marks, mark{class(i), fmt.Sprintf("%.2f%%", across(a.At, length)), y.position(float64(a.To)), o.Name + "  " + describe(a)})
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
	return newChart("Arrivals a second", arrivals, linearAxis(highestOf(arrivals), 0.001), prose.Number, length)
}
