package trace

import (
	"fmt"
	"math"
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
	// layout is the one of isoLayouts that last worked.
	layout int
	// guessed is the one date that was read without knowing the order of day and month.
	guessed *dateParts
}

func (r *timeReader) read(text string) (time.Time, error) {
	t, kind, err := r.parse(text)
	if err != nil {
		return t, err
	}
	if r.kind == "" {
		r.first, r.kind = text, kind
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
		if w, ok := takeApart(text); ok {
			return r.fromDate(text, w)
		}
	}
	switch {
	case err == nil:
		return r.fromNumber(text, number)
	case isNumber(text):
		return time.Time{}, "", err
	}
	return time.Time{}, "", fmt.Errorf("%.40q is not a time: write one such as 2026-01-05T09:00:00Z or a number of seconds, or choose another --time-column", text)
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

func (r *timeReader) fromDate(text string, w dateParts) (time.Time, timeKind, error) {
	if w.year == 0 {
		return time.Unix(0, 0).Add(w.clock), timeOfDay, nil
	}
	// While there is only one date, the order cannot change the time between rows.
	if w.swappable && r.order == "" {
		if r.guessed == nil {
			r.guessed = &w
		} else if r.guessed.month != w.month || r.guessed.day != w.day {
			return time.Time{}, "", fmt.Errorf("%q may have the day or the month first: say which with --date-order dmy or --date-order mdy", text)
		}
	}
	t, ok := w.at(r.order)
	switch {
	case !ok && w.swappable:
		return t, "", fmt.Errorf("%q is not a date in %s order: correct it, or set --date-order", text, r.order)
	case !ok:
		return t, "", fmt.Errorf("%q is not a day in the calendar", text)
	case w.offset != nil:
		return t, exactTime, nil
	case w.zoneName != "":
		return t, timeKind("a time in " + strings.ToUpper(w.zoneName)), nil
	}
	return t, localTime, nil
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
	t := time.Unix(int64(full), int64(fraction*1e9)).Round(time.Microsecond)
	// Minutes, hours and days are never counted from 1970.
	if seconds < minEpoch || r.unit > time.Second {
		return t, offsetNumber, nil
	}
	if digits, _, scientific := strings.Cut(strings.ToLower(text), "e"); scientific && len(digits) < len("1.234567") {
		return t, "", fmt.Errorf("%q has been rounded, as a spreadsheet does: format the column as a whole number and export it again", text)
	}
	return t, exactTime, nil
}
