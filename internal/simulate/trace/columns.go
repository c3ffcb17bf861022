package trace

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Words in a column's name that say what it holds.
var (
	timeWords    = strings.Fields("time timestamp timestamps ts t date datetime at when epoch unix seconds second secs sec minute minutes hour hours ms millis milliseconds elapsed offset bucket period")
	arrivalWords = strings.Fields("enqueued enqueue queued created arrived arrival sent received submitted published inserted start")
	countWords   = strings.Fields("count counts n num number messages msgs arrivals requests jobs events enqueued sent published value sum total rate rps qps")
	// detailWords mark a number that describes one message.
	detailWords = strings.Fields("id no nr index row seq size bytes kb duration latency service priority attempt attempts retry retries receive status code partition offset tokens pages")
	depthWords  = strings.Fields("depth backlog visible ready waiting lag length pending")
	// metricWords head a column that names a series in each row. Of those, the one that says sentWords is the arrivals.
	metricWords  = strings.Fields("query metric series measurement")
	sentWords    = strings.Fields("enqueued created arrived arrivals sent submitted published inserted")
	outcomeWords = strings.Fields("deleted completed processed finished acked acknowledged dequeued consumed")

	unitWords = map[string]time.Duration{
		"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond, "micros": time.Microsecond, "microseconds": time.Microsecond,
		"ms": time.Millisecond, "millis": time.Millisecond, "milliseconds": time.Millisecond,
		"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
		"min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"h": time.Hour, "hour": time.Hour, "hours": time.Hour,
	}
	wordPattern = regexp.MustCompile(`\p{Lu}?\p{Ll}+|\p{Lu}+|\d+`)
	// selectors filter a query, as {status="ok"} does, and say nothing of what it measures.
	selectors = regexp.MustCompile(`\{.*?\}`)
)

func words(name string) []string {
	found := wordPattern.FindAllString(strings.ReplaceAll(selectors.ReplaceAllString(name, " "), "/", " per "), -1)
	for i := range found {
		found[i] = strings.ToLower(found[i])
	}
	return found
}

func says(name string, anyOf []string) bool {
	return slices.ContainsFunc(words(name), func(word string) bool { return slices.Contains(anyOf, word) })
}

// A table is the first rows of a file, from which its layout is worked out.
type table struct {
	// header has no cells if the file has none.
	header row
	data   []row
}

// findTable passes over any title, and tells the header from the data.
func findTable(sample []row) (table, bool) {
	hasValue := func(r row) bool { return slices.ContainsFunc(r.cells, isValue) }
	namesTime := func(r row) bool {
		return !hasValue(r) && slices.ContainsFunc(r.cells, func(name string) bool { return says(name, timeWords) })
	}
	// A line such as "Exported,2026-01-05" has a value, but not where the rows after it have theirs.
	for i, r := range sample {
		if !hasValue(r) || !resembles(r, sample[i+1:min(i+20, len(sample))]) {
			continue
		}
		t := table{data: sample[i:]}
		for above := i - 1; above >= 0; above-- {
			if namesTime(sample[above]) && len(sample[above].cells) >= len(r.cells) {
				return table{sample[above], sample[above+1:]}, true
			}
		}
		if i > 0 && !hasValue(sample[i-1]) {
			t.header = sample[i-1]
		}
		return t, true
	}
	return table{}, false
}

// resembles reports whether a row's first value is in the column where most of the next rows have their first.
func resembles(r row, next []row) bool {
	column, alike, unlike := slices.IndexFunc(r.cells, isValue), 0, 0
	for _, other := range next {
		switch first := slices.IndexFunc(other.cells, isValue); {
		case first == column:
			alike++
		case first >= 0 && first < column:
			unlike++
		}
	}
	return alike >= unlike
}

func (t table) name(column int) string {
	if name := t.header.cell(column); name != "" {
		return fmt.Sprintf("%.40q", name)
	}
	return fmt.Sprint("column ", column+1)
}

func (t table) names(columns []int) string {
	var names []string
	for _, column := range columns[:min(len(columns), 12)] {
		names = append(names, t.name(column))
	}
	return strings.Join(names, ", ")
}

func (t table) columns() []int {
	columns := make([]int, max(len(t.header.cells), len(t.data[0].cells)))
	for i := range columns {
		columns[i] = i
	}
	return columns
}

// holding keeps the columns in which most of the first cells that are filled pass the test.
func (t table) holding(test func(string) bool, columns []int) []int {
	return slices.DeleteFunc(slices.Clone(columns), func(column int) bool {
		passed, filled := 0, 0
		for _, r := range t.data {
			if cell := r.cell(column); !isMissing(cell) {
				if filled++; test(cell) {
					passed++
				}
			}
			if filled == 20 {
				break
			}
		}
		return passed == 0 || 2*passed < filled
	})
}

func (t table) saying(anyOf []string, columns []int) []int {
	return slices.DeleteFunc(slices.Clone(columns), func(column int) bool { return !says(t.header.cell(column), anyOf) })
}

func without(columns []int, unwanted ...int) []int {
	return slices.DeleteFunc(slices.Clone(columns), func(column int) bool { return slices.Contains(unwanted, column) })
}

// top is the row to name in an error about the columns.
func (t table) top() row {
	if t.header.cells != nil {
		return t.header
	}
	return t.data[0]
}

func (t table) chosen(flag, choice string) (int, error) {
	if column := slices.IndexFunc(t.header.cells, func(name string) bool { return strings.EqualFold(name, choice) }); column >= 0 {
		return column, nil
	}
	if position, err := strconv.Atoi(choice); err == nil && position >= 1 && position <= len(t.columns()) {
		return position - 1, nil
	}
	return 0, t.top().errorf("%s %q is not a column's name or position: there are %s", flag, choice, t.names(t.columns()))
}

// timeColumns returns one column, or two where the date and the time of day are apart.
func (t table) timeColumns(choice string) ([]int, error) {
	dates := t.holding(func(cell string) bool { s, ok := readStamp(cell); return ok && !s.hasClock }, t.columns())
	clocks := t.holding(func(cell string) bool { s, ok := readStamp(cell); return ok && !s.hasDate }, t.columns())
	var pair []int
	if len(dates) == 1 && len(clocks) == 1 {
		pair = []int{dates[0], clocks[0]}
	}
	if choice != "" {
		column, err := t.chosen("--time-column", choice)
		if slices.Contains(pair, column) {
			return pair, err
		}
		return []int{column}, err
	}
	if pair != nil {
		return pair, nil
	}
	values := t.holding(isValue, t.columns())
	values = append(without(values, t.saying(detailWords, values)...), t.saying([]string{"offset"}, values)...)
	stamps := t.holding(func(cell string) bool {
		number, _ := parseNumber(cell, '.')
		return isDate(cell) || number >= minEpoch
	}, values)
	if withClock := without(stamps, dates...); len(withClock) > 0 {
		stamps = withClock
	}
	named := t.saying(timeWords, values)
	// Times that cannot be read are an error to report. They must not let the counts pass for times.
	unread := t.saying([]string{"time", "timestamp", "date"}, t.columns())
	clocked := t.holding(regexp.MustCompile(`^[^{]*\d:\d\d`).MatchString, t.columns())
	for _, found := range [][]int{
		t.saying(arrivalWords, stamps), t.saying(timeWords, stamps), stamps, without(named, t.saying([]string{"per"}, named)...),
		unread, clocked, values[:min(1, len(values))],
	} {
		if len(found) > 1 {
			return nil, t.top().errorf("any of %s may be when messages arrived: choose with --time-column", t.names(found))
		} else if len(found) == 1 {
			return found, nil
		}
	}
	return nil, t.data[0].errorf("no column holds times, such as 2026-01-05T09:00:00Z or a number of seconds: name one with --time-column")
}

// noColumn is the count column of a file with one row for each message.
const noColumn = -1

var decoratedNumber = regexp.MustCompile(`^[^\pL\d#]{0,2}(\d.*?)\D{0,12}$`)

// looksLikeFigure is wider than what can be read, so that a column of "~12" or "12 kB" is an error and is not passed over.
func looksLikeFigure(cell string) bool {
	m := decoratedNumber.FindStringSubmatch(cell)
	return m != nil && isNumber(m[1])
}

// countColumn also says whether it is only a guess, which the spacing of the rows must confirm.
func (t table) countColumn(choice string, times []int) (column int, guessed bool, err error) {
	if strings.EqualFold(choice, NoCount) {
		return noColumn, false, nil
	} else if choice != "" {
		column, err = t.chosen("--count-column", choice)
		return column, false, err
	}
	others := without(t.columns(), times...)
	others = without(others, t.saying(detailWords, others)...)
	others = without(others, t.holding(isDate, others)...)
	numbers := t.holding(looksLikeFigure, others)
	depths := t.saying(depthWords, numbers)
	numbers = without(numbers, depths...)
	named := t.saying(countWords, numbers)
	if arrivals := t.saying(arrivalWords, named); len(arrivals) == 1 {
		named = arrivals
	}
	// A column named for counts that holds something else is a mistake to report, not one to pass over.
	if unread := t.saying([]string{"count", "arrivals", "messages"}, without(others, depths...)); len(named) == 0 {
		named = unread
	}
	switch {
	case len(named) == 1:
		return named[0], false, nil
	case len(numbers) == 1:
		return numbers[0], true, nil
	case len(numbers) > 1:
		return 0, false, t.top().errorf("any of %s may count the arrivals: choose with --count-column, or say --count-column none if each row is one message", t.names(numbers))
	case len(depths) > 0:
		return 0, false, t.top().errorf("%s %w", t.names(depths), errDepth)
	}
	return noColumn, false, nil
}

// unitNamed returns the unit of time in a name such as "offset_ms", or zero.
func unitNamed(name string) time.Duration {
	for _, word := range words(name) {
		if unit := unitWords[word]; unit != 0 {
			return unit
		}
	}
	return 0
}

func isMissing(cell string) bool {
	return len(cell) <= 9 && slices.Contains([]string{"", "-", "na", "n/a", "#n/a", "nan", "null", "none", "undefined"}, strings.ToLower(cell))
}
