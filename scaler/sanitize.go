package scaler

// withoutImpossibleReadings returns seen with each reading that cannot be true made unknown.
// What the caller's pointers refer to is left alone.
func withoutImpossibleReadings(seen Observation) Observation {
	if seen.Queue != nil && seen.Queue.Ready >= 0 {
		q := *seen.Queue
		q.InFlight, q.Delayed = possible(q.InFlight), possible(q.Delayed)
		if q.Prefetched = possible(q.Prefetched); q.Prefetched != nil && (q.InFlight == nil || *q.Prefetched > *q.InFlight) {
			q.Prefetched = nil
		}
		q.EnqueuedTotal, q.CompletedTotal = possible(q.EnqueuedTotal), possible(q.CompletedTotal)
		q.OldestAgeSeconds, q.MaxWorkers = possible(q.OldestAgeSeconds), possible(q.MaxWorkers)
		if !isAmount(q.StatsLagSeconds) {
			q.StatsLagSeconds, q.OldestAgeSeconds, q.EnqueuedTotal, q.CompletedTotal = 0, nil, nil, nil
		}
		seen.Queue = &q
	} else {
		seen.Queue = nil
	}
	if seen.Workers != nil && seen.WorkersError == "" && isCount(seen.Workers.Desired) && isCount(seen.Workers.Ready) {
		w := *seen.Workers
		w.CPUPercent, w.Min, w.Max = possible(w.CPUPercent), possible(w.Min), possible(w.Max)
		if !isAmount(w.CPULagSeconds) {
			w.CPULagSeconds, w.CPUPercent = 0, nil
		}
		seen.Workers = &w
	} else {
		seen.Workers = nil
	}
	seen.Allowance = possible(seen.Allowance)
	return seen
}

func possible[T int | int64 | float64](reading *T) *T {
	if reading == nil || !isAmount(float64(*reading)) {
		return nil
	}
	return reading
}

func isCount(n int) bool { return n >= 0 && n <= mostWorkers }
