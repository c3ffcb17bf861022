package fair

import (
	"hash/maphash"
	"maps"
	"time"
)

const (
	// A call is slow, and the next like it uses the slow lane, if it takes slowCall.
	// On a server that answers others much faster, leastSlowCall is enough.
	slowCall, leastSlowCall = 500 * time.Millisecond, 100 * time.Millisecond

	// A call is overdue after overdueFactor times what it usually takes, but never before the least patience below.
	overdueFactor = 4
	// quickPatience lets the quick lane find 220 hanging calls a second. At the default interval, 200 pools make 100.
	quickPatience = 50 * time.Millisecond
	// retryPatience gives hanging calls about ten retries a second between them. Each costs the server a new connection.
	retryPatience = 400 * time.Millisecond
	writePatience = time.Second
	// A retry that is answered promptly shows that the server was only busy, and that cutting the call off wasted its work.
	// Each doubles the least patience, up to mostLeniency, until there has been none for lenientFor.
	mostLeniency, lenientFor = 2 * time.Second, 10 * time.Second

	// Each miss in a row puts a retry back by missPenalty, so that a call that missed once goes before those that have long hung.
	missPenalty = 5 * time.Second
	maxMisses   = 8
	// A call that has never been made goes behind those known to be prompt, but only by newPenalty.
	newPenalty = 2 * time.Second
	// lengthPenalty times what a call last took puts it back in the quick lane, so that short calls pass long ones.
	lengthPenalty = 10

	forgetAfter = 10 * time.Minute
)

var seed = maphash.MakeSeed()

// A history is how a server has answered.
type history struct {
	records map[uint64]*record
	sweepAt time.Time
	// usual follows the median time to an answer, and best the shortest of late.
	usual, best time.Duration

	leniency     time.Duration
	lenientUntil time.Time
}

// A record is how the calls with one key have gone.
type record struct {
	// took is the time to the last answer, and misses counts the tries since then that got none.
	took   time.Duration
	misses int
	// waitingSince outlasts a refusal, so that a call that was refused goes first next time.
	asked, waitingSince, ended time.Time
}

func (h *history) lookUp(key string, now time.Time) *record {
	if h.records == nil {
		h.records = map[uint64]*record{}
	}
	if now.After(h.sweepAt) {
		maps.DeleteFunc(h.records, func(_ uint64, r *record) bool { return now.Sub(r.asked) > forgetAfter })
		h.sweepAt = now.Add(forgetAfter)
	}
	hash := maphash.String(seed, key)
	r := h.records[hash]
	if r == nil {
		r = &record{}
		h.records[hash] = r
	}
	if r.asked = now; r.waitingSince.IsZero() {
		r.waitingSince = now
	}
	return r
}

// place returns the queue in which a call waits, and its rank there.
func (h *history) place(r *record, kind Kind) (queue int, rank time.Time) {
	switch {
	case r.misses > 0:
		return retryQueue, r.ended.Add(time.Duration(r.misses) * missPenalty)
	case r.took >= min(slowCall, max(leastSlowCall, overdueFactor*h.best)):
		return slowQueue, r.ended
	case r.ended.IsZero():
		return int(kind), r.waitingSince.Add(newPenalty)
	}
	return int(kind), r.waitingSince.Add(lengthPenalty * r.took)
}

// note records the end of a try. One that failed at once, or while connecting, says nothing of how long an answer takes.
func (h *history) note(t *try, err error, now time.Time) {
	r, took := t.record, now.Sub(t.began)
	r.ended, r.waitingSince = now, time.Time{}
	switch {
	case t.began.IsZero():
	case err == nil:
		if r.misses == 1 && took < max(leastSlowCall, 2*r.took) {
			h.leniency, h.lenientUntil = min(2*max(h.leniencyAt(now), quickPatience), mostLeniency), now.Add(lenientFor)
		}
		r.took, r.misses = took, 0
		if h.usual == 0 {
			h.usual, h.best = took, took
		}
		// Small steps keep a few long calls from moving these far.
		h.usual, h.best = min(max(took, h.usual*2/3), h.usual*3/2), min(took, h.best*21/20)
	case t.takenBack || took >= slowCall:
		r.misses = min(r.misses+1, maxMisses)
	}
}

func (h *history) leniencyAt(now time.Time) time.Duration {
	if now.After(h.lenientUntil) {
		return 0
	}
	return h.leniency
}

// expected is how long t is likely to take.
func (h *history) expected(t *try) time.Duration {
	if inSlowLane(t.queue) {
		return max(t.record.took, h.usual)
	}
	// The usual pace may rest on a few answers, from a server that was warming up.
	return max(t.record.took, min(h.usual, quickPatience))
}

// overdueAt is when a running call may be displaced by one that waits.
func (h *history) overdueAt(running, waiting *try) time.Time {
	least, expected := quickPatience, h.expected(running)
	if inSlowLane(running.queue) {
		least = retryPatience
		if waiting.queue == slowQueue {
			// The usual pace may be that of one slow pool among many that hang, and is no reason to keep that pool waiting.
			expected = running.record.took
		}
	}
	if running.kind == Write {
		least = writePatience
	}
	return running.began.Add(max(least, overdueFactor*expected, h.leniencyAt(running.began)))
}
