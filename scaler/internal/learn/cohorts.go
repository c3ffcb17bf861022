package learn

import "slices"

const (
	// cohortsPerTarget sets how finely arrival times are kept.
	cohortsPerTarget = 12
	// mostCohorts bounds the memory. Beyond it, the two that arrived closest together merge.
	mostCohorts = 16
)

// Cohorts says when the waiting messages arrived, oldest first, taking the queue to be first in,
// first out. It is built from counts and not from the age of the oldest message, which may be late or stuck.
type Cohorts []Cohort

// A Cohort is the messages that arrived in one stretch of time.
type Cohort struct {
	// Since is the earliest that any of them can have arrived.
	Since float64 `json:"since"`
	// Through counts those still waiting, and all that are ahead of them.
	Through float64 `json:"through"`
}

// Advance takes a step that began at since, in which some messages were started and which left
// waiting in the queue. Arrivals join the newest cohort for a fraction of the target.
func (c *Cohorts) Advance(since, started, waiting, target float64) {
	kept, ahead := (*c)[:0], 0.0
	for _, cohort := range *c {
		// Less than half a message is the rounding of an estimate.
		if cohort.Through = min(cohort.Through-started, waiting); cohort.Through >= 0.5 && cohort.Through > ahead {
			kept, ahead = append(kept, cohort), cohort.Through
		}
	}
	switch last := len(kept) - 1; {
	case waiting <= ahead:
	case last >= 0 && since-kept[last].Since < target/cohortsPerTarget:
		kept[last].Through = waiting
	default:
		if len(kept) >= mostCohorts {
			kept = kept.mergeClosest()
		}
		kept = append(kept, Cohort{since, waiting})
	}
	*c = kept
}

func (c Cohorts) mergeClosest() Cohorts {
	closest := 0
	for i := range len(c) - 2 {
		if c[i+2].Since-c[i].Since < c[closest+2].Since-c[closest].Since {
			closest = i
		}
	}
	c[closest+1].Since = c[closest].Since
	return slices.Delete(c, closest, closest+1)
}
