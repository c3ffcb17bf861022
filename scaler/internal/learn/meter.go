package learn

import "slices"

const (
	// trailPoints is how many points span the lag of the totals.
	trailPoints = 16
	// longestSpan is how long a total may stand still before that is taken to mean no completions, and not a stale figure.
	longestSpan = 30.0
)

// A Meter sets each rise in the total of completions against the work done over the same
// stretch of time, however late the total arrives.
type Meter struct {
	// Now is the running sums, and Trail their past values as far back as the totals lag.
	Now   Sums   `json:"now"`
	Trail []Sums `json:"trail,omitempty"`
	// Mark is the sums when Completed was true.
	Mark      *Sums `json:"mark,omitempty"`
	Completed int64 `json:"completed,omitempty"`
}

// Sums are integrals over time, up to At.
type Sums struct {
	At float64 `json:"at"`
	// Work is in slot-seconds.
	Work float64 `json:"work"`
	// Standing is the seconds for which a queue stood.
	Standing float64 `json:"standing"`
}

// A Span is a stretch of time with the work done and the messages finished in it.
type Span struct {
	Seconds   float64 `json:"seconds"`
	Work      float64 `json:"work"`
	Completed float64 `json:"completed"`
	// Standing is the share of the time for which a queue stood.
	Standing float64 `json:"standing"`
}

// Advance moves to now, with busy slots at work since the last call.
func (m *Meter) Advance(now, lag, busy float64, standing bool) {
	if len(m.Trail) == 0 {
		m.Now = Sums{At: now}
		m.Trail = append(m.Trail, m.Now)
	}
	before := m.Now
	m.Now.At, m.Now.Work = now, before.Work+busy*(now-before.At)
	if standing {
		m.Now.Standing += now - before.At
	}
	// The lag swings as totals are published, so reach back a little further than it is now.
	for len(m.Trail) > 1 && (m.Trail[1].At <= now-1.5*lag || len(m.Trail) >= 2*trailPoints) {
		m.Trail = slices.Delete(m.Trail, 0, 1)
	}
	if gap := before.At - m.Trail[len(m.Trail)-1].At; gap > 0 && gap >= lag/trailPoints {
		m.Trail = append(m.Trail, before)
	}
}

// Read takes the total as it was at a past moment, and returns the span since the last one, if it ends one.
func (m *Meter) Read(at float64, completed int64) (Span, bool) {
	sums, ok := m.sumsAt(at)
	switch {
	case !ok:
		return Span{}, false
	case m.Mark == nil || completed < m.Completed:
		m.Mark, m.Completed = new(sums), completed
		return Span{}, false
	}
	seconds := at - m.Mark.At
	if seconds < 0.05 || completed == m.Completed && seconds < longestSpan {
		return Span{}, false
	}
	span := Span{
		Seconds:   seconds,
		Work:      max(0, sums.Work-m.Mark.Work),
		Completed: float64(uint64(completed - m.Completed)),
		Standing:  (sums.Standing - m.Mark.Standing) / seconds,
	}
	*m.Mark, m.Completed = sums, completed
	return span, true
}

func (m *Meter) sumsAt(at float64) (Sums, bool) {
	later := m.Now
	if at >= later.At {
		return later, true
	}
	for _, earlier := range slices.Backward(m.Trail) {
		if earlier.At <= at {
			share := (at - earlier.At) / (later.At - earlier.At)
			return Sums{at, earlier.Work + share*(later.Work-earlier.Work), earlier.Standing + share*(later.Standing-earlier.Standing)}, true
		}
		later = earlier
	}
	return Sums{}, false
}

// joined is the span that is s and then next.
func (s Span) joined(next Span) Span {
	seconds := s.Seconds + next.Seconds
	return Span{seconds, s.Work + next.Work, s.Completed + next.Completed, (s.Standing*s.Seconds + next.Standing*next.Seconds) / seconds}
}
