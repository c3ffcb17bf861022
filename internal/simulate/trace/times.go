package trace

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
)

// A timeKind is a way of giving times. One file cannot mix two, since they share no origin.
type timeKind string

const (
	exactTime    timeKind = "a time with a zone, or since 1970"
	localTime    timeKind = "a time with no zone"
	timeOfDay    timeKind = "a time of day"
	offsetNumber timeKind = "a number counted from the start"
)

// Numbers between these, in some unit of a second, are times since 1970.
const minEpoch, maxEpoch = 1e8, 1e11

// A timeReader reads one column of times.
type timeReader struct {
	unit    time.Duration
	order   DateOrder
	decimal rune

	// first is the first cell read, and kind is what it was.
	first string
	kind  timeKind
	// zone is the first cell's.
	zone     *time.Location
	dmy, mdy calendar
}

func (r *timeReader) read(text string) (time.Time, error) {
	s, err := r.parse(text)
	if err != nil {
		return s.Time, err
	}
	if r.kind == "" {
		r.first, r.kind, r.zone = text, s.kind, s.Location()
	}
	if s.kind != r.kind {
		return s.Time, fmt.Errorf("%q is %s, but the first row's %q is %s: write them all one way", text, s.kind, r.first, r.kind)
	}
	return s.Time, nil
}

// compactDate is a number that is more likely a date, such as 20260105 or 202601050900.
var compactDate = regexp.MustCompile(`^20\d\d[01]\d[0-3]\d(\d{4}|\d{6})?$`)

func (r *timeReader) parse(text string) (stamp, error) {
	if !strings.Contains(text, ":") && isNumber(text) && (r.unit != 0 || r.kind == offsetNumber || !compactDate.MatchString(text)) {
		return r.fromNumber(text)
	}
	var s stamp
	if r.order == MonthFirst {
		s = r.mdy.parse(text)
	} else {
		s = r.dmy.parse(text)
	}
	switch {
	case r.order == "" && !s.Equal(r.mdy.parse(text).Time):
		return s, fmt.Errorf("%q may have the day or the month first: say which with --date-order dmy or --date-order mdy", text)
	case s.kind == "" && isDate(text):
		return s, fmt.Errorf("%q is not a date in %s order: correct it, or set --date-order", text, r.order)
	case s.kind == "":
		return s, fmt.Errorf("%.40q is not a time in the calendar: write one such as 2026-01-05T09:00:00Z or a number of seconds, or choose another --time-column", text)
	}
	return s, nil
}

// learnOrder settles the order, if the date can be read in only one. It reports whether there is more to learn.
func (r *timeReader) learnOrder(text string) bool {
	switch dmy, mdy := r.dmy.parse(text).kind != "", r.mdy.parse(text).kind != ""; {
	case dmy == mdy:
		return dmy
	case dmy:
		r.order = DayFirst
	default:
		r.order = MonthFirst
	}
	return false
}

func (r *timeReader) fromNumber(text string) (stamp, error) {
	number, err := parseNumber(text, r.decimal)
	seconds := number * cmp.Or(r.unit, time.Second).Seconds()
	// Nanoseconds are three steps of a thousand from seconds.
	for step := 0; step < 3 && r.unit == 0 && seconds >= maxEpoch; step++ {
		seconds /= 1000
	}
	if math.Abs(seconds) >= maxEpoch {
		return stamp{}, fmt.Errorf("%.40q is too large for a time: check --time-column and --time-unit", text)
	}
	full, fraction := math.Modf(seconds)
	t := time.Unix(int64(full), int64(fraction*1e9)).Round(time.Microsecond).UTC()
	// Minutes, hours and days are never counted from 1970.
	if seconds < minEpoch || r.unit > time.Second {
		return stamp{t, offsetNumber}, err
	}
	if digits, _, scientific := strings.Cut(strings.ToLower(text), "e"); scientific && len(digits) < len("1.234567") {
		return stamp{}, fmt.Errorf("%q has been rounded, as a spreadsheet does: format the column as a whole number and export it again", text)
	}
	return stamp{t, exactTime}, nil
}
