package trace

import (
	"cmp"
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
	depthWords   = strings.Fields("depth backlog visible ready waiting lag length pending")
	// metricWords head a column that names a series in each row. Of those, the one that says sentWords is the arrivals.
	metricWords  = strings.Fields("query metric series measurement event action state status type kind outcome")
	sentWords    = strings.Fields("enqueued created arrived arrivals sent submitted published inserted")
	outcomeWords = strings.Fields("deleted completed processed finished acked acknowledged dequeued consumed")

	wordPattern = regexp.MustCompile(`\p{Lu}?\p{Ll}+|\p{Lu}+|\d+`)
	// detailName heads a column that describes one message.
	detailName = regexp.MustCompile(`(?i)^(#|(\pL+[ _-]|job|message)?(id|uuid|no|nr|index|row|seq|type|class|body|payload|bytes|duration|latency|priority|attempts?|retries|status|partition|offset|tokens)(_m?s)?)$`)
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

const mostTitleRows = 30

// A table is the first rows of a file, from which its layout is worked out.
type table struct {
	// header has no cells if the file has none.
	header row
	data   []row
}

// findTable passes over any title. The header is the first row that names a time and spans the data, or else the one above the data.
func findTable(sample []row) (table, bool) {
	hasValue := func(r row) bool { return slices.ContainsFunc(r.cells, isValue) }
	top := sample[:min(len(sample), mostTitleRows)]
	for i, r := range top {
		if data := slices.IndexFunc(top[i:], hasValue); data > 0 && says(strings.Join(r.cells, " "), timeWords) && len(r.cells) >= len(top[i+data].cells) {
			return table{r, sample[i+1:]}, true
		}
	}
	if first := slices.IndexFunc(top, hasValue); first > 0 {
		return table{sample[first-1], sample[first:]}, true
	}
	return table{data: sample}, slices.ContainsFunc(top, hasValue)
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

func (t table) withoutDetails(columns []int) []int {
	return slices.DeleteFunc(columns, func(column int) bool { return detailName.MatchString(t.header.cell(column)) })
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
	stamps := t.holding(func(cell string) bool {
		number, _ := parseNumber(cell, '.')
		return isDate(cell) || number >= minEpoch
	}, t.withoutDetails(t.columns()))
	clocks := t.holding(clockOnly.MatchString, stamps)
	dates := t.holding(func(cell string) bool { return isDate(cell) && !strings.Contains(cell, ":") }, stamps)
	chosen, err := t.chosen("--time-column", cmp.Or(choice, "1"))
	if pair := slices.Concat(dates, clocks); len(dates) == 1 && len(clocks) == 1 && (choice == "" || slices.Contains(pair, chosen)) {
		return pair, err
	} else if choice != "" {
		return []int{chosen}, err
	}
	// A column named for times is taken even if it cannot be read, so that the counts never pass for times.
	named := without(t.saying(timeWords, t.withoutDetails(t.columns())), t.saying([]string{"per"}, t.columns())...)
	for _, found := range [][]int{t.saying(arrivalWords, stamps), t.saying(timeWords, stamps), stamps, named} {
		if len(found) > 1 {
			return nil, t.top().errorf("any of %s may be when messages arrived: choose with --time-column", t.names(found))
		} else if len(found) == 1 {
			return found, nil
		}
	}
	return []int{0}, nil
}

var clockOnly = regexp.MustCompile(`^\d\d?:`)

// noColumn is the count column of a file with one row for each message.
const noColumn = -1

// countColumn takes each row for one message only if the other columns are all labels or details of one.
func (t table) countColumn(choice string, times []int) (int, error) {
	if strings.EqualFold(choice, NoCount) {
		return noColumn, nil
	} else if choice != "" {
		return t.chosen("--count-column", choice)
	}
	others := without(t.columns(), times...)
	// Text is a label, unless it stands where only counts could.
	labels := without(others, t.holding(func(cell string) bool { return strings.ContainsAny(cell, "0123456789") && !isDate(cell) }, others)...)
	if len(others) > 1 || len(t.saying([]string{"queue", "name"}, others))+len(t.holding(isDate, others)) > 0 {
		others = without(others, without(labels, t.saying(countWords, labels)...)...)
	}
	others = t.withoutDetails(others)
	if len(others) == 0 {
		return noColumn, nil
	}
	figures := t.holding(func(cell string) bool { _, _, err := parseFigure(cell, '.'); return err == nil }, others)
	named := without(t.saying(countWords, figures), t.saying(depthWords, figures)...)
	for _, found := range [][]int{t.saying(arrivalWords, named), named, figures, others} {
		if len(found) == 1 {
			return found[0], nil
		}
	}
	return 0, t.top().errorf("any of %s may count the arrivals: choose with --count-column, or say --count-column none if each row is one message", t.names(others))
}

// unitNamed returns the unit of time in a name such as "offset_ms", or zero.
func unitNamed(name string) (unit time.Duration) {
	for _, word := range words(name) {
		short, _ := time.ParseDuration("1" + strings.NewReplacer("micros", "us", "millis", "ms", "nanos", "ns", "econds", "").Replace(word))
		unit = cmp.Or(unit, short, periodOf("", word))
	}
	return unit
}

func isMissing(cell string) bool {
	return len(cell) <= 9 && slices.Contains([]string{"", "-", "na", "n/a", "#n/a", "nan", "null", "none", "undefined"}, strings.ToLower(cell))
}
