package redis

import (
	"fmt"
	"testing"

	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/scaler"
)

func TestStream(t *testing.T) {
	s := startServer(t, "stream")
	// Entry n is added n minutes after past. Each test makes entry 0 the oldest that waits.
	id := func(n int) string { return fmt.Sprintf("%d-0", past.UnixMilli()+int64(n)*60_000) }
	add := func(t *testing.T, key string, from, to int) {
		for n := from; n <= to; n++ {
			s.do(t, "xadd", key, id(n), "job", n)
		}
	}
	group := func(t *testing.T, key, start string) scaler.Source {
		s.do(t, "xgroup", "create", key, "workers", start, "mkstream")
		return s.open(t, Config{Queue: key, Group: "workers"})
	}
	take := func(t *testing.T, key string, n int) {
		s.do(t, "xreadgroup", "group", "workers", "worker", "count", n, "streams", key, ">")
	}
	sinceEntry0 := sourcetest.At(past)

	group(t, "empty", "$")
	group(t, "loaded", "0")
	add(t, "loaded", -5, 6)
	take(t, "loaded", 5)
	s.do(t, "xack", "loaded", "workers", id(-5), id(-4), id(-3))
	s.keepsContract(t, Config{Group: "workers"},
		sourcetest.Case{Queue: "empty", Want: scaler.Queue{InFlight: count(0), Prefetched: count(0), OldestAgeSeconds: new(0.0), EnqueuedTotal: count(0), CompletedTotal: count(0)}},
		sourcetest.Case{Queue: "loaded", Want: scaler.Queue{Ready: 7, InFlight: count(2), OldestAgeEstimated: true, EnqueuedTotal: count(12), CompletedTotal: count(3)}, Oldest: sinceEntry0})

	t.Run("a missing group", func(t *testing.T) {
		sourcetest.ExpectError(t, s.open(t, Config{Queue: "loaded", Group: "worker"}), `no group "worker"`, `did you mean "workers"`)
	})

	t.Run("a group created at the end wakes for the next entry", func(t *testing.T) {
		add(t, "wake", -3, -1)
		source := group(t, "wake", "$")
		sourcetest.Expect(t, source, sourcetest.Case{Want: scaler.Queue{InFlight: count(0), Prefetched: count(0), OldestAgeSeconds: new(0.0), EnqueuedTotal: count(3)}})
		add(t, "wake", 0, 0)
		sourcetest.Expect(t, source, sourcetest.Case{Want: scaler.Queue{Ready: 1, InFlight: count(0), Prefetched: count(0), EnqueuedTotal: count(4)}, Oldest: sinceEntry0})
		sourcetest.ExpectAdvice(t, source, "no lag")
	})

	t.Run("a group created partway", func(t *testing.T) {
		add(t, "partway", -4, 2)
		sourcetest.Expect(t, group(t, "partway", id(-1)), sourcetest.Case{Want: scaler.Queue{Ready: 3, InFlight: count(0), Prefetched: count(0), EnqueuedTotal: count(7)}, Oldest: sinceEntry0})
	})

	t.Run("an entry deleted unread", func(t *testing.T) {
		source := group(t, "deleted", "0")
		add(t, "deleted", -1, 4)
		take(t, "deleted", 1)
		s.do(t, "xdel", "deleted", id(2))
		sourcetest.Expect(t, source, sourcetest.Case{Want: scaler.Queue{Ready: 4, InFlight: count(1), Prefetched: count(0), EnqueuedTotal: count(6), CompletedTotal: count(0)}, Oldest: sinceEntry0})
	})

	t.Run("entries trimmed unread", func(t *testing.T) {
		source := group(t, "trimmed", "0")
		add(t, "trimmed", -7, 2)
		take(t, "trimmed", 2)
		s.do(t, "xtrim", "trimmed", "maxlen", 3)
		sourcetest.Expect(t, source, sourcetest.Case{Want: scaler.Queue{Ready: 3, InFlight: count(1), Prefetched: count(0), EnqueuedTotal: count(10), CompletedTotal: count(0)}, Oldest: sinceEntry0})
	})

	t.Run("a group that overflowed once and has caught up", func(t *testing.T) {
		watching := group(t, "capped", "0")
		send := func(n int) { s.repeat(t, n, "redis.call('xadd', 'capped', 'maxlen', 500, '*', 'job', i)") }
		expect := func(want int64) {
			t.Helper()
			for _, source := range []scaler.Source{watching, s.open(t, Config{Queue: "capped", Group: "workers"})} {
				if got := read(t, source).Ready; got != want {
					t.Fatalf("got %d ready, want %d", got, want)
				}
			}
		}
		send(10)
		take(t, "capped", 10)
		expect(0)
		send(2000)
		take(t, "capped", 500)
		send(1)
		expect(1)
		send(30)
		take(t, "capped", 11)
		expect(20)
		send(2000)
		expect(500)
	})

	t.Run("a trimmed stream whose lag is true is counted only once", func(t *testing.T) {
		source := group(t, "tidy", "0")
		s.repeat(t, 3000, "redis.call('xadd', 'tidy', '*', 'job', i)")
		s.do(t, "xreadgroup", "group", "workers", "worker", "count", 1000, "noack", "streams", "tidy", ">")
		s.do(t, "xtrim", "tidy", "maxlen", 2500)
		read(t, source)
		if queue, spent := s.poll(t, source); queue.Ready != 2000 || spent.bytes > 1000 {
			t.Errorf("got %d ready for %+v", queue.Ready, spent)
		}
	})

	t.Run("a dead consumer's entries keep one worker", func(t *testing.T) {
		source := group(t, "dead", "0")
		expect := func(source scaler.Source, want int64) {
			t.Helper()
			if got := *read(t, source).InFlight; got != want {
				t.Errorf("got %d in flight, want %d", got, want)
			}
		}
		add(t, "dead", -40, -1)
		take(t, "dead", 40)
		expect(source, 40)
		s.do(t, "xtrim", "dead", "maxlen", 0)
		expect(source, 1)

		add(t, "dead", 0, 299)
		take(t, "dead", 300)
		expect(source, 301)
		for n := range 295 {
			s.do(t, "xclaim", "dead", "workers", "worker", 0, id(n), "idle", 2*defaultAbandonedAfter.Milliseconds())
		}
		expect(source, 6)
		expect(s.open(t, Config{Queue: "dead", Group: "workers", AbandonedAfter: 3 * defaultAbandonedAfter}), 301)

		s.allow(t, "-xpending")
		expect(source, 340)
		sourcetest.ExpectAdvice(t, source, "abandoned")
	})

	t.Run("ids that are no times leave the age unknown", func(t *testing.T) {
		for _, custom := range []string{"7-0", "1234567890123456789-0"} {
			source := group(t, custom, "0")
			s.do(t, "xadd", custom, custom, "job", 1)
			sourcetest.Expect(t, source, sourcetest.Case{Want: scaler.Queue{Ready: 1, InFlight: count(0), Prefetched: count(0), EnqueuedTotal: count(1), CompletedTotal: count(0)}})
		}
	})

	t.Run("huge entries", func(t *testing.T) {
		source := group(t, "huge", "0")
		s.do(t, "xadd", "huge", "*", "job", hugeText)
		sourcetest.Expect(t, source, sourcetest.Case{Want: scaler.Queue{Ready: 1, InFlight: count(0), Prefetched: count(0), CompletedTotal: count(0)}})

		// With no lag either, the length is the only figure that cannot be too low.
		s.do(t, "xadd", "huge", "*", "job", hugeText)
		s.do(t, "xgroup", "setid", "huge", "workers", "$")
		s.do(t, "xadd", "huge", "*", "job", hugeText)
		sourcetest.Expect(t, source, sourcetest.Case{Want: scaler.Queue{Ready: 3, InFlight: count(0), Prefetched: count(0)}})
	})

	t.Run("a long backlog with no lag is counted over several polls", func(t *testing.T) {
		add(t, "long", 0, 1)
		source := group(t, "long", "$")
		s.repeat(t, 25_500, "redis.call('xadd', 'long', '*', 'job', i)")
		expectPolls := func(want ...int64) {
			t.Helper()
			for _, ready := range want {
				if got := read(t, source).Ready; got != ready {
					t.Fatalf("got %d ready, want the run %d", got, want)
				}
			}
		}
		expectPolls(10_000, 20_000, 25_500, 25_500)
		take(t, "long", 12_345)
		expectPolls(13_155)
		s.do(t, "xgroup", "setid", "long", "workers", id(1))
		expectPolls(10_000, 20_000, 25_500)
		s.do(t, "xtrim", "long", "maxlen", 1500)
		expectPolls(1500)
	})
}
