package learn

import (
	"math"

	"github.com/qscaled/qscaled/scaler/internal/fading"
)

// Spans are the seconds over which arrivals are averaged. Each is three times the one before.
var Spans = [...]float64{3, 9, 27, 81, 243, 729}

const (
	// Bursts are measured over the spans from firstBurst up to but not including baseline, which they are measured against.
	firstBurst, baseline = 1, 4
	// leastWeight keeps a first short glimpse from being taken at face value.
	leastWeight = 0.25
	// flowSeconds is the time within which three separate arrivals make a flow. Fewer are single messages or batches.
	flowSeconds = 600.0
)

const (
	// significance is how many standard deviations a shorter average must differ by before it is believed over a longer one.
	significance = 1.0
	// shortestSteady is the shortest of the Spans that can stand for the steady rate.
	shortestSteady = 2
	// burstMemory is how many seconds a burst is remembered for.
	burstMemory = 3600.0
)

// Demand is the rate of arrivals, averaged over each of the Spans. It needs only counts, so it is fresh even when the
// totals are late or missing: what arrives either keeps a slot busy or makes the messages outstanding grow.
type Demand struct {
	// Averages leave out the batches that were foreseen. Aside is what those would add.
	Averages [len(Spans)]Average `json:"averages"`
	Aside    [len(Spans)]Average `json:"aside,omitzero"`
	// Bursts is the most by which each average has lately been above the baseline, in messages a second.
	Bursts [baseline]float64 `json:"bursts,omitzero"`
	// Rises holds the last times at which messages were seen to arrive, newest first, and zero for none.
	Rises [3]float64 `json:"rises,omitzero"`
	// Seconds is how long arrivals have been watched.
	Seconds float64 `json:"seconds"`
}

// An Average keeps the two parts of the demand apart, so that a better service time corrects the past too.
type Average struct {
	Busy   float64 `json:"busy"`
	Growth float64 `json:"growth"`
}

func (a *Average) follow(share, busy, growth float64) {
	a.Busy, a.Growth = fading.Trim(a.Busy+share*(busy-a.Busy)), fading.Trim(a.Growth+share*(growth-a.Growth))
}

// Add takes a stretch of time in which busy slots worked and the messages outstanding grew by growth.
// Arrived says whether any message is known to have come. The rate stands still through a batch that was foreseen.
func (d *Demand) Add(now, seconds, busy, growth float64, arrived, foreseen bool) {
	for i := range d.Averages {
		a, aside, share := &d.Averages[i], &d.Aside[i], -math.Expm1(-seconds/Spans[i])
		if foreseen {
			aside.follow(share, busy-a.Busy, growth/seconds-a.Growth)
		} else {
			a.follow(share, busy, growth/seconds)
			aside.follow(share, 0, 0)
		}
	}
	if d.Seconds += seconds; arrived {
		d.Rises = [...]float64{now, d.Rises[0], d.Rises[1]}
	}
}

// Rescale says that the slots at work were so many times what they were taken to be.
func (d *Demand) Rescale(ratio float64) {
	for i := range d.Averages {
		d.Averages[i].Busy *= ratio
		d.Aside[i].Busy *= ratio
	}
}

// weight rises from 0 to 1 as an average fills.
func (d *Demand) weight(i int) float64 {
	const filled = 20 // spans
	if d.Seconds > filled*Spans[i] {
		return 1
	}
	return max(tiny, -math.Expm1(-d.Seconds/Spans[i]))
}

// average is the busy slots and the growth a second over one span, with the foreseen batches.
func (d *Demand) average(i int) (busy, growth float64) {
	a, aside, weight := d.Averages[i], d.Aside[i], d.weight(i)
	return (a.Busy + aside.Busy) / weight, (a.Growth + aside.Growth) / max(weight, leastWeight)
}

// rate is the arrivals a second over one span, without the foreseen batches.
func (d *Demand) rate(i int, service float64) float64 {
	a, weight := d.Averages[i], d.weight(i)
	return max(0, a.Busy/weight/service+a.Growth/max(weight, leastWeight))
}

// NoteBursts remembers how far the shorter averages have risen, beyond a rise that was foreseen. Caution lengthens the memory.
func (d *Demand) NoteBursts(seconds, service, caution, foreseen float64) {
	usual, keep := d.rate(baseline, service)+foreseen, fading.Kept(seconds, burstMemory*caution)
	for i := firstBurst; i < baseline; i++ {
		d.Bursts[i] = max(fading.Trim(d.Bursts[i]*keep), d.rate(i, service)-usual)
	}
}

// Arrivals is an estimate of the rate at which messages arrive, in messages a second.
type Arrivals struct {
	// Rates has one for each of the Spans. Each is the next longer one's, unless it differs by more than chance.
	// Steady is the last of them, and Error is its standard error.
	Rates         [len(Spans)]float64
	Steady, Error float64
	// Usual is the rate between bursts, and Bursts is how far above it they have lately gone over each span.
	Usual  float64
	Bursts [baseline]float64
	// Flowing is false while all that has lately arrived is a message or a batch, which shows no rate.
	Flowing bool
}

func (d *Demand) arrivals(now, service, reaction, interval float64) Arrivals {
	// The steady rate covers a reaction time and a job.
	steady := len(Spans) - 1
	for steady > shortestSteady && Spans[steady-1] >= max(reaction, service) {
		steady--
	}
	seconds := func(i int) float64 { return max(Spans[i]*max(d.weight(i), leastWeight), interval/2) }
	third := d.Rises[len(d.Rises)-1]
	a := Arrivals{Steady: d.rate(steady, service), Bursts: d.Bursts, Flowing: third > 0 && now-third < max(flowSeconds, serviceLengths*service)}
	a.Error, a.Usual = math.Sqrt(a.Steady/seconds(steady)), min(a.Steady, d.rate(len(Spans)-1, service))
	longer := a.Steady
	for i := len(Spans) - 1; i >= 0; i-- {
		if i < steady {
			rate, chance := d.rate(i, service), significance*math.Sqrt(max(longer, 1/seconds(i))/seconds(i))
			longer = min(max(longer, rate-chance), rate+chance)
		}
		a.Rates[i] = longer
	}
	return a
}

const (
	// persistence is how many times its own span a change in the rate is expected to last. What began a moment ago may end in a moment.
	persistence = 6.0
)

// Within is how many messages are expected in the next so many seconds.
func (a *Arrivals) Within(seconds float64) float64 {
	messages := a.Steady * seconds
	for i := range len(Spans) - 1 {
		messages += (a.Rates[i] - a.Rates[i+1]) * min(seconds, persistence*Spans[i])
	}
	return max(0, messages)
}
