package trace

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/simulate"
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
	zone *time.Location
	// layout is the one of isoLayouts that last worked.
	layout int
}

func (r *timeReader) read(text string) (time.Time, error) {
	t, kind, err := r.parse(text)
	if err != nil {
		return t, err
	}
	if r.kind == "" {
		r.first, r.kind, r.zone = text, kind, time.UTC
		if _, offset := t.Zone(); offset != 0 {
			r.zone = time.FixedZone("", offset)
		}
	}
	if kind != r.kind {
		return t, fmt.Errorf("%q is %s, but the first row's %q is %s: write them all one way", text, kind, r.first, r.kind)
	}
	return t, nil
}

func (r *timeReader) parse(text string) (time.Time, timeKind, error) {
	if t, kind := r.parseISO(text); kind != "" {
		return t, kind, nil
	}
	number, err := parseNumber(text, r.decimal)
	if err != nil || (r.unit == 0 && r.kind != offsetNumber && strings.HasPrefix(text, "20") && compactDate.MatchString(text)) {
		if s, ok := readStamp(text); ok {
			return r.fromStamp(text, s)
		}
	}
	switch {
	case err == nil:
		return r.fromNumber(text, number)
	case isNumber(text):
		return time.Time{}, "", err
	}
	return time.Time{}, "", fmt.Errorf("%.40q is not a time in the calendar: write one such as 2026-01-05T09:00:00Z or a number of seconds, or choose another --time-column", text)
}

// isoLayouts are the commonest ways to write a time, which are far quicker to parse than to take apart.
var isoLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05",
	time.DateTime, time.DateTime + "Z07:00", time.DateTime + "Z0700", time.DateTime + "Z07", time.DateTime + " Z0700",
}

func (r *timeReader) parseISO(text string) (time.Time, timeKind) {
	if len(text) < len(time.DateTime) || text[4] != '-' {
		return time.Time{}, ""
	}
	for range isoLayouts {
		layout := isoLayouts[r.layout]
		if t, err := time.Parse(layout, text); err == nil && strings.Contains(layout, "Z") {
			return t, exactTime
		} else if err == nil {
			return t, localTime
		}
		r.layout = (r.layout + 1) % len(isoLayouts)
	}
	return time.Time{}, ""
}

// fromStamp takes a time with no zone as UTC.
func (r *timeReader) fromStamp(text string, s stamp) (time.Time, timeKind, error) {
	day := s.mdy
	if r.order == DayFirst {
		day = s.dmy
	}
	switch {
	case !s.hasDate:
		return simulate.DefaultStart.Add(s.clock), timeOfDay, nil
	case r.order == "" && !s.dmy.Equal(s.mdy):
		return day, "", fmt.Errorf("%q may have the day or the month first: say which with --date-order dmy or --date-order mdy", text)
	case day.IsZero():
		return day, "", fmt.Errorf("%q is not a date in %s order: correct it, or set --date-order", text, r.order)
	case s.zone != nil:
		return time.Date(day.Year(), day.Month(), day.Day(), 0, 0, 0, 0, s.zone).Add(s.clock), exactTime, nil
	case s.zoneName != "":
		return day.Add(s.clock), timeKind("a time in " + strings.ToUpper(s.zoneName)), nil
	}
	return day.Add(s.clock), localTime, nil
}

func (r *timeReader) fromNumber(text string, number float64) (time.Time, timeKind, error) {
	seconds := number
	if r.unit != 0 {
		seconds = number * r.unit.Seconds()
	}
	// Nanoseconds are three steps of a thousand from seconds.
	for step := 0; step < 3 && r.unit == 0 && seconds >= maxEpoch; step++ {
		seconds /= 1000
	}
	if math.Abs(seconds) >= maxEpoch {
		return time.Time{}, "", fmt.Errorf("%.40q is too large for a time: check --time-column and --time-unit", text)
	}
	full, fraction := math.Modf(seconds)
	t := time.Unix(int64(full), int64(fraction*1e9)).Round(time.Microsecond).UTC()
	// Minutes, hours and days are never counted from 1970.
	if seconds < minEpoch || r.unit > time.Second {
		return t, offsetNumber, nil
	}
	if digits, _, scientific := strings.Cut(strings.ToLower(text), "e"); scientific && len(digits) < len("1.234567") {
		return t, "", fmt.Errorf("%q has been rounded, as a spreadsheet does: format the column as a whole number and export it again", text)
	}
	return t, exactTime, nil
}
