package forecast

import "math"

const (
	// backgroundMemory is the seconds over which the arrivals between batches are averaged, and noiseMemory the same for their noise.
	backgroundMemory, noiseMemory = 10 * minute, hour
	// settlePolls is how many polls a rate must be measured over before anything can stand out from it.
	settlePolls = 4.0
	// A batch must add this share to the background, or to the batch during which it comes.
	overBackground, overBatch = 0.4, 1.0
	// leastSurprise is the log of the odds against chance at which a rush counts as a batch.
	leastSurprise = 8.0
	// leastMessages is the smallest batch. Estimated counts are not whole.
	leastMessages = 0.5
	// leastRate, in messages a second, keeps the odds finite on an idle queue. One message a day is as good as none.
	leastRate = 1e-6
	// tailShare is the share of its own rate under which a batch is over.
	tailShare = 0.25
	// A batch has ended after a lull of lullPolls, or lullShare of its length, or lullGaps between its messages, up to longestLull.
	lullPolls, lullShare, lullGaps, longestLull = 2.0, 0.15, 4.0, 2 * minute
	// longestBatch is how long a rush may last before it is the new background.
	longestBatch = hour
	// longestDrain is how long a batch's work is followed after it has arrived.
	longestDrain = 15 * minute
	// drainedShare is the share of a batch that may still be outstanding when its work is summed up.
	drainedShare = 0.1
	// assumedError is the share by which completions that were not counted may be off.
	assumedError = 0.3
	// chanceMessages is how many messages of each batch count as background too. Otherwise every message of a trickle would be a batch.
	chanceMessages = 3.0
)

// A Batch is messages that came together, on top of the background.
type Batch struct {
	At float64 `json:"at"`
	// Whole is all of it. Head is the first part that is hardest to start in time, which may be the whole.
	Whole Part    `json:"whole"`
	Head  Part    `json:"head"`
	Work  float64 `json:"work"`
}

// A Part is the messages that came in the first seconds of a batch.
type Part struct {
	Seconds  float64 `json:"s"`
	Messages float64 `json:"n"`
}

func (p Part) rate() float64 { return p.Messages / max(p.Seconds, 1e-3) }

func (b Batch) end() float64 { return b.At + b.Whole.Seconds }

// times is a batch of the same form, with so many times the messages.
func (b Batch) times(k float64) Batch {
	return Batch{b.At, Part{b.Whole.Seconds, max(leastMessages, brief(k*b.Whole.Messages))}, Part{b.Head.Seconds, brief(k * b.Head.Messages)}, brief(k * b.Work)}
}

// A Detector picks the batches out of the arrivals.
type Detector struct {
	// Rate and Load are the background, as averaged over Seconds.
	Rate    float64 `json:"rate,omitempty"`
	Load    float64 `json:"load,omitempty"`
	Seconds float64 `json:"seconds,omitempty"`
	// Noise is the variance of the background's counts over their mean, less the 1 of independent messages.
	Noise float64 `json:"noise,omitempty"`

	// Outer stands out from the background, and Inner from Outer, so that a long batch does not hide a short one.
	Outer Rush `json:"outer,omitzero"`
	Inner Rush `json:"inner,omitzero"`
	// Draining has arrived, and its work is still being measured.
	Draining Rush `json:"draining,omitzero"`
}

// A Rush is arrivals above a base. It is a batch once it is Sure not to be chance.
type Rush struct {
	// Batch is as far as the last step that belonged to it, but its Work is all the work done since it began.
	Batch
	Sure bool    `json:"sure,omitempty"`
	Base float64 `json:"base,omitempty"`
	Load float64 `json:"load,omitempty"`
	// SoFar includes the lull since, and Lull is how many messages that is short of belonging.
	SoFar  Part    `json:"so_far"`
	Lull   float64 `json:"lull,omitempty"`
	Growth float64 `json:"growth,omitempty"`
}

func (d *Detector) interrupt(seconds float64) {
	d.Outer, d.Inner, d.Draining = Rush{}, Rush{}, Rush{}
	d.Seconds = faded(d.Seconds * fade(seconds, backgroundMemory))
}

// add takes a step, and hands each batch that it completes to found.
func (d *Detector) add(now float64, s Step, found func(Batch)) {
	arrived, draining := s.Arrived, d.Draining.Sure
	if draining {
		// Workers are far busier than usual, so a small error in the length of a job would look like arrivals.
		arrived -= assumedError * max(0, s.Assumed-d.Rate*s.Seconds)
	}
	if d.Outer.Sure {
		d.Outer.extend(s, d.takeInner(now, s, found), overBackground)
	} else if d.Seconds >= settlePolls*s.Interval {
		d.Outer.try(Rush{Batch: Batch{At: now - s.Seconds}, Base: d.Rate, Load: d.Load}, s, arrived, overBackground, d.Noise)
		if d.Outer.Sure {
			d.Rate, d.Load = d.Outer.Base, d.Outer.Load
		}
	}
	switch {
	case draining:
		d.Draining.take(s, 0)
	case !d.Outer.Sure:
		d.followBackground(s)
	}
	d.Outer.Work, d.Outer.Growth = faded(d.Outer.Work), faded(d.Outer.Growth)

	if d.Draining.Sure && d.Outer.Sure {
		d.Draining.Work, d.Draining.Growth = d.Draining.Work-d.Outer.Work, d.Draining.Growth-d.Outer.Growth
		d.sumUp(s, found)
	}
	switch outer := d.Outer; {
	case !outer.Sure || d.Inner.Sure:
	case outer.hasEnded(s.Interval):
		d.Draining, d.Outer, d.Inner = outer, Rush{}, Rush{}
	case outer.SoFar.Seconds > longestBatch:
		d.Rate, d.Load = outer.Base+outer.SoFar.rate(), max(0, outer.Load+(outer.Work+outer.Growth*s.Each)/outer.SoFar.Seconds)
		d.Outer, d.Inner = Rush{}, Rush{}
	}
	if r := d.Draining; r.Sure && (r.Growth <= drainedShare*r.Whole.Messages || s.Waiting < 1 && now > r.end()+s.Grace || now > r.end()+longestDrain) {
		d.sumUp(s, found)
	}
}

// takeInner looks for a batch inside the outer one, and returns the arrivals that are left for that.
func (d *Detector) takeInner(now float64, s Step, found func(Batch)) float64 {
	inner, outer := &d.Inner, &d.Outer
	switch {
	case inner.Sure:
		inner.extend(s, s.Arrived, overBatch)
	case outer.Whole.Seconds >= settlePolls*s.Interval:
		inner.try(Rush{Batch: Batch{At: now - s.Seconds}, Base: outer.Base + outer.Whole.rate()}, s, s.Arrived, overBatch, d.Noise)
	}
	if !inner.Sure {
		return s.Arrived
	}
	left := min(s.Arrived, inner.Base*s.Seconds)
	switch {
	case inner.hasEnded(s.Interval):
		// The two are worked off together, so the work of each cannot be measured.
		inner.Work = inner.Whole.Messages * s.Each
		outer.Work -= inner.Work
		found(inner.brief())
		*inner = Rush{}
	case inner.SoFar.Seconds > longestBatch:
		*inner = Rush{}
	}
	return left
}

func (d *Detector) followBackground(s Step) {
	if expected := d.Rate * s.Seconds; expected > 0 && d.Seconds >= settlePolls*s.Interval {
		off := (s.Arrived - expected) * (s.Arrived - expected) / max(1, expected)
		d.Noise = faded(max(0, d.Noise+(min(off, 2*leastSurprise*(1+d.Noise))-1-d.Noise)*(1-fade(s.Seconds, noiseMemory))))
	}
	d.Seconds = min(d.Seconds+s.Seconds, backgroundMemory)
	share := min(1, s.Seconds/d.Seconds)
	d.Rate = faded(max(0, d.Rate+share*(s.Arrived/s.Seconds-d.Rate)))
	d.Load = faded(max(0, d.Load+share*(s.load(s.Each)-d.Load)))
}

func (d *Detector) sumUp(s Step, found func(Batch)) {
	r := d.Draining
	d.Draining = Rush{}
	if r.Work += r.Growth * s.Each; r.Work <= 0 {
		r.Work = r.Whole.Messages * s.Each
	}
	d.Rate += min(r.Whole.Messages, chanceMessages) / backgroundMemory
	found(r.brief())
}

func (r *Rush) brief() Batch {
	b := r.times(1)
	b.At, b.Whole.Seconds, b.Head.Seconds = math.Round(b.At), brief(b.Whole.Seconds), brief(b.Head.Seconds)
	return b
}

// take counts a step in, whether or not it turns out to belong.
func (r *Rush) take(s Step, arrived float64) {
	r.SoFar = Part{r.SoFar.Seconds + s.Seconds, r.SoFar.Messages + arrived - r.Base*s.Seconds}
	r.Work, r.Growth = r.Work+s.Done-r.Load*s.Seconds, r.Growth+s.Growth
}

// reach says that all the steps so far belong.
func (r *Rush) reach(grace float64) {
	r.Whole, r.Lull = r.SoFar, 0
	if r.Whole.Messages*(r.Head.Seconds+grace) >= r.Head.Messages*(r.Whole.Seconds+grace) {
		r.Head = r.Whole
	}
}

// try follows a rush that may be chance. It starts over from fresh when the last step alone is the greater surprise.
func (r *Rush) try(fresh Rush, s Step, arrived, over, noise float64) {
	fresh.take(s, arrived)
	if r.SoFar.Seconds > 0 {
		r.take(s, arrived)
	}
	if fresh.surprise() >= r.surprise() {
		*r = fresh
	}
	if r.SoFar.Messages <= max(over*r.Base*r.SoFar.Seconds, leastMessages) {
		*r = Rush{}
		return
	}
	r.reach(s.Grace)
	r.Sure = r.surprise() > leastSurprise*(1+noise)
}

// surprise is the log of the odds against so many independent messages coming at the base rate.
func (r *Rush) surprise() float64 {
	if r.SoFar.Messages <= 0 {
		return 0
	}
	expected := max(r.Base, leastRate) * r.SoFar.Seconds
	return (expected+r.SoFar.Messages)*math.Log1p(r.SoFar.Messages/expected) - r.SoFar.Messages
}

func (r *Rush) extend(s Step, arrived, over float64) {
	r.take(s, arrived)
	if r.Lull += (r.Base+max(over*r.Base, tailShare*r.Whole.rate()))*s.Seconds - arrived; r.Lull < 0 {
		r.reach(s.Grace)
	}
}

func (r *Rush) hasEnded(interval float64) bool {
	lull := min(max(lullShare*r.Whole.Seconds, lullGaps/r.Whole.rate()), longestLull)
	// Half a poll is taken off, since polls are not evenly spaced.
	return r.SoFar.Seconds-r.Whole.Seconds >= max(lull, (lullPolls-0.5)*interval)
}
