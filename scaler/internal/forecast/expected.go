package forecast

const (
	// spreadMargin is how many times the spread of its past starts a batch is allowed for, since the next may fall outside it.
	spreadMargin = 1.3
	// plannedRatio is how many times the largest recent batch one may be, and still be the one that was planned for.
	plannedRatio = 1.2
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
		batches = m.appendBatches(batches, &m.Timers[i], now, until, interval)
	}
	return batches
}

// NextBatch returns the first of one timer's Batches.
func (m *Memory) NextBatch(timer int, now, interval float64) (Expected, bool) {
	t := &m.Timers[timer]
	if batches := m.appendBatches(nil, t, now, now+week*t.Period, interval); len(batches) > 0 {
		return batches[0], true
	}
	return Expected{}, false
}

func (m *Memory) appendBatches(batches []Expected, t *Timer, now, until, interval float64) []Expected {
	if !t.Record.Trusted() || now-t.last().At > forgetAfter {
		return batches
	}
	tt := t.timetable(interval)
	margin := spreadMargin * tt.spread
	for turn := tt.turnAfter(now - tt.leeway - min(longestBatch, t.Period)); turn-margin <= until; turn += t.Period {
		if t.last().At >= turn-tt.leeway || t.rests(turn) {
			continue
		}
		if usual := t.Usual(); m.Detector.awaits(now, turn, tt, usual) {
			usual.At = turn
			batches = append(batches, Expected{usual, turn - margin, t.Past, t.Record.Came(), t.Record.Of, t.Period})
		}
	}
	return batches
}

// awaits reports whether the batch of a turn is still to come, or is arriving.
func (d *Detector) awaits(now, turn float64, tt timetable, usual Batch) bool {
	if r := &d.Draining; r.Sure && r.At >= turn-tt.near && r.At <= turn+tt.leeway && r.Whole.Messages >= usual.Whole.Messages/mostRatio {
		return false
	}
	if d.mayHide(turn, tt, usual) {
		return now <= turn+tt.near+usual.Whole.Seconds
	}
	return now <= turn+tt.near+noticeShare*usual.Whole.Seconds
}

// batchInHand reports whether what is arriving, or being worked off, is a trusted timer's batch, and whether a daily one's.
func (m *Memory) batchInHand(s Step) (foreseen, daily bool) {
	d := &m.Detector
	if d.Inner.Sure {
		if foreseen, daily = m.wasPlanned(&d.Inner, s); foreseen {
			return foreseen, daily
		}
	}
	switch {
	case d.Draining.Sure && m.At <= d.Draining.end()+2*s.Grace:
		return m.wasPlanned(&d.Draining, s)
	case d.Outer.SoFar.Seconds > 0:
		return m.wasPlanned(&d.Outer, s)
	}
	return false, false
}

// wasPlanned reports whether a rush began with a trusted timer's turn and is no larger than was planned for.
func (m *Memory) wasPlanned(r *Rush, s Step) (foreseen, daily bool) {
	planned, starts := 0.0, false
	for i := range m.Timers {
		t := &m.Timers[i]
		tt := t.timetable(s.Interval)
		if turns := t.turnsDuring(r.Batch, tt); turns > 0 && t.Record.Trusted() && !t.rests(r.At) {
			// A long batch that is coming faster than planned must be seen to before it is all here.
			usual := t.Usual()
			planned, daily = planned+turns*t.largest()*usual.ShareBy(usual.At+r.Whole.Seconds+s.Grace/2+s.Interval), daily || t.daily()
			starts = starts || tt.turnAfter(r.At-tt.near) <= r.At+tt.near
		}
	}
	return starts && r.Whole.Messages <= plannedRatio*planned, daily
}

// isDailyBatch reports whether a rise between two times is no more than the batches of trusted daily timers.
// The shape holds those too, but places them less well.
func (m *Memory) isDailyBatch(r Rise, from, until float64) bool {
	load := 0.0
	for i := range m.Timers {
		if t := &m.Timers[i]; t.daily() && t.Record.Trusted() {
			tt, usual := t.timetable(0), t.Usual()
			if turn := tt.turnAfter(from - usual.Whole.Seconds - tt.spread - 2*binSeconds); turn-tt.spread-binSeconds <= until && !t.rests(turn) {
				load += usual.Work / max(usual.Whole.Seconds, binSeconds)
			}
		}
	}
	return load > 0 && r.Load-r.level <= likeRatio*load
}

// Load is the load that is expected at a time, as it looked at asOf, besides that of the timers.
// Without a trusted shape, that is the present one.
func (m *Memory) Load(at, asOf, each float64) float64 {
	if !m.Shape.trusted() {
		return m.Detector.Load
	}
	r, ok := m.Shape.expect(binAt(at), binAt(asOf), each)
	if !ok || m.isDailyBatch(r, at, at) {
		return m.Detector.Load
	}
	return r.Load
}

// BatchRate is the messages a second that trusted timers usually send between two times.
func (m *Memory) BatchRate(from, until, interval float64) (rate float64) {
	for i := range m.Timers {
		t := &m.Timers[i]
		if !t.Record.Trusted() {
			continue
		}
		tt, usual := t.timetable(interval), t.Usual().Whole
		for turn := tt.turnAfter(from - usual.Seconds); turn < until; turn += t.Period {
			if !t.rests(turn) {
				rate += usual.rate() * (min(until, turn+usual.Seconds) - max(from, turn)) / (until - from)
			}
		}
	}
	return rate
}
