package forecast

import (
	"cmp"
	"math"
	"slices"
)

// A run is evenly spaced batches, oldest first.
type run struct {
	batches []Batch
	period  float64
	// off is the furthest that one of them is from where the later ones put it.
	off float64
}

// findRun returns a run that ends with b, if there is one too even to be chance. The shortest period wins.
func (m *Memory) findRun(b Batch, interval float64) (run, bool) {
	alike := slices.DeleteFunc(slices.Clone(m.Strays), func(old Batch) bool {
		return old.At >= b.At || max(old.Whole.Messages, b.Whole.Messages) > alikeRatio*min(old.Whole.Messages, b.Whole.Messages)
	})
	for _, previous := range slices.Backward(alike) {
		switch period := b.At - previous.At; {
		case period < max(shortestPeriod-interval, leastPolls*interval) || period > longestPeriod:
		case period > day-longestLeeway && b.Whole.rate() < overBatch*m.Detector.Rate:
			// A swell in the day's load is the shape's to foresee.
		default:
			if r := m.extendBack(previous, b, alike, interval); len(r.batches) >= leastRun && r.chance(alike, interval) <= mostChance*min(1, r.period/hour) {
				return r, true
			}
		}
	}
	return run{}, false
}

// extendBack returns the longest run that ends with two batches. It passes over a turn on which a larger batch could have hidden one.
func (m *Memory) extendBack(previous, last Batch, alike []Batch, interval float64) run {
	r := run{batches: []Batch{previous, last}, period: last.At - previous.At}
	for turns, hidden := 2.0, false; ; turns++ {
		turn, within := last.At-turns*r.period, leeway(r.period, interval)
		off := func(b Batch) float64 { return math.Abs(b.At - turn) }
		switch nearest := slices.MinFunc(alike, func(x, y Batch) int { return cmp.Compare(off(x), off(y)) }); {
		case off(nearest) <= within && nearest.At < r.batches[0].At:
			r, hidden = run{slices.Insert(r.batches, 0, nearest), (last.At - nearest.At) / turns, max(r.off, off(nearest))}, false
		case hidden || !m.hadLarger(last, turn, within):
			return r
		default:
			hidden = true
		}
	}
}

// hadLarger reports whether a batch larger than b was arriving at about a time.
func (m *Memory) hadLarger(b Batch, at, within float64) bool {
	covers := func(other Batch) bool {
		return other.Whole.Messages > b.Whole.Messages && other.At-within <= at && at <= other.end()+within
	}
	return slices.ContainsFunc(m.Strays, covers) || slices.ContainsFunc(m.Timers, func(t Timer) bool { return slices.ContainsFunc(t.Past, covers) })
}

// chance is about how likely the batches around it were to make a run as even as this one by accident.
func (r run) chance(alike []Batch, interval float64) float64 {
	size, period := float64(len(r.batches)), r.period
	first, last := r.batches[0].At, r.batches[len(r.batches)-1].At
	// People start things on the minute and the five minutes, so being that close is less of a coincidence than it looks.
	off := max(r.off+interval, min(leewayShare*period, 2.5*minute))
	others := 2 - size
	for _, b := range alike {
		if b.At >= first-period {
			others++
		}
	}
	// Each batch like these has been tried as the end of a run, with each of the others before it.
	tries := float64(len(alike)) + 2 - size
	rate := max(others/(last-first+period), tries/(last-alike[0].At+period))
	odds := tries * others * math.Pow(min(1, 2*off*rate), size-2)
	for _, unit := range [...]float64{day, hour, 5 * minute} {
		if math.Abs(period-unit*math.Round(period/unit)) <= off {
			return odds * min(1, 2*off/unit)
		}
	}
	return odds
}
