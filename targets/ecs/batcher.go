package ecs

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	// gatherTime is how long a read waits for others to share its call.
	gatherTime = 50 * time.Millisecond
	// leastPatience is the least that a read waits for a shared call before it also asks by itself.
	leastPatience = 500 * time.Millisecond
)

// A batcher gathers reads of named things in one group into shared calls. A read joins
// only a call that has not been sent, so its answer is never older than the question.
//
// One name can make a whole call hang. So names that got no answer last time share calls only
// with each other, and when a shared call is overdue, each reader asks alone as far as the rate limit has turns to spare.
type batcher[Reply any] struct {
	action   string
	maxNames int
	pacer    *pacer
	call     func(ctx context.Context, group string, names []string) (Reply, error)

	mu sync.Mutex
	// open holds, the batch of each kind that still has room.
	open map[batchKind]*batch[Reply]
	// took is how long the last call that was answered took.
	took time.Duration
}

type batchKind struct {
	group string
	hung  bool
}

// A batch is one call. It belongs to no reader, and lasts until the last of them gives up.
type batch[Reply any] struct {
	batchKind
	// spare marks a second try, which takes only a spare turn.
	spare  bool
	cancel context.CancelFunc

	// The batcher's lock guards these.
	names   []string
	readers int
	// awaitingTurn says that the rate limit is all that holds the call up.
	awaitingTurn bool
	sentAt       time.Time

	done  chan struct{}
	reply Reply
	err   error
}

// read returns a reply that covers name, from a call of its own if alone is set.
func (r *batcher[Reply]) read(ctx context.Context, group, name string, alone bool) (Reply, error) {
	key := group + "/" + name
	kind := batchKind{group, r.pacer.hung(key)}
	b := r.join(kind, name, alone, false)
	defer r.leave(b)
	for second := (&batch[Reply]{}); ; {
		select {
		case <-b.done:
			r.pacer.setHung(key, false)
			return b.reply, b.err
		case <-second.done:
			r.pacer.setHung(key, false)
			return second.reply, second.err
		case <-time.After(leastPatience / 2):
			if second.done == nil && r.overdue(b) {
				second = r.join(kind, name, true, true)
				defer r.leave(second)
			}
		case <-ctx.Done():
			var none Reply
			if r.awaitsTurn(b) {
				return none, r.pacer.whyWaiting()
			}
			r.pacer.setHung(key, true)
			return none, fmt.Errorf("%s: no answer in time (%w); check region, endpoint and the network", r.action, ctx.Err())
		}
	}
}

// overdue reports whether b is a shared call that has taken twice as long as the last.
func (r *batcher[Reply]) overdue(b *batch[Reply]) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(b.names) > 1 && !b.awaitingTurn && !b.sentAt.IsZero() && time.Since(b.sentAt) > max(leastPatience, 2*r.took)
}

func (r *batcher[Reply]) awaitsTurn(b *batch[Reply]) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return b.awaitingTurn
}

func (r *batcher[Reply]) join(kind batchKind, name string, alone, spare bool) *batch[Reply] {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open == nil {
		r.open = map[batchKind]*batch[Reply]{}
	}
	b := r.open[kind]
	if b == nil || alone {
		ctx, cancel := context.WithCancel(context.Background())
		b = &batch[Reply]{batchKind: kind, spare: spare, cancel: cancel, done: make(chan struct{})}
		if !alone {
			r.open[kind] = b
		}
		go r.run(ctx, b)
	}
	b.readers++
	if !slices.Contains(b.names, name) {
		b.names = append(b.names, name)
	}
	if len(b.names) == r.maxNames {
		r.seal(b)
	}
	return b
}

func (r *batcher[Reply]) leave(b *batch[Reply]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if b.readers--; b.readers == 0 {
		r.seal(b)
		b.cancel()
	}
}

// seal keeps further readers out of b. The caller holds the lock.
func (r *batcher[Reply]) seal(b *batch[Reply]) {
	if r.open[b.batchKind] == b {
		delete(r.open, b.batchKind)
	}
}

func (r *batcher[Reply]) setAwaitingTurn(b *batch[Reply], awaiting bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if b.awaitingTurn = awaiting; !awaiting {
		b.sentAt = time.Now()
		r.seal(b)
	}
}

// run leaves the batch open while it waits for the rate limit, so that batches are larger when calls are scarce.
func (r *batcher[Reply]) run(ctx context.Context, b *batch[Reply]) {
	defer close(b.done)
	defer b.cancel()
	select {
	case <-time.After(gatherTime):
	case <-ctx.Done():
	}
	r.setAwaitingTurn(b, true)
	if b.spare && !r.pacer.awaitSpare(ctx) {
		b.err = errStillHanging
		return
	}
	b.err = r.pacer.do(ctx, func() (err error) {
		r.setAwaitingTurn(b, false)
		defer r.setAwaitingTurn(b, true)
		if b.reply, err = r.call(ctx, b.group, b.names); err == nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.took = time.Since(b.sentAt)
		}
		return err
	})
}
