package nomad

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/nomadconn"
)

const (
	// Nomad's leader answers every listEvery even if nothing has changed, so that a healthy watch proves itself within the default target_interval.
	listEvery   = 4 * time.Second
	listTimeout = listEvery + 10*time.Second
	// Of that time, the watch pauses for longer the longer the list is, since every change anywhere in it brings it all again.
	leastPause, pausePerJob, longestPause = time.Second, 3 * time.Millisecond, 3 * time.Second

	// A failed watch is tried again after retryAfter, or after restFor if waiting alone is unlikely to mend it.
	retryAfter, restFor = 5 * time.Second, time.Minute
	// unusedFor ends the watch of a copy that is standing by.
	unusedFor = time.Minute

	// Polling one job costs about as much as having listedPerJob in every listing.
	listedPerJob, listedAnyway = 10, 50

	// recheckEvery bounds how long anything that the listing cannot show, such as a lost read-job, goes unnoticed.
	recheckEvery = 15 * time.Minute
)

var errNotWorthListing = errors.New("polling is cheaper")

// A watch follows the list of jobs with one blocking query, for all the targets that share an agent, a region and a token.
// Each answer is the whole truth as the leader has it, so nothing is lost while the watch is broken. The event stream
// has neither quality: a server that is cut off from the others keeps sending its heartbeats.
type watch struct {
	lister jobLister
	log    *slog.Logger

	ctx    context.Context
	cancel context.CancelFunc
	worker sync.WaitGroup
	// polling belongs to the worker, of which there is one at a time.
	polling bool

	// mu also guards the subscriptions.
	mu      sync.Mutex
	jobs    map[jobKey]int
	latest  listing
	usedAt  time.Time
	working bool
}

func newWatch(lister jobLister, log *slog.Logger) *watch {
	ctx, cancel := context.WithCancel(context.Background())
	return &watch{lister: lister, log: cmp.Or(log, slog.New(slog.DiscardHandler)), ctx: ctx, cancel: cancel, jobs: map[jobKey]int{}}
}

func (w *watch) Close() error {
	w.mu.Lock()
	w.cancel()
	w.mu.Unlock()
	w.worker.Wait()
	return w.lister.Close()
}

func (w *watch) work() {
	for w.stillWanted() {
		err := w.lister.withLine(w.follow)
		w.mu.Lock()
		w.latest = listing{}
		w.mu.Unlock()
		if err != nil && w.ctx.Err() == nil {
			w.sleep(w.fallBack(err))
		}
	}
}

// stillWanted says false only once, to a worker that must then end.
func (w *watch) stillWanted() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.working = w.inUse()
	return w.working
}

func (w *watch) inUse() bool { return w.ctx.Err() == nil && time.Since(w.usedAt) < unusedFor }

// follow returns nil once the watch is no longer in use.
func (w *watch) follow(list listFunc) error {
	for query, wanted := w.nextQuery(); wanted; query, wanted = w.nextQuery() {
		ctx, cancel := context.WithTimeout(w.ctx, listTimeout)
		asked := time.Now()
		latest, err := list(ctx, query)
		cancel()
		if err != nil {
			return err
		}
		// An answer that was held up on its way is no newer for that.
		latest.at = asked.Add(min(time.Since(asked), query.wait))
		if err := w.accept(latest); err != nil {
			return err
		}
		if w.polling {
			w.polling = false
			w.log.Info("Nomad's jobs can be watched again")
		}
		w.sleep(latest.pause())
	}
	return nil
}

func (w *watch) nextQuery() (_ listQuery, wanted bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return listQuery{namespace: namespaceOf(w.jobs), limit: mostListed(len(w.jobs)), index: w.latest.index, wait: listEvery - w.latest.pause()}, w.inUse()
}

func (l listing) pause() time.Duration {
	return min(max(leastPause, time.Duration(len(l.marks))*pausePerJob), longestPause)
}

func mostListed(jobs int) int { return listedAnyway + listedPerJob*jobs }

func (w *watch) accept(latest listing) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	found := 0
	for job := range w.jobs {
		if latest.marks[job] != (mark{}) {
			found++
		}
	}
	if found == 0 || len(latest.marks) >= mostListed(found) {
		return fmt.Errorf("%w, since qscaled scales %d of the %d jobs listed", errNotWorthListing, found, len(latest.marks))
	}
	w.latest = latest
	return nil
}

// fallBack logs the start of a time without the watch, and returns how long to wait before the next try.
func (w *watch) fallBack(err error) time.Duration {
	if !w.polling {
		w.polling = true
		w.log.Info("Nomad's jobs cannot be watched, so each is polled", "reason", err)
	}
	refusal, refused := errors.AsType[*nomadconn.Refusal](err)
	if refused && refusal.Status < http.StatusInternalServerError || errors.Is(err, errNotWorthListing) || errors.Is(err, nomadconn.ErrNoLine) {
		return restFor
	}
	return retryAfter
}

func (w *watch) sleep(length time.Duration) {
	select {
	case <-time.After(length):
	case <-w.ctx.Done():
	}
}

// A subscription is one target's share of a watch.
type subscription struct {
	watch *watch
	job   jobKey
	close func() error

	// read is the mark that was listed before the last read began, so that the reading is at least as new as the mark.
	read mark
	// settled says that the reading cannot change unless the mark does.
	settled   bool
	recheckAt time.Time
}

func (w *watch) subscribe(job jobKey, release func() error) *subscription {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.jobs[job]++
	// A random start spreads the pools' rechecks evenly.
	return &subscription{watch: w, job: job, recheckAt: time.Now().Add(rand.N(recheckEvery)), close: sync.OnceValue(func() error {
		w.mu.Lock()
		if w.jobs[job]--; w.jobs[job] == 0 {
			delete(w.jobs, job)
		}
		w.mu.Unlock()
		return release()
	})}
}

// beginRead returns the mark to give to endRead if the read succeeds.
func (s *subscription) beginRead() mark {
	s.watch.mu.Lock()
	defer s.watch.mu.Unlock()
	s.read = mark{}
	return s.watch.latest.marks[s.job]
}

func (s *subscription) endRead(listed mark, settled bool) {
	s.watch.mu.Lock()
	defer s.watch.mu.Unlock()
	s.read, s.settled = listed, settled
	if now := time.Now(); now.After(s.recheckAt) {
		s.recheckAt = now.Add(recheckEvery)
	}
}

func (s *subscription) confirm() (at time.Time, changed bool) {
	w := s.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.usedAt = time.Now(); !w.working && w.inUse() {
		w.working = true
		w.worker.Go(w.work)
	}
	switch {
	case w.latest.marks == nil:
		return time.Time{}, false
	case s.read != w.latest.marks[s.job]:
		return time.Time{}, true
	case s.read == (mark{}) || !s.settled || w.usedAt.After(s.recheckAt):
		return time.Time{}, false
	}
	return w.latest.at, false
}
