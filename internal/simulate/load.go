package simulate

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// A Load says when messages arrive.
type Load struct {
	// Spans are in order, and do not overlap.
	Spans  []Span
	Length time.Duration
	// Start is the time of day that schedules see when the run begins.
	Start time.Time
	// Poisson makes each span's count a mean. Otherwise it is exact, with fractions carried forward.
	Poisson bool
	// Batch, if over 1, makes messages arrive that many at one instant. The counts are still of messages.
	Batch int
}

// A Span is a number of messages that arrive at random from one time to another, which may be the same.
type Span struct {
	From, To time.Duration
	Count    float64
}

// A Phase is a stretch of Poisson arrivals.
type Phase struct {
	For       time.Duration
	PerSecond float64
	// Ramp reaches PerSecond in a straight line from the phase before, not at once.
	Ramp bool
}

// Phases returns the load of one phase after another.
func Phases(phases ...Phase) Load {
	load, before := Load{Poisson: true}, 0.0
	for _, phase := range phases {
		steps := 1
		if phase.Ramp {
			steps = 100
		} else {
			before = phase.PerSecond
		}
		from := load.Length
		for i := range steps {
			to := from + phase.For*time.Duration(i+1)/time.Duration(steps)
			rate := before + (phase.PerSecond-before)*(float64(i)+0.5)/float64(steps)
			load.Spans = append(load.Spans, Span{load.Length, to, rate * (to - load.Length).Seconds()})
			load.Length = to
		}
		before = phase.PerSecond
	}
	return load
}

// Scaled returns the load with every count multiplied.
func (l Load) Scaled(factor float64) Load {
	if factor == 1 {
		return l
	}
	l.Spans = slices.Clone(l.Spans)
	for i := range l.Spans {
		l.Spans[i].Count *= factor
	}
	return l
}

// Before is how many messages are expected up to a time.
func (l Load) Before(t time.Duration) float64 {
	total := 0.0
	for _, span := range l.Spans {
		switch {
		case span.To <= t:
			total += span.Count
		case span.From < t:
			return total + span.Count*float64(t-span.From)/float64(span.To-span.From)
		default:
			return total
		}
	}
	return total
}

// Rates returns the mean arrivals a second in each step of time, from the start until at least the given end.
func (l Load) Rates(step, end time.Duration) []float64 {
	rates := make([]float64, max(1, (end+step-1)/step))
	for _, span := range l.Spans {
		for i := int(span.From / step); i <= int(span.To/step) && i < len(rates); i++ {
			share := 1.0
			if span.To > span.From {
				from := time.Duration(i) * step
				share = float64(min(span.To, from+step)-max(span.From, from)) / float64(span.To-span.From)
			}
			rates[i] += span.Count * share / step.Seconds()
		}
	}
	return rates
}

// A cursor walks a load's arrival times. A copy walks the same ones, so a queue of any
// length is two cursors, and needs no memory.
type cursor struct {
	// at is the current message's arrival in seconds, or +Inf after the last.
	at float64

	spans   []Span
	poisson bool
	random  rand.PCG
	// The current span ends at until. Its rate serves a Poisson load, and left any other.
	until, rate, left float64
	// inBatch counts the messages still to come at this instant.
	batch, inBatch int
}

func newCursor(load Load, seed uint64) cursor {
	c := cursor{spans: load.Spans, poisson: load.Poisson, random: *rand.NewPCG(seed, 1), left: 0.5, batch: max(load.Batch, 1)}
	c.advance()
	return c
}

func (c *cursor) advance() {
	if c.inBatch > 0 {
		c.inBatch--
		return
	}
	for !c.advanceInSpan() {
		if len(c.spans) == 0 {
			c.at, c.rate = math.Inf(1), 0
			return
		}
		span := c.spans[0]
		span.Count /= float64(c.batch)
		c.spans, c.at, c.until, c.rate = c.spans[1:], span.From.Seconds(), span.To.Seconds(), 0
		if c.poisson && c.until > c.at {
			c.rate = span.Count / (c.until - c.at)
		} else {
			c.left += span.Count
		}
	}
	c.inBatch = c.batch - 1
}

func (c *cursor) advanceInSpan() bool {
	if c.rate > 0 {
		c.at += c.exponential() / c.rate
		return c.at < c.until
	}
	if c.left < 1 {
		return false
	}
	// The earliest of the points still to be scattered evenly over the rest of the span.
	c.at -= (c.until - c.at) * math.Expm1(-c.exponential()/math.Floor(c.left))
	c.left--
	return true
}

func (c *cursor) exponential() float64 {
	return -math.Log(float64(c.random.Uint64()>>11+1) / (1 << 53))
}
