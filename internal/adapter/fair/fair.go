// Package fair shares a few connections to one server between many pools, so that
// calls that hang cannot keep the others waiting.
//
// A Gate remembers how each call went last time. Those that were answered promptly run in a quick lane.
// The rest run in a slow lane, which never holds more than about half of the connections.
// When calls are waiting, one that is overdue has its connection taken back, and waits in the slow lane for
// another try. But a few such calls are always left to run, so a server that has become slow still gets
// its answers through, and the Gate learns its new pace.
package fair

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// LaneConns bounds the slow lane, and the quick one while no call hangs.
	LaneConns = 8
	// MaxConns bounds both lanes together. With a lease's own connection, that makes 16 to one server.
	MaxConns = 15
)

// Do wraps each of these together with a context's error.
var (
	// ErrBusy is the error of a call that was never sent.
	ErrBusy = errors.New("all connections to the server are held by slow or hanging calls")
	// ErrTakenBack is the cause of a context that is ended for another call's sake, and the error of a call that got no further.
	ErrTakenBack = errors.New("the call was overdue, and other calls needed its connection")
)

// A Kind says how a call may be treated. Those listed first go first.
type Kind int

const (
	// Write is never repeated, and is cut off only after writePatience. Writes hold at most half of the quick lane.
	Write Kind = iota
	// Read may be cut off and made again.
	Read
	// Optional is a Read that no poll waits for. These hold at most half of the quick lane.
	Optional
)

// A Call describes one use of a connection.
type Call struct {
	// Key is the same whenever the same thing is asked for. Only its hash is kept.
	Key  string
	Kind Kind
}

// Do runs use when a connection is free for it, and again if it is taken back.
// Use must give up its connection and return as soon as its context ends.
func (g *Gate) Do(ctx context.Context, call Call, use func(context.Context) error) error {
	refusal, budget := ErrBusy, budgetOf(ctx)
	for {
		t := &try{gate: g, kind: call.Kind, budget: budget}
		admitted, err := t.run(ctx, call.Key, use)
		switch {
		case !admitted && errors.Is(refusal, ErrBusy) && t.queue == retryQueue:
			return fmt.Errorf("the last call was not answered, and this one got no turn: %w (%w)", ErrBusy, err)
		case !admitted:
			return fmt.Errorf("%w (%w)", refusal, err)
		case err == nil || !t.takenBack:
			return err
		case call.Kind == Write:
			return fmt.Errorf("%w, so it may or may not have taken effect (%w)", ErrTakenBack, context.DeadlineExceeded)
		}
		refusal = ErrTakenBack
	}
}

type tryKey struct{}

// Connecting stops the clock of the call that ctx belongs to, until Connected starts it afresh.
// A handshake is as slow for one pool as for the next, so nothing is gained by cutting it off.
func Connecting(ctx context.Context) { setClock(ctx, time.Time{}) }

// Connected follows Connecting.
func Connected(ctx context.Context) { setClock(ctx, time.Now()) }

func setClock(ctx context.Context, began time.Time) {
	if t, ok := ctx.Value(tryKey{}).(*try); ok {
		t.gate.mu.Lock()
		defer t.gate.mu.Unlock()
		t.began = began
		t.gate.dispatch()
	}
}

// TookBackWithin reports whether the Gate that admitted ctx's call has lately cut a call off. The server may still be working on that.
func TookBackWithin(ctx context.Context, span time.Duration) bool {
	t, ok := ctx.Value(tryKey{}).(*try)
	if !ok {
		return false
	}
	t.gate.mu.Lock()
	defer t.gate.mu.Unlock()
	return time.Since(t.gate.tookBackAt) < span
}

// A budget is the time that a call has. It is zero if there is no deadline.
type budget struct {
	deadline time.Time
	whole    time.Duration
}

func budgetOf(ctx context.Context) budget {
	if deadline, ok := ctx.Deadline(); ok {
		return budget{deadline, time.Until(deadline)}
	}
	return budget{}
}

// lastStart is the latest moment to begin a call that is expected to take so long. One begun later is likely
// to be abandoned, and an overloaded server would be given ever more work that nobody is waiting for.
func (b budget) lastStart(expected time.Duration) time.Time {
	return b.deadline.Add(-min(max(expected, b.whole/4), b.whole*7/8))
}

// A try is one attempt at a call. The gate's lock guards it from when it is queued until it has left.
type try struct {
	gate   *Gate
	kind   Kind
	budget budget
	record *record
	cancel context.CancelCauseFunc

	// queue is its kind, slowQueue or retryQueue. The lowest rank in a queue goes first.
	queue          int
	rank, giveUpAt time.Time
	admitted       chan struct{}
	// began is zero while it waits or connects.
	began time.Time
	// A kept try is never taken back.
	kept, takenBack bool
	// reserved marks a place that stands for a connection, and not for a call.
	reserved bool
}

func (t *try) run(ctx context.Context, key string, use func(context.Context) error) (admitted bool, err error) {
	if err := ctx.Err(); err != nil {
		return true, err
	}
	ctx, t.cancel = context.WithCancelCause(context.WithValue(ctx, tryKey{}, t))
	defer t.cancel(nil)
	if !t.gate.enter(t, key) {
		if err := t.wait(ctx); err != nil && t.gate.withdraw(t) {
			return false, err
		}
	}
	defer func() { t.gate.leave(t, err) }()
	return true, use(ctx)
}

func (t *try) wait(ctx context.Context) error {
	var tooLate <-chan time.Time
	if !t.budget.deadline.IsZero() {
		left := time.Until(t.giveUpAt)
		if left <= 0 {
			return context.DeadlineExceeded
		}
		tooLate = time.After(left)
	}
	select {
	case <-t.admitted:
		return nil
	case <-tooLate:
		return context.DeadlineExceeded
	case <-ctx.Done():
		return ctx.Err()
	}
}
