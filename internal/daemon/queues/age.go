package queues

import (
	"slices"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

const (
	maxCohorts = 64
	// freshTotalsSeconds is how late totals may be and still be set against live counts.
	freshTotalsSeconds = 15
)

// ageEstimator follows cohorts of arrivals through a first-in, first-out queue.
// With depth alone it sees only net changes, so its estimate is an upper bound.
type ageEstimator struct {
	last *scaler.Queue
	// arrived counts every message seen to join, from the first reading.
	arrived float64
	// inherited is how many were waiting at the first reading, since who knows when.
	inherited float64
	cohorts   []cohort
	// oldestSent is when the oldest message was sent, as the source itself last said. None since can be older.
	oldestSent time.Time
	// lastEmpty is when nothing was last seen waiting.
	lastEmpty time.Time
}

type cohort struct {
	seen time.Time
	// lastMessage is the value of arrived once the whole cohort had joined.
	lastMessage float64
}

// observe returns the oldest message's age. It is a lower bound while messages from before the first reading remain.
func (e *ageEstimator) observe(now time.Time, q scaler.Queue) (age time.Duration, lowerBound bool) {
	if q.InFlight != nil && q.Prefetched != nil && *q.Prefetched > 0 && *q.Prefetched <= *q.InFlight {
		// A message waits until a worker starts it.
		q.Ready, q.InFlight = add(q.Ready, *q.Prefetched), new(*q.InFlight-*q.Prefetched)
	}
	if q.Ready == 0 {
		e.lastEmpty = now
	}
	joined := float64(q.Ready)
	if e.last == nil {
		e.inherited = joined
	} else {
		joined = arrivalsBetween(e.last, &q)
	}
	if e.last = &q; q.OldestAgeSeconds != nil {
		const longestAgeSeconds = 1e9
		e.oldestSent = now.Add(-time.Duration(min(*q.OldestAgeSeconds+q.StatsLagSeconds, longestAgeSeconds) * float64(time.Second)))
	}
	if joined > 0 {
		e.arrived += joined
		e.cohorts = append(e.cohorts, cohort{now, e.arrived})
	}
	departed := e.arrived - float64(q.Ready)
	e.cohorts = slices.DeleteFunc(e.cohorts, func(c cohort) bool { return c.lastMessage <= departed })
	if len(e.cohorts) == 0 {
		return 0, false
	}
	if len(e.cohorts) > maxCohorts {
		e.mergeClosestCohorts()
	}
	return min(now.Sub(e.cohorts[0].seen), now.Sub(e.oldestSent)), departed < e.inherited
}

// boundLateAge corrects an age from before the queue was last seen empty: no message now waiting has waited longer than that.
func (e *ageEstimator) boundLateAge(now time.Time, q *scaler.Queue) {
	longest := now.Sub(e.lastEmpty).Round(time.Millisecond).Seconds()
	if q.StatsLagSeconds > 0 && !e.lastEmpty.IsZero() && *q.OldestAgeSeconds > longest {
		q.OldestAgeSeconds, q.OldestAgeEstimated = &longest, true
	}
}

// arrivalsBetween is the most arrivals that any signal proves. A counter that reset proves none.
func arrivalsBetween(before, after *scaler.Queue) float64 {
	growth := after.Ready - before.Ready
	arrivals := max(0, growth)
	if after.StatsLagSeconds > freshTotalsSeconds {
		return float64(arrivals)
	}
	if enqueued, known := increase(before.EnqueuedTotal, after.EnqueuedTotal); known {
		arrivals = max(arrivals, enqueued)
	} else if completed, known := increase(before.CompletedTotal, after.CompletedTotal); known && completed >= 0 {
		taken, _ := increase(before.InFlight, after.InFlight)
		arrivals = max(arrivals, growth+taken+completed)
	}
	return float64(arrivals)
}

func increase(before, after *int64) (by int64, known bool) {
	if before == nil || after == nil {
		return 0, false
	}
	return *after - *before, true
}

// mergeClosestCohorts gives up the least precision. The merged cohort keeps the earlier time.
func (e *ageEstimator) mergeClosestCohorts() {
	span := func(i int) time.Duration { return e.cohorts[i+2].seen.Sub(e.cohorts[i].seen) }
	closest := 0
	for i := range len(e.cohorts) - 2 {
		if span(i) < span(closest) {
			closest = i
		}
	}
	e.cohorts[closest].lastMessage = e.cohorts[closest+1].lastMessage
	e.cohorts = slices.Delete(e.cohorts, closest+1, closest+2)
}
