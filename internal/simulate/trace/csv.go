package trace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/prose"
)

// The sample from which a file's layout and conventions are worked out.
const sampleRows, sampleBytes = 20_000, 4 << 20

// A sheet reads the rows of a file whose layout is known.
type sheet struct {
	table
	timeIn       []int
	countIn      int
	countIsGuess bool
	times        timeReader

	width   int
	entries []entry
	blanks  int
}

// An entry is what one row says.
type entry struct {
	// micros is the time in microseconds since 1970, which takes a third of a time.Time's room.
	micros int64
	count  float64
	line   int
}

func (e entry) time() time.Time { return time.UnixMicro(e.micros).UTC() }
func (e entry) since(other entry) time.Duration {
	return time.Duration(e.micros-other.micros) * time.Microsecond
}

func readCSV(text io.Reader, separator rune, options Options) (*Trace, error) {
	input := newRows(text, separator)
	sample, err := readSample(input)
	if err != nil {
		return nil, err
	}
	t, found := findTable(sample)
	if !found {
		return nil, errors.New(`has no row with a time: write rows such as "2026-01-05T09:00:00Z,120", or one time for each message`)
	}
	s, err := newSheet(t, separator, options)
	if err != nil {
		return nil, err
	}
	for _, r := range t.data {
		if err := s.add(r); err != nil {
			return nil, err
		}
	}
	for {
		r, err := input.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if err := s.add(r); err != nil {
			return nil, err
		}
	}
	result, err := s.trace()
	if err == nil && sample[0].line < t.top().line {
		result.note("What comes before line %d was taken for a title.", t.top().line)
	}
	return result, err
}

func readSample(input *rows) ([]row, error) {
	var sample []row
	for len(sample) < sampleRows && input.csv.InputOffset() < sampleBytes {
		r, err := input.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		sample = append(sample, r)
	}
	return sample, nil
}

func newSheet(t table, separator rune, options Options) (s *sheet, err error) {
	s = &sheet{table: t, width: len(t.columns()), times: timeReader{unit: options.TimeUnit, order: options.DateOrder, decimal: options.Decimal}}
	if s.timeIn, err = t.timeColumns(options.TimeColumn); err != nil {
		return nil, err
	}
	if s.countIn, s.countIsGuess, err = t.countColumn(options.CountColumn, s.timeIn); err != nil {
		return nil, err
	}
	largest := 0.0
	for _, r := range t.data {
		cell := s.timeCell(r)
		s.times.decimal = cmp.Or(s.times.decimal, decimalShownBy(cell), decimalShownBy(r.cell(s.countIn)))
		if number, err := parseNumber(cell, '.'); err == nil {
			largest = max(largest, number)
		} else if w, ok := takeApart(cell); ok {
			s.times.order = cmp.Or(s.times.order, w.orderShown())
		}
	}
	if s.times.decimal == 0 && separator == ',' {
		s.times.decimal = '.'
	}
	// A time since 1970 shows its unit by its size, more surely than a name such as "minute" does.
	if unit := unitNamed(t.header.cell(s.timeIn[0])); s.times.unit == 0 && (largest < minEpoch || (unit < time.Second && largest < maxEpoch)) && largest > 0 {
		s.times.unit = unit
	}
	return s, nil
}

func (s *sheet) timeCell(r row) string {
	if len(s.timeIn) == 2 {
		return r.cell(s.timeIn[0]) + " " + r.cell(s.timeIn[1])
	}
	return r.cell(s.timeIn[0])
}

var totalsRow = regexp.MustCompile(`(?i)^((grand |sub)?totals?|sum|average):?$`)

func (s *sheet) add(r row) error {
	at, err := s.times.read(s.timeCell(r))
	switch {
	case err != nil && (slices.Equal(r.cells, s.header.cells) || totalsRow.MatchString(r.cell(0))):
		return nil
	case err != nil:
		return r.errorf("%w", err)
	case len(s.entries) == mostRows:
		return r.errorf("the file has over %s rows: export a count for each second or minute, or a shorter time", prose.Count(mostRows))
	case len(r.cells) > s.width && isNumber(r.cell(s.width)):
		return r.errorf("has more cells than line %d: put quotation marks round a number that holds a comma", s.top().line)
	}
	e := entry{micros: at.UnixMicro(), count: 1, line: r.line}
	switch cell := r.cell(s.countIn); {
	case s.countIn == noColumn:
	case isMissing(cell):
		e.count = unknownCount
		s.blanks++
	default:
		if e.count, err = parseNumber(cell, s.times.decimal); err != nil {
			return r.errorf("the count %w", err)
		} else if e.count < 0 {
			return r.errorf("the count %s is negative: %s must hold the number of messages that arrived", cell, s.name(s.countIn))
		}
	}
	s.entries = append(s.entries, e)
	return nil
}

// checkTimes looks for what only the column as a whole can show, and sorts it.
func (s *sheet) checkTimes() error {
	byTime := func(a, b entry) int { return cmp.Compare(a.micros, b.micros) }
	if s.times.kind == timeOfDay && !slices.IsSortedFunc(s.entries, func(a, b entry) int { return byTime(b, a) }) {
		for i := 1; i < len(s.entries); i++ {
			if s.entries[i-1].since(s.entries[i]) > 12*time.Hour {
				return fmt.Errorf("line %d: the time of day goes back, which may mean a new day or unsorted rows: add the date", s.entries[i].line)
			}
		}
	}
	if !slices.IsSortedFunc(s.entries, byTime) {
		slices.SortFunc(s.entries, byTime)
	}
	first, last := s.entries[0], s.entries[len(s.entries)-1]
	// These are the days from 1900 to 2000 and to 2100, as a spreadsheet counts them.
	if s.times.kind == offsetNumber && s.times.unit == 0 && first.time().Unix() > 36_525 && last.time().Unix() < 73_050 && last.since(first) < 366*time.Second {
		return fmt.Errorf("line %d: %q may be seconds, or days as a spreadsheet counts them: say which with --time-unit s or --time-unit d", s.data[0].line, s.times.first)
	}
	return checkLength(first.time(), last.time(), first.line, last.line)
}

func (s *sheet) trace() (*Trace, error) {
	if len(s.entries) == 0 {
		return nil, s.top().errorf("no rows follow the header")
	}
	if err := s.checkTimes(); err != nil {
		return nil, err
	}
	t := &Trace{}
	if s.countIn == noColumn {
		s.loadMessages(t)
	} else if err := s.loadCounts(t); err != nil {
		return nil, err
	}
	switch kind := s.times.kind; {
	case kind == offsetNumber && s.times.unit == 0:
		t.note("Times were taken as seconds (--time-unit).")
	case kind == timeOfDay:
		t.note("Times were taken as hours and minutes of one day.")
	case kind != offsetNumber:
		t.Scenario.Load.Start = s.entries[0].time()
	}
	if s.times.guessed != nil && s.times.guessed.month != s.times.guessed.day {
		t.note("The date was taken to have its month first (--date-order), which matters only to schedules.")
	}
	if s.times.kind == localTime || strings.HasPrefix(string(s.times.kind), "a time in ") {
		t.note("Times were taken as UTC, which matters only to schedules and across a change of the clocks.")
	}
	return t, nil
}
