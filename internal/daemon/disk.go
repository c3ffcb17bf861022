package daemon

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/store/journal"
	"github.com/qscaled/qscaled/internal/store/state"
)

const (
	flushEvery = 500 * time.Millisecond
	// A save costs in step with the number of pools, so the time between saves grows with it too.
	leastSaveGap, saveGapPerPool     = 5 * time.Second, 30 * time.Millisecond
	leastUrgentGap, urgentGapPerPool = 50 * time.Millisecond, 3 * time.Millisecond
)

// disk does all the writing to the state directory on one goroutine, so that no pool ever waits for it.
type disk struct {
	dir string
	// shared says that other copies with the same lease may use dir too.
	shared bool
	// journal is nil if it is turned off.
	journal *journal.Writer
	log     *slog.Logger
	urgent  chan struct{}
	// waiters takes a channel that is sent the result of a save.
	waiters chan chan error
	// seenLease is a standby's copy of the lease record, until it has been written.
	seenLease atomic.Pointer[string]
	failure   atomic.Pointer[string]

	// The rest belongs to keepWriting.
	lock *os.File
	// keptOut says that this is a dry run in another daemon's directory, which it must not take while that one restarts.
	keptOut              bool
	journalErr, stateErr error
}

func newDisk(c config.Daemon, shared bool, log *slog.Logger) *disk {
	k := &disk{dir: c.StateDir, shared: shared, log: log, urgent: make(chan struct{}, 1), waiters: make(chan chan error)}
	if c.JournalMiB > 0 {
		k.journal = journal.NewWriter(c.StateDir, int64(c.JournalMiB)<<20)
	}
	return k
}

func (k *disk) saveSoon() {
	select {
	case k.urgent <- struct{}{}:
	default:
	}
}

// load claims the directory and reads the state, before keepWriting.
func (k *disk) load(dryRun bool) state.State {
	k.stateErr = k.claim()
	k.report()
	saved, err := state.Load(k.dir)
	if err != nil {
		k.log.Warn("starting with no saved state", "error", err)
	}
	if errors.Is(k.stateErr, state.ErrInUse) {
		// The alerts are the other daemon's to send and to resolve.
		k.keptOut, saved.Outbox = dryRun, nil
		for name, pool := range saved.Pools {
			pool.Alerts = nil
			saved.Pools[name] = pool
		}
	}
	return saved
}

func (k *disk) keepSeenLease(record string) {
	k.seenLease.Store(&record)
	k.saveSoon()
}

// saveNow waits for a save, but not for long: the disk may be dead.
func (k *disk) saveNow(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	saved := make(chan error, 1)
	select {
	case k.waiters <- saved:
	case <-ctx.Done():
		k.saveSoon()
	}
	select {
	case err := <-saved:
		return err
	case <-ctx.Done():
		return errors.New("the disk did not answer in time")
	}
}

// keepWriting writes until ctx ends, and then once more.
func (k *disk) keepWriting(ctx context.Context, snapshot func() *state.State) {
	defer func() { _ = k.lock.Close() }()
	flush, save := time.NewTicker(flushEvery), time.NewTimer(leastSaveGap)
	defer flush.Stop()
	defer save.Stop()
	urgent, earliest := k.urgent, time.Now()
	for {
		select {
		case <-flush.C:
			k.flushJournal()
		case <-urgent:
			urgent = nil
			save.Reset(time.Until(earliest))
		case <-save.C:
			pools := k.save(snapshot())
			urgent, earliest = k.urgent, time.Now().Add(max(leastUrgentGap, time.Duration(pools)*urgentGapPerPool))
			save.Reset(max(leastSaveGap, time.Duration(pools)*saveGapPerPool))
		case saved := <-k.waiters:
			k.save(snapshot())
			saved <- k.stateErr
		case <-ctx.Done():
			k.save(snapshot())
			k.flushJournal()
			return
		}
	}
}

// claim keeps two daemons, such as the real one and a dry run, from overwriting each other's state.
func (k *disk) claim() (err error) {
	if k.keptOut {
		return state.ErrInUse
	}
	if k.lock == nil {
		k.lock, err = state.Lock(k.dir, k.shared)
	}
	return err
}

func (k *disk) flushJournal() {
	switch {
	case k.journal == nil || !k.journal.HasPending():
	case k.lock == nil:
		k.journal.Discard()
	default:
		k.journalErr = k.journal.Flush()
		k.report()
	}
}

// save takes nil on a standby, which saves only the lease record that it last saw.
func (k *disk) save(s *state.State) (pools int) {
	defer k.report()
	seen := k.seenLease.Load()
	switch k.stateErr = k.claim(); {
	case k.stateErr != nil:
	case s != nil:
		k.stateErr = state.Save(k.dir, *s)
	case seen != nil:
		k.stateErr = state.SaveSeenLease(k.dir, *seen)
	}
	if k.stateErr == nil {
		k.seenLease.CompareAndSwap(seen, nil)
	}
	if s == nil {
		return 0
	}
	return len(s.Pools)
}

func (k *disk) report() {
	var failure *string
	if err := errors.Join(k.stateErr, k.journalErr); err != nil {
		failure = new(err.Error())
	}
	switch before := k.failure.Swap(failure); {
	case failure != nil && before == nil:
		k.log.Warn("cannot write to state_dir; scaling goes on, but a restart would forget what has happened", "error", *failure)
	case failure == nil && before != nil:
		k.log.Info("state_dir can be written again")
	}
}
