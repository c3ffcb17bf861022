package nomad

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/nomadconn"
)

// A simulatedList answers blocking queries as Nomad's leader does, in virtual time.
type simulatedList struct {
	mu sync.Mutex
	listState
	changed chan struct{}
	queries []listQuery
	lines   int
}

type listState struct {
	listing
	err   error
	delay time.Duration
}

func (l *simulatedList) set(change func(*listState)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.marks = maps.Clone(l.marks)
	change(&l.listState)
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *simulatedList) touch(job jobKey) {
	l.set(func(s *listState) {
		s.index++
		s.marks[job] = mark{jobIndex: 1, summaryIndex: s.index}
	})
}

func (l *simulatedList) state() (listState, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.listState, l.changed
}

func (l *simulatedList) list(ctx context.Context, q listQuery) (listing, error) {
	l.mu.Lock()
	l.queries = append(l.queries, q)
	l.mu.Unlock()
	now, changed := l.state()
	if now.err == nil && now.index <= q.index {
		select {
		case <-changed:
		case <-time.After(q.wait):
		case <-ctx.Done():
		}
		now, _ = l.state()
	}
	if now.delay > 0 {
		select {
		case <-time.After(now.delay):
		case <-ctx.Done():
			return listing{}, ctx.Err()
		}
	}
	return now.listing, now.err
}

func (l *simulatedList) withLine(use func(listFunc) error) error {
	l.addLines(1)
	defer l.addLines(-1)
	return use(l.list)
}

func (l *simulatedList) addLines(n int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines += n
	return l.lines
}

func (*simulatedList) Close() error { return nil }

func (l *simulatedList) takeQueries() (queries []listQuery) {
	l.mu.Lock()
	defer l.mu.Unlock()
	queries, l.queries = l.queries, nil
	return queries
}

var mail = jobKey{"default", "mail"}

// A watcher is a subscription to mail that has been read and confirmed.
type watcher struct {
	*subscription
	t    *testing.T
	list *simulatedList
	log  bytes.Buffer
}

func withWatcher(t *testing.T, test func(*testing.T, *watcher)) {
	synctest.Test(t, func(t *testing.T) {
		w := &watcher{t: t, list: &simulatedList{changed: make(chan struct{})}}
		w.list.listing = listing{index: 100, marks: map[jobKey]mark{mail: {1, 100, 0}}}
		shared := newWatch(w.list, slog.New(slog.NewTextHandler(&w.log, nil)))
		w.subscription = shared.subscribe(mail, shared.Close)
		defer func() { _ = w.close() }()
		w.recheckAt = time.Now().Add(recheckEvery)
		w.want(time.Second, "changed")
		w.readJob()
		w.want(0, "confirmed")
		test(t, w)
	})
}

func (w *watcher) readJob() { w.endRead(w.beginRead(), true) }

// want polls for a time, and checks what the watch then says.
func (w *watcher) want(after time.Duration, want string) {
	w.t.Helper()
	for end := time.Now().Add(after); time.Now().Before(end); time.Sleep(time.Second) {
		w.confirm()
	}
	synctest.Wait()
	got := "unknown"
	if at, changed := w.confirm(); changed {
		got = "changed"
	} else if time.Since(at) <= listEvery {
		got = "confirmed"
	}
	if got != want {
		w.t.Fatalf("the reading is %s, want %s", got, want)
	}
}

func TestAWatchTellsOfItsOwnJobOnly(t *testing.T) {
	withWatcher(t, func(t *testing.T, w *watcher) {
		w.list.takeQueries()
		for range 600 {
			w.list.touch(jobKey{"default", "other"})
			time.Sleep(100 * time.Millisecond)
			w.want(0, "confirmed")
		}
		if n := len(w.list.takeQueries()); n > 61 {
			t.Errorf("a busy cluster was listed %d times in a minute", n)
		}
		w.list.touch(mail)
		w.want(leastPause, "changed")
		w.readJob()
		w.want(time.Minute, "confirmed")
		w.list.set(func(s *listState) {
			s.marks[jobKey{"default", "neighbour"}] = s.marks[mail]
			delete(s.marks, mail)
			s.index++
		})
		w.watch.subscribe(jobKey{"default", "neighbour"}, nil)
		w.want(leastPause, "changed")
		w.readJob()
		w.want(0, "unknown")
	})
}

func TestALongListIsFetchedLessOften(t *testing.T) {
	withWatcher(t, func(t *testing.T, w *watcher) {
		for i := range 1000 {
			job := jobKey{"default", fmt.Sprint(i)}
			w.watch.subscribe(job, nil)
			w.list.touch(job)
		}
		w.want(listEvery, "confirmed")
		for _, busy := range []bool{true, false} {
			w.list.takeQueries()
			for range 60 {
				if busy {
					w.list.touch(jobKey{"default", "0"})
				}
				w.want(time.Second, "confirmed")
			}
			if n := len(w.list.takeQueries()); n > 21 {
				t.Errorf("1,000 jobs were listed %d times in a minute", n)
			}
		}
	})
}

func TestAReadingIsConfirmedOnlyIfNothingCanHaveBeenMissed(t *testing.T) {
	withWatcher(t, func(_ *testing.T, w *watcher) {
		during := w.beginRead()
		w.want(0, "changed") // as it stays if the read fails
		w.list.touch(mail)
		time.Sleep(2 * leastPause)
		w.endRead(during, true)
		w.want(0, "changed")

		w.endRead(w.beginRead(), false)
		w.want(0, "unknown")

		w.readJob()
		w.want(recheckEvery, "unknown")
		w.readJob()
		w.want(0, "confirmed")
	})
}

func TestAFaultyWatchConfirmsNothingAndMissesNothing(t *testing.T) {
	for name, fault := range map[string]func(*listState){
		"no leader":   func(s *listState) { s.err = &nomadconn.Refusal{Status: http.StatusInternalServerError} },
		"hangs":       func(s *listState) { s.delay = time.Hour },
		"late answer": func(s *listState) { s.delay = 2 * listEvery },
	} {
		t.Run(name, func(t *testing.T) {
			withWatcher(t, func(_ *testing.T, w *watcher) {
				w.list.set(fault)
				w.want(listEvery+time.Second, "unknown")
				for range 60 {
					w.want(time.Second, "unknown")
				}
				w.list.touch(mail)
				w.list.set(func(s *listState) { s.err, s.delay = nil, 0 })
				w.want(listTimeout+retryAfter, "changed")
			})
		})
	}
}

func TestAWatchFollowsAnIndexThatGoesBack(t *testing.T) {
	withWatcher(t, func(_ *testing.T, w *watcher) {
		w.list.set(func(s *listState) { s.index, s.marks[mail] = 7, mark{1, 100, 42} })
		w.want(listEvery, "changed")
		w.readJob()
		w.list.touch(mail)
		w.want(leastPause, "changed")
	})
}

func TestAWatchThatCannotHelpRestsAndSaysWhyOnce(t *testing.T) {
	for reason, obstacle := range map[string]func(*listState){
		"403":                    func(s *listState) { s.err = &nomadconn.Refusal{Status: http.StatusForbidden} },
		"scales 0 of the 0 jobs": func(s *listState) { clear(s.marks) },
		"scales 1 of the 60 jobs": func(s *listState) {
			for i := range mostListed(1) - 1 {
				s.marks[jobKey{"default", fmt.Sprint(i)}] = mark{1, 1, 1}
			}
		},
	} {
		t.Run(reason, func(t *testing.T) {
			withWatcher(t, func(t *testing.T, w *watcher) {
				healthy, _ := w.list.state()
				w.list.takeQueries()
				w.list.set(obstacle)
				w.want(10*time.Minute+restFor/2, "unknown")
				if queries, lines := len(w.list.takeQueries()), w.list.addLines(0); queries > 11 || lines > 0 {
					t.Errorf("it made %d queries in 10 minutes, and holds %d connections", queries, lines)
				}
				w.list.set(func(s *listState) { *s = healthy })
				w.want(restFor, "confirmed")
				if lines := strings.Split(strings.TrimSpace(w.log.String()), "\n"); len(lines) != 2 || !strings.Contains(lines[0], reason) {
					t.Errorf("want the reason and the recovery, got:\n%s", &w.log)
				}
			})
		})
	}
}

func TestAWatchStopsWhileNobodyAsks(t *testing.T) {
	withWatcher(t, func(t *testing.T, w *watcher) {
		time.Sleep(2 * unusedFor)
		w.list.takeQueries()
		w.list.touch(mail)
		time.Sleep(time.Hour)
		if queries, lines := w.list.takeQueries(), w.list.addLines(0); len(queries) > 0 || lines > 0 {
			t.Errorf("it made the queries %v, and holds %d connections", queries, lines)
		}
		w.want(0, "unknown")
		w.want(time.Second, "changed")
	})
}
