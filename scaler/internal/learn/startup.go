package learn

import "slices"

// mostBatches bounds the memory. Beyond it, new workers join the newest batch.
const mostBatches = 8

// Startup times workers from being asked for until they are ready.
type Startup struct {
	// Seconds is zero until a worker has been timed.
	Seconds float64 `json:"seconds,omitempty"`
	// Starting holds the workers not yet ready, oldest first.
	Starting []Batch `json:"starting,omitempty"`
	// Desired is the last count asked for, or nil after an interruption.
	Desired *int `json:"desired,omitempty"`
}

// A Batch is workers that were asked for together.
type Batch struct {
	At      float64 `json:"at"`
	Workers int     `json:"workers"`
	// Untimed means that At is only when they were first missed.
	Untimed bool `json:"untimed,omitempty"`
}

// Interrupt says that time has passed unwatched, so the workers now starting cannot be timed.
func (s *Startup) Interrupt() {
	s.Desired = nil
	for i := range s.Starting {
		s.Starting[i].Untimed = true
	}
}

// Observe takes the counts at now. Workers added since the reading before are taken to have been asked for then.
func (s *Startup) Observe(before, now float64, desired, ready int) {
	if s.Desired == nil {
		s.Desired = new(desired)
	}
	if added := desired - *s.Desired; added > 0 {
		s.add(Batch{At: before, Workers: added})
	} else {
		s.cancel(-added)
	}
	*s.Desired = desired

	arrived := min(ready, desired) - desired
	for _, batch := range s.Starting {
		arrived += batch.Workers
	}
	if arrived < 0 {
		s.add(Batch{At: now, Workers: -arrived, Untimed: true})
	}
	for arrived > 0 && len(s.Starting) > 0 {
		oldest := &s.Starting[0]
		if !oldest.Untimed && now > oldest.At {
			s.record(now - oldest.At)
		}
		taken := min(arrived, oldest.Workers)
		arrived -= taken
		if oldest.Workers -= taken; oldest.Workers == 0 {
			s.Starting = slices.Delete(s.Starting, 0, 1)
		}
	}
}

func (s *Startup) add(batch Batch) {
	if len(s.Starting) < mostBatches {
		s.Starting = append(s.Starting, batch)
		return
	}
	newest := &s.Starting[len(s.Starting)-1]
	*newest = Batch{At: batch.At, Workers: newest.Workers + batch.Workers, Untimed: true}
}

// cancel takes the newest first, as platforms do.
func (s *Startup) cancel(workers int) {
	for workers > 0 && len(s.Starting) > 0 {
		newest := &s.Starting[len(s.Starting)-1]
		taken := min(workers, newest.Workers)
		workers -= taken
		if newest.Workers -= taken; newest.Workers == 0 {
			s.Starting = s.Starting[:len(s.Starting)-1]
		}
	}
}

// record believes a slow start sooner than a quick one, but lets no single straggler do more than double the figure.
func (s *Startup) record(seconds float64) {
	switch {
	case s.Seconds == 0:
		s.Seconds = seconds
	case seconds > s.Seconds:
		s.Seconds += min((seconds-s.Seconds)/2, s.Seconds)
	default:
		s.Seconds += (seconds - s.Seconds) / 4
	}
}

// Waited is how long the oldest batch has been starting.
func (s *Startup) Waited(now float64) float64 {
	if len(s.Starting) == 0 {
		return 0
	}
	return now - s.Starting[0].At
}
