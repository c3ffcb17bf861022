// Package cpumean turns samples of each worker's CPU use into a pool's mean over at least 30 seconds.
package cpumean

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

// Span is the least time a mean covers. A worker watched for less is left out.
const Span = 30 * time.Second

// staleAfter is how long a worker's last sample stands in for ones that failed.
const staleAfter = 2 * time.Minute

const (
	// SampleEvery is the least time between rounds. Platforms cache their figures about this long.
	SampleEvery = 5 * time.Second
	// roundWait is how long a read waits for fresh samples. Later ones serve the next read.
	roundWait = 200 * time.Millisecond
)

// A Tracker holds recent samples by worker, which it takes in the background. The zero value is ready.
// Only one goroutine at a time may call Sample, Wait and Stop.
type Tracker struct {
	// The last round.
	began    time.Time
	sampling atomic.Bool
	cancel   context.CancelFunc
	running  sync.WaitGroup

	mu      sync.Mutex
	workers map[string][]sample
}

// Sample starts a round of samples if one is due, and leaves it running if it is slow.
func (t *Tracker) Sample(ctx context.Context, now time.Time, timeout time.Duration, round func(context.Context)) {
	if now.Sub(t.began) < SampleEvery || !t.sampling.CompareAndSwap(false, true) {
		return
	}
	waiting, sampled := context.WithTimeout(ctx, roundWait)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	t.began, t.cancel = now, cancel
	t.running.Go(func() {
		defer sampled()
		defer t.sampling.Store(false)
		defer cancel()
		round(ctx)
	})
	<-waiting.Done()
}

// Wait waits for the round under way, if there is one.
func (t *Tracker) Wait() { t.running.Wait() }

// Stop ends that round.
func (t *Tracker) Stop() {
	if t.cancel != nil {
		t.cancel()
	}
	t.Wait()
}

type sample struct {
	at time.Time
	// used is cumulative, in seconds at 100% of the worker's CPU limit.
	used float64
}

// AddTotal records a worker's cumulative use, in seconds at 100% of its CPU limit.
func (t *Tracker) AddTotal(worker string, at time.Time, used float64) {
	t.mu.Lock()
	defer t.mu.Unlock()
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
	t.mu.Lock()
	if samples := t.workers[worker]; len(samples) > 0 {
		last := samples[len(samples)-1]
		used = last.used + percent/100*at.Sub(last.at).Seconds()
	}
	t.mu.Unlock()
	t.AddTotal(worker, at, used)
}

// Retain forgets every worker for which keep is false.
func (t *Tracker) Retain(keep func(worker string) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.workers, func(worker string, _ []sample) bool { return !keep(worker) })
}

// Mean returns the mean over the workers watched for a whole Span, and how
// long ago that reading began. The percentage is nil if there is no such worker.
func (t *Tracker) Mean(now time.Time) (percent *float64, lagSeconds float64) {
	t.mu.Lock()
	defer t.mu.Unlock()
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
