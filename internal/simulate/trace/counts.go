package trace

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/simulate"
)

// unknownCount is the count of a row that has none.
const unknownCount = -1

// labelName heads a column that cannot be a count.
var labelName = regexp.MustCompile(`(?i)(id|queue|type|name|class|body|payload)$`)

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
	// No dashboard exports rows closer together than this, and messages seldom arrive as if by the clock.
	const shortestBucket = 10 * time.Second
	rows, others := len(s.entries), without(s.columns(), s.timeIn...)
	others = slices.DeleteFunc(others, func(column int) bool { return labelName.MatchString(s.header.cell(column)) })
	entries, load := sumRepeats(s.entries), &t.Scenario.Load
	step, even := spacing(entries)
	if o := s.options; o.CountColumn == "" && (o.Values != "" || o.Per != 0 || (len(others) > 0 && rows > 3 && rows == len(entries) && even && step >= shortestBucket)) {
		return s.top().errorf("the rows may each count many messages, but no column reads as a count: choose one of %s with --count-column, or say --count-column none if each row is one message", s.names(s.columns()))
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
	if s.series.name != "" {
		shown = fmt.Sprintf("%.100q", s.series.name)
	}
	entries := sumRepeats(s.entries)
	step, even := spacing(entries)
	if s.countIsGuess && s.options.Values == "" && (!even || len(entries) < rows) {
		return s.top().errorf("the rows are not evenly spaced, so %s may not be a count: say --count-column %d if it is, or --count-column none if each row is one message",
			s.name(s.countIn), s.countIn+1)
	}
	values, per, err := s.meaning(t, cmp.Or(s.series.name, s.header.cell(s.countIn)), entries)
	if err != nil {
		return s.top().errorf("%s %w", shown, err)
	}
	apart := fmt.Sprintf("in %s %s apart (--values)", prose.Plural(len(entries), "row"), prose.Duration(step))
	if repeats := rows - len(entries); repeats > 0 {
		t.note("Rows with the same time were added together (%s). To read only some, use --series.", prose.Plural(repeats, "repeat"))
	}
	if known := slices.DeleteFunc(slices.Clone(entries), entry.isBlank); values != Count && (len(entries) < 2 || (values == Total && len(known) < 2)) {
		return s.top().errorf("%s is a %s, which shows arrivals only over two rows or more", shown, values)
	} else if values == Total {
		entries = known
	}
	switch values {
	case Rate:
		t.note("%s is arrivals per %s, %s.", shown, prose.Duration(per), apart)
	case Total:
		t.note("%s is a running total of arrivals, %s.", shown, apart)
	case Count:
		t.note("%s counts the arrivals from each row to the next, %s.", shown, apart)
	}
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
