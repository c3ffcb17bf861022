package trace

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/prose"
)

// A file's layout and conventions are worked out from this much of it.
const sampleRows, sampleBytes = 20_000, 4 << 20

// A sheet reads the rows of a file whose layout is known.
type sheet struct {
	table
	timeIn  []int
	countIn int
	times   timeReader
	options Options
	// series is the metric to read, of those seen in the column seriesIn. It is empty if the rows name none.
	series     string
	seriesIn   int
	seriesSeen map[string]bool
	// per is the period of the unit that the cells have, if any.
	per time.Duration

	width   int
	entries []entry
}

// An entry is what one row says.
type entry struct {
	// micros is the time in microseconds since 1970, which takes a third of a time.Time's room.
	micros int64
	count  float64
	line   int
}

func (e entry) isBlank() bool   { return e.count == unknownCount }
func (e entry) time() time.Time { return time.UnixMicro(e.micros).UTC() }
func (e entry) since(other entry) time.Duration {
	return time.Duration(e.micros-other.micros) * time.Microsecond
}

func readCSV(input *rows, options Options) (*Trace, error) {
	var sample []row
	for len(sample) < sampleRows && input.csv.InputOffset() < sampleBytes && input.scan() {
		sample = append(sample, input.row)
	}
	if input.err != nil {
		return nil, input.err
	}
	t, found := findTable(sample)
	if !found {
		return nil, errors.New(`has no row with a time: write rows such as "2026-01-05T09:00:00Z,120", or one time for each message`)
	}
	s, err := newSheet(t, input.csv.Comma, options)
	for i := 0; err == nil && i < len(t.data); i++ {
		err = s.add(t.data[i])
	}
	for err == nil && input.scan() {
		err = s.add(input.row)
	}
	if err = cmp.Or(err, input.err); err != nil {
		return nil, err
	}
	result, err := s.trace()
	if err == nil && sample[0].line < t.top().line {
		result.note("What comes before line %d was taken for a title.", t.top().line)
	}
	return result, err
}

func newSheet(t table, separator rune, options Options) (s *sheet, err error) {
	s = &sheet{table: t, options: options, width: len(t.columns()), times: timeReader{unit: options.TimeUnit, order: options.DateOrder, decimal: options.Decimal}}
	s.times.dmy.layouts, s.times.mdy.layouts = dayFirst, monthFirst
	if s.timeIn, err = t.timeColumns(options.TimeColumn); err != nil {
		return nil, err
	}
	if s.countIn, err = t.countColumn(options.CountColumn, s.timeIn); err != nil {
		return nil, err
	}
	largest, orderIsOpen := 0.0, options.DateOrder == ""
	for _, r := range t.data {
		cell := s.timeCell(r)
		s.times.decimal = cmp.Or(s.times.decimal, decimalShownBy(cell), decimalShownBy(r.cell(s.countIn)))
		if number, err := parseNumber(cell, '.'); err == nil {
			largest = max(largest, number)
		} else if orderIsOpen {
			orderIsOpen = s.times.learnOrder(cell)
		}
	}
	if s.times.decimal == 0 && separator == ',' {
		s.times.decimal = '.'
	}
	// A time since 1970 shows its unit by its size, more surely than a name such as "minute" does.
	if unit := unitNamed(t.header.cell(s.timeIn[0])); s.times.unit == 0 && (largest < minEpoch || (unit < time.Second && largest < maxEpoch)) && largest > 0 {
		s.times.unit = unit
	}
	return s, s.findSeries()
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
	case s.timeCell(r) == "":
		return r.errorf("has no time in %s: give it one, or delete the row", s.names(s.timeIn))
	case err != nil:
		return r.errorf("%w", err)
	case len(s.entries) == mostRows:
		return r.errorf("the file has over %s rows: export a count for each second or minute, or a shorter time", prose.Count(mostRows))
	case len(r.cells) > s.width && isNumber(r.cell(s.width)):
		return r.errorf("has more cells than line %d: put quotation marks round a number that holds a comma", s.top().line)
	}
	if wanted, err := s.inSeries(r); !wanted {
		return err
	}
	e := entry{micros: at.UnixMicro(), count: 1, line: r.line}
	switch cell := r.cell(s.countIn); {
	case s.countIn == noColumn:
	case isMissing(cell):
		e.count = unknownCount
	default:
		var per time.Duration
		if e.count, per, err = parseFigure(cell, s.times.decimal); err != nil {
			return r.errorf("the count %w: correct it, or choose another --count-column, or none if each row is one message", err)
		} else if e.count < 0 {
			return r.errorf("the count %s is negative: %s must hold the number of messages that arrived", cell, s.name(s.countIn))
		} else if per != 0 && s.per != 0 && per != s.per {
			return r.errorf("%.40q has another unit than the rows before it: export the numbers without formatting", cell)
		}
		s.per = cmp.Or(s.per, per)
	}
	s.entries = append(s.entries, e)
	return nil
}

// checkTimes looks for what only the column as a whole can show, and sorts it.
func (s *sheet) checkTimes() error {
	byTime := func(a, b entry) int { return cmp.Compare(a.micros, b.micros) }
	// Times of day have no order across midnight.
	unsorted := !slices.IsSortedFunc(s.entries, byTime)
	slices.SortFunc(s.entries, byTime)
	first, last := s.entries[0], s.entries[len(s.entries)-1]
	if s.times.kind == timeOfDay && unsorted && last.since(first) > 12*time.Hour {
		return fmt.Errorf("line %d: the time of day goes back, which may mean a new day or unsorted rows: add the date", first.line)
	}
	// These are the days from 1900 to 2000 and to 2100, as a spreadsheet counts them.
	if s.times.kind == offsetNumber && s.times.unit == 0 && first.time().Unix() > 36_525 && last.time().Unix() < 73_050 && last.since(first) < 366*time.Second {
		return fmt.Errorf("line %d: %q may be seconds, or days as a spreadsheet counts them: say which with --time-unit s or --time-unit d", s.data[0].line, s.times.first)
	}
	return checkLength(first.time(), last.time(), first.line, last.line)
}

func (s *sheet) trace() (*Trace, error) {
	if len(s.entries) == 0 && s.options.Series != "" {
		return nil, fmt.Errorf("no row holds %q: correct --series", s.options.Series)
	} else if len(s.entries) == 0 {
		return nil, s.top().errorf("no rows follow the header")
	}
	if err := s.checkTimes(); err != nil {
		return nil, err
	}
	t, load := &Trace{}, s.loadCounts
	if s.countIn == noColumn {
		load = s.loadMessages
	}
	if err := load(t); err != nil {
		return nil, err
	}
	switch start := s.entries[0].time().In(s.times.zone); s.times.kind {
	case offsetNumber:
		if s.times.unit == 0 {
			t.note("Times were taken as seconds (--time-unit).")
		}
	case timeOfDay:
		t.Scenario.Load.Start, t.Began = start, start.Format(time.TimeOnly)
		t.note("Times were taken as hours and minutes of one day, which schedules see as a Monday in UTC.")
	case exactTime:
		t.Scenario.Load.Start, t.Began = start, start.Format(beganLayout)
	default:
		t.Scenario.Load.Start, t.Began = start, start.Format(time.DateTime)
		t.note("Times were taken as UTC, which matters only to schedules and across a change of the clocks.")
	}
	return t, nil
}
