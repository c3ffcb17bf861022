// Package forecast learns the arrivals that repeat, and says which to expect.
//
// There are two kinds. A timer sends a batch every so often, and is placed to within a poll.
// The shape is the rest of the load by time of day and day of week, in bins of five minutes.
// Each keeps a record of how it has done, and expects nothing unless that beats expecting no change.
//
// Times are Unix seconds, since load follows the time of day. Work is in worker-seconds and load in busy workers,
// because those are measured well even where messages cannot be counted. The exported fields are saved as JSON,
// so they are part of the state file's format and must stay finite.
package forecast

import (
	"math"
	"slices"

	"github.com/qscaled/qscaled/scaler/internal/fading"
)

const (
	minute, hour, day = 60.0, 3600.0, 86400.0
	week              = 7

	// longestSetBack is how far the clock may go back before what was learnt is taken to be from a wrong one.
	longestSetBack = day
	// jobsMemory is how many jobs their mean work is taken over.
	jobsMemory = 1000.0
	// turnsAhead is how many periods of a timer are planned for at once.
	turnsAhead = 3.0
	// clockSlack is how far the time of day may differ from the time watched, without a gap between two steps.
	clockSlack = 1.0
)

// A Step is what happened between two readings.
type Step struct {
	// Seconds is zero if the time before the reading was not watched.
	Seconds float64
	// Arrived is the messages that came. Without fresh totals it rests on Assumed, the completions that were only expected.
	Arrived, Assumed float64
	// OnlyBacklog says that nothing shows what workers do unless messages are waiting. The rest of the load is then unknown.
	OnlyBacklog bool
	// Growth is the change in the messages queued or in flight, and Waiting is those that have not started.
	Growth, Waiting float64
	// Done is the work that workers did, and Each the work that a message takes.
	Done, Each float64
	// Interval is the usual time between readings, and Grace how long a message may wait and then run.
	Interval, Grace float64
	// Startup is how long a worker takes to start.
	Startup float64
}

// load is the load that arrived, if each message that is left over takes so much work.
func (s Step) load(each float64) float64 { return (s.Done + s.Growth*each) / s.Seconds }

// Memory is what has been learnt about one pool's arrivals. The zero value knows nothing.
// Its slices are replaced, never changed, so a copy is independent.
type Memory struct {
	// At is the time of the last reading, and Since when the unbroken watch that led to it began.
	At    float64 `json:"at"`
	Since float64 `json:"since"`

	Detector Detector `json:"detector,omitzero"`
	Timers   []Timer  `json:"timers,omitempty"`
	// Strays are the recent batches that no timer explains, oldest first.
	Strays []Batch `json:"strays,omitempty"`
	Shape  Shape   `json:"shape,omitzero"`
	Jobs   Jobs    `json:"jobs,omitzero"`
}

// Jobs is the mean work of a message over the last jobsMemory. The learner's figure is a wild guess after
// an idle night, which would put the work of the morning's backlog in the wrong bin.
type Jobs struct {
	Count float64 `json:"count"`
	Work  float64 `json:"work"`
}

// add takes a step, and returns the mean.
func (j *Jobs) add(s Step) float64 {
	finished := s.Done / s.Each
	keep := fading.Kept(finished, jobsMemory)
	*j = Jobs{keep*j.Count + finished, keep*j.Work + s.Done}
	return (j.Work + s.Each) / (j.Count + 1)
}

// Foreseen is the part of a step's arrivals that was expected, and so is no reason to expect a surprise.
type Foreseen struct {
	// Batch says that a timer's batch is arriving or being worked off, and is no larger than was planned for.
	Batch bool
	// Rise is how many messages a second the shape has just added.
	Rise float64
	// Explained says that the recent bursts have turned out to be a timer's.
	Explained bool
}

// Observe takes the step that ended at now. Lead is how long ahead workers must be asked for.
func (m *Memory) Observe(now float64, s Step, lead float64) (f Foreseen) {
	switch {
	case now < m.At-longestSetBack:
		*m = Memory{}
	case now <= m.At:
		return f
	}
	before := m.At
	if m.At = now; s.Seconds == 0 || s.Seconds > hour || math.Abs(now-before-s.Seconds) > clockSlack {
		m.Since = now
		m.Detector.interrupt(now - before)
		m.Shape.advance(now, lead, s.Each)
		return f
	}

	m.Detector.add(now, s, func(b Batch) { f.Explained = m.attribute(b, s.Interval) || f.Explained })
	m.noteMisses(before, s)

	var daily bool
	f.Batch, daily = m.batchInHand(s)
	if s.OnlyBacklog {
		m.Shape.advance(now, lead, s.Each)
		return f
	}
	load := s.load(m.Jobs.add(s))
	if f.Batch && !daily {
		// Left in, the batch would be expected for two more days after its timer had stopped.
		load = m.Detector.Load
	}
	m.Shape.add(now, s.Seconds, load, lead, s.Each)
	f.Rise = m.Shape.explained(now, s.Each) / s.Each
	return f
}

// An Outlook is what is expected over some time ahead.
type Outlook struct {
	Batches []Expected
	// Rise has a zero Load unless the shape expects the load to rise.
	Rise Rise
}

// Outlook returns what a worker asked for now, and ready after lead, would be in time for.
func (m *Memory) Outlook(now, lead, interval, each float64) (o Outlook) {
	for i := range m.Timers {
		t := &m.Timers[i]
		// Further turns of one timer call for no more workers than these.
		o.Batches = m.appendBatches(o.Batches, t, now, now+min(lead, turnsAhead*t.Period), interval)
	}
	if o.Rise = m.Shape.highestRise(now, now+lead, each); m.isDailyBatch(o.Rise, now, now+lead) {
		o.Rise = Rise{}
	}
	return o
}

// Trusted reports whether any timer, or the shape, has earned the right to start workers.
func (m *Memory) Trusted() bool {
	for _, t := range m.Timers {
		if t.Record.Trusted() {
			return true
		}
	}
	return m.Shape.trusted()
}

// Plausible reports whether a restored Memory is one that Observe could have made.
func (m *Memory) Plausible() bool {
	for _, t := range m.Timers {
		if t.Period < shortestPeriod || len(t.Past) == 0 || len(t.Past) > keptBatches || t.Record.Of < 0 || t.Record.Of > recordLength ||
			slices.ContainsFunc(t.Past, func(b Batch) bool { return b.Whole.Messages < leastMessages }) {
			return false
		}
	}
	return len(m.Timers) <= mostTimers && len(m.Strays) <= mostStrays && len(m.Shape.Bins) <= keptBins
}

// brief keeps four digits, as more would only swell the saved state.
func brief(x float64) float64 {
	if x < 1e-6 {
		return 0
	}
	scale := math.Pow(10, max(0, 3-math.Floor(math.Log10(x))))
	return math.Round(x*scale) / scale
}
