package learn

import (
	"math"

	"github.com/qscaled/qscaled/scaler/internal/fading"
)

const (
	// A dip counts for at most this many times the completions expected, and this many more, so that a purge does not pass for speed.
	dipRatio, dipJobs = 12.0, 4.0
	// fallsMemory is how many seconds a proof is remembered for.
	fallsMemory = 3600.0
	// drainSeconds is the shortest stretch that can prove a rate. A shorter one may be a stale count.
	drainSeconds = 2 * countsRefresh
	// luck is how many standard deviations are taken off a stretch's completions, as the fastest of many is partly chance.
	luck = 2.0
)

const (
	// mostUnproved is how many times shorter than the proved bound the dips may make a job.
	mostUnproved = 2.5
	// dipWeight is how much a completion that is inferred counts for, beside one that is counted.
	dipWeight = 0.7
	// dipShare is the share of a step's completions that the square of its dip comes to, on average.
	dipShare = 0.83
	// Peaks may outweigh dips by evenRatio by chance, and each sum starts at evenPrior. A peak counts for at most peakJobs beyond a dip's bound.
	evenRatio, evenPrior, peakJobs = 1.15, 20.0, 16.0
)

// Counts infers completions for a queue that has no totals.
//
// Messages finish one at a time and at random, so the count of those outstanding jitters, and the
// variance of its changes is about the number that finish. Only dips are used: changes below both
// of their neighbours. A batch of arrivals or a new trend makes none.
//
// Arrivals that come in many small batches add jitter of their own, so the result is held near a
// bound that needs no assumption: every fall in the count is at least that many completions.
type Counts struct {
	// Changes holds the last two changes, older first. Span is the work done during the later, and Steps how many are valid.
	Changes [2]float64 `json:"changes,omitzero"`
	Span    Span       `json:"span,omitzero"`
	Steps   int        `json:"steps,omitempty"`

	// Dips and Peaks are fading sums of the squares of each. They are about equal unless messages arrive in batches.
	Dips  float64 `json:"dips,omitempty"`
	Peaks float64 `json:"peaks,omitempty"`

	// Falls sets every fall against all the work. That is close when messages are rarer than polls.
	Falls Fall `json:"falls,omitzero"`
	// Fastest is the most completions per slot-second that a draining backlog has proved.
	Fastest float64 `json:"fastest,omitempty"`
	// Open is the stretch being measured, and Before is what the one before it proved.
	Open   Fall    `json:"open,omitzero"`
	Before float64 `json:"before,omitempty"`
}

// A Fall is how far the messages outstanding fell while so many slot-seconds were spent.
type Fall struct {
	Seconds  float64 `json:"seconds,omitempty"`
	Work     float64 `json:"work"`
	Messages float64 `json:"messages"`
}

// Interrupt drops the measurements under way.
func (c *Counts) Interrupt() {
	*c = Counts{Dips: c.Dips, Peaks: c.Peaks, Falls: c.Falls, Fastest: c.Fastest}
}

// Rescale says that the work so far was so many times what it was taken to be.
func (c *Counts) Rescale(ratio float64) {
	c.Falls.Work, c.Fastest = c.Falls.Work*ratio, c.Fastest/ratio
}

// Restrain keeps a service time that was inferred from dips between the proved bound and a fraction of it.
func (c *Counts) Restrain(seconds, guess float64) float64 {
	bound := 1 / max(c.Fastest, c.Falls.Messages/(c.Falls.Work+guess), tiny)
	// Batches of arrivals swell the dips by about the square of how far they tip the balance.
	lopsided := max(1, (c.Peaks+evenPrior)/(c.Dips+evenPrior)/evenRatio)
	return max(min(dipShare*seconds*lopsided*lopsided, bound), min(guess, bound/mostUnproved))
}

// Add takes a step and the work done in it. It returns the step before, with its completions and their weight.
func (c *Counts) Add(s step, work Span, last *Previous, target float64) (span Span, weight float64, ok bool) {
	if s.seconds == 0 {
		c.Interrupt()
		return Span{}, 0, false
	}
	change := s.growth
	// Where only the queue can be seen, an empty one is a change of zero that says nothing about the workers.
	span, ok = c.Span, c.Span.Seconds > 0 && (c.Steps >= 2 || s.unseen)
	dip, expected := max(0, min(c.Changes[0], change)-c.Changes[1]), span.work(s.slots)/s.service
	span.Completed = min(dip*dip, dipRatio*expected+dipJobs)
	if ok && (!s.unseen || s.backlogged) {
		peak, keep := max(0, c.Changes[1]-max(c.Changes[0], change)), fading.Kept(s.seconds, fallsMemory)
		c.Dips, c.Peaks = fading.Trim(c.Dips*keep)+span.Completed/(1+expected), fading.Trim(c.Peaks*keep)+min(peak*peak, dipRatio*expected+peakJobs)/(1+expected)
	}
	// The more finish in a step, the less its one dip says about each.
	weight = dipWeight / (1 + 2*expected)
	if s.unseen && !s.backlogged && !last.Backlogged {
		c.Interrupt()
		return span, weight, ok
	}
	c.Changes, c.Span, c.Steps = [2]float64{c.Changes[1], change}, work, min(2, c.Steps+1)
	if s.unseen && (!last.Backlogged || s.working > last.Working) {
		// Either the workers may have been idle, or new ones filled their slots from the queue, which is not completions.
		c.Span = Span{}
		return span, weight, ok
	}
	c.prove(Fall{s.seconds, s.busy * s.seconds, -change}, s.backlogged)
	return span, weight, ok
}

func (c *Counts) prove(step Fall, backlogged bool) {
	keep := fading.Kept(step.Seconds, fallsMemory)
	c.Falls = Fall{Work: fading.Trim(c.Falls.Work*keep) + step.Work, Messages: fading.Trim(c.Falls.Messages*keep) + max(0, step.Messages)}
	if backlogged {
		// Jobs may have grown longer, and it is while messages wait that this would hurt.
		c.Fastest = fading.Trim(c.Fastest * keep)
	}
	c.Open = Fall{c.Open.Seconds + step.Seconds, c.Open.Work + step.Work, c.Open.Messages + step.Messages}
	if c.Open.Seconds >= drainSeconds && c.Open.Work > 0 {
		// It takes two stretches running, since a purge can make one look fast.
		proved := provedRate(c.Open.Messages, c.Open.Work)
		c.Fastest, c.Before, c.Open = max(c.Fastest, min(proved, c.Before)), proved, Fall{}
	}
}

// provedRate is the fewest completions per slot-second that so many can have been, luck aside.
func provedRate(completed, work float64) float64 {
	if completed <= luck*luck || work <= 0 {
		return 0
	}
	return min((completed-luck*math.Sqrt(completed))/work, 1/shortestJob)
}
