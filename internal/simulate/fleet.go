package simulate

import (
	"math"
	"slices"
)

type worker struct {
	readyAt float64
	held    int
	// stopping workers take nothing new, and go once they hold nothing.
	stopping bool
	// next links the workers that have a free slot.
	next *worker
}

// A fleet is the workers. It hands out messages in turn, and stops the newest first.
type fleet struct {
	concurrency int
	// Both are oldest first.
	ready, starting []*worker
	draining        int
	starts          int

	firstFree, lastFree *worker
}

func (f *fleet) desired() int { return len(f.ready) + len(f.starting) }

// running counts the workers that can hold messages.
func (f *fleet) running() int { return len(f.ready) + f.draining }

func (f *fleet) resize(count int, readyAt float64) {
	for ; f.desired() < count; f.starts++ {
		f.starting = append(f.starting, &worker{readyAt: readyAt})
	}
	f.starting = f.starting[:max(0, count-len(f.ready))]
	if count >= len(f.ready) {
		return
	}
	for _, w := range f.ready[count:] {
		if w.stopping = true; w.held > 0 {
			f.draining++
		}
	}
	f.ready = f.ready[:count]
	f.relist()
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

func (f *fleet) setConcurrency(concurrency int) {
	f.concurrency = concurrency
	f.relist()
}

func (f *fleet) relist() {
	f.firstFree = nil
	for _, w := range f.ready {
		f.list(w)
	}
}

// list puts a worker at the back of the line if it has a free slot.
func (f *fleet) list(w *worker) {
	if w.held >= f.concurrency {
		return
	}
	if w.next = nil; f.firstFree == nil {
		f.firstFree = w
	} else {
		f.lastFree.next = w
	}
	f.lastFree = w
}

func (f *fleet) hasFreeSlot() bool { return f.firstFree != nil }

func (f *fleet) takeSlot() *worker {
	w := f.firstFree
	f.firstFree = w.next
	w.held++
	f.list(w)
	return w
}

func (f *fleet) freeSlot(w *worker) {
	switch w.held--; {
	case w.stopping && w.held == 0:
		f.draining--
	case !w.stopping && w.held == f.concurrency-1:
		f.list(w)
	}
}
