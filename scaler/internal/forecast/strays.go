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
	// leastRun is how many batches make a timer: two to give a period, and one that came when they said it would.
	leastRun = 3
	// alikeRatio is how many times larger than another a batch may be, and still be like it.
	alikeRatio = 2.5
	// mostChance is how likely a run may be to have lined up by chance.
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
	run := m.findRun(b, interval)
	if run == nil {
		if m.Strays = append(m.Strays, b); len(m.Strays) > mostStrays {
			// A large batch is the more worth foreseeing, so it is kept the longer.
			worth := func(old Batch) float64 { return old.Whole.Messages / math.Sqrt(max(0, m.At-old.At)+hour) }
			least := slices.Index(m.Strays, slices.MinFunc(m.Strays, func(x, y Batch) int { return cmp.Compare(worth(x), worth(y)) }))
			m.Strays = slices.Delete(m.Strays, least, least+1)
		}
		return false
	}
	m.Strays = slices.DeleteFunc(m.Strays, func(old Batch) bool { return slices.Contains(run, old) })
	m.addTimer(run, interval)
	return !slices.ContainsFunc(m.Strays, func(old Batch) bool {
		return b.At-old.At < recentBursts && old.Whole.Messages > b.Whole.Messages/alikeRatio
	})
}

// findRun returns evenly spaced batches that end with b, oldest first, if they are too even to be chance. The shortest period wins.
func (m *Memory) findRun(b Batch, interval float64) []Batch {
	alike := slices.DeleteFunc(slices.Clone(m.Strays), func(old Batch) bool {
		return old.At >= b.At || max(old.Whole.Messages, b.Whole.Messages) > alikeRatio*min(old.Whole.Messages, b.Whole.Messages)
	})
	for _, previous := range slices.Backward(alike) {
		if period := b.At - previous.At; period < shortestPeriod-interval || period > longestPeriod || period < 8*interval {
			continue
		}
		run, worst := []Batch{previous, b}, 0.0
		for {
			period := (b.At - run[0].At) / float64(len(run)-1)
			off := func(old Batch) float64 { return math.Abs(run[0].At - period - old.At) }
			nearest := slices.MinFunc(alike, func(x, y Batch) int { return cmp.Compare(off(x), off(y)) })
			if off(nearest) > leeway(period, interval) {
				break
			}
			run, worst = slices.Insert(run, 0, nearest), max(worst, off(nearest))
		}
		if period := (b.At - run[0].At) / float64(len(run)-1); period > day-longestLeeway && b.Whole.rate() < overBatch*m.Detector.Rate {
			continue // a swell in the day's load is the shape's to foresee
		}
		if len(run) >= leastRun && chance(run, alike, worst+interval) <= mostChance {
			return run
		}
	}
	return nil
}

// chance is about how likely the batches around it were to make a run as even as this one by accident.
// Each batch of the run after the second is within off of where the others put it.
func chance(run, alike []Batch, off float64) float64 {
	first, last := run[0].At, run[len(run)-1].At
	period := (last - first) / float64(len(run)-1)
	// People start things on the minute and the five minutes, so being that close is less of a coincidence than it looks.
	off = max(off, min(leewayShare*period, 2.5*minute))
	others := float64(2 - len(run))
	for _, b := range alike {
		if b.At >= first-period {
			others++
		}
	}
	rate := max(others/(last-first+period), float64(len(alike)+2-len(run))/(last-alike[0].At+period))
	odds := others * math.Pow(min(1, 2*off*rate), float64(len(run)-2))
	for _, unit := range [...]float64{day, hour, 5 * minute} {
		if math.Abs(period-unit*math.Round(period/unit)) <= off {
			return odds * min(1, 2*off/unit)
		}
	}
	return odds
}

// addTimer keeps the timers in order of period.
func (m *Memory) addTimer(run []Batch, interval float64) {
	t := Timer{Period: (run[len(run)-1].At - run[0].At) / float64(len(run)-1), Past: run[:1]}
	if t.daily() {
		for i := range t.Skips {
			t.Skips[i] = restWeeks - 1
		}
	}
	t.note(run[0].At, true)
	for _, b := range run[1:] {
		t.fired(b.At, b, interval)
	}
	// A timer that has lapsed gives way to its like, which is the same one moved.
	m.Timers = slices.DeleteFunc(slices.Clone(m.Timers), func(old Timer) bool {
		_, same := old.timetable(interval).starts(t.last().At)
		return math.Abs(old.Period-t.Period) <= leewayShare*t.Period && (!old.Record.Trusted() || same && old.last().At == t.last().At && old.Record.Bits&0b111 != 0b111)
	})
	if m.Timers = append(m.Timers, t); len(m.Timers) > mostTimers {
		worth := func(t Timer) float64 {
			if !t.Record.Trusted() {
				return t.last().At - m.At
			}
			return t.Usual().Work
		}
		least := 0
		for i := range m.Timers {
			if worth(m.Timers[i]) < worth(m.Timers[least]) {
				least = i
			}
		}
		m.Timers = slices.Delete(m.Timers, least, least+1)
	}
	slices.SortStableFunc(m.Timers, func(x, y Timer) int { return cmp.Compare(x.Period, y.Period) })
}
