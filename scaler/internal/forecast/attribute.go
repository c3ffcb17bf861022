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
	expected, claimants := 0.0, 0
	for i := range m.Timers {
		if t := &m.Timers[i]; t.Record.Trusted() {
			if turns := t.timetable(interval).turnsDuring(b); turns > 0 && !t.rests(b.At) {
				expected, claimants = expected+turns*t.Usual().Whole.Messages, claimants+1
			}
		}
	}
	// When the sum is about right, each takes its share. Otherwise the most frequent, which is the best known, is served first.
	ratio := 1.0
	if r := b.Whole.Messages / max(expected, 1e-9); r <= mostRatio && (claimants == 1 || r >= 1/mostRatio) {
		ratio = r
	}
	left := b.Whole.Messages
	for i := range m.Timers {
		t := &m.Timers[i]
		trusted := t.Record.Trusted() && !t.rests(b.At)
		taken := m.claim(t, b, left, ratio, trusted, interval)
		if trusted {
			left -= taken
		}
	}
	if left < max(leastMessages, (mostRatio-1)*(b.Whole.Messages-left)) {
		return false
	}
	return m.addStray(b.times(left/b.Whole.Messages), interval)
}

// claim gives a timer its part of a batch of which so many messages are left, and returns how many it took.
func (m *Memory) claim(t *Timer, b Batch, left, ratio float64, trusted bool, interval float64) float64 {
	tt, usual := t.timetable(interval), t.Usual()
	turns := tt.turnsDuring(b)
	if turns == 0 {
		return 0
	}
	each := min(left/turns, ratio*usual.Whole.Messages)
	if !trusted {
		each = min(left/turns, mostRatio*usual.Whole.Messages)
	}
	turn, starts := tt.starts(b.At)
	switch {
	case !starts || t.last().At >= turn-tt.leeway:
		// Its turn came while something else was arriving, which shows nothing about it.
	case each < leastShare*usual.Whole.Messages:
		if deadline := turn + tt.leeway; m.At > deadline && m.Since <= turn-tt.leeway {
			t.note(turn, false)
		}
		return 0
	case each >= b.Whole.Messages/2:
		t.fired(turn, b.times(each/b.Whole.Messages), interval)
	case trusted:
		// The lesser part of a batch has neither its length nor, perhaps, its start.
		own := usual.times(each / usual.Whole.Messages)
		own.At = min(max(b.At, turn-tt.spread), turn+tt.spread)
		t.fired(turn, own, interval)
	}
	return each * turns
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
