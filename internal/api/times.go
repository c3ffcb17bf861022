package api

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ParseTime reads a time in RFC 3339, a length of time before now such as 24h or 7d,
// or 2026-01-05 03:00 or 03:00 in now's zone. A time of day is the last such.
func ParseTime(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t, nil
	}
	for _, layout := range []string{"2006-01-02 15:04", time.DateTime, "2006-01-02T15:04", "2006-01-02T15:04:05", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return t, nil
		}
	}
	for _, layout := range []string{"15:04", time.TimeOnly} {
		if clock, err := time.Parse(layout, text); err == nil {
			onDay := func(day int) time.Time {
				return time.Date(now.Year(), now.Month(), day, clock.Hour(), clock.Minute(), clock.Second(), 0, now.Location())
			}
			if today := onDay(now.Day()); !today.After(now) {
				return today, nil
			}
			return onDay(now.Day() - 1), nil
		}
	}
	length := text
	if days, err := strconv.ParseFloat(strings.TrimSuffix(text, "d"), 64); err == nil && strings.HasSuffix(text, "d") {
		length = strconv.FormatFloat(24*days, 'f', -1, 64) + "h"
	}
	if ago, err := time.ParseDuration(length); err == nil && ago > 0 {
		return now.Add(-ago), nil
	}
	return time.Time{}, fmt.Errorf(`%q is not a time: write one such as 24h or 7d (that long ago), 03:00, "2026-01-05 03:00" or 2026-01-05T03:00:00Z`, text)
}

// ParseRange reads since and until with ParseTime. An empty until is now, and an empty since is usual before until.
func ParseRange(since, until string, usual time.Duration, now time.Time) (span Range, err error) {
	if span.Until = now; until != "" {
		if span.Until, err = ParseTime(until, now); err != nil {
			return span, fmt.Errorf("until: %w", err)
		}
	}
	if span.Since = span.Until.Add(-usual); since != "" {
		if span.Since, err = ParseTime(since, now); err != nil {
			return span, fmt.Errorf("since: %w", err)
		}
	}
	if !span.Since.Before(span.Until) {
		return span, errors.New("since (" + span.Since.Format(time.RFC3339) + ") must be before until (" + span.Until.Format(time.RFC3339) + ")")
	}
	return span, nil
}

// Last returns the Range of this length that ends now.
func Last(length time.Duration, now time.Time) Range { return Range{now.Add(-length), now} }
