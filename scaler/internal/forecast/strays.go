package forecast

import (
	"cmp"
	"math"
	"slices"
)

const (
	mostTimers, mostStrays = 6, 32
	// Timers are looked for between these periods.
	shortestPeriod, longestPeriod = 2 * minute, day + longestLeeway
	// leastPolls is how many polls a period must span, for a batch to be told from the next.
	leastPolls = 6.0
	// leastRun is how many batches make a timer: two to give a period, and one that came when they said it would.
	leastRun = 3
	// alikeRatio is how many times larger than another a batch may be, and still be like it.
	alikeRatio = 2.5
	// mostChance is how likely a run may be to have lined up by chance. Under an hour it falls with the period, as short runs get more tries.
	mostChance = 0.003
	// strayMemory is how long a stray is kept: long enough for a daily run to outweigh a good many others.
	strayMemory = 6 * day
	// recentBursts is how long a stray remains a reason for a standing reserve.
	recentBursts = 2 * hour
)

// addStray keeps a batch that no timer explains, or starts a timer with it.
// It reports whether a new timer explains every recent batch of its size.
func (m *Memory) addStray(b Batch, interval float64) (explained bool) {
	m.Strays = slices.DeleteFunc(slices.Clone(m.Strays), func(old Batch) bool { return b.At-old.At > strayMemory })
	r, found := m.findRun(b, interval)
	if !found {
		if m.Strays = append(m.Strays, b); len(m.Strays) > mostStrays {
			// A large batch is the more worth foreseeing, so it is kept the longer.
			m.Strays = withoutLeast(m.Strays, func(old Batch) float64 { return old.Whole.Messages / math.Sqrt(max(0, m.At-old.At)+hour) })
		}
		return false
	}
	m.Strays = slices.DeleteFunc(m.Strays, func(old Batch) bool { return slices.Contains(r.batches, old) })
	m.addTimer(r, interval)
	return !slices.ContainsFunc(m.Strays, func(old Batch) bool {
		return b.At-old.At < recentBursts && old.Whole.Messages > b.Whole.Messages/alikeRatio
	})
}

// addTimer keeps the timers in order of period.
func (m *Memory) addTimer(r run, interval float64) {
	t := Timer{Period: r.period, First: r.batches[0].At, Past: r.batches[:1]}
	if t.daily() {
		for i := range t.Skips {
			t.Skips[i] = restWeeks - 1
		}
	}
	t.note(r.batches[0].At, true)
	for _, b := range r.batches[1:] {
		t.fired(b.At, b, interval)
	}
	// A timer that is not trusted gives way to one with its period, which is the same one moved.
	m.Timers = slices.DeleteFunc(slices.Clone(m.Timers), func(old Timer) bool {
		return math.Abs(old.Period-t.Period) <= leewayShare*t.Period && !old.Record.Trusted()
	})
	if m.Timers = append(m.Timers, t); len(m.Timers) > mostTimers {
		m.Timers = withoutLeast(m.Timers, func(t Timer) float64 {
			if !t.Record.Trusted() {
				return t.last().At - m.At
			}
			return t.Usual().Work
		})
	}
	slices.SortStableFunc(m.Timers, func(x, y Timer) int { return cmp.Compare(x.Period, y.Period) })
}

func withoutLeast[T any](items []T, worth func(T) float64) []T {
	least := 0
	for i, item := range items {
		if worth(item) < worth(items[least]) {
			least = i
		}
	}
	return slices.Delete(items, least, least+1)
}
