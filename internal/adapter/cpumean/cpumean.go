// Package cpumean turns samples of each worker's CPU use into a pool's mean over at least 30 seconds.
package cpumean

import "time"

// Span is the least time a mean covers. A worker watched for less is left out.
const Span = 30 * time.Second

// staleAfter is how long a worker's last sample stands in for ones that failed.
const staleAfter = 2 * time.Minute

// A Tracker holds recent samples by worker. The zero value is ready. It is not safe for concurrent use.
type Tracker struct {
	workers map[string][]sample
}

type sample struct {
	at time.Time
	// used is cumulative, in seconds at 100% of the worker's CPU limit.
	used float64
}

// AddTotal records a worker's cumulative use, in seconds at 100% of its CPU limit.
func (t *Tracker) AddTotal(worker string, at time.Time, used float64) {
	samples := t.workers[worker]
	if n := len(samples); n > 0 {
		switch last := samples[n-1]; {
		case used < last.used || at.Before(last.at) || at.Sub(last.at) > staleAfter:
			samples = nil // restarted, or unwatched for too long
		case at.Equal(last.at):
			return
		}
	}
	samples = append(samples, sample{at, used})
	for len(samples) > 2 && at.Sub(samples[1].at) >= Span {
		samples = samples[1:]
	}
	if t.workers == nil {
		t.workers = map[string][]sample{}
	}
	t.workers[worker] = samples
}

// AddPercent records a worker's use since its previous sample, as a percentage of its CPU limit.
func (t *Tracker) AddPercent(worker string, at time.Time, percent float64) {
	used := 0.0
	if samples := t.workers[worker]; len(samples) > 0 {
		last := samples[len(samples)-1]
		used = last.used + percent/100*at.Sub(last.at).Seconds()
	}
	t.AddTotal(worker, at, used)
}

// Retain forgets every worker for which keep is false.
func (t *Tracker) Retain(keep func(worker string) bool) {
	for worker := range t.workers {
		if !keep(worker) {
			delete(t.workers, worker)
		}
	}
}

// Mean returns the mean over the workers watched for a whole Span, and how
// long ago that reading began. The percentage is nil if there is no such worker.
func (t *Tracker) Mean(now time.Time) (percent *float64, lagSeconds float64) {
	sum, counted := 0.0, 0
	for _, samples := range t.workers {
		first, last := samples[0], samples[len(samples)-1]
		watched := last.at.Sub(first.at)
		if watched < Span || now.Sub(last.at) > staleAfter {
			continue
		}
		sum += 100 * (last.used - first.used) / watched.Seconds()
		counted++
		lagSeconds = max(lagSeconds, now.Sub(first.at).Seconds())
	}
	if counted == 0 {
		return nil, 0
	}
	return new(sum / float64(counted)), lagSeconds
}
