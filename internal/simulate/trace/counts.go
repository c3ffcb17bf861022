package trace

import (
	"cmp"
	"fmt"
	"slices"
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

func (s *sheet) loadMessages(t *Trace) error {
	rows, entries, load := len(s.entries), sumRepeats(s.entries), &t.Scenario.Load
	if s.options.Values != "" || s.options.Per != 0 {
		return s.top().errorf("no column reads as a count: choose one of %s with --count-column, or leave out --values and --per", s.names(s.columns()))
	}
	t.note("Each of %s is one message, arriving at %s.", prose.Plural(rows, "row"), s.names(s.timeIn))
	load.Spans = make([]simulate.Span, len(entries))
	for i, e := range entries {
		at := e.since(entries[0])
		load.Spans[i], load.Length = simulate.Span{From: at, To: at, Count: e.count}, at+time.Second
	}
	return nil
}

// loadCounts spreads each row's messages over the time until the next row, unless rows are missing there.
func (s *sheet) loadCounts(t *Trace) error {
	rows, shown := len(s.entries), s.name(s.countIn)
	if s.series != "" {
		shown = fmt.Sprintf("%.100q", s.series)
	}
	entries := sumRepeats(s.entries)
	step, even := spacing(entries)
	if s.options.CountColumn == "" && s.options.Values == "" && !says(s.header.cell(s.countIn), countWords) && (!even || len(entries) < rows) {
		return s.top().errorf("the rows are not evenly spaced, so %s may not be a count: say --count-column %d if it is, or --count-column none if each row is one message",
			s.name(s.countIn), s.countIn+1)
	}
	values, per, err := s.meaning(cmp.Or(s.series, s.header.cell(s.countIn)), entries)
	if err != nil {
		return s.top().errorf("%s %w", shown, err)
	}
	meaning := map[Values]string{
		Count: "counts the arrivals from each row to the next", Rate: "is arrivals per " + prose.Duration(per), Total: "is a running total of arrivals",
	}[values]
	if repeats := rows - len(entries); repeats > 0 {
		t.note("Rows with the same time were added together (%s). To read only some, use --series.", prose.Plural(repeats, "repeat"))
	}
	if known := slices.DeleteFunc(slices.Clone(entries), entry.isBlank); values != Count && (len(entries) < 2 || (values == Total && len(known) < 2)) {
		return s.top().errorf("%s is a %s, which shows arrivals only over two rows or more", shown, values)
	} else if values == Total {
		entries = known
	}
	t.note("%s %s, in %s %s apart (--values).", shown, meaning, prose.Plural(len(entries), "row"), prose.Duration(step))
	load, missing := &t.Scenario.Load, 0
	for i, e := range entries {
		from, length, count := e.since(entries[0]), step, max(e.count, 0)
		if i+1 < len(entries) {
			length = entries[i+1].since(e)
		} else if values == Total {
			break
		}
		switch {
		case values == Total:
			// A fall is a reset to zero.
			if count = entries[i+1].count; count >= e.count {
				count -= e.count
			}
		case length > step*3/2 || e.isBlank():
			length = min(length, step)
			missing++
		}
		if values == Rate {
			count *= length.Seconds() / per.Seconds()
		}
		load.Spans, load.Length = append(load.Spans, simulate.Span{From: from, To: from + length, Count: count}), max(from+length, time.Second)
	}
	if missing > 0 {
		t.note("Nothing arrives where rows or counts are missing (%s).", prose.Plural(missing, "place"))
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
