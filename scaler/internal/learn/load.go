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
	l.Busy = faded(l.Busy + share*(busy-l.Busy))
	l.Growth = faded(l.Growth + growth*perSecond - share*l.Growth)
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
	*p = Peak(max(value, faded(float64(*p)*math.Exp(-seconds/memory))))
}

// Throughput is the rate of completions that the totals show.
type Throughput struct {
	// At is when the totals were last read, and Late whether they lag by more than a poll.
	At   float64 `json:"at"`
	Late bool    `json:"late,omitempty"`

	Completed float64 `json:"completed"`
	Seconds   float64 `json:"seconds"`
}

// Add takes the next span, read at now.
func (t *Throughput) Add(now float64, span Span, memory float64) {
	keep := math.Exp(-span.Seconds / memory)
	t.At, t.Completed, t.Seconds = now, faded(t.Completed*keep)+span.Completed, t.Seconds*keep+span.Seconds
}

// PerSecond is the messages finished in a second.
func (t Throughput) PerSecond() float64 {
	if t.Seconds == 0 {
		return 0
	}
	return t.Completed / t.Seconds
}

// faded lets an average that is dying away reach zero.
func faded(x float64) float64 {
	if math.Abs(x) < 1e-9 {
		return 0
	}
	return x
}
