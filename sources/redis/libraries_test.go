package redis

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

// python returns Debian's interpreter, which is the one that sees Debian's packages.
func python(t *testing.T, library string) string {
	testserver.Find(t, "/usr/lib/python3/dist-packages/"+library)
	return testserver.Find(t, "/usr/bin/python3")
}

// jobs is a queue that knows these three counts and whose oldest job dates from past.
func jobs(queue string, ready, inFlight, delayed int64) sourcetest.Case {
	want := sourcetest.Case{Queue: queue, Want: scaler.Queue{Ready: ready, InFlight: &inFlight, Prefetched: count(0), Delayed: &delayed}}
	if ready == 0 {
		want.Want.OldestAgeSeconds = new(0.0)
	} else {
		want.Oldest = sourcetest.At(past)
	}
	return want
}

func ageless(c sourcetest.Case) sourcetest.Case {
	c.Oldest, c.Want.OldestAgeSeconds = sourcetest.Span{}, nil
	return c
}

func paused(c sourcetest.Case) sourcetest.Case {
	c.Want.Paused = true
	return c
}

func enqueued(total int64, c sourcetest.Case) sourcetest.Case {
	c.Want.EnqueuedTotal = &total
	return c
}

func completed(total int64, c sourcetest.Case) sourcetest.Case {
	c.Want.CompletedTotal = &total
	return c
}

func TestSidekiq(t *testing.T) {
	testserver.Find(t, "/usr/bin/sidekiq")
	s := startServer(t, "sidekiq")
	s.load(t, "/usr/bin/ruby", "testdata/load_sidekiq.rb", s.URL, pastSeconds)
	s.keepsContract(t, Config{}, jobs("empty", 0, 0, 0), jobs("loaded", 7, 2, 4))

	t.Run("overdue jobs are ready in their own queue", func(t *testing.T) { s.expect(t, jobs("overdue", 2, 0, 0)) })
	t.Run("huge jobs leave only the age unknown", func(t *testing.T) { s.expect(t, ageless(jobs("huge", 2, 0, 0))) })
	t.Run("the heartbeat's delay is explained", func(t *testing.T) {
		sourcetest.ExpectAdvice(t, s.open(t, Config{Queue: "loaded"}), "heartbeat")
	})

	t.Run("a queue that a process serves is not doubted", func(t *testing.T) {
		s.do(t, "rename", "queue:loaded", "queue:aside")
		defer s.do(t, "rename", "queue:aside", "queue:loaded")
		s.do(t, "sadd", "processes", "host:1:quiet")
		s.do(t, "hset", "host:1:quiet", "busy", 0, "info", `{"queues":["quiet"]}`)
		for _, queue := range []string{"loaded", "quiet"} {
			source := s.open(t, Config{Queue: queue})
			read(t, source)
			if advice := fmt.Sprint(source.(scaler.Advisor).Advise(t.Context())); strings.Contains(advice, "does not exist") {
				t.Errorf("%s: got %s", queue, advice)
			}
		}
	})

	t.Run("a job taken since the last heartbeat is in flight", func(t *testing.T) {
		s.do(t, "sadd", "processes", "host:1:slow")
		s.do(t, "hset", "host:1:slow", "busy", 0, "info", `{"queues":["slow"]}`, "beat", time.Now().Unix()-1)
		s.do(t, "lpush", "queue:slow", "{}")
		source := s.open(t, Config{Queue: "slow"})
		read(t, source)
		s.do(t, "rpop", "queue:slow")
		before := *read(t, source).InFlight
		s.do(t, "hset", "host:1:slow", "beat", time.Now().Unix()+1)
		if after := *read(t, source).InFlight; before != 1 || after != 0 {
			t.Errorf("got %d in flight before the heartbeat and %d after, want 1 and 0", before, after)
		}
	})

	t.Run("version 8 stamps jobs in milliseconds", func(t *testing.T) {
		s.do(t, "lpush", "queue:upgraded", fmt.Sprintf(`{"enqueued_at":%d}`, past.UnixMilli()), fmt.Sprintf(`{"enqueued_at":%d.5}`, time.Now().Unix()))
		s.expect(t, jobs("upgraded", 2, 0, 0))
	})

	t.Run("processes", func(t *testing.T) {
		s.do(t, "sadd", "processes", "host:1:only", "host:2:mixed", "host:3:dead")
		s.do(t, "hset", "host:1:only", "busy", 5, "info", `{"queues":["busy"]}`)
		s.do(t, "hset", "host:2:mixed", "busy", 3, "info", `{"queues":["busy","rest"]}`)
		s.do(t, "hset", "host:2:mixed:work", "a", `{"queue":"busy"}`, "b", `{"queue":"rest"}`, "c", `{"queue":"rest"}`)
		s.expect(t, jobs("busy", 0, 6, 0))

		s.do(t, "hset", "host:2:mixed:work", "c", hugeText)
		s.expect(t, jobs("busy", 0, 8, 0))
	})

	t.Run("a namespace", func(t *testing.T) {
		s.allow(t, "%R~app:*")
		s.do(t, "zadd", "app:retry", past.Unix(), `{"queue":"default"}`)
		sourcetest.Expect(t, s.open(t, Config{Queue: "default", Prefix: "app"}), jobs("", 1, 0, 0))
	})

	t.Run("a large schedule is sampled", func(t *testing.T) {
		s.do(t, "flushall")
		s.repeat(t, 20_000, `redis.call('zadd', 'schedule', `+pastSeconds+` + i/1e5, cjson.encode{queue = i > 15000 and 'late' or 'early', jid = i})`)
		s.repeat(t, maxSampleJobs+1, `redis.call('zadd', 'retry', 9e9, cjson.encode{queue = 'late', jid = i})`)
		queue := read(t, s.open(t, Config{Queue: "late"}))
		if queue.Ready < 3000 || queue.Ready > 7000 || queue.Delayed != nil {
			t.Errorf("got %d ready and delayed %v, want 5,000 give or take a tenth of the set, and unknown", queue.Ready, queue.Delayed)
		}

		unseen := s.open(t, Config{Queue: "unseen"})
		if ready := read(t, unseen).Ready; ready != 1 {
			t.Errorf("with no process to sort the overdue jobs, got %d ready, want 1", ready)
		}
		s.do(t, "sadd", "processes", "host:1:idle")
		s.do(t, "hset", "host:1:idle", "busy", 0)
		if ready := read(t, unseen).Ready; ready != 0 {
			t.Errorf("with a process alive, got %d ready, want 0", ready)
		}
	})
}

func TestRQ(t *testing.T) {
	s := startServer(t, "rq")
	s.load(t, python(t, "rq"), "testdata/load_rq.py", s.URL, pastSeconds)
	s.keepsContract(t, Config{}, jobs("empty", 0, 0, 0), jobs("loaded", 7, 2, 3))

	t.Run("overdue jobs are ready, with a warning", func(t *testing.T) {
		s.expect(t, jobs("overdue", 2, 0, 0))
		sourcetest.ExpectAdvice(t, s.open(t, Config{Queue: "overdue"}), "--with-scheduler")
	})
	t.Run("a job put at the front does not hide the oldest", func(t *testing.T) { s.expect(t, jobs("jumped", 2, 0, 0)) })
	t.Run("a huge job", func(t *testing.T) { s.expect(t, jobs("huge", 1, 0, 0)) })

	t.Run("version 2's intermediate list keeps a worker", func(t *testing.T) {
		s.do(t, "rpush", "rq:queue:two:intermediate", "taken")
		s.expect(t, jobs("two", 0, 1, 0))
	})
	t.Run("a dead worker's jobs keep one worker", func(t *testing.T) { s.expect(t, jobs("abandoned", 0, 1, 0)) })

	t.Run("suspended workers", func(t *testing.T) {
		s.load(t, python(t, "rq"), "-c", "import sys, redis, rq.suspension; rq.suspension.suspend(redis.from_url(sys.argv[1]))", s.URL)
		s.expect(t, paused(jobs("loaded", 7, 2, 3)))
	})
}

func TestBullMQ(t *testing.T) {
	for _, version := range []string{"bullmq5", "bullmq6"} {
		t.Run(version, func(t *testing.T) {
			library := testserver.Find(t, filepath.Join("bullmq", "node_modules", version))
			s := startServer(t, "bullmq")
			s.load(t, testserver.Find(t, "node"), "testdata/bullmq/load.js", library, s.Port(), pastSeconds)
			s.keepsContract(t, Config{}, enqueued(0, jobs("empty", 0, 0, 0)), enqueued(16, completed(4, jobs("loaded", 7, 2, 3))))

			for name, want := range map[string]sourcetest.Case{
				"overdue jobs are ready":               enqueued(2, jobs("overdue", 2, 0, 0)),
				"a paused queue keeps its jobs":        enqueued(3, paused(jobs("paused", 3, 0, 0))),
				"the oldest is of a middle priority":   enqueued(4, jobs("priorities", 4, 0, 0)),
				"too many priorities to look through":  enqueued(12, ageless(jobs("many-priorities", 12, 0, 0))),
				"a delay is not waiting":               enqueued(1, jobs("promoted", 1, 0, 0)),
				"a retry has no age":                   enqueued(1, ageless(jobs("retried", 1, 0, 0))),
				"a flow's parent has no age":           enqueued(1, ageless(jobs("parents", 1, 0, 0))),
				"a dead worker's jobs keep one worker": enqueued(40, jobs("abandoned", 0, 1, 0)),
				"a huge job":                           enqueued(1, jobs("huge", 1, 0, 0)),
			} {
				t.Run(name, func(t *testing.T) { s.expect(t, want) })
			}

			t.Run("a global concurrency caps the workers", func(t *testing.T) {
				want := enqueued(20, jobs("capped", 20, 0, 0))
				want.Want.MaxWorkers = new(3)
				s.expect(t, want)
				sourcetest.ExpectAdvice(t, s.open(t, Config{Queue: "capped"}))
			})

			t.Run("a rate limit gets a warning", func(t *testing.T) {
				sourcetest.ExpectAdvice(t, s.open(t, Config{Queue: "limited"}), "10 jobs in 1s")
				sourcetest.ExpectAdvice(t, s.open(t, Config{Queue: "limited-by-worker"}), "a rate limiter")
			})

			t.Run("a prefix", func(t *testing.T) {
				s.allow(t, "%R~{app}:*")
				sourcetest.Expect(t, s.open(t, Config{Queue: "prefixed", Prefix: "{app}"}), enqueued(2, jobs("", 2, 0, 0)))
			})

			t.Run("an old version's marker is no job", func(t *testing.T) {
				s.do(t, "rpush", "bull:empty:wait", "0:0")
				s.expect(t, enqueued(0, jobs("empty", 0, 0, 0)))
				s.do(t, "rpush", "bull:huge:wait", "0:1700000000000")
				s.expect(t, enqueued(1, jobs("huge", 1, 0, 0)))
			})
		})
	}
}

func TestAsynq(t *testing.T) {
	program := testserver.Find(t, filepath.Join("asynq", "load"))
	s := startServer(t, "asynq")
	written := sourcetest.During(func() { s.load(t, program, s.Addr) })
	recent := func(c sourcetest.Case) sourcetest.Case {
		c.Oldest = sourcetest.Span{From: written.From, To: written.To.Add(time.Second)}
		return c
	}
	expireLeases := func(t *testing.T, at time.Time) {
		for _, id := range s.admin.ZRange(t.Context(), "asynq:{loaded}:lease", 0, -1).Val() {
			s.do(t, "zadd", "asynq:{loaded}:lease", at.Unix(), id)
		}
	}
	// The server has gone, and its leases would run out while the tests do.
	expireLeases(t, time.Now().Add(time.Hour))
	s.keepsContract(t, Config{}, completed(0, jobs("empty", 0, 0, 0)), recent(completed(6, jobs("loaded", 7, 2, 4))))

	for name, want := range map[string]sourcetest.Case{
		"overdue tasks are ready":        recent(jobs("overdue", 2, 0, 0)),
		"a paused queue keeps its tasks": recent(paused(jobs("paused", 2, 0, 0))),
		"a group wakes a worker":         ageless(jobs("grouped", 1, 0, 0)),
		"a huge task":                    recent(jobs("huge", 1, 0, 0)),
	} {
		t.Run(name, func(t *testing.T) { s.expect(t, completed(0, want)) })
	}

	t.Run("the age is the first task's", func(t *testing.T) {
		first := s.admin.LIndex(t.Context(), "asynq:{loaded}:pending", -1).Val()
		s.do(t, "hset", "asynq:{loaded}:t:"+first, "pending_since", past.UnixNano())
		s.expect(t, completed(6, jobs("loaded", 7, 2, 4)))

		t.Run("and a dead server's tasks keep one worker", func(t *testing.T) {
			expireLeases(t, past)
			s.expect(t, completed(6, jobs("loaded", 7, 1, 4)))
		})
	})
}
