package learn

import "math"

// drainMemory is how many targets a bound is trusted for. Proving it afresh costs a few spare workers.
const drainMemory = 20

// Drain bounds the service time of a queue that has no totals. Arrivals are never negative, so
// every fall in the messages outstanding is at least that many completions. The bound errs on the
// long side, which asks for too many workers; those drain the queue faster, which tightens it.
type Drain struct {
	// Falls sets every fall against all the work. It is close when events are rarer than polls.
	Falls Service `json:"falls,omitzero"`
	// Fastest is the most completions per slot-second that a stretch of time has proved.
	Fastest float64 `json:"fastest,omitempty"`
	// Open is the stretch being measured, and Before what the one before it proved.
	Open   Span    `json:"open,omitzero"`
	Before float64 `json:"before,omitempty"`
	// Marker follows the messages that were waiting at one moment.
	Marker *Marker `json:"marker,omitempty"`
}

// A Marker is the back of the queue at one moment, and the work done since.
type Marker struct {
	At    float64 `json:"at"`
	Ahead float64 `json:"ahead"`
	Work  float64 `json:"work"`
}

// Interrupt drops the measurements under way.
func (d *Drain) Interrupt() { d.Open, d.Before, d.Marker = Span{}, 0, nil }

// Known reports whether there is a bound yet.
func (d *Drain) Known() bool { return d.Falls.Known() || d.Fastest > 0 }

// Seconds is the longest that the service time can be. Until Known, it is the work done with nothing seen to finish.
func (d *Drain) Seconds() float64 {
	return 1 / max(d.Fastest, 1/d.Falls.Cautious())
}

// Add takes a stretch of time in which busy slots worked and the messages outstanding grew by growth.
func (d *Drain) Add(seconds, busy, growth float64, standing bool, target float64) {
	if busy == 0 {
		return
	}
	work := busy * seconds
	// No more than one fall per slot is counted here, so that a purge does not pass for speed.
	if growth <= 0 {
		d.Falls.Add(Span{Seconds: seconds, Work: work, Completed: min(-growth, math.Ceil(busy))}, drainMemory*target)
	}
	if standing {
		// Jobs may have grown longer, and it is while messages wait that this would hurt.
		d.Fastest *= math.Exp(-seconds / (drainMemory * target))
	}

	d.Open.Seconds += seconds
	d.Open.Work += work
	d.Open.Completed -= growth
	if d.Open.Seconds >= min(target/4, 2*countsRefresh) && d.Open.Work > 0 {
		// It takes two stretches running, since a purge or a stale count can make one look fast.
		proved := provedRate(d.Open.Completed, d.Open.Work)
		d.Fastest = max(d.Fastest, min(proved, d.Before))
		d.Open, d.Before = Span{}, proved
	}
}

// Follow uses the age of the oldest message, where there is one: once that is younger than the
// marker, all that were waiting then have been started. A stuck message only withholds the proof.
func (d *Drain) Follow(r Reading, work, rise float64) {
	if r.Age == nil || r.Waiting == 0 {
		d.Marker = nil
		return
	}
	if m := d.Marker; m != nil {
		// Those that only filled new slots are not completions.
		m.Work, m.Ahead = m.Work+work, m.Ahead-rise
		if r.At-r.Lag-*r.Age < m.At {
			return
		}
		if m.Work > 0 {
			d.Fastest = max(d.Fastest, min(provedRate(m.Ahead, m.Work), 2/d.Seconds()))
		}
	}
	d.Marker = &Marker{At: r.At, Ahead: r.Waiting}
}

// provedRate discounts completions by two standard deviations, as the fastest of many is partly luck.
func provedRate(completed, work float64) float64 {
	if completed <= 4 || work <= 0 {
		return 0
	}
	return min((completed-2*math.Sqrt(completed))/work, 1/shortestJob)
}
