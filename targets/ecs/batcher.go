package ecs

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// gatherTime is how long a read waits for others to share its call.
const gatherTime = 50 * time.Millisecond

// A batcher gathers reads of named things in one group into shared calls. A read joins
// only a call that has not been sent, so its answer is never older than the question.
type batcher[Reply any] struct {
	action   string
	maxNames int
	pacer    *pacer
	call     func(ctx context.Context, group string, names []string) (Reply, error)

	mu sync.Mutex
	// open holds, by group, the batch that still has room.
	open map[string]*batch[Reply]
}

// A batch is one call. It belongs to no reader, and lasts until the last of them gives up.
type batch[Reply any] struct {
	group  string
	cancel context.CancelFunc

	// The batcher's lock guards these.
	names   []string
	readers int
	// awaitingTurn says that the rate limit is all that holds the call up.
	awaitingTurn bool

	done  chan struct{}
	reply Reply
	err   error
}

// read returns a reply that covers name, from a call of its own if alone is set.
func (r *batcher[Reply]) read(ctx context.Context, group, name string, alone bool) (Reply, error) {
	b := r.join(group, name, alone)
	select {
	case <-b.done:
		return b.reply, b.err
	case <-ctx.Done():
	}
	var none Reply
	if r.leave(b) {
		return none, r.pacer.whyWaiting()
	}
	return none, fmt.Errorf("%s: no answer in time (%w); check region, endpoint and the network", r.action, ctx.Err())
}

func (r *batcher[Reply]) join(group, name string, alone bool) *batch[Reply] {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open == nil {
		r.open = map[string]*batch[Reply]{}
	}
	b := r.open[group]
	if b == nil || alone {
		ctx, cancel := context.WithCancel(context.Background())
		b = &batch[Reply]{group: group, cancel: cancel, done: make(chan struct{})}
		if !alone {
			r.open[group] = b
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

func (r *batcher[Reply]) leave(b *batch[Reply]) (awaitingTurn bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if b.readers--; b.readers == 0 {
		r.seal(b)
		b.cancel()
	}
	return b.awaitingTurn
}

// seal keeps further readers out of b. The caller holds the lock.
func (r *batcher[Reply]) seal(b *batch[Reply]) {
	if r.open[b.group] == b {
		delete(r.open, b.group)
	}
}

func (r *batcher[Reply]) setAwaitingTurn(b *batch[Reply], awaiting bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if b.awaitingTurn = awaiting; !awaiting {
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
	b.err = r.pacer.do(ctx, func() (err error) {
		r.setAwaitingTurn(b, false)
		defer r.setAwaitingTurn(b, true)
		b.reply, err = r.call(ctx, b.group, b.names)
		return err
	})
}
