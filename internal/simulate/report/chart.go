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

// A chart's positions are percentages of its plot, so that it fits any width and its text keeps its size.
type chart struct {
	title, remark string
	y             axis
	lines         []series
	// limits are the waits beyond which a message is late.
	limits []float64
	marks  []mark
}

type mark struct {
	simulate.Action
	class, policy string
}

// A series holds each value until the next, and the last to the end. NaN is unknown, and is drawn as a gap.
type series struct {
	class  string
	times  []time.Duration
	values []float64
}

// An axis turns a value into a share of the plot's height.
type axis struct {
	ticks []float64
	label func(float64) string
	// log keeps a wait of seconds visible beside one of hours.
	log bool
}

func (a axis) y(value float64) float64 {
	top := a.ticks[len(a.ticks)-1]
	if a.log {
		value, top = math.Log1p(value), math.Log1p(top)
	}
	return 100 - 100*min(value/top, 1)
}

func (a axis) position(value float64) string { return fmt.Sprintf("%.2f%%", a.y(value)) }

func ticksUpTo(highest, step float64) []float64 {
	ticks := []float64{0, step}
	for ticks[len(ticks)-1] < highest {
		ticks = append(ticks, float64(len(ticks))*step)
	}
	return ticks
}

// linearAxis has up to five round steps, none under least.
func linearAxis(highest, least float64) axis {
	rough := max(highest/5, least)
	power := math.Pow(10, math.Floor(math.Log10(rough)))
	return axis{label: prose.Number, ticks: ticksUpTo(highest, power*firstAtLeast([]float64{1, 2, 5, 10}, rough/power))}
}

var percentAxis = axis{label: func(v float64) string { return prose.Number(v) + "%" }, ticks: ticksUpTo(100, 25)}

var roundSeconds = []float64{1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 2 * 3600, 3 * 3600, 6 * 3600, 12 * 3600, day, 2 * day, 7 * day, 30 * day, 200 * day}

const day = 86400

func firstAtLeast(choices []float64, least float64) float64 {
	i, _ := slices.BinarySearch(choices, least)
	return choices[min(i, len(choices)-1)]
}

func secondsAxis(highest float64, log bool) axis {
	if !log {
		return axis{label: prose.Seconds, ticks: ticksUpTo(highest, firstAtLeast(roundSeconds, highest/5))}
	}
	a := axis{label: prose.Seconds, ticks: []float64{0}, log: true}
	for _, seconds := range []float64{10, 60, 600, 3600, 6 * 3600, 2 * day, 14 * day, 1000 * day} {
		if a.ticks = append(a.ticks, seconds); seconds >= highest {
			break
		}
	}
	return a
}

func highestOf(all []series) (highest float64) {
	for _, s := range all {
		for _, value := range s.values {
			if value > highest {
				highest = value
			}
		}
	}
	return highest
}

func across(t, length time.Duration) float64 { return 100 * min(float64(t)/float64(length), 1) }

func (s series) path(y axis, length time.Duration) string {
	var path strings.Builder
	before := math.NaN()
	for i, value := range s.values {
		if value == before {
			continue
		}
		x := across(s.times[i], length)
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
