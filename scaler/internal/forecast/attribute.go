package forecast

import (
	"math"
	"slices"
)

const (
	// A batch under leastShare of a timer's usual one is not that timer's. What is over mostRatio times it is something else's.
	leastShare, mostRatio = 0.3, 1.6
	// absorbedShare is the share of a batch that is planned for after one that may have come unseen.
	absorbedShare = 0.7
	// forgetAfter is how long a timer is kept without a batch. It covers a week's holiday.
	forgetAfter = 10 * day
)

// attribute shares a batch out among the timers that were due, and keeps what they do not explain.
// It reports whether that showed the recent bursts to be a new timer's.
func (m *Memory) attribute(b Batch, interval float64) (explained bool) {
	m.Timers = slices.Clone(m.Timers)
	var due, others []*Timer
	expected := 0.0
	for i := range m.Timers {
		t := &m.Timers[i]
		if turns := t.turnsDuring(b, t.timetable(interval)); turns > 0 && t.Record.Trusted() && !t.rests(b.At) {
			due, expected = append(due, t), expected+turns*t.Usual().Whole.Messages
		} else {
			others = append(others, t)
		}
	}
	// When the sum is about right, each takes its share. Otherwise the most frequent, which is the best known, is served first.
	ratio, left := 1.0, b.Whole.Messages
	if left <= mostRatio*expected && (len(due) == 1 || mostRatio*left >= expected) {
		ratio = left / expected
	}
	for _, t := range due {
		turns := t.turnsDuring(b, t.timetable(interval))
		each := min(left/turns, ratio*t.Usual().Whole.Messages)
		if m.claim(t, b, each, interval) {
			left -= each * turns
		}
	}
	if left < max(leastMessages, (mostRatio-1)*(b.Whole.Messages-left)) {
		left = 0
	}
	// What is left may be the batch of a timer that is a little off its time, or that had lapsed.
	for _, t := range others {
		trusted, each := t.Record.Trusted() && !t.rests(b.At), min(left, mostRatio*t.Usual().Whole.Messages)
		if !trusted && b.Whole.Messages <= mostRatio*t.Usual().Whole.Messages {
			// The first batch of the morning is a daily timer's too, and still shows that this one has woken.
			each = b.Whole.Messages
		}
		if _, starts := t.timetable(interval).starts(b.At); starts && m.claim(t, b, each, interval) && trusted {
			left -= each
		}
	}
	return left >= max(leastMessages, (mostRatio-1)*(b.Whole.Messages-left)) && m.addStray(b.times(left/b.Whole.Messages), interval)
}

// claim offers a timer so many messages of a batch, and reports whether they are enough to be its own.
func (m *Memory) claim(t *Timer, b Batch, messages, interval float64) bool {
	tt, usual := t.timetable(interval), t.Usual()
	turn, starts := tt.starts(b.At)
	switch enough := messages >= leastShare*usual.Whole.Messages; {
	case !starts || t.last().At >= turn-tt.leeway:
		// Its turn came while something else was arriving, which shows nothing about it.
		return enough
	case !enough:
		if m.At > turn+tt.leeway && m.Since <= turn-tt.leeway {
			t.note(turn, false)
		}
		return false
	case messages >= b.Whole.Messages/2:
		t.fired(turn, b.times(messages/b.Whole.Messages), interval)
	default:
		// The lesser part of a batch has neither its length nor, perhaps, its start.
		own := usual.times(messages / usual.Whole.Messages)
		own.At = min(max(b.At, turn-tt.spread), turn+tt.spread)
		t.fired(turn, own, interval)
	}
	return true
}

// noteMisses records each turn whose time ran out during the last step, with no batch and nothing that could hide one.
func (m *Memory) noteMisses(before float64, s Step) {
	for i := len(m.Timers) - 1; i >= 0; i-- {
		t := &m.Timers[i]
		tt := t.timetable(s.Interval)
		turn := tt.turnAfter(math.Nextafter(before-tt.leeway, math.Inf(1)))
		if turn+tt.leeway > m.At || t.last().At >= turn-tt.leeway || m.Since > turn-tt.leeway || m.Detector.mayHide(turn, tt, t.Usual()) {
			continue
		}
		m.Timers = slices.Clone(m.Timers)
		if t = &m.Timers[i]; s.OnlyBacklog && t.Record.Trusted() {
			// The workers may have taken the batch with no backlog to show for it. Fewer of them will tell.
			t.shrink(absorbedShare)
		}
		if t.note(turn, false); m.At-t.last().At > forgetAfter {
			m.Timers = slices.Delete(m.Timers, i, i+1)
		}
	}
}

// mayHide reports whether a batch that has not been attributed yet may be, or contain, that of a timer's turn.
func (d *Detector) mayHide(turn float64, tt timetable, usual Batch) bool {
	for _, r := range [...]*Rush{&d.Inner, &d.Outer, &d.Draining} {
		if r.Sure && (math.Abs(r.At-turn) <= tt.leeway || r.At < turn && r.end() >= turn-tt.leeway && usual.Whole.rate() < 2*overBatch*(r.Base+r.Whole.rate())) {
			return true
		}
	}
	return false
}
