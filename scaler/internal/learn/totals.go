package learn

import (
	"slices"

	"github.com/qscaled/qscaled/scaler/internal/fading"
)

const (
	// totalsExpire is how many seconds totals may be missing before the counts take over. SQS's can be 15 minutes late.
	totalsExpire = 900.0
	// trailPoints is how many points span the lag of the totals.
	trailPoints = 8
	// lagSwing is how much further back than the present lag the trail reaches, since the lag swings as totals are published.
	lagSwing = 1.5
	// longestSpan is how many seconds a total may stand still before that is taken to mean no completions, and not a stale figure.
	longestSpan = 30.0
	// A span with this many times the completions expected, and this many more, is a counter that jumped or a purge.
	jumpRatio, jumpJobs = 10.0, 100.0
	// longestThroughputMemory is the most seconds over which completions are averaged.
	longestThroughputMemory = 300.0
)

// Totals sets each rise in the total of completions against the work done over the same
// stretch of time, however late the total arrives.
type Totals struct {
	// Sum is everything since the start, and Trail its past values as far back as the totals lag.
	Sum   Span   `json:"sum,omitzero"`
	Trail []Span `json:"trail,omitempty"`
	// Mark is Sum as it was when the total was Completed. Marked is false until there is one.
	Mark      Span  `json:"mark,omitzero"`
	Marked    bool  `json:"marked,omitempty"`
	Completed int64 `json:"completed,omitempty"`
	// SeenAt is when there was last a total, if Seen, and Late is whether it lagged by more than a poll.
	SeenAt float64 `json:"seen_at,omitempty"`
	Seen   bool    `json:"seen,omitempty"`
	Late   bool    `json:"late,omitempty"`
	// Doubted is whether the last span was too good to be true.
	Doubted bool `json:"doubted,omitempty"`
	// Recent is a fading sum of the latest spans.
	Recent Span `json:"recent,omitzero"`
}

// Interrupt drops the measurement under way.
func (t *Totals) Interrupt() { t.Sum, t.Trail, t.Mark, t.Marked = Span{}, nil, Span{}, false }

// Present reports whether the queue has been giving totals.
func (t *Totals) Present(now, interval float64) bool {
	return t.Seen && now-t.SeenAt < max(totalsExpire, lostAfterPolls*interval)
}

// FreshRise is the messages finished since the last reading, if the totals are fresh enough to tell.
func (t *Totals) FreshRise(s step, interval float64) (rise float64, fresh bool) {
	if s.Completed == nil || !t.Marked || t.SeenAt != s.At-s.seconds || *s.Completed < t.Completed || s.Lag > interval {
		return 0, false
	}
	return float64(*s.Completed - t.Completed), true
}

// total is the reading's total of completions. What came in and is no longer there has completed.
func total(s step, interval float64) (int64, bool) {
	switch {
	case s.Completed != nil:
		return *s.Completed, true
	case s.Enqueued != nil && s.Lag <= interval:
		return *s.Enqueued - int64(min(s.Queued+s.held, 1<<62)), true
	}
	return 0, false
}

// Add takes a step and the work done in it. It returns the span since the last total, if the step's total ends one.
func (t *Totals) Add(s step, work Span, interval float64) (Span, bool) {
	completed, ok := total(s, interval)
	if !ok && !t.Present(s.At, interval) {
		*t = Totals{}
		return Span{}, false
	}
	t.extend(work, s.Lag)
	if !ok {
		return Span{}, false
	}
	t.Seen, t.SeenAt, t.Late = true, s.At, s.Lag > interval
	then, ok := t.sumAgo(s.Lag)
	seconds := then.Seconds - t.Mark.Seconds
	switch {
	case !ok:
		return Span{}, false
	case !t.Marked || completed < t.Completed || s.seconds == 0:
		t.Mark, t.Completed, t.Marked = then, completed, true
		return Span{}, false
	case seconds < interval/intervalPolls || completed == t.Completed && seconds < longestSpan:
		return Span{}, false
	}
	span := Span{
		Seconds: seconds, Completed: float64(uint64(completed - t.Completed)),
		Started: max(0, then.Started-t.Mark.Started), Holders: max(0, then.Holders-t.Mark.Holders), Backlogged: max(0, then.Backlogged-t.Mark.Backlogged),
	}
	t.Mark, t.Completed = then, completed
	return span, true
}

func (t *Totals) extend(work Span, lag float64) {
	before := t.Sum
	t.Sum = before.plus(work)
	for len(t.Trail) > 1 && (t.Trail[1].Seconds <= t.Sum.Seconds-lagSwing*lag || len(t.Trail) >= 2*trailPoints) {
		t.Trail = slices.Delete(t.Trail, 0, 1)
	}
	if n := len(t.Trail); n == 0 || before.Seconds-t.Trail[n-1].Seconds > lag/trailPoints {
		t.Trail = append(t.Trail, before)
	}
}

// sumAgo is Sum as it was so many seconds ago, unless that is before the trail.
func (t *Totals) sumAgo(seconds float64) (Span, bool) {
	later, at := t.Sum, t.Sum.Seconds-seconds
	if seconds <= 0 {
		return later, true
	}
	for _, earlier := range slices.Backward(t.Trail) {
		if earlier.Seconds <= at && later.Seconds > earlier.Seconds {
			share := (at - earlier.Seconds) / (later.Seconds - earlier.Seconds)
			return earlier.times(1 - share).plus(later.times(share)), true
		}
		later = earlier
	}
	return Span{}, false
}

func (s Span) times(k float64) Span {
	return Span{fading.Trim(k * s.Seconds), fading.Trim(k * s.Completed), fading.Trim(k * s.Started), fading.Trim(k * s.Holders), fading.Trim(k * s.Backlogged)}
}

// Believes rejects a lone span with far more completions than its work can explain.
func (t *Totals) Believes(span Span, service float64, known bool) bool {
	t.Doubted = !t.Doubted && known && jumped(span.Completed, span.Started+span.Seconds, service)
	return !t.Doubted
}

// jumped reports whether so many slot-seconds are far too few for so many completions.
func jumped(completed, work, service float64) bool {
	return completed > jumpRatio*work/service+jumpJobs
}

// NoteThroughput adds a span to Recent. Anything much shorter than the target is absorbed by the queue,
// and anything shorter than a job is single messages.
func (t *Totals) NoteThroughput(span Span, service, target float64) {
	t.Recent = t.Recent.times(fading.Kept(span.Seconds, min(max(target/2, service), longestThroughputMemory))).plus(span)
}

// Throughput is the messages that have lately finished in a second.
func (t *Totals) Throughput() float64 { return t.Recent.Completed / max(tiny, t.Recent.Seconds) }
