package learn

import "math"

// Load is the demand on a pool, in slots: those at work, plus those it would take to stop the
// backlog growing. It needs only counts, so it is fresh even when the totals are late or missing.
// The two parts are averaged apart, so that a better service time corrects the past too.
type Load struct {
	Busy   float64 `json:"busy"`
	Growth float64 `json:"growth"`
	// Weight rises from 0 to 1 as the averages fill.
	Weight float64 `json:"weight"`
}

// Add takes a stretch of time in which busy slots worked and the messages outstanding grew by growth.
func (l *Load) Add(seconds, busy, growth, memory float64) {
	share := -math.Expm1(-seconds / memory)
	perSecond := 1 / memory // the limit of share / seconds
	if share > 0 {
		perSecond = share / seconds
	}
	l.Busy += share * (busy - l.Busy)
	l.Growth += growth*perSecond - share*l.Growth
	l.Weight += share * (1 - l.Weight)
}

// Slots is how many it takes to keep up, at the given service time.
func (l Load) Slots(service float64) float64 {
	return max(0, l.BusySlots()+l.GrowthPerSecond()*service)
}

// BusySlots is the mean number of slots at work.
func (l Load) BusySlots() float64 {
	if l.Weight == 0 {
		return 0
	}
	return l.Busy / l.Weight
}

// GrowthPerSecond is how fast the messages outstanding are growing. A first short glimpse is not taken at face value.
func (l Load) GrowthPerSecond() float64 { return l.Growth / max(l.Weight, 0.25) }

// A Peak is the highest value seen, fading with time.
type Peak float64

// Add takes the next value, seconds after the last.
func (p *Peak) Add(seconds, value, memory float64) {
	*p = Peak(max(value, float64(*p)*math.Exp(-seconds/memory)))
}

// Rates is the throughput that the totals show.
type Rates struct {
	// At is when the totals were last read.
	At        float64 `json:"at"`
	Completed float64 `json:"completed"`
	Seconds   float64 `json:"seconds"`
	// Late is whether they lag by more than a poll.
	Late bool `json:"late,omitempty"`
}

// Add takes the next span, read at now.
func (r *Rates) Add(now float64, span Span, memory float64) {
	keep := math.Exp(-span.Seconds / memory)
	r.At, r.Completed, r.Seconds = now, r.Completed*keep+span.Completed, r.Seconds*keep+span.Seconds
}

// Completions is messages finished per second.
func (r Rates) Completions() float64 {
	if r.Seconds == 0 {
		return 0
	}
	return r.Completed / r.Seconds
}
