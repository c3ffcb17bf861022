package notify

import (
	"math"
	"sync"
	"time"

	"github.com/qscaled/qscaled/internal/store/state"
)

// A queue holds events of one kind in order. When it is full the oldest goes, since the
// newest says how things stand. One goroutine takes from it; any may add.
type queue struct {
	capacity int
	// patience is how long an event is worth sending. Zero is for ever.
	patience time.Duration

	mu      sync.Mutex
	waiting []queued
	added   uint64
	lost    int
}

type queued struct {
	event
	number  uint64
	expires time.Time
}

func (q *queue) add(e event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == q.capacity {
		q.waiting = q.waiting[1:]
		q.lost++
	}
	q.added++
	q.waiting = append(q.waiting, queued{e, q.added, time.Now().Add(q.patience)})
}

// peek returns the oldest events, and the number that removeThrough takes once they are dealt with.
func (q *queue) peek(most int) (events []event, last uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for now := time.Now(); q.patience > 0 && len(q.waiting) > 0 && now.After(q.waiting[0].expires); q.lost++ {
		q.waiting = q.waiting[1:]
	}
	for _, e := range q.waiting[:min(most, len(q.waiting))] {
		events, last = append(events, e.event), e.number
	}
	return events, last
}

func (q *queue) removeThrough(last uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) > 0 && q.waiting[0].number <= last {
		q.waiting = q.waiting[1:]
	}
	if len(q.waiting) == 0 {
		q.waiting = nil // frees the room that a burst took
	}
}

func (q *queue) removeAll() { q.removeThrough(math.MaxUint64) }

func (q *queue) transitions() (all []state.Transition) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range q.waiting {
		all = append(all, e.Transition)
	}
	return all
}

func (q *queue) length() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting)
}

// takeLost counts the events dropped since it was last called.
func (q *queue) takeLost() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	lost := q.lost
	q.lost = 0
	return lost
}
