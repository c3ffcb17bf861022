package trace

import (
	"slices"
	"time"
)

// minDrainPolls keeps one lucky poll from passing for a drain.
const minDrainPolls = 3

// serviceFromDrain is the time that a message takes, as shown by stretches in which a backlog only fell, or zero if there are none.
// Arrivals can only slow a fall, so it goes by the lower quartile.
func serviceFromDrain(readings []reading, concurrency int) time.Duration {
	type stretch struct {
		polls             int
		fall, slotSeconds float64
	}
	var (
		current stretch
		seconds []float64
	)
	for i, r := range readings[1:] {
		before := readings[i]
		slots := (before.inFlight + r.inFlight) / 2
		if min(before.inFlight, r.inFlight) == unknown {
			slots = (before.serving + r.serving) / 2 * float64(concurrency)
			if min(before.serving, r.serving) == unknown {
				slots = 0
			}
		}
		if min(before.ready, r.ready) <= 0 || slots <= 0 || r.held() > before.held() {
			current = stretch{}
			continue
		}
		current.polls++
		current.fall += before.held() - r.held()
		current.slotSeconds += slots * r.time.Sub(before.time).Seconds()
		// Workers that began together finish together, so a stretch spans more than one round.
		if current.polls >= minDrainPolls && current.fall >= max(minCompletions, 2*slots) {
			seconds, current = append(seconds, current.slotSeconds/current.fall), stretch{}
		}
	}
	if len(seconds) == 0 {
		return 0
	}
	slices.Sort(seconds)
	return time.Duration(min(seconds[len(seconds)/4], 1e9) * float64(time.Second))
}
