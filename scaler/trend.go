package scaler

import (
	"slices"
	"time"
)

const (
	// The trend looks back this many polls, and no further than longestTrend.
	trendPolls   = 30
	longestTrend = time.Minute
	// trendPoints is how many past readings are kept to span that time.
	trendPoints = 4
	// fallsThatMakeADrain is how many falls, with no rise between them, show that a backlog has peaked.
	fallsThatMakeADrain = 5
)

// backlogTrend follows the number of waiting messages.
type backlogTrend struct {
	// Past is oldest first.
	Past []backlogPoint `json:"past,omitempty"`
	Last backlogPoint   `json:"last,omitzero"`
	// Peak is the last reading that was a rise, and Falls counts the falls since.
	Peak  backlogPoint `json:"peak,omitzero"`
	Falls int          `json:"falls,omitempty"`
}

type backlogPoint struct {
	At      time.Duration `json:"at"`
	Waiting int64         `json:"waiting"`
}

// add takes a reading and returns how many messages a second the backlog has grown by over about span.
// If it has only fallen since a peak within that time, the answer counts from the peak, because a batch
// that is draining is not growth. It is nil until there is a reading a tenth of span old.
func (t *backlogTrend) add(now backlogPoint, span time.Duration) *float64 {
	spacing := span / trendPoints
	t.Past = slices.DeleteFunc(t.Past, func(p backlogPoint) bool { return now.At-p.At > span+spacing })
	switch {
	case len(t.Past) == 0 || now.Waiting > t.Last.Waiting:
		t.Peak, t.Falls = now, 0
	case now.Waiting < t.Last.Waiting:
		t.Falls++
	}
	if t.Last = now; len(t.Past) == 0 || now.At-t.Past[len(t.Past)-1].At >= spacing {
		t.Past = append(t.Past, now)
	}
	from := t.Past[0]
	if t.Falls >= fallsThatMakeADrain && t.Peak.At > from.At {
		from = t.Peak
	}
	if now.At-from.At < span/10 || now.At == from.At {
		return nil
	}
	return rounded(float64(now.Waiting-from.Waiting) / (now.At - from.At).Seconds())
}

// followTrend gives d the backlog's trend, and the time it will take to drain at that rate.
func (s *Scaler) followTrend(seen Observation, d *Decision) {
	m := &s.memory
	if seen.Resumed || seen.TookOver {
		m.Trend = backlogTrend{}
	}
	if seen.Queue == nil || seen.QueueError != "" {
		return
	}
	span := longestTrend
	if interval := m.Model.Interval; interval > 0 && trendPolls*interval < span.Seconds() {
		span = time.Duration(trendPolls * interval * float64(time.Second))
	}
	waiting := d.waiting(seen.Queue)
	d.TrendPerSecond = m.Trend.add(backlogPoint{m.Clock, waiting}, span)
	if trend := d.TrendPerSecond; trend != nil && *trend < 0 && waiting > 0 {
		d.DrainSeconds = rounded(float64(waiting) / -*trend)
	}
}
