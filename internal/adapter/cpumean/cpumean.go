// Package cpumean turns samples of each worker's CPU use into a pool's mean, and takes no more of them than the pool needs.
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
	// A pool with no figure to display does not wait for its turn, but tries again after Span, twice that, and so on.
	maxEarlyTries = 4
)

// A Tracker holds recent samples by worker, which it takes in the background. The zero value is ready.
// Only one goroutine at a time may call Sample, Wait, Stop and Forget.
type Tracker struct {
	// Budget, if set, is shared with the platform's other pools.
	Budget *Budget

	// The last round.
	sampling atomic.Bool
	cancel   context.CancelFunc
	running  sync.WaitGroup

	mu         sync.Mutex
	need       Need
	began      time.Time
	dueAt      [len(paces)]time.Time
	earlyTries int
	workers    map[string][]sample
	// Where no rule needs CPU, the last mean stands in until the next one is overdue.
	last      mean
	lastUntil time.Time
}

type mean struct {
	percent float64
	began   time.Time
}

// Sample starts a round if one is due for ctx's Need. The round should sample no more than limit of the ready workers.
// Only a rule waits for it, and not for long.
func (t *Tracker) Sample(ctx context.Context, now time.Time, ready int, timeout time.Duration, round func(ctx context.Context, limit int)) {
	need := NeedOf(ctx)
	if !t.takeTurn(need, ready, now) {
		return
	}
	waiting, sampled := context.WithTimeout(ctx, roundWait)
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	t.cancel = cancel
	t.running.Go(func() {
		defer sampled()
		defer t.sampling.Store(false)
		defer cancel()
		t.Budget.run(ctx, need, func() {
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			round(ctx, paces[need].workers)
		})
	})
	if need == ForRule {
		<-waiting.Done()
	}
}

// takeTurn reports whether a round is to start now.
func (t *Tracker) takeTurn(need Need, ready int, now time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.need == ForDisplay && need != ForDisplay {
		// These samples are from a quieter time, and would dilute the mean.
		t.workers = nil
	}
	t.need = need
	due := !now.Before(t.dueAt[need])
	early := need == ForDisplay && t.earlyTries < maxEarlyTries && now.Sub(t.began) >= Span<<t.earlyTries && !t.update(now)
	if !due && !early || !t.sampling.CompareAndSwap(false, true) {
		return false
	}
	if t.began = now; due {
		turn := t.Budget.book(need, min(ready, paces[need].workers), now)
		t.dueAt[need] = now.Add(max(paces[need].least, turn.Sub(now)))
	} else {
		t.earlyTries++
	}
	return true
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

// Forget is Stop for a pool that has no workers left, and so no figure.
func (t *Tracker) Forget() {
	t.Stop()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.workers, t.lastUntil, t.earlyTries = nil, time.Time{}, 0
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
	t.add(worker, at, used)
}

func (t *Tracker) add(worker string, at time.Time, used float64) {
	samples := t.workers[worker]
	if n := len(samples); n > 0 {
		switch last := samples[n-1]; {
		case used < last.used || at.Before(last.at) || at.Sub(last.at) > staleAfter && t.need != ForDisplay:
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
// Samples for display are too far apart for that, so each is a figure by itself.
func (t *Tracker) AddPercent(worker string, at time.Time, percent float64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.need == ForDisplay {
		delete(t.workers, worker)
		t.add(worker, at.Add(-Span), 0)
	}
	used := 0.0
	if samples := t.workers[worker]; len(samples) > 0 {
		last := samples[len(samples)-1]
		used = last.used + percent/100*at.Sub(last.at).Seconds()
	}
	t.add(worker, at, used)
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
	if !t.update(now) {
		return nil, 0
	}
	return new(t.last.percent), now.Sub(t.last.began).Seconds()
}

// update works out the last mean again, and reports whether it is known.
func (t *Tracker) update(now time.Time) bool {
	sum, counted, began := 0.0, 0, now
	for _, samples := range t.workers {
		first, last := samples[0], samples[len(samples)-1]
		watched := last.at.Sub(first.at)
		if watched < Span || now.Sub(last.at) > staleAfter {
			continue
		}
		sum += 100 * (last.used - first.used) / watched.Seconds()
		counted++
		if first.at.Before(began) {
			began = first.at
		}
	}
	if counted == 0 {
		return t.need != ForRule && now.Before(t.lastUntil)
	}
	t.last, t.earlyTries = mean{sum / float64(counted), began}, 0
	t.lastUntil = now.Add(max(t.dueAt[t.need].Sub(now), 0) + staleAfter)
	return true
}
