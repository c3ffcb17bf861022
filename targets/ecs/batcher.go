package ecs

import (
	"context"
	"errors"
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
// with each other, and when a shared call is overdue, each reader also asks alone. See hanging.go for how those calls take turns.
type batcher[Reply any] struct {
	action   string
	maxNames int
	pacer    *pacer
	call     func(ctx context.Context, group string, names []string) (Reply, error)

	mu sync.Mutex
	// open holds the batch of each kind that still has room.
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
	// probe is set if this is one reader's second try.
	probe  *probe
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
	kind := batchKind{group, r.pacer.last(key) != answered}
	b := r.join(kind, name, alone, nil)
	defer r.leave(b)
	for second := (&batch[Reply]{}); ; {
		select {
		case <-b.done:
			r.pacer.note(key, answered)
			return b.reply, b.err
		case <-second.done:
			r.pacer.note(key, answered)
			return second.reply, second.err
		case <-time.After(leastPatience / 2):
			if second.done == nil && r.heldUpByOthers(b) {
				second = r.join(kind, name, true, r.pacer.newProbe(ctx, key))
				defer r.leave(second)
			}
		case <-ctx.Done():
			var none Reply
			if r.hangsAlone(b) || r.hangsAlone(second) {
				r.pacer.note(key, hungAlone)
			} else if r.awaitsTurn(b) {
				return none, r.pacer.whyWaiting()
			}
			r.pacer.note(key, max(r.pacer.last(key), hungInCompany))
			return none, fmt.Errorf("%s: no answer in time (%w); check region, endpoint and the network", r.action, ctx.Err())
		}
	}
}

// patience is how long a call may take before it is overdue. The caller holds the lock.
func (r *batcher[Reply]) patience() time.Duration { return max(leastPatience, 2*r.took) }

// overdue reports whether b has been sent and has outlasted the batcher's patience. The caller holds the lock.
func (r *batcher[Reply]) overdue(b *batch[Reply]) bool {
	return !b.awaitingTurn && !b.sentAt.IsZero() && time.Since(b.sentAt) >= r.patience()
}

// heldUpByOthers reports whether b is a shared call that is overdue, or is in line behind calls that hang.
func (r *batcher[Reply]) heldUpByOthers(b *batch[Reply]) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(b.names) > 1 && r.overdue(b) || b.hung && b.sentAt.IsZero() && !b.awaitingTurn
}

func (r *batcher[Reply]) hangsAlone(b *batch[Reply]) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(b.names) == 1 && r.overdue(b)
}

func (r *batcher[Reply]) awaitsTurn(b *batch[Reply]) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return b.awaitingTurn
}

func (r *batcher[Reply]) join(kind batchKind, name string, alone bool, probe *probe) *batch[Reply] {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open == nil {
		r.open = map[batchKind]*batch[Reply]{}
	}
	b := r.open[kind]
	if b == nil || alone {
		ctx, cancel := context.WithCancel(context.Background())
		b = &batch[Reply]{batchKind: kind, probe: probe, cancel: cancel, done: make(chan struct{})}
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
	sent := func() {}
	switch {
	case b.probe != nil && b.probe.first && r.pacer.probes.enter(ctx, b.probe.late):
		sent = sync.OnceFunc(r.pacer.probes.leave)
		defer sent()
	case b.probe != nil:
		r.pacer.awaitSpare(ctx)
	case b.hung && r.pacer.retries.enter(ctx, nil):
		defer r.pacer.endRetry(ctx, time.Now())
	}
	// If a wait above has failed, ctx has ended and no call is made.
	r.setAwaitingTurn(b, true)
	b.err = r.pacer.do(ctx, func() (err error) {
		sent()
		r.setAwaitingTurn(b, false)
		defer r.setAwaitingTurn(b, true)
		if b.reply, err = r.send(ctx, b); err == nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.took = time.Since(b.sentAt)
		}
		return err
	})
}

// send makes b's call. Most probes give up their connection once overdue, and leave their reader to the shared call.
func (r *batcher[Reply]) send(ctx context.Context, b *batch[Reply]) (Reply, error) {
	if b.probe == nil {
		return r.call(ctx, b.group, b.names)
	}
	if r.pacer.patient.tryEnter() {
		defer r.pacer.patient.leave()
		return r.call(ctx, b.group, b.names)
	}
	r.mu.Lock()
	brief, cancel := context.WithTimeout(ctx, r.patience())
	r.mu.Unlock()
	defer cancel()
	reply, err := r.call(brief, b.group, b.names)
	if errors.Is(err, context.DeadlineExceeded) {
		<-ctx.Done()
	}
	return reply, err
}
