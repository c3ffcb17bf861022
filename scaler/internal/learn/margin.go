package learn

import "github.com/qscaled/qscaled/scaler/internal/fading"

const (
	// widening is how much the margin grows for each target's length of time that messages are late.
	widening = 0.4
	// widestMargin bounds what one bad spell can cost.
	widestMargin = 2.0
	// narrowing is how many seconds it takes for the margin to shrink by about two thirds.
	narrowing = 4500.0
)

// Margin closes the loop. It widens while real waits pass the target although the pool had the
// workers that the plan asked for and room for more, and it narrows slowly.
type Margin struct {
	// Extra is zero while the plan has been right.
	Extra float64 `json:"extra,omitempty"`
	// HeadSent is when the oldest message was sent, by the queue's own word.
	HeadSent float64 `json:"head_sent,omitempty"`
}

// Factor is 1 or more.
func (m Margin) Factor() float64 { return 1 + m.Extra }

// Add takes a step and its estimate.
func (m *Margin) Add(s step, e *Estimate, set Settings) {
	wait := e.OldestWait
	if s.Age != nil && s.waiting > 0 && s.Lag <= e.Interval {
		// The queue's age is a real wait if its oldest message keeps changing. Otherwise that one may be stuck.
		sent := s.At - s.Lag - *s.Age
		if sent-m.HeadSent > e.Interval/intervalPolls {
			wait = max(wait, *s.Age)
		}
		m.HeadSent = sent
	}
	if wait > set.Target && set.Planned && set.Followed && s.working < set.Max && e.Stall == NotStalled {
		m.Extra = min(widestMargin-1, m.Extra+widening*s.seconds/set.Target)
	} else {
		m.Extra = fading.Trim(m.Extra * fading.Kept(s.seconds, narrowing))
	}
}
