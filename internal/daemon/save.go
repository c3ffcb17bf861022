package daemon

import (
	"errors"

	"github.com/qscaled/qscaled/internal/daemon/wallclock"
	"github.com/qscaled/qscaled/internal/store/history"
	"github.com/qscaled/qscaled/internal/store/state"
)

// A snapshotter returns the state with the scalers that are due, or nil on a standby.
type snapshotter func(due unsaved) *state.State

// save writes the store and then the state file, which says where the scalers are to be believed.
func (k *disk) save(due unsaved, snapshot snapshotter) {
	defer k.report()
	// A state file that could not be written is still due.
	due.handovers = due.handovers || k.stateErr != nil
	if k.stateErr = k.claim(); k.stateErr != nil {
		return
	}
	seen := k.seenLease.Load()
	due.everything = due.everything || !k.scalersInStore || k.historyErr != nil
	if s := snapshot(due); s == nil {
		k.saveStandby(seen)
	} else if !k.saveActive(due, s) {
		k.save(unsaved{everything: true}, snapshot)
	}
	if k.stateErr == nil {
		k.seenLease.CompareAndSwap(seen, nil)
	}
}

// saveStandby leaves the state alone: its own is stale, and the directory may be the holder's too.
func (k *disk) saveStandby(seenLease *string) {
	if k.scalersInStore, k.historyErr = false, nil; k.history.HasUnwritten() {
		k.noteHistory(k.history.WriteAll(wallclock.Now(), nil))
	}
	if seenLease != nil {
		k.stateErr = state.SaveSeenLease(k.dir, *seenLease)
	}
}

// saveActive returns false if it needs a snapshot of everything to go on.
func (k *disk) saveActive(due unsaved, s *state.State) (done bool) {
	rest, scalers := s.Split()
	stored := true
	switch {
	case k.historyErr != nil && !due.retry:
		stored = false
	case due.everything:
		stored = k.noteHistory(k.history.WriteAll(wallclock.Now(), scalers))
	case s.LeaseTerm != k.storedTerm:
		return false // The stored windows are from before another copy's turn.
	case len(due.scalers) > 0 || k.history.HasUnwrittenEvents():
		if !k.noteHistory(k.history.WriteUrgent(scalers)) {
			return false
		}
	}
	switch {
	case !stored || due.last:
		// The state file then holds everything, as a release that knows no store expects.
		k.scalersInStore, k.stateErr = false, state.Save(k.dir, *s)
	case due.everything || due.handovers:
		k.stateErr = state.Save(k.dir, rest)
		k.scalersInStore, k.storedTerm = k.stateErr == nil, s.LeaseTerm
	}
	return true
}

// noteHistory takes the result of a write to the store, and reports whether it worked.
func (k *disk) noteHistory(err error) bool {
	if k.historyErr = err; errors.Is(err, history.ErrSetAside) {
		k.log.Error("the history starts afresh; pauses and pins are kept", "error", err)
		k.noteLoss(err)
		clear(k.forecasts.stored)
		k.historyErr = nil
		k.saveEventsSoon()
	}
	return err == nil
}
