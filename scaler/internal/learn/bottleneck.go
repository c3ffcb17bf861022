package learn

import "math"

const (
	// A sample must hold enough jobs to average out their lengths, and last long enough that
	// neither the jobs begun before it nor the timing of one poll matter.
	sampleJobs     = 40
	sampleServices = 3
	samplePolls    = 5
	// probeJobs is how many a sample holds once a ceiling is confirmed, since a probe looks for a smaller change.
	probeJobs = 100

	// Figures within the ratio alike of each other may differ only by a sample's noise. A clear change is beyond doubt.
	alike       = 0.85
	nearlyAlike = (1 + alike) / 2
	clearRise   = 1.5
	clearFall   = 1 / clearRise
	// sameCount is how far the mean of busy workers wanders with no change in the count.
	sameCount = 0.05

	// baseLife is how many samples a base may be compared with. Over longer, jobs change.
	baseLife = 12
	// confirmations is how many samples running settle a question.
	confirmations = 2

	// A pool is behind if its backlog is this many targets' work, or one target's and growing by this share of the throughput.
	farBehind, fallingBehind = 2.0, 0.2
	// Under other rules the target says little, so it is behind while its backlog moves by this share of the throughput.
	unsettled = 0.1
)

// Bottleneck notices when more work in flight brings no more throughput.
//
// Longer jobs also mean more workers for the same throughput, and what tells them apart is the order.
// Longer jobs lower the throughput first, and added workers bring it back. A saturated dependency
// leaves it where it was, and each worker slows down as others are added.
type Bottleneck struct {
	// Open is the sample being gathered, and Prior the one before.
	Open  Span   `json:"open,omitzero"`
	Prior Sample `json:"prior,omitzero"`
	// Base is the last sample in which the workers were keeping their pace, and Age the samples since.
	Base Sample `json:"base,omitzero"`
	Age  int    `json:"age,omitempty"`
	// Peak is the highest throughput since Base.
	Peak float64 `json:"peak,omitempty"`
	// Strikes counts the samples running that point to a bottleneck.
	Strikes int `json:"strikes,omitempty"`
	// Unhurried is a worker's pace when there was last no backlog.
	Unhurried float64 `json:"unhurried,omitempty"`

	Ceiling Ceiling `json:"ceiling,omitzero"`
}

// A Sample is the throughput of so many busy workers.
type Sample struct {
	Workers    float64 `json:"workers"`
	Throughput float64 `json:"throughput"`
}

func (s Sample) pace() float64 { return s.Throughput / s.Workers }

func areAlike(a, b float64) bool { return min(a, b) >= alike*max(a, b) }

// Conditions are how the pool stands when a span ends.
type Conditions struct {
	Settings
	Interval, Ready, Slots float64
	// Pace is the messages that a worker has lately cleared in a second, or zero if unknown.
	Pace float64
	// Behind is whether the pool is failing to keep up with its queue, and Losing whether the queue is growing.
	Behind, Losing bool
}

func (p *Pool) conditions(s step, set Settings) Conditions {
	_, growth := p.Demand.average(recentSpan(s.service, set.Target))
	throughput := p.Totals.Throughput()
	c := Conditions{Settings: set, Interval: p.Interval, Ready: float64(s.Ready), Slots: s.slots, Losing: growth > 0}
	if p.Service.Known() && (!s.unseen || !p.Unseen.Bound) {
		c.Pace = s.slots / p.Service.Mean()
	}
	// A pool that keeps up with slowly lengthening jobs also runs ever more workers for the same throughput.
	if inTime := throughput * set.Target; set.Planned {
		c.Behind = s.waiting > farBehind*inTime || s.waiting > inTime && (growth > fallingBehind*throughput || c.Ready >= set.Max)
	} else {
		c.Behind = math.Abs(growth) > unsettled*throughput || c.Ready >= set.Max
	}
	return c
}

// forgetAfter is how many seconds without a backlog lift a ceiling: longer than a sample takes.
func (b *Bottleneck) forgetAfter(service, interval float64) float64 {
	return max(sampleServices*service, confirmations*samplePolls*interval)
}

// Interrupt drops the measurements under way, but not what they have shown.
func (b *Bottleneck) Interrupt() { *b = Bottleneck{Ceiling: b.Ceiling, Unhurried: b.Unhurried} }

// Add takes the next span.
func (b *Bottleneck) Add(span Span, c Conditions) {
	if b.Open.Seconds == 0 && span.Backlogged == 0 {
		// A sample starts with the backlog, so as to have one before more workers arrive.
		*b = Bottleneck{Ceiling: b.Ceiling, Unhurried: c.Pace}
		return
	}
	b.Open = b.Open.plus(span)
	open, work, jobs := b.Open, b.Open.work(c.Slots), float64(sampleJobs)
	if b.Ceiling.Sure() {
		jobs = probeJobs
	}
	if open.Completed < jobs || open.Seconds < samplePolls*c.Interval || open.Seconds*open.Completed < sampleServices*work {
		return
	}
	if open.Backlogged < open.Seconds/2 || work == 0 {
		b.Interrupt()
		return
	}
	sample, prior := Sample{work / open.Seconds / c.Slots, open.Completed / open.Seconds}, b.Prior
	b.Open, b.Prior = Span{}, sample
	switch {
	case b.Ceiling.State == NoCeiling:
		b.compare(sample, prior, 1/math.Sqrt(open.Completed), c)
	case !b.Ceiling.holds(sample, open.Seconds, areAlike(sample.Workers, prior.Workers), c):
		*b = Bottleneck{}
	}
}

// compare sets a sample against the base. Noise is the share by which its throughput may be off by chance.
func (b *Bottleneck) compare(s, prior Sample, noise float64, c Conditions) {
	b.Age++
	switch {
	case b.Base.Workers == 0:
		b.rebase(s, 0)
	case b.jobsChanged(s, noise):
		// They may be changing still, so this base lasts only until the next sample.
		b.rebase(s, baseLife)
		b.Unhurried = 0
	case b.workersHelped(s, prior, noise):
		b.rebase(s, 0)
		b.Unhurried = min(b.Unhurried, s.pace()/alike)
	case math.Abs(s.Workers/b.Base.Workers-1) < sameCount:
		// One lucky sample must not set a pace that the rest then seem to fall from.
		b.rebase(Sample{b.Base.Workers, b.Base.Workers * (b.Base.pace() + s.pace()) / 2}, 0)
	case s.Workers < b.Base.Workers || b.Age > baseLife && b.Strikes == 0:
		b.rebase(s, 0)
	}
	b.Peak = max(b.Peak, min(s.Throughput, prior.Throughput))

	pace, needed := b.Base.pace(), confirmations
	slowed := s.Workers >= clearRise*b.Base.Workers && s.pace() <= clearFall*pace
	if !slowed && c.Planned && c.Losing && areAlike(s.Workers, prior.Workers) && s.pace() < b.Unhurried/2 {
		// The workers came too fast to be compared, or the jobs are longer. Only a trial can tell, and the pool has little to lose.
		slowed, pace, needed = true, b.Unhurried, 2*confirmations
	}
	if !slowed || !c.Behind {
		b.Strikes = 0
		return
	}
	if b.Strikes++; b.Strikes >= needed {
		// While workers are being added, completions lag behind what the dependency can do, so the peak counts too.
		tried := Sample{s.Workers, max(b.Peak, (s.Throughput+prior.Throughput)/2)}
		*b = Bottleneck{Prior: s, Ceiling: suspect(tried, pace, b.Base, c.Planned)}
	}
}

func (b *Bottleneck) rebase(s Sample, age int) { b.Base, b.Peak, b.Age = s, s.Throughput, age }

// jobsChanged reports whether the same workers are doing less, or throughput has fallen.
func (b *Bottleneck) jobsChanged(s Sample, noise float64) bool {
	if s.Workers*alike < b.Base.Workers {
		return s.pace() < (alike-noise)*b.Base.pace()
	}
	return s.Throughput < (alike-noise)*b.Peak
}

// workersHelped reports whether the workers added since the base, or the latest of them, brought their share.
func (b *Bottleneck) workersHelped(s, prior Sample, noise float64) bool {
	base, rise, gain := b.Base, s.Workers/prior.Workers, s.Throughput/prior.Throughput
	switch {
	case s.Workers*alike > base.Workers && s.pace() >= base.pace(), s.Workers >= clearRise*base.Workers && s.pace() >= alike*base.pace():
		return true
	case rise*alike > 1 && gain > nearlyAlike*rise:
		return true
	}
	return rise > 1 && gain-1 > max(2*noise, alike*alike*(rise-1))
}
