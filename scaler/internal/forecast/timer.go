package forecast

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

const (
	// keptBatches is how many of its batches a timer goes by, and recordLength how many outcomes it is judged on.
	keptBatches, recordLength = 6, 8
	// A batch is a timer's if it starts within this share of the period of when it was expected,
	// which is at least leewayPolls and at most longestLeeway.
	leewayShare, leewayPolls, longestLeeway = 0.05, 2.0, 15 * minute
	// restWeeks is how many weeks running a daily timer must skip a weekday, for that to be its day off.
	restWeeks = 2
)

// A Timer sends a batch every Period.
type Timer struct {
	Period float64 `json:"period"`
	First  float64 `json:"first"`
	// Past holds its latest batches, oldest first.
	Past   []Batch `json:"past"`
	Record Record  `json:"record"`
	// Skips counts, for each day of the week, the weeks running in which a daily timer has not fired on it.
	// It starts one short of restWeeks, so one skip is enough for a day on which it has never fired.
	Skips [week]int `json:"skips,omitzero"`
}

// A Record is whether a timer's batch came, each of the last Of times. The lowest bit is the latest.
type Record struct {
	Bits uint8 `json:"bits"`
	Of   int   `json:"of"`
}

// Came is how many times it did.
func (r Record) Came() int { return bits.OnesCount8(r.Bits) }

// lapsed reports whether the batch has failed to come twice running.
func (r Record) lapsed() bool { return r.Bits&0b11 == 0 }

// Trusted reports whether expecting the batch has been right more often than expecting none.
func (r Record) Trusted() bool { return !r.lapsed() && 2*r.Came() > r.Of }

func (r *Record) add(came bool) {
	if !came && r.lapsed() {
		// A timer that runs only in office hours has not become less reliable overnight.
		return
	}
	if r.Bits, r.Of = r.Bits<<1, min(r.Of+1, recordLength); came {
		r.Bits |= 1
	}
}

func (t *Timer) daily() bool { return math.Abs(t.Period-day) <= longestLeeway }

func (t *Timer) last() Batch { return t.Past[len(t.Past)-1] }

// weekday counts the days from the timer's first batch, so that one near midnight stays on its day.
func (t *Timer) weekday(turn float64) int {
	return int(math.Mod(max(0, math.Round((turn-t.First)/day)), week))
}

// rests reports whether a turn falls on the timer's day off.
func (t *Timer) rests(turn float64) bool { return t.daily() && t.Skips[t.weekday(turn)] >= restWeeks }

// note records whether the batch of a turn came.
func (t *Timer) note(turn float64, came bool) {
	if came || !t.rests(turn) {
		t.Record.add(came)
	}
	if skips := &t.Skips[t.weekday(turn)]; came {
		*skips = 0
	} else if t.daily() {
		*skips = min(*skips+1, restWeeks)
	}
}

// A timetable is when a timer's batches start. Its turns are a whole number of periods from middle.
type timetable struct {
	period, middle float64
	// spread is how far either side of a turn its batches have started. The next is expected within near of it, and is still the timer's within leeway.
	spread, near, leeway float64
}

func (t *Timer) timetable(interval float64) timetable {
	last, early, late := t.last().At, 0.0, 0.0
	for _, b := range t.Past {
		off := b.At - last - t.Period*math.Round((b.At-last)/t.Period)
		early, late = min(early, off), max(late, off)
	}
	spread := (late - early) / 2
	most := min(spread+leeway(t.Period, interval), t.Period/4)
	return timetable{t.Period, last + (early+late)/2, spread, min(spreadMargin*spread+leewayPolls*interval, most), most}
}

func leeway(period, interval float64) float64 {
	return max(leewayPolls*interval, min(leewayShare*period, longestLeeway))
}

// turnAfter is the first turn at or after a time.
func (tt timetable) turnAfter(at float64) float64 {
	return tt.middle + tt.period*math.Ceil((at-tt.middle)/tt.period)
}

// starts returns the turn that a batch starting at a time would be, if there is one.
func (tt timetable) starts(at float64) (turn float64, ok bool) {
	turn = tt.turnAfter(at - tt.leeway)
	return turn, turn <= at+tt.leeway
}

// turnsDuring is how many turns fall from the start of a batch to its end. Those that had a batch of their own inside it are left out.
func (t *Timer) turnsDuring(b Batch, tt timetable) float64 {
	turns := math.Floor((max(b.end(), b.At+tt.near)-tt.turnAfter(b.At-tt.near))/tt.period) + 1
	for _, own := range t.Past {
		if own.At > b.At {
			turns--
		}
	}
	return max(0, turns)
}

// Usual is the batch of middle size.
func (t *Timer) Usual() Batch {
	var room [keptBatches]Batch
	past := append(room[:0], t.Past...)
	slices.SortFunc(past, func(a, b Batch) int { return cmp.Compare(a.Whole.Messages, b.Whole.Messages) })
	return past[len(past)/2]
}

// largest is the most messages that a recent batch has had.
func (t *Timer) largest() (messages float64) {
	for _, b := range t.Past {
		messages = max(messages, b.Whole.Messages)
	}
	return messages
}

func (t *Timer) shrink(share float64) {
	t.Past = slices.Clone(t.Past)
	for i, b := range t.Past {
		t.Past[i] = b.times(share)
	}
}

// fired takes a batch of the timer's, and measures the period again.
func (t *Timer) fired(turn float64, b Batch, interval float64) {
	t.note(turn, true)
	t.Past = append(slices.Clone(t.Past[max(0, len(t.Past)+1-keptBatches):]), b)
	if span := b.At - t.Past[0].At; span > t.Period/2 {
		turns := math.Round(span / t.Period)
		t.Period = max(shortestPeriod, roundPeriod(span/turns, (2*t.timetable(interval).spread+interval)/turns))
	}
}

// roundPeriod is the roundest period within an error of the measured one. Most timers are set by people.
func roundPeriod(period, err float64) float64 {
	for _, unit := range [...]float64{hour, 5 * minute, minute} {
		if round := unit * math.Round(period/unit); math.Abs(round-period) <= err {
			return round
		}
	}
	return period
}
