// Package discover follows the workloads that declare a pool, and decides which of those pools run.
package discover

import (
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/workload"
	"github.com/qscaled/qscaled/internal/daemon/guard"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

const (
	// EmptyTrustedAfter is how long a listing that has turned empty must stay so, with no failure, before its pools go.
	EmptyTrustedAfter = 5 * time.Minute
	// listTimeout has room for the 550 calls that ECS's largest cluster takes.
	listTimeout = 5 * time.Minute
	// leastGap keeps a platform that changes all the time, or answers a wait at once, from being listed without a break.
	leastGap = 500 * time.Millisecond
)

// A Listing is what is known of one place.
type Listing struct {
	// Listed says that some listing has succeeded. Workloads is the last that was believed.
	Listed    bool
	Workloads []workload.Workload
	// Error is why the last listing failed, if it did.
	Error string
	// TurnedEmpty says that the place now lists no workload, which is not yet believed.
	TurnedEmpty bool
}

// An Opener makes the lister of one place, with no network I/O.
type Opener func() (workload.Lister, error)

// List asks once.
func List(ctx context.Context, open Opener) Listing {
	w := &Watcher{open: open, guard: guard.New("discovery")}
	defer w.close()
	return w.list(ctx, Listing{})
}

// A Watcher keeps one place's Listing up to date.
type Watcher struct {
	open   Opener
	guard  *guard.Guard
	cancel context.CancelFunc
	ended  chan struct{}
	// These belong to the loop. The lister is nil until it has been opened.
	lister     workload.Lister
	emptySince time.Time

	mu      sync.Mutex
	listing Listing
}

// Watch starts from what is known, and calls changed, which must not block, when that changes.
func Watch(open Opener, known Listing, changed func()) *Watcher {
	ctx, cancel := context.WithCancel(context.Background())
	w := &Watcher{open: open, guard: guard.New("discovery"), cancel: cancel, ended: make(chan struct{}), listing: known}
	go func() {
		defer close(w.ended)
		for {
			next := w.list(ctx, known)
			if ctx.Err() != nil {
				return
			}
			if !reflect.DeepEqual(next, known) {
				w.mu.Lock()
				w.listing, known = next, next
				w.mu.Unlock()
				changed()
			}
			w.wait(ctx)
		}
	}()
	return w
}

func (w *Watcher) list(ctx context.Context, last Listing) Listing {
	found, err := w.ask(ctx)
	if err != nil {
		w.emptySince = time.Time{}
		return Listing{Listed: last.Listed, Workloads: last.Workloads, Error: secret.ScrubText(err.Error())}
	}
	if len(found) > 0 || len(last.Workloads) == 0 {
		w.emptySince = time.Time{}
		return Listing{Listed: true, Workloads: found}
	}
	if w.emptySince.IsZero() {
		w.emptySince = time.Now()
	}
	if time.Since(w.emptySince) < EmptyTrustedAfter {
		return Listing{Listed: true, Workloads: last.Workloads, TurnedEmpty: true}
	}
	return Listing{Listed: true}
}

func (w *Watcher) ask(ctx context.Context) (_ []workload.Workload, err error) {
	if w.lister == nil {
		if w.lister, err = w.open(); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	return guard.Call(ctx, w.guard, w.lister.List)
}

func (w *Watcher) wait(ctx context.Context) {
	began := time.Now()
	waiting, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	// If the lister is stuck, the next listing says so.
	_, _ = guard.Call(waiting, w.guard, func(ctx context.Context) (struct{}, error) {
		if w.lister != nil {
			w.lister.Wait(ctx)
		}
		return struct{}{}, nil
	})
	workload.Pause(ctx, leastGap-time.Since(began))
}

// Listing returns the latest. Nothing in it is changed afterwards.
func (w *Watcher) Listing() Listing {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.listing
}

// Stop ends the watch and closes the lister.
func (w *Watcher) Stop() {
	w.cancel()
	<-w.ended
	w.close()
}

func (w *Watcher) close() {
	if w.lister != nil {
		_ = w.guard.Close(w.lister)
	}
}
