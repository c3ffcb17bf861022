package forecast

import "math"

const (
	// spreadMargin is how many times the spread of its past starts a batch is allowed for, since the next may fall outside it.
	spreadMargin = 1.3
	// plannedRatio is how many times the largest recent batch one may be, and still be the one that was planned for.
	plannedRatio = 1.25
	// noticeShare is the share of its length by which a batch has been noticed.
	noticeShare = 0.25
)

// Expected is a timer's next batch.
type Expected struct {
	// Usual is its usual size and form, at the time it is expected.
	Usual Batch
	// Earliest is the soonest that it may start.
	Earliest float64
	// Past holds the timer's latest batches, which it may be like any of.
	Past []Batch
	// It has come Came of the last Of times, every Period.
	Came, Of int
	Period   float64
}

// Batches returns the batches that trusted timers may start before until, but for those that have arrived or are overdue by now.
func (m *Memory) Batches(now, until, interval float64) (batches []Expected) {
	for i := range m.Timers {
		t := &m.Timers[i]
		if !t.Record.trusted() || now-t.last().At > forgetAfter {
			continue
		}
		tt := t.timetable(interval)
		margin := spreadMargin * tt.spread
		for turn := tt.turnAfter(now - tt.leeway - min(longestBatch, t.Period)); turn-margin <= until; turn += t.Period {
			if t.last().At >= turn-tt.leeway || t.rests(turn) {
				continue
			}
			if usual := t.usual(); m.Detector.awaits(now, turn, margin+leewayPolls*interval, tt, usual) {
				usual.At = turn
				batches = append(batches, Expected{usual, turn - margin, t.Past, t.Record.came(), t.Record.Of, t.Period})
			}
		}
	}
	return batches
}

// awaits reports whether the batch of a turn is still to come, or is arriving. It may start up to late after the turn.
func (d *Detector) awaits(now, turn, late float64, tt timetable, usual Batch) bool {
	if r := &d.Draining; r.Sure && math.Abs(r.At-turn) <= tt.leeway && r.Whole.Messages >= leastShare*usual.Whole.Messages {
		return false
	}
	if d.mayHide(turn, tt, usual) {
		return now <= turn+late+usual.Whole.Seconds
	}
	return now <= turn+late+noticeShare*usual.Whole.Seconds
}

// batchInHand reports whether what is arriving, or being worked off, is a trusted timer's batch, and whether a daily one's.
func (m *Memory) batchInHand(s Step) (foreseen, daily bool) {
	d := &m.Detector
	r := &d.Outer
	switch {
	case d.Inner.Sure:
		r = &d.Inner
	case d.Draining.Sure:
		if r = &d.Draining; m.At > r.end()+2*s.Grace {
			return false, false
		}
	case r.SoFar.Seconds == 0:
		return false, false
	}
	planned, starts := 0.0, false
	for i := range m.Timers {
		t := &m.Timers[i]
		tt := t.timetable(s.Interval)
		if turns := tt.turnsDuring(r.Batch); turns > 0 && t.Record.trusted() && !t.rests(r.At) {
			// One that comes before its workers is a surprise after all.
			turn, ok := tt.starts(r.At)
			planned, daily = planned+turns*t.largest(), daily || t.daily()
			starts = starts || ok && r.At >= turn-spreadMargin*tt.spread-s.Grace/2
		}
	}
	return starts && r.Whole.Messages <= plannedRatio*planned, daily
}

// dailyBatchNear reports whether a trusted daily timer's batch falls in the bins between two times.
// The shape holds that batch too, but places it less well.
func (m *Memory) dailyBatchNear(from, until float64) bool {
	for i := range m.Timers {
		if t := &m.Timers[i]; t.daily() && t.Record.trusted() {
			tt := t.timetable(0)
			turn := tt.turnAfter(from - t.last().Whole.Seconds - tt.spread - 2*binSeconds)
			if turn-tt.spread-binSeconds <= until && !t.rests(turn) {
				return true
			}
		}
	}
	return false
}

// ExpectedRate is the messages a second that were expected, a lead earlier, in the seconds up to now.
func (m *Memory) ExpectedRate(now, seconds, lead, interval, each float64) (rate float64, ok bool) {
	bin := binAt(now - seconds/2)
	r, ok := m.Shape.expect(bin, bin-int64(math.Ceil(lead/binSeconds)), each)
	if rate = r.Load / each; !ok {
		rate = m.Detector.Rate
	}
	for i := range m.Timers {
		t := &m.Timers[i]
		if !t.Record.trusted() {
			continue
		}
		tt, usual := t.timetable(interval), t.usual()
		turn := tt.turnAfter(now - seconds - usual.Whole.Seconds)
		if ok = true; turn < now && !t.rests(turn) {
			during := usual.Whole.rate() * (min(now, turn+usual.Whole.Seconds) - max(now-seconds, turn)) / seconds
			if t.daily() {
				// The shape holds it too.
				rate = min(rate, m.Detector.Rate)
			}
			rate += during
		}
	}
	return rate, ok
}
