package redis

import (
	"errors"
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/celerytest"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

var readerSubscription = regexp.MustCompile(` psub=1 .* user=reader`)

// partial is a Celery queue whose workers have not been heard.
func partial(ready, inFlight, delayed int64) sourcetest.Case {
	want := sourcetest.Case{Want: scaler.Queue{Ready: ready, InFlight: &inFlight, InFlightPartial: true, Delayed: &delayed}}
	if inFlight == 0 {
		want = noneDue(want)
	}
	return want
}

// noneDue says that the workers hold no task that is due.
func noneDue(c sourcetest.Case) sourcetest.Case {
	if c.Want.Prefetched = count(0); c.Want.Ready == 0 {
		c.Want.OldestAgeSeconds = new(0.0)
	}
	return c
}

func named(queue string, c sourcetest.Case) sourcetest.Case {
	c.Queue = queue
	return c
}

// heard is a Celery queue whose workers have been, with nothing in its lists.
func heard(inFlight, prefetched, finished int64, sent sourcetest.Span) sourcetest.Case {
	want := completed(finished, jobs("", 0, inFlight, 0))
	want.Want.Prefetched, want.Want.OldestAgeEstimated, want.Oldest = &prefetched, prefetched > 0, sent
	return want
}

func idle(finished int64) sourcetest.Case { return running(0, finished) }

func running(tasks, finished int64) sourcetest.Case {
	return heard(tasks, 0, finished, sourcetest.Span{})
}

func TestCeleryWithoutHeartbeats(t *testing.T) {
	s := startServer(t, "celery")
	s.load(t, python(t, "celery"), "testdata/load_celery.py", s.URL)
	s.keepsContract(t, Config{}, named("empty", partial(0, 0, 0)), named("loaded", partial(10, 2, 3)))

	t.Run("a task acknowledged early is hidden, with a warning", func(t *testing.T) {
		s.expect(t, named("early", partial(0, 0, 0)))
		sourcetest.ExpectAdvice(t, s.open(t, Config{Queue: "early"}), "--without-heartbeat")
	})
	t.Run("a task with an ETA wakes a worker", func(t *testing.T) { s.expect(t, named("unclaimed", partial(1, 0, 0))) })
	t.Run("a task with an ETA keeps its worker", func(t *testing.T) { s.expect(t, named("eta", noneDue(partial(0, 1, 1)))) })
	t.Run("a task routed by topic", func(t *testing.T) { s.expect(t, named("topic", partial(0, 1, 0))) })

	t.Run("a prefix, a separator and more priorities", func(t *testing.T) {
		s.allow(t, "%R~app/*")
		for _, separator := range []string{":", ""} {
			sourcetest.Expect(t, s.open(t, Config{Queue: "tuned", Prefix: "app/", PrioritySeparator: separator}), partial(3, 0, 0))
		}
		sourcetest.Expect(t, s.open(t, Config{Queue: "piped", Prefix: "app/"}), partial(30, 0, 0))
	})

	t.Run("the permissions from before heartbeats were read", func(t *testing.T) {
		source := s.open(t, Config{Queue: "loaded"})
		s.allow(t, "-psubscribe", "-lpos", "-lindex", "-zmscore", "-scan", "resetchannels")
		defer s.allow(t, "+scan")
		sourcetest.Expect(t, source, partial(10, 2, 3))
		sourcetest.ExpectAdvice(t, source, "may not subscribe", "how long tasks have waited")
	})

	t.Run("many held tasks are sampled", func(t *testing.T) {
		s.do(t, "del", "unacked")
		s.repeat(t, 20_000, `redis.call('hset', 'unacked', i, i % 2 == 0 and '[{},"","half"]' or '[{},"","rest"]')`)
		if held := *read(t, s.open(t, Config{Queue: "half"})).InFlight; held < 7000 || held > 13_000 {
			t.Errorf("got %d in flight, want about 10,000", held)
		}
		sourcetest.Expect(t, s.open(t, Config{Queue: "unseen"}), sourcetest.Case{Want: scaler.Queue{InFlight: count(0), InFlightPartial: true}})
	})

	t.Run("held tasks too large to read count only if they can be no other queue's", func(t *testing.T) {
		s.do(t, "del", "unacked")
		s.do(t, "hset", "unacked", "a", hugeText, "b", hugeText)
		sourcetest.Expect(t, s.open(t, Config{Queue: "any"}), sourcetest.Case{Want: scaler.Queue{InFlight: count(0), InFlightPartial: true}})
		s.do(t, "flushall")
		s.do(t, "hset", "unacked", "a", hugeText, "b", hugeText)
		sourcetest.Expect(t, s.open(t, Config{Queue: "any"}), sourcetest.Case{Want: scaler.Queue{InFlight: count(2), InFlightPartial: true}})
	})
}

func TestCeleryWorkers(t *testing.T) {
	start := func(t *testing.T, settings celerytest.Settings) (server, *celerytest.App) {
		s := startServer(t, "celery")
		app := celerytest.Start(t, s.URL, settings)
		t.Parallel()
		return s, app
	}

	t.Run("at the default settings", func(t *testing.T) {
		s, app := start(t, nil)
		source := s.open(t, Config{Queue: "celery"})
		sourcetest.Expect(t, source, partial(0, 0, 0))
		sent := sourcetest.During(func() {
			app.Send(t, "celery", 7, time.Hour)
			read(t, source)
		})
		worker := app.StartWorker(t, "-c", "2")
		// The wait counts from when the tasks were sent, though they were fetched seconds later.
		sourcetest.Expect(t, source, heard(7, 5, 0, sent))
		sourcetest.ExpectAdvice(t, source)

		s.do(t, "client", "kill", "user", "reader")
		app.Release(t)
		sourcetest.Expect(t, source, idle(7))

		worker.Stop()
		sourcetest.Expect(t, source, partial(0, 0, 0))
		app.StartWorker(t, "-c", "2")
		sourcetest.Expect(t, source, idle(7))
		app.Send(t, "celery", 3, 0)
		sourcetest.Expect(t, source, idle(10))
	})

	t.Run("late acknowledgement is not counted twice", func(t *testing.T) {
		s, app := start(t, celerytest.Settings{"task_acks_late": true})
		told, untold := s.open(t, Config{Queue: "celery", AcksLate: true}), s.open(t, Config{Queue: "celery"})
		app.StartWorker(t, "-c", "2")
		sourcetest.Expect(t, told, idle(0))
		sourcetest.Expect(t, untold, idle(0))
		app.Send(t, "celery", 2, 8*time.Second)
		sourcetest.Expect(t, told, running(2, 0))
		sourcetest.Expect(t, untold, idle(2))
		testserver.Eventually(t, func() error {
			if read(t, untold); untold.(*source).layout.(*celery).acks.mode != acksLate {
				return errors.New("the mode has not been told")
			}
			return nil
		})

		sent := sourcetest.During(func() {
			app.Send(t, "celery", 7, time.Hour)
			read(t, told)
			read(t, untold)
		})
		sourcetest.Expect(t, told, heard(7, 5, 2, sent))
		sourcetest.Expect(t, untold, heard(7, 5, 2, sent))
	})

	t.Run("a killed worker's tasks keep one worker, and do not wait", func(t *testing.T) {
		s, app := start(t, nil)
		source := s.open(t, Config{Queue: "celery"})
		worker := app.StartWorker(t, "-c", "4", "--pool", "threads")
		sourcetest.Expect(t, source, idle(0))
		sent := sourcetest.During(func() {
			app.Send(t, "celery", 14, time.Hour)
			read(t, source)
		})
		sourcetest.Expect(t, source, heard(14, 10, 0, sent))
		worker.Kill()
		app.StartWorker(t, "-c", "1", "-n", "second@host")
		want := running(1, 0)
		want.Want.InFlightPartial = true
		sourcetest.Expect(t, source, want)
		sourcetest.Expect(t, s.open(t, Config{Queue: "celery"}), running(1, 0))
	})

	t.Run("one pool's queues are read as one", func(t *testing.T) {
		s, app := start(t, nil)
		source := s.open(t, Config{Queue: "mail"})
		join := func(cfg Config) bool { return source.(interface{ Join(scaler.Source) bool }).Join(s.open(t, cfg)) }
		if !join(Config{Queue: "digest"}) || !join(Config{Queue: "misspelt"}) || join(Config{Queue: "video", Workers: "celery@video-*"}) {
			t.Fatal("want only the sources that differ in queue alone to be joined")
		}
		sourcetest.Expect(t, source, partial(0, 0, 0))
		sent := sourcetest.During(func() {
			app.Send(t, "mail", 4, time.Hour)
			app.Send(t, "digest", 5, time.Hour)
			if queue := read(t, source); queue.Ready != 9 {
				t.Errorf("%d of 9 tasks are waiting", queue.Ready)
			}
		})
		app.StartWorker(t, "-c", "3", "-Q", "mail,digest")
		sourcetest.Expect(t, source, heard(9, 6, 0, sent))
		sourcetest.ExpectAdvice(t, source, `Key "misspelt" does not exist`)
		app.Release(t)
		sourcetest.Expect(t, source, idle(9))
	})

	t.Run("another queue's workers", func(t *testing.T) {
		s, app := start(t, nil)
		s.allow(t, documentedRules(t, "celery", "mail")...)
		connector := new(Connector)
		open := func(workers string) scaler.Source {
			return testkit.Open(t, connector.Open, Config{URL: readerURL(s.Addr, readerPassword), Layout: "celery", Queue: "mail", Workers: workers})
		}
		app.Send(t, "video", 1, time.Hour)
		app.StartWorker(t, "-c", "1", "-Q", "video", "-n", "celery@video-1")
		told, untold := open("celery@mail-*"), open("")
		sourcetest.Expect(t, open("celery@video-*"), running(1, 0))
		unsure := jobs("", 0, 0, 0)
		unsure.Want.InFlightPartial = true
		sourcetest.Expect(t, untold, unsure)
		sourcetest.ExpectAdvice(t, untold, "set workers")
		sourcetest.ExpectAdvice(t, told, `No worker named like "celery@mail-*"`)

		// A task that starts just after this queue had one waiting keeps a worker, with or without the pattern.
		app.Send(t, "mail", 1, time.Hour)
		read(t, untold)
		app.StartWorker(t, "-c", "1", "-Q", "mail", "-n", "celery@mail-1")
		testserver.Eventually(t, func() error {
			if read(t, untold); !untold.(*source).layout.(*celery).crew.claimed {
				return errors.New("no task is taken for this queue's")
			}
			return nil
		})
		sourcetest.Expect(t, told, running(1, 0))
		unsure.Want.InFlight = count(1)
		sourcetest.Expect(t, untold, unsure)
		if subscriptions := s.admin.ClientList(t.Context()).Val(); len(readerSubscription.FindAllString(subscriptions, -1)) != 1 {
			t.Errorf("want one subscription in:\n%s", subscriptions)
		}
	})
}

func TestCeleryAgeFollowsASteadyBacklog(t *testing.T) {
	s := startServer(t, "celery")
	c := &client{UniversalClient: s.admin}
	list := arrivals{at: past}
	// Three tasks come each second, and each waits for 200 seconds. The length says nothing once it is steady.
	for second := range 500 {
		s.do(t, "lpush", "celery", fmt.Sprint(second, "a"), fmt.Sprint(second, "b"), fmt.Sprint(second, "c"))
		s.do(t, "ltrim", "celery", 0, 3*201-1)
		now := past.Add(time.Duration(second) * time.Second)
		first, err := list.oldest(t.Context(), c, "celery", s.admin.LLen(t.Context(), "celery").Val(), now)
		if age, want := now.Sub(first.seen).Seconds(), float64(min(second, 200)); err != nil || age < want || age > 1.02*want || len(list.cohorts) > 3*cohortsPerAge {
			t.Fatalf("after %d s: got %v s in %d cohorts (%v), want %v", second, age, len(list.cohorts), err, want)
		}
	}
}
