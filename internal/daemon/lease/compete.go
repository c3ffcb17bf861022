package lease

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/qscaled/qscaled/internal/daemon/wallclock"
)

// compete takes one turn: it renews the lease, or takes it if it is free or abandoned.
func (e *Elector) compete(ctx context.Context) error {
	var err error
	if e.held {
		err = e.write(ctx, e.id)
	} else if err = e.load(ctx, false); err == nil && e.isFree() {
		err = e.acquire(ctx)
	}
	if errors.Is(err, ErrNotHolder) {
		return nil
	}
	return err
}

// load reads the record. Should it be deleted or corrupt, its holder may not know yet, so
// the last good one stands and is waited out like any other, unless this copy is known to hold it still.
func (e *Elector) load(ctx context.Context, stillHeld bool) error {
	text, version, err := e.options.Store.Load(ctx)
	if err != nil || version == e.version && !e.versionSeenAt.IsZero() {
		return err
	}
	absentFromTheStart, rewritten := version == e.version, !e.versionSeenAt.IsZero()
	if e.version, e.versionSeenAt = version, time.Now(); absentFromTheStart {
		return nil
	}
	loaded, err := decode(text)
	if err == nil {
		if e.last.Renewal = loaded.Renewal; loaded.Holder != e.id && !reflect.DeepEqual(loaded, e.last) {
			e.options.Seen(text)
		}
		e.last, e.sawRival = loaded, e.sawRival || rewritten && loaded.Holder != e.id
		return nil
	}
	if version != "" {
		e.options.Log.Warn("the lease will be written anew", "error", err)
	}
	if !stillHeld {
		e.last.Holder = "unknown"
	}
	return nil
}

func (e *Elector) isFree() bool {
	ttl := time.Duration(e.last.TTLSeconds * float64(time.Second))
	if ttl <= 0 {
		ttl = e.options.TTL
	}
	// The holder is this copy if its last try went through but the answer was lost.
	return e.last.Holder == "" || e.last.Holder == e.id || time.Since(e.versionSeenAt) >= ttl
}

func (e *Elector) acquire(ctx context.Context) error {
	inherited := e.options.Inheritance()
	if e.last.Version > 0 {
		inherited = Inheritance{e.last.Pools, e.last.Outbox}.withTextsFrom(inherited)
	}
	next := record{Holder: e.id, Term: e.last.Term + 1, Pools: inherited.Pools, Outbox: inherited.Outbox}
	permit, err := e.swap(ctx, next)
	if errors.Is(err, ErrConflict) {
		return e.load(ctx, false)
	}
	if err != nil {
		return err
	}
	e.held = true
	e.options.Adopt(next.Term, inherited, e.sawRival)
	e.sawRival = false
	e.heldLast.Store(true)
	e.options.Log.Info("holding the lease", "holder", e.id, "term", next.Term)
	e.grant(permit)
	return nil
}

// write renews the lease or, with no holder, releases it.
func (e *Elector) write(ctx context.Context, holder string) error {
	content := e.options.Inheritance()
	next := record{Holder: holder, Term: e.last.Term, Pools: content.Pools, Outbox: content.Outbox}
	permit, err := e.swap(ctx, next)
	if errors.Is(err, ErrConflict) {
		// Either a rival has it, or an earlier renewal went through and only its answer was lost.
		_, stillHeld := e.MayActUntil()
		e.status.Store(&Status{Holder: e.last.Holder})
		if err := e.load(ctx, stillHeld); err != nil {
			return err
		}
		if e.last.Holder != e.id {
			e.held = false
			e.heldLast.Store(false)
			e.options.Log.Warn("lost the lease", "holder", e.last.Holder)
			return ErrNotHolder
		}
		permit, err = e.swap(ctx, next)
	}
	if err == nil && holder != "" {
		e.grant(permit)
	}
	return err
}

// swap writes next, and returns the permission to act that this earns.
func (e *Elector) swap(ctx context.Context, next record) (Status, error) {
	next.Version, next.TTLSeconds, next.Renewal = recordVersion, e.options.TTL.Seconds(), e.last.Renewal+1
	text, err := next.encode()
	if err != nil {
		return Status{}, err
	}
	acting := e.options.TTL * actingFifths / 5
	permit := Status{Holder: next.Holder, actUntil: time.Now().Add(acting), actUntilWall: wallclock.Now().Add(acting)}
	version, err := e.options.Store.Swap(ctx, e.version, text)
	if err != nil {
		return Status{}, err
	}
	e.last, e.version, e.versionSeenAt = next, version, time.Now()
	return permit, nil
}

func (e *Elector) grant(permit Status) {
	_, couldAct := e.MayActUntil()
	e.status.Store(&permit)
	if !couldAct {
		e.options.Acting()
	}
}
