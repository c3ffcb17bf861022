package page

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/prose"
)

// A Chart's positions are percentages of its plot, so that it fits any width and its text keeps its size.
type Chart struct {
	Title, Remark string
	Y             Axis
	Lines         []Series
	// Limits are the waits beyond which a message is late.
	Limits []float64
	Marks  []Mark
}

// A Mark is a dot that shows its text when pointed at.
type Mark struct {
	At          time.Duration
	Value       float64
	Class, Text string
}

// A Series holds each value until the next, and the last to the end. NaN is unknown, and is drawn as a gap.
type Series struct {
	Class  string
	Times  []time.Duration
	Values []float64
}

// Add appends a value.
func (s *Series) Add(at time.Duration, value float64) {
	s.Times, s.Values = append(s.Times, at), append(s.Values, value)
}

// OrGap returns a reading as a Series holds it.
func OrGap(reading *float64) float64 {
	if reading == nil {
		return math.NaN()
	}
	return *reading
}

// AgeChart draws ages beside the limits on them.
func AgeChart(ages []Series, limits ...float64) Chart {
	slices.Sort(limits)
	highest := max(highestOf(ages), 1.1*slices.Max(limits))
	c := Chart{Title: "Oldest message's age", Lines: ages, Y: secondsAxis(highest, highest > 10*limits[0]), Limits: slices.Compact(limits)}
	if c.Y.log {
		c.Remark = "logarithmic scale"
	}
	return c
}

// LinearChart draws from zero, with no step of its axis under least.
func LinearChart(title string, lines []Series, least float64) Chart {
	return Chart{Title: title, Lines: lines, Y: linearAxis(highestOf(lines), least)}
}

// An Axis turns a value into a share of the plot's height.
type Axis struct {
	ticks []float64
	label func(float64) string
	// log keeps a wait of seconds visible beside one of hours.
	log bool
}

func (a Axis) y(value float64) float64 {
	top := a.ticks[len(a.ticks)-1]
	if a.log {
		value, top = math.Log1p(value), math.Log1p(top)
	}
	return 100 - 100*min(value/top, 1)
}

func (a Axis) position(value float64) string { return fmt.Sprintf("%.2f%%", a.y(value)) }

func ticksUpTo(highest, step float64) []float64 {
	ticks := []float64{0, step}
	for ticks[len(ticks)-1] < highest {
		ticks = append(ticks, float64(len(ticks))*step)
	}
	return ticks
}

// linearAxis has up to five round steps, none under least.
func linearAxis(highest, least float64) Axis {
	rough := max(highest/5, least)
	power := math.Pow(10, math.Floor(math.Log10(rough)))
	return Axis{label: prose.Number, ticks: ticksUpTo(highest, power*firstAtLeast([]float64{1, 2, 5, 10}, rough/power))}
}

// PercentAxis runs from 0 to 100%.
var PercentAxis = Axis{label: func(v float64) string { return prose.Number(v) + "%" }, ticks: ticksUpTo(100, 25)}

var roundSeconds = []float64{1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 2 * 3600, 3 * 3600, 6 * 3600, 12 * 3600, day, 2 * day, 7 * day, 30 * day, 200 * day}

const day = 86400

func firstAtLeast(choices []float64, least float64) float64 {
	i, _ := slices.BinarySearch(choices, least)
	return choices[min(i, len(choices)-1)]
}

func secondsAxis(highest float64, log bool) Axis {
	if !log {
		return Axis{label: prose.Seconds, ticks: ticksUpTo(highest, firstAtLeast(roundSeconds, highest/5))}
	}
	a := Axis{label: prose.Seconds, ticks: []float64{0}, log: true}
	for _, seconds := range []float64{10, 60, 600, 3600, 6 * 3600, 2 * day, 14 * day, 1000 * day} {
		if a.ticks = append(a.ticks, seconds); seconds >= highest {
			break
		}
	}
	return a
}

func highestOf(all []Series) (highest float64) {
	for _, s := range all {
		for _, value := range s.Values {
			if value > highest {
				highest = value
			}
		}
	}
	return highest
}

func across(t, length time.Duration) float64 { return 100 * min(float64(t)/float64(length), 1) }

func (s Series) path(y Axis, length time.Duration) string {
	var path strings.Builder
	before := math.NaN()
	for i, value := range s.Values {
		if value == before {
			continue
		}
		x := across(s.Times[i], length)
		if !math.IsNaN(before) {
			fmt.Fprintf(&path, "H%.2f", x)
		}
		switch {
		case math.IsNaN(value):
		case math.IsNaN(before):
			fmt.Fprintf(&path, "M%.2f %.1f", x, y.y(value))
		default:
			fmt.Fprintf(&path, "V%.1f", y.y(value))
		}
		before = value
	}
	if !math.IsNaN(before) {
		path.WriteString("H100")
	}
	return path.String()
}

// Chart draws a chart under its title.
func (m *Markup) Chart(c Chart, over Period) {
	length := over.Length
	x := func(t time.Duration) string { return fmt.Sprintf("%.2f%%", across(t, length)) }
	m.Add(`<h2>%s<small>%s</small></h2><svg class="plot" role="img" aria-label="%[1]s over time">`, c.Title, c.Remark)
	for _, value := range c.Y.ticks {
		m.Add(`<line x2="100%%" y1="%s" y2="%[1]s"/><text x="-8" y="%[1]s" dy="4" text-anchor="end">%s</text>`, c.Y.position(value), c.Y.label(value))
	}
	for _, t := range over.ticks() {
		m.Add(`<text x="%s" y="100%%" dy="18" text-anchor="middle">%s</text>`, x(t.at), t.label)
	}
	for _, limit := range c.Limits {
		m.Add(`<line class="limit" x2="100%%" y1="%s" y2="%[1]s"/><text x="100%%" y="%[1]s" dy="-4" text-anchor="end">late after %s</text>`, c.Y.position(limit), prose.Seconds(limit))
	}
	m.Add(`<svg viewBox="0 0 100 100" preserveAspectRatio="none">`)
	for _, s := range c.Lines {
		m.Add(`<path class="%s" d="%s"/>`, s.Class, s.path(c.Y, length))
	}
	m.Add(`</svg>`)
	for _, dot := range c.Marks {
		m.Add(`<circle class="%s" cx="%s" cy="%s" r="2.2"><title>%s</title></circle>`, dot.Class, x(dot.At), c.Y.position(dot.Value), dot.Text)
	}
	m.Add(`</svg>`)
}
