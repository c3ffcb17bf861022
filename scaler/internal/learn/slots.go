package learn

import "math"

// Slots learns how many messages a worker holds at once.
type Slots struct {
	Each float64 `json:"each,omitempty"`
	// Full is whether Each was seen with a queue standing. Otherwise it is only the most seen so far.
	Full bool `json:"full,omitempty"`
	// Holders is the workers that may hold messages: those ready, and those stopped but still finishing.
	Holders float64 `json:"holders,omitempty"`
}

// See takes any reading, made seconds after the last.
func (s *Slots) See(seconds, inFlight float64, ready, desired int, service float64) {
	workers := float64(ready)
	s.Holders = workers + faded(max(0, s.Holders-workers)*math.Exp(-seconds/(2*service)))
	// A worker may take messages before it is counted as ready, so those starting share in them too.
	if holders := max(s.Holders, float64(desired)); holders >= 1 && (!s.Full || inFlight/holders*alike > s.Each) {
		s.Each = max(s.Each, inFlight/holders)
	}
}

// SeeFull takes a reading made while a queue stood and the ready count held still.
func (s *Slots) SeeFull(inFlight float64, ready int) {
	switch workers := float64(ready); {
	case ready == 0 || inFlight == 0:
	case s.Holders > 1.1*workers:
		// Some of what is in flight belongs to workers that are no longer counted.
	case s.Full:
		s.Each += (inFlight/workers - s.Each) / 8
	default:
		s.Each, s.Full = inFlight/workers, true
	}
}
