package trace

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/simulate"
)

// unknownCount is the count of a row that has none.
const unknownCount = -1

// sumRepeats makes one entry of those with the same time.
func sumRepeats(entries []entry) []entry {
	summed := entries[:1]
	for _, e := range entries[1:] {
		if last := &summed[len(summed)-1]; e.micros == last.micros {
			last.count = max(last.count, 0) + max(e.count, 0)
		} else {
			summed = append(summed, e)
		}
	}
	return summed
}

func (s *sheet) loadMessages(t *Trace) {
	t.note("Each of %s is one message, arriving at %s.", prose.Plural(len(s.entries), "row"), s.names(s.timeIn))
	entries, load := sumRepeats(s.entries), &t.Scenario.Load
	load.Spans = make([]simulate.Span, len(entries))
	for i, e := range entries {
		at := e.since(entries[0])
		load.Spans[i], load.Length = simulate.Span{From: at, To: at, Count: e.count}, at+time.Second
	}
}

// loadCounts spreads each row's messages over the time until the next row, unless rows are missing there.
func (s *sheet) loadCounts(t *Trace) error {
	rows, name := len(s.entries), s.header.cell(s.countIn)
	entries := sumRepeats(s.entries)
	step, even := spacing(entries)
	if s.countIsGuess && (!even || len(entries) < rows) {
		return s.top().errorf("the rows are not evenly spaced, so %s may not be a count: say --count-column %d if it is, or --count-column none if each row is one message",
			s.name(s.countIn), s.countIn+1)
	}
	per, cumulative := ratePeriod(name), isCumulative(name, entries)
	switch {
	case per != 0:
		t.note("%s is arrivals per %s, in %s %s apart.", s.name(s.countIn), prose.Duration(per), prose.Plural(len(entries), "row"), prose.Duration(step))
	case cumulative:
		entries = differences(entries)
		t.note("%s is a running total of arrivals, in %s %s apart.", s.name(s.countIn), prose.Plural(rows, "row"), prose.Duration(step))
	default:
		t.note("%s counts the arrivals in the %s from each of %s.", s.name(s.countIn), prose.Duration(step), prose.Plural(len(entries), "row"))
	}
	load, gaps := &t.Scenario.Load, 0
	load.Spans = make([]simulate.Span, len(entries))
	for i, e := range entries {
		length := step
		if i+1 < len(entries) {
			if length = entries[i+1].since(e); length > step*3/2 && !cumulative {
				length = step
				gaps++
			}
		}
		from, count := e.since(entries[0]), max(e.count, 0)
		if per != 0 {
			count *= length.Seconds() / per.Seconds()
		}
		load.Spans[i], load.Length = simulate.Span{From: from, To: from + length, Count: count}, max(from+length, time.Second)
	}
	if repeats := rows - len(entries); repeats > 0 && !cumulative {
		t.note("Rows with the same time were added together (%s).", prose.Plural(repeats, "repeat"))
	}
	if gaps+s.blanks > 0 && !cumulative {
		t.note("Nothing arrives where rows or counts are missing (%s).", prose.Plural(gaps+s.blanks, "place"))
	}
	return nil
}

// spacing returns the usual time between entries, and whether nearly every one is a multiple of it.
func spacing(entries []entry) (step time.Duration, even bool) {
	gaps := make([]time.Duration, len(entries)-1)
	for i := range gaps {
		gaps[i] = entries[i+1].since(entries[i])
	}
	step = median(gaps)
	uneven := 0
	for _, gap := range gaps {
		if (gap - max(gap.Round(step), step)).Abs() > step/10 {
			uneven++
		}
	}
	return step, 10*uneven <= len(gaps)
}

// isCumulative goes by the name, as Prometheus gives it to a counter, and by the counts seldom falling.
func isCumulative(name string, entries []entry) bool {
	if !strings.Contains(strings.ToLower(name), "_total") && !says(name, []string{"cumulative", "counter"}) || says(name, []string{"increase", "delta"}) {
		return false
	}
	known, falls := withCounts(slices.Clone(entries)), 0
	for i := 1; i < len(known); i++ {
		falls += max(0, cmp.Compare(known[i-1].count, known[i].count))
	}
	return len(known) > 1 && 5*falls < len(known)
}

func withCounts(entries []entry) []entry {
	return slices.DeleteFunc(entries, func(e entry) bool { return e.count == unknownCount })
}

// differences turns running totals into the count from each entry to the next. A fall is a reset to zero.
func differences(entries []entry) []entry {
	entries = withCounts(entries)
	for i := range entries[1:] {
		if next := entries[i+1].count; next >= entries[i].count {
			entries[i].count = next - entries[i].count
		} else {
			entries[i].count = next
		}
	}
	return entries[:len(entries)-1]
}
