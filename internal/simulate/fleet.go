package simulate

import (
	"math"
	"slices"
)

type worker struct {
	// The worker takes work from readyAt, though its platform may call it ready sooner.
	readyAt, calledReadyAt float64
	// held counts the messages that it runs, and those in its buffer.
	held int
	// buffer has the arrival times of the messages that it has fetched ahead, in the order fetched.
	buffer []float64
	// stopping workers take nothing new, and go once they hold nothing.
	stopping bool
	// next links the workers that have room.
	next *worker
}

func (w *worker) running() int { return w.held - len(w.buffer) }

// A fleet is the workers. It hands out messages in turn, and stops the newest first.
type fleet struct {
	// room is the most messages that one worker holds.
	room int
	// Both are oldest first.
	ready, starting []*worker
	draining        int
	starts          int

	firstFree, lastFree *worker
}

func (f *fleet) desired() int { return len(f.ready) + len(f.starting) }

// running counts the workers that can hold messages.
func (f *fleet) running() int { return len(f.ready) + f.draining }

// calledReady counts the workers that the platform reports as ready.
func (f *fleet) calledReady(now float64) int {
	count := len(f.ready)
	for _, w := range f.starting {
		if w.calledReadyAt <= now {
			count++
		}
	}
	return count
}

// shrink stops the workers beyond a count, and returns the messages that they had not started.
func (f *fleet) shrink(count int) (unstarted []float64) {
	f.starting = f.starting[:max(0, count-len(f.ready))]
	if count >= len(f.ready) {
		return nil
	}
	for _, w := range f.ready[count:] {
		unstarted = append(unstarted, w.buffer...)
		w.held, w.buffer = w.running(), nil
		if w.stopping = true; w.held > 0 {
			f.draining++
		}
	}
	f.ready = f.ready[:count]
	f.relist()
	return unstarted
}

// nextReady is when a starting worker next becomes ready.
func (f *fleet) nextReady() float64 {
	soonest := math.Inf(1)
	for _, w := range f.starting {
		soonest = min(soonest, w.readyAt)
	}
	return soonest
}

func (f *fleet) admit(now float64) {
	f.starting = slices.DeleteFunc(f.starting, func(w *worker) bool {
		if w.readyAt > now {
			return false
		}
		f.ready = append(f.ready, w)
		f.list(w)
		return true
	})
}

func (f *fleet) setRoom(room int) {
	f.room = room
	f.relist()
}

func (f *fleet) relist() {
	f.firstFree = nil
	for _, w := range f.ready {
		f.list(w)
	}
}

// list puts a worker at the back of the line if it has room.
func (f *fleet) list(w *worker) {
	if w.held >= f.room {
		return
	}
	if w.next = nil; f.firstFree == nil {
		f.firstFree = w
	} else {
		f.lastFree.next = w
	}
	f.lastFree = w
}

func (f *fleet) hasRoom() bool { return f.firstFree != nil }

// handOut counts a message as held by the worker whose turn it is.
func (f *fleet) handOut() *worker {
	w := f.firstFree
	f.firstFree = w.next
	w.held++
	f.list(w)
	return w
}

func (f *fleet) release(w *worker) {
	switch w.held--; {
	case w.stopping && w.held == 0:
		f.draining--
	case !w.stopping && w.held == f.room-1:
		f.list(w)
	}
}
