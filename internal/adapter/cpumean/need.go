package cpumean

import (
	"context"
	"math"
	"sync"
	"time"
)

// A Need is what a pool's CPU figure is for. It decides how many workers are sampled, and how often.
type Need int

const (
	// ForRule is a pool that scales on CPU, or any caller that does not say.
	ForRule Need = iota
	// ForDiagnosis is a pool that has messages waiting, or that somebody is looking at.
	ForDiagnosis
	// ForDisplay is a pool whose figure only goes into the API, the metrics and the history.
	ForDisplay
)

type needKey struct{}

// WithNeed tells a target's Read what its CPU figure is for.
func WithNeed(ctx context.Context, need Need) context.Context {
	return context.WithValue(ctx, needKey{}, need)
}

// NeedOf is the counterpart of WithNeed.
func NeedOf(ctx context.Context) Need {
	need, _ := ctx.Value(needKey{}).(Need)
	return need
}

// A pace is how a pool with some Need is sampled.
type pace struct {
	workers int
	// The gap between rounds grows from least to most while a Budget's pools would take more than one sample in each perSample.
	least, most, perSample time.Duration
}

var paces = [...]pace{
	ForRule: {workers: math.MaxInt, least: SampleEvery},
	// Rounds must be closer together than staleAfter to make a mean.
	ForDiagnosis: {workers: 4, least: SampleEvery, most: staleAfter * 3 / 4, perSample: 600 * time.Millisecond},
	ForDisplay:   {workers: 2, least: time.Minute, most: time.Hour, perSample: 600 * time.Millisecond},
}

// A Budget spreads out the samples that no rule needs, over all the pools that share it.
// The zero value is ready, and safe for concurrent use.
type Budget struct {
	mu sync.Mutex
	// freeAt is, for each Need, when the rounds booked so far have been paid for.
	freeAt [len(paces)]time.Time
	// displaying holds a value for each round for display that is under way.
	displaying chan struct{}
}

// maxDisplayRounds keeps a fleet's first rounds, which all fall due at once, from timing out behind each other.
const maxDisplayRounds = 8

// run runs a round once there is room for it, unless ctx ends first.
func (b *Budget) run(ctx context.Context, need Need, round func()) {
	if b == nil || need != ForDisplay {
		round()
		return
	}
	b.mu.Lock()
	if b.displaying == nil {
		b.displaying = make(chan struct{}, maxDisplayRounds)
	}
	b.mu.Unlock()
	select {
	case b.displaying <- struct{}{}:
		round()
		<-b.displaying
	case <-ctx.Done():
	}
}

// book returns the earliest time for a pool's next round. Pools get their turns in the order in which they ask.
func (b *Budget) book(need Need, workers int, now time.Time) time.Time {
	if b == nil {
		return now
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	turn := now.Add(min(max(b.freeAt[need].Sub(now), 0), paces[need].most))
	b.freeAt[need] = turn.Add(time.Duration(workers) * paces[need].perSample)
	return turn
}
