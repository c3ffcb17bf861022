package lease

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/qscaled/qscaled/internal/daemon/wallclock"
)

// Shares of the TTL. A rival waits a whole TTL after it sees a renewal, and the holder stops acting
// after four fifths of one from before it sent that renewal, so no two clocks need agree.
const (
	turnsPerTTL  = 5
	actingFifths = 4
)

// ErrNotHolder means that this copy does not hold the lease.
var ErrNotHolder = errors.New("this copy does not hold the lease")

// Options configures an Elector.
type Options struct {
	Store Store
	TTL   time.Duration
	Log   *slog.Logger
	// Inheritance is called for what to store with each renewal.
	Inheritance func() Inheritance
	// Adopt is called on winning the lease, before anything may act, with what the last
	// holder stored. If there is no trace of one, it gets this copy's own Inheritance.
	// AfterRival says that another copy has been seen to write the lease since this one last held it, or started.
	Adopt func(term int64, inherited Inheritance, afterRival bool)
	// Seen is called with another copy's record whenever its content changes, to be kept for Run.
	Seen func(record string)
	// Acting is called whenever this copy may act again after a time in which it could not.
	Acting func()
}

// An Elector competes for the lease and keeps it. It is safe for concurrent use.
type Elector struct {
	options Options
	id      string
	status  atomic.Pointer[Status]
	hurry   chan struct{}
	// heldLast differs from held in outliving Release.
	heldLast atomic.Bool

	// turnTaken is a lock that a context can stop waiting for. It guards the rest.
	turnTaken chan struct{}
	held      bool
	warned    bool
	sawRival  bool
	last      record
	version   string
	// versionSeenAt is when version was first seen, by this copy's own clock.
	versionSeenAt time.Time
}

// Status is an Elector's view of the lease.
type Status struct {
	Holder string
	// Err is why the store could not be used at the last try.
	Err error

	actUntil, actUntilWall time.Time
}

// New returns an Elector that has not yet tried for the lease.
func New(options Options) *Elector {
	host, _ := os.Hostname()
	e := &Elector{
		options:   options,
		id:        fmt.Sprintf("%s/%d/%s", host, os.Getpid(), strings.ToLower(rand.Text()[:8])),
		hurry:     make(chan struct{}, 1),
		turnTaken: make(chan struct{}, 1),
	}
	e.status.Store(&Status{Err: errors.New("the lease has not been read yet")})
	return e
}

// Status returns what is known now.
func (e *Elector) Status() Status { return *e.status.Load() }

// HeldLast reports whether this copy has held the lease and knows of no later holder.
func (e *Elector) HeldLast() bool { return e.heldLast.Load() }

// MayActUntil returns when any write begun now must end, and false if none may begin.
func (e *Elector) MayActUntil() (time.Time, bool) {
	s := e.status.Load()
	// The wall clock is asked as well, because the monotonic one stops while a machine is suspended.
	return s.actUntil, time.Now().Before(s.actUntil) && wallclock.Now().Before(s.actUntilWall)
}

// Run competes until ctx ends. It does not release the lease. Should the record have been
// deleted, the one that this copy last saw, if any, stands in for it.
func (e *Elector) Run(ctx context.Context, seen string) {
	e.turnTaken <- struct{}{}
	e.last, _ = decode(seen)
	<-e.turnTaken
	ticker := time.NewTicker(e.options.TTL / turnsPerTTL)
	defer ticker.Stop()
	for ctx.Err() == nil {
		_ = e.inTurn(ctx, e.compete)
		select {
		case <-ctx.Done():
		case <-ticker.C:
		case <-e.hurry:
		}
	}
}

// StoreSoon brings the next renewal forward, because the handovers have changed.
func (e *Elector) StoreSoon() {
	select {
	case e.hurry <- struct{}{}:
	default:
	}
}

// StoreNow returns once the handovers are in the store.
func (e *Elector) StoreNow(ctx context.Context) error {
	return e.inTurn(ctx, func(ctx context.Context) error {
		if !e.held {
			return ErrNotHolder
		}
		return e.write(ctx, e.id)
	})
}

// Release lets a standby take over at once. Call it after Run has returned and all writing has stopped.
func (e *Elector) Release(ctx context.Context) error {
	return e.inTurn(ctx, func(ctx context.Context) error {
		if !e.held {
			// A last look, so that the record this copy keeps is up to date.
			_ = e.load(ctx, false)
			return ErrNotHolder
		}
		e.status.Store(&Status{})
		err := e.write(ctx, "")
		e.held = false
		return err
	})
}

func (e *Elector) inTurn(ctx context.Context, work func(context.Context) error) error {
	select {
	case e.turnTaken <- struct{}{}:
		defer func() { <-e.turnTaken }()
	case <-ctx.Done():
		return ctx.Err()
	}
	call, cancel := context.WithTimeout(ctx, min(e.options.TTL/3, 4*time.Second))
	defer cancel()
	err := work(call)
	if ctx.Err() == nil && !errors.Is(err, ErrNotHolder) {
		e.report(err)
	}
	return err
}

func (e *Elector) report(err error) {
	before := e.Status()
	switch {
	case err != nil && !e.warned:
		e.warned = true
		e.options.Log.Error("cannot use the lease; no copy scales once it runs out", "error", err)
	case err == nil && e.warned:
		e.warned = false
		e.options.Log.Info("the lease can be used again")
	}
	if holder := e.last.Holder; holder != before.Holder && holder != "" && holder != e.id {
		e.options.Log.Info("standing by", "holder", holder)
	}
	before.Holder, before.Err = e.last.Holder, err
	e.status.Store(&before)
}
