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

// Observe takes a reading made seconds after the last. Steady means that no worker is coming or going.
func (s *Slots) Observe(seconds, inFlight float64, ready int, steady, standing bool, service float64) {
	workers := float64(ready)
	s.Holders = workers + max(0, s.Holders-workers)*math.Exp(-seconds/(2*service))
	if ready == 0 || inFlight == 0 {
		return
	}
	switch each := inFlight / workers; {
	case s.Holders > 1.1*workers:
		// Some of what is in flight belongs to workers that are no longer counted.
	case standing && !s.Full:
		s.Each, s.Full = each, true
	case standing && steady:
		s.Each += (each - s.Each) / 8
	case steady:
		s.Each = max(s.Each, inFlight/s.Holders)
	}
}
