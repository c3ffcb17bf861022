package forecast

import "github.com/qscaled/qscaled/scaler/internal/fading"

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
	lullPolls, lullShare, lullGaps, longestLull = 2.0, 0.15, 20.0, 2 * minute
	// shortestLull outlasts stale counts, and the pauses of a producer that sends in chunks.
	shortestLull = 29.0
	// chunkShare is the share of a batch inside another that must still stand out after its lull.
	chunkShare = 0.5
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

func (d *Detector) interrupt(seconds float64) {
	d.Outer, d.Inner, d.Draining = Rush{}, Rush{}, Rush{}
	d.Seconds = fading.Trim(d.Seconds * fading.Kept(seconds, backgroundMemory))
}

// add takes a step, and hands each batch that it completes to found.
func (d *Detector) add(now float64, s Step, found func(Batch)) {
	arrived, draining := s.Arrived, d.Draining.Sure
	if draining {
		// Workers are far busier than usual, so a small error in the length of a job would look like arrivals.
		arrived -= assumedError * max(0, s.Assumed-d.Rate*s.Seconds)
	}
	if d.Outer.Sure {
		d.takeInner(now, s, found)
		d.Outer.extend(s, s.Arrived, overBackground)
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
	d.Outer.Work, d.Outer.Growth = fading.Trim(d.Outer.Work), fading.Trim(d.Outer.Growth)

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

// takeInner looks for a batch inside the outer one, and takes it out of that one once it has ended.
func (d *Detector) takeInner(now float64, s Step, found func(Batch)) {
	inner, outer := &d.Inner, &d.Outer
	switch {
	case inner.Sure:
		inner.extend(s, s.Arrived, overBatch)
	case outer.Whole.Seconds >= max(settlePolls*s.Interval, shortestLull):
		inner.try(Rush{Batch: Batch{At: now - s.Seconds}, Base: outer.Base + outer.Whole.rate()}, s, s.Arrived, overBatch, d.Noise)
	}
	if !inner.Sure || !inner.hasEnded(s.Interval) && inner.SoFar.Seconds <= longestBatch {
		return
	}
	// If the lull made up for it, it was only one chunk of the outer batch.
	if inner.SoFar.Messages > chunkShare*inner.Whole.Messages {
		// The two are worked off together, so the work of each cannot be measured.
		inner.Work = inner.Whole.Messages * s.Each
		outer.leaveOut(inner.Batch)
		found(inner.brief())
	}
	*inner = Rush{}
}

func (d *Detector) followBackground(s Step) {
	if expected := d.Rate * s.Seconds; expected > 0 && d.Seconds >= settlePolls*s.Interval {
		off := (s.Arrived - expected) * (s.Arrived - expected) / max(1, expected)
		d.Noise = fading.Trim(max(0, d.Noise+(min(off, 2*leastSurprise*(1+d.Noise))-1-d.Noise)*(1-fading.Kept(s.Seconds, noiseMemory))))
	}
	d.Seconds = min(d.Seconds+s.Seconds, backgroundMemory)
	share := min(1, s.Seconds/d.Seconds)
	d.Rate = fading.Trim(max(0, d.Rate+share*(s.Arrived/s.Seconds-d.Rate)))
	d.Load = fading.Trim(max(0, d.Load+share*(s.load(s.Each)-d.Load)))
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
