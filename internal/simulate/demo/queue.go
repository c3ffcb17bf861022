package demo

import (
	"context"
	"sync"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

// A queue is a first-in, first-out queue in memory. A message is only the time at which it arrived.
type queue struct {
	// available holds one token for each waiting message, for workers to block on.
	available chan struct{}

	mu                            sync.Mutex
	waiting                       []time.Time
	inFlight, enqueued, completed int64
}

var _ scaler.Source = (*queue)(nil)

func newQueue() *queue {
	const room = 4 * batchSize
	return &queue{available: make(chan struct{}, room)}
}

// add drops what does not fit, which only a pool left paused can bring about.
func (q *queue) add(count int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	for range min(count, cap(q.available)-len(q.waiting)) {
		q.waiting = append(q.waiting, now)
		q.enqueued++
		q.available <- struct{}{}
	}
}

// take waits for a message, and reports false if ctx ends first.
func (q *queue) take(ctx context.Context) bool {
	if ctx.Err() != nil {
		return false
	}
	select {
	case <-ctx.Done():
		return false
	case <-q.available:
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = q.waiting[1:]
	q.inFlight++
	return true
}

func (q *queue) acknowledge() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.inFlight--
	q.completed++
}

func (q *queue) Read(context.Context) (scaler.Queue, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	age := 0.0
	if len(q.waiting) > 0 {
		age = time.Since(q.waiting[0]).Round(time.Millisecond).Seconds()
	}
	return scaler.Queue{
		Ready: int64(len(q.waiting)), InFlight: new(q.inFlight), OldestAgeSeconds: &age,
		EnqueuedTotal: new(q.enqueued), CompletedTotal: new(q.completed),
	}, nil
}

func (*queue) Close() error { return nil }
