package daemon

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon/wallclock"
	"github.com/qscaled/qscaled/internal/store/history"
	"github.com/qscaled/qscaled/internal/store/journal"
	"github.com/qscaled/qscaled/internal/store/state"
)

const (
	flushEvery = 500 * time.Millisecond
	// lossShownFor is how long a file that was set aside counts as a failure.
	lossShownFor = time.Hour
)

// disk does all the writing to the state directory on one goroutine, so that no pool ever waits for it.
type disk struct {
	dir string
	// shared says that other copies with the same lease may use dir too.
	shared bool
	// journal is nil if it is turned off.
	journal *journal.Writer
	history *history.Store
	keep    time.Duration
	log     *slog.Logger
	urgent  chan struct{}
	// waiters takes a channel that is sent the result of a save.
	waiters chan chan error
	// seenLease is a standby's copy of the lease record, until it has been written.
	seenLease atomic.Pointer[string]
	failure   atomic.Pointer[string]

	mu  sync.Mutex
	due unsaved

	// The rest belongs to keepWriting.
	lock *os.File
	// keptOut says that this is a dry run in another daemon's directory, which it must not take while that one restarts.
	keptOut bool
	// scalersInStore says that the store has every scaler as of storedTerm, and that the state file says so.
	scalersInStore bool
	storedTerm     int64
	forecasts      forecastKeeper

	journalErr, stateErr, historyErr, loss error
	lostAt                                 time.Time
	failing                                bool
}

// unsaved is what a save has to write, beside the events.
type unsaved struct {
	// everything includes every scaler, and the figures.
	everything bool
	// handovers is the overrides, the alerts and the outbox.
	handovers bool
	scalers   map[string]bool
	// retry tries a store that has been failing, which may take a while to fail again.
	retry bool
	// last says that the daemon is stopping.
	last bool
}

func newDisk(c config.Daemon, shared bool, log *slog.Logger) *disk {
	k := &disk{dir: c.StateDir, shared: shared, log: log, urgent: make(chan struct{}, 1), waiters: make(chan chan error)}
	k.keep = time.Duration(c.HistoryDays) * 24 * time.Hour
	k.history = history.NewStore(c.StateDir, k.keep)
	if c.JournalMiB > 0 {
		k.journal = journal.NewWriter(c.StateDir, int64(c.JournalMiB)<<20)
	}
	return k
}

// soon notes something that a crash must not lose.
func (k *disk) soon(mark func(*unsaved)) {
	k.mu.Lock()
	mark(&k.due)
	k.mu.Unlock()
	select {
	case k.urgent <- struct{}{}:
	default:
	}
}

func (k *disk) saveEventsSoon()     { k.soon(func(*unsaved) {}) }
func (k *disk) saveHandoversSoon()  { k.soon(func(u *unsaved) { u.handovers = true }) }
func (k *disk) saveEverythingSoon() { k.soon(func(u *unsaved) { u.everything = true }) }

func (k *disk) saveScalerSoon(pool string) {
	k.soon(func(u *unsaved) {
		if u.scalers == nil {
			u.scalers = map[string]bool{}
		}
		u.scalers[pool] = true
	})
}

func (k *disk) takeDue() (due unsaved) {
	k.mu.Lock()
	defer k.mu.Unlock()
	due, k.due = k.due, unsaved{}
	return due
}

// load claims the directory and reads the state, before keepWriting.
func (k *disk) load(dryRun bool) state.State {
	k.stateErr = k.claim()
	k.report()
	saved, err := state.Load(k.dir)
	if err != nil {
		k.log.Warn("starting with no saved state, so any pause or pin that it held is gone", "error", err)
		k.noteLoss(err)
	}
	switch {
	case errors.Is(k.stateErr, state.ErrInUse):
		// The alerts are the other daemon's to send and to resolve.
		k.keptOut, saved.Outbox = dryRun, nil
		for name, pool := range saved.Pools {
			pool.Alerts = nil
			saved.Pools[name] = pool
		}
	case saved.ScalersInStore:
		scalers, err := k.history.States()
		if saved.Join(scalers); err != nil {
			k.log.Warn("cannot read the pools' windows, so each holds its count for a whole one; pauses and pins are kept", "error", err)
		}
	}
	return saved
}

func (k *disk) keepSeenLease(record string) {
	k.seenLease.Store(&record)
	k.saveHandoversSoon()
}

// saveNow waits for what is due to be saved, but not for long: the disk may be dead. Its error is the state file's.
func (k *disk) saveNow(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	saved := make(chan error, 1)
	select {
	case k.waiters <- saved:
	case <-ctx.Done():
	}
	select {
	case err := <-saved:
		return err
	case <-ctx.Done():
		return errors.New("the disk did not answer in time")
	}
}

// keepWriting writes until ctx ends, and then once more.
func (k *disk) keepWriting(ctx context.Context, snapshot snapshotter, pools func() int) {
	defer func() { _ = k.lock.Close() }()
	flush, saveAll := time.NewTicker(flushEvery), time.NewTimer(history.GapAfterAll(0))
	defer flush.Stop()
	defer saveAll.Stop()
	urgent := k.urgent
	var rested <-chan time.Time
	for {
		select {
		case <-flush.C:
			k.flushJournal()
			k.history.Release()
		case <-urgent:
			due := k.takeDue()
			if k.save(due, snapshot); due.everything {
				k.forecasts.save(false)
			}
			urgent, rested = nil, time.After(history.GapAfterUrgent(pools()))
		case <-rested:
			urgent = k.urgent
		case <-saveAll.C:
			saveAll.Reset(history.GapAfterAll(pools()))
			k.takeDue()
			k.save(unsaved{everything: true, retry: true}, snapshot)
			k.forecasts.save(false)
			k.history.Trim(wallclock.Now())
		case saved := <-k.waiters:
			k.save(k.takeDue(), snapshot)
			saved <- k.stateErr
		case <-ctx.Done():
			k.save(unsaved{everything: true, retry: true, last: true}, snapshot)
			k.flushJournal()
			k.forecasts.save(true)
			k.history.Release()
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
		// The history there is the other daemon's, and must not be shown as this one's.
		if k.history.SetKeep(k.keep); errors.Is(err, state.ErrInUse) {
			k.history.SetKeep(0)
		}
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

func (k *disk) noteLoss(err error) { k.loss, k.lostAt = err, time.Now() }

func (k *disk) report() {
	if time.Since(k.lostAt) > lossShownFor {
		k.loss = nil
	}
	var failure *string
	failing := errors.Join(k.stateErr, k.historyErr, k.journalErr)
	if err := errors.Join(failing, k.loss); err != nil {
		failure = new(err.Error())
	}
	k.failure.Store(failure)
	switch {
	case failing != nil && !k.failing:
		k.log.Warn("cannot write to state_dir; scaling goes on, but a restart may forget what has happened", "error", failing)
	case failing == nil && k.failing:
		k.log.Info("state_dir can be written again")
	}
	k.failing = failing != nil
}
