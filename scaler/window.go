package scaler

import "time"

// A window holds past proposals, oldest first. It drops any that a newer one
// makes irrelevant, so its first entry is always its extreme.
type window []windowEntry

type windowEntry struct {
	At       time.Duration `json:"at"`
	Replicas int           `json:"replicas"`
}

// addHigh adds a proposal to a window that tracks the highest.
func (w *window) addHigh(now time.Duration, replicas int) {
	w.add(now, replicas, func(older int) bool { return older <= replicas })
}

// addLow adds a proposal to a window that tracks the lowest.
func (w *window) addLow(now time.Duration, replicas int) {
	w.add(now, replicas, func(older int) bool { return older >= replicas })
}

func (w *window) add(now time.Duration, replicas int, supersedes func(older int) bool) {
	kept := *w
	for len(kept) > 0 && supersedes(kept[len(kept)-1].Replicas) {
		kept = kept[:len(kept)-1]
	}
	kept = append(kept, windowEntry{now, replicas})
	*w = kept
}

// expire keeps the proposals strictly younger than length.
func (w *window) expire(now, length time.Duration) {
	for len(*w) > 0 && now-(*w)[0].At >= length {
		*w = (*w)[1:]
	}
}

// extreme is the highest or lowest proposal, or otherwise for an empty window.
func (w window) extreme(otherwise int) int {
	if len(w) == 0 {
		return otherwise
	}
	return w[0].Replicas
}

// lastAt is when a proposal that matches was last made.
func (w window) lastAt(matches func(replicas int) bool) (at time.Duration) {
	for _, entry := range w {
		if matches(entry.Replicas) {
			at = entry.At
		}
	}
	return at
}
