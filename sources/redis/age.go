package redis

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"
)

// A number below this, read as seconds, is before 2001: an id or a placeholder, not a time.
const earliestEpochSeconds = 1e9

// parseTime reads an RFC 3339 time, or a Unix time whose unit, from seconds
// to nanoseconds, is told by its size. Anything else gives the zero time.
func parseTime(text string) time.Time {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		moment, _ := time.Parse(time.RFC3339Nano, text)
		return moment
	}
	for _, perSecond := range []float64{1, 1e3, 1e6, 1e9} {
		if seconds := number / perSecond; seconds >= earliestEpochSeconds && seconds < 10*earliestEpochSeconds {
			return time.UnixMicro(int64(seconds * 1e6))
		}
	}
	return time.Time{}
}

// timeInJSON reads the time at a dotted path in a JSON message.
func timeInJSON(message, path string) time.Time {
	value := json.RawMessage(message)
	for name := range strings.SplitSeq(path, ".") {
		var fields map[string]json.RawMessage
		if json.Unmarshal(value, &fields) != nil {
			return time.Time{}
		}
		value = fields[name]
	}
	return parseTime(strings.Trim(string(value), `"`))
}

// oldest finds the longest wait among the places where ready jobs are.
type oldest struct {
	since   time.Time
	unknown bool
}

// add records a job that has been ready since a moment. The zero time
// means that the moment is unknown, which makes the oldest age unknown too.
func (o *oldest) add(since time.Time) {
	switch {
	case since.IsZero():
		o.unknown = true
	case o.since.IsZero() || since.Before(o.since):
		o.since = since
	}
}

// seconds is the age: 0 if nothing waits, and nil if it is unknown.
func (o *oldest) seconds(now time.Time) *float64 {
	switch {
	case o.unknown:
		return nil
	case o.since.IsZero():
		return new(0.0)
	}
	return new(max(0, now.Sub(o.since).Seconds()))
}
