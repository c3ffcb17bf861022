package queues

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/qscaled/qscaled/scaler"
)

func merge(readings []Reading) Reading {
	var (
		merged   Reading
		all      []*scaler.Queue
		failures []string
	)
	for _, r := range readings {
		merged.AgeIsLowerBound = merged.AgeIsLowerBound || r.AgeIsLowerBound || r.Err != nil
		if r.Err != nil {
			failures = append(failures, r.Err.Error())
		} else {
			all = append(all, r.Queue)
		}
	}
	if failures != nil {
		merged.Err = errors.New(strings.Join(failures, "; "))
	}
	if all == nil {
		return merged
	}

	merged.Queue = mergeWaiting(all)
	merged.Queue.InFlight = sumKnown(all, func(q *scaler.Queue) *int64 { return q.InFlight })
	merged.Queue.Prefetched = sumAll(all, func(q *scaler.Queue) *int64 { return q.Prefetched })
	merged.Queue.InFlightPartial = slices.ContainsFunc(all, func(q *scaler.Queue) bool { return q.InFlight != nil }) &&
		slices.ContainsFunc(all, func(q *scaler.Queue) bool { return q.InFlight == nil || q.InFlightPartial })
	merged.Queue.Delayed = sumKnown(all, func(q *scaler.Queue) *int64 { return q.Delayed })
	if failures == nil {
		// Part of a total would look like a reset, and part of a cap would be too low.
		merged.Queue.EnqueuedTotal = sumAll(all, func(q *scaler.Queue) *int64 { return q.EnqueuedTotal })
		merged.Queue.CompletedTotal = sumAll(all, func(q *scaler.Queue) *int64 { return q.CompletedTotal })
		merged.Queue.MaxWorkers = sumAll(all, func(q *scaler.Queue) *int { return q.MaxWorkers })
	}
	return merged
}

// mergeWaiting leaves out the paused queues' messages, unless all are paused.
func mergeWaiting(all []*scaler.Queue) *scaler.Queue {
	merged := &scaler.Queue{Paused: !slices.ContainsFunc(all, func(q *scaler.Queue) bool { return !q.Paused })}
	for _, q := range all {
		merged.StatsLagSeconds = max(merged.StatsLagSeconds, q.StatsLagSeconds)
		if q.Paused && !merged.Paused {
			continue
		}
		merged.Ready = add(merged.Ready, q.Ready)
		if merged.OldestAgeSeconds == nil || *q.OldestAgeSeconds > *merged.OldestAgeSeconds {
			merged.OldestAgeSeconds, merged.OldestAgeEstimated = q.OldestAgeSeconds, q.OldestAgeEstimated
		}
	}
	return merged
}

// sumAll is unknown if any part is.
func sumAll[T int | int64](all []*scaler.Queue, part func(*scaler.Queue) *T) *T {
	var sum T
	for _, q := range all {
		if part(q) == nil {
			return nil
		}
		sum = add(sum, *part(q))
	}
	return &sum
}

// sumKnown adds up the parts that are known, since they are reason enough to keep workers.
// It is zero only if all are known to be.
func sumKnown(all []*scaler.Queue, part func(*scaler.Queue) *int64) *int64 {
	known := slices.DeleteFunc(slices.Clone(all), func(q *scaler.Queue) bool { return part(q) == nil })
	sum := sumAll(known, part)
	if *sum == 0 && len(known) < len(all) {
		return nil
	}
	return sum
}

func add[T int | int64](a, b T) T {
	if a > 0 && b > math.MaxInt-a {
		return math.MaxInt
	}
	return a + b
}
