package learn

import "math"

const (
	// A sample must hold enough jobs to average out their lengths, and last long enough that
	// neither the jobs begun before it nor the timing of one poll matter.
	sampleJobs     = 40
	sampleServices = 3
	samplePolls    = 5

	// clearRise and clearFall are changes too large to be a sample's noise, and steadyPace is one that may be.
	clearRise  = 1.5
	clearFall  = 1 / clearRise
	steadyPace = 0.85
	// baseLife is how many samples a base may be compared with. Over longer, jobs change.
	baseLife = 6
)

// Bottleneck notices when more work in flight brings no more throughput.
//
// Longer jobs also mean more workers for the same throughput, and what tells them apart is the order.
// Longer jobs lower the throughput first, and added workers bring it back. A saturated dependency
// leaves it where it was, and each worker slows down as others are added.
type Bottleneck struct {
	// Open is the sample being gathered.
	Open Span `json:"open,omitzero"`
	// Base is the last sample in which the workers were keeping their pace, and Prior the one just before now.
	Base  Sample `json:"base,omitzero"`
	Prior Sample `json:"prior,omitzero"`
	// Pace is the best that a worker has done since jobs last seemed to change.
	Pace float64 `json:"pace,omitempty"`
	// Age counts the samples since Base, and Strikes those running that showed no gain on it.
	Age     int `json:"age,omitempty"`
	Strikes int `json:"strikes,omitempty"`

	// Ceiling is nil unless a bottleneck is suspected.
	Ceiling *Ceiling `json:"ceiling,omitempty"`
}

// A Sample is the throughput of so many busy workers.
type Sample struct {
	Workers    float64 `json:"workers"`
	Throughput float64 `json:"throughput"`
}

func (s Sample) pace() float64 { return s.Throughput / s.Workers }

// Conditions are how the pool stands when a span ends.
type Conditions struct {
	Concurrency, Interval float64
	// Behind is whether the pool is failing to keep pace with its queue.
	Behind bool
	// Capped is whether the pool obeys the ceiling, which allows experiments.
	Capped bool
}

// Interrupt drops the measurements under way, but not what they have shown.
func (b *Bottleneck) Interrupt() { *b = Bottleneck{Ceiling: b.Ceiling} }

// Add takes the next span.
func (b *Bottleneck) Add(span Span, c Conditions) {
	open := &b.Open
	if open.Seconds == 0 && span.Standing == 0 {
		// Start the sample with the queue, so as to have one before more workers arrive.
		b.Interrupt()
		return
	}
	open.Standing += (span.Standing - open.Standing) * span.Seconds / (open.Seconds + span.Seconds)
	open.Seconds, open.Work, open.Completed = open.Seconds+span.Seconds, open.Work+span.Work, open.Completed+span.Completed
	jobs := float64(sampleJobs)
	if b.Ceiling != nil {
		jobs = enoughJobs // a probe looks for a smaller change
	}
	if open.Completed < jobs || open.Seconds < samplePolls*c.Interval || open.Seconds*open.Completed < sampleServices*open.Work {
		return
	}
	sample, full := Sample{open.Work / open.Seconds / c.Concurrency, open.Completed / open.Seconds}, open.Standing >= 0.5 && open.Work > 0
	*open = Span{}
	switch {
	case !full:
		b.Interrupt()
	case b.Ceiling == nil:
		b.compare(sample, c)
	case !b.Ceiling.holds(sample, c):
		*b = Bottleneck{}
	}
}

func (b *Bottleneck) compare(s Sample, c Conditions) {
	base, prior := b.Base, b.Prior
	b.Prior = s
	b.Age++
	switch {
	case base.Workers == 0, b.Age > baseLife && b.Strikes == 0:
		b.rebase(s, s.pace())
	case s.pace() >= steadyPace*base.pace():
		if b.Strikes = 0; s.Workers < base.Workers*clearRise && s.pace() < base.pace() && s.Workers > base.Workers/steadyPace {
			return // a slow slide must not carry the base along
		}
		b.rebase(s, max(s.pace(), (b.Pace+s.pace())/2))
	case s.Workers < base.Workers/steadyPace:
		// The same workers are doing less, so it is the jobs that changed.
		b.rebase(s, s.pace())
	case s.Workers*steadyPace > prior.Workers && s.pace() > 0.95*prior.pace():
		// The latest workers brought their full share.
		b.rebase(s, s.pace())
	case s.Throughput < 0.8*base.Throughput && b.Strikes == 0:
		b.rebase(s, s.pace())
	case s.Workers < clearRise*base.Workers || s.pace() > clearFall*base.pace() || !c.Behind:
		b.Strikes = 0
	case b.Strikes == 0:
		b.Strikes = 1
	default:
		throughput := (s.Throughput + prior.Throughput) / 2
		useful := math.Ceil(min(capMargin*throughput/b.Pace, s.Workers*steadyPace))
		flat := throughput/base.Throughput-1 < (s.Workers/base.Workers-1)/3
		*b = Bottleneck{Ceiling: &Ceiling{Useful: max(1, useful), Throughput: throughput, Tried: s, Flat: flat, Wait: firstWait, Pause: firstWait}}
	}
}

func (b *Bottleneck) rebase(s Sample, pace float64) { b.Base, b.Pace, b.Age, b.Strikes = s, pace, 0, 0 }
