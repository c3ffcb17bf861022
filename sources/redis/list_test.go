package redis

import (
	"fmt"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/scaler"
)

func TestList(t *testing.T) {
	s := startServer(t, "list")
	s.do(t, "rpush", "loaded", "a", "b", "c")
	s.keepsContract(t, Config{}, sourcetest.Case{Queue: "empty"}, sourcetest.Case{Queue: "loaded", Want: scaler.Queue{Ready: 3}})

	t.Run("a poll is one command", func(t *testing.T) {
		source := s.open(t, Config{Queue: "loaded"})
		sourcetest.ExpectAdvice(t, source)
		if _, spent := s.poll(t, source); spent.commands != 1 {
			t.Errorf("a poll took %d commands", spent.commands)
		}
	})

	t.Run("a processing list is in flight", func(t *testing.T) {
		s.do(t, "lpush", "moving", "a", "b", "c")
		s.do(t, "lmove", "moving", "moving:held", "right", "left")
		s.allow(t, "%R~moving:held")
		source := s.open(t, Config{Queue: "moving", ProcessingList: "moving:held"})
		sourcetest.Expect(t, source, sourcetest.Case{Want: scaler.Queue{Ready: 2, InFlight: count(1)}})
	})

	t.Run("messages left in a processing list keep one worker", func(t *testing.T) {
		s.allow(t, "%R~moving:held")
		s.do(t, "lpush", "moving:held", "d", "e", "f")
		source := s.open(t, Config{Queue: "moving", ProcessingList: "moving:held", AbandonedAfter: time.Nanosecond})
		first, second := *read(t, source).InFlight, *read(t, source).InFlight
		s.do(t, "lpush", "moving:held", "g", "h")
		if third := *read(t, source).InFlight; first != 4 || second != 1 || third != 2 {
			t.Errorf("got %d, %d and %d in flight, want 4, 1 and 2", first, second, third)
		}
	})

	dated := func(t *testing.T, push string, messages ...string) scaler.Source {
		s.do(t, "del", "dated")
		for _, message := range messages {
			s.do(t, push, "dated", message)
		}
		return s.open(t, Config{Queue: "dated", TimestampField: "meta.sent"})
	}
	sentAt := func(moment time.Time) string { return fmt.Sprintf(`{"meta":{"sent":%d}}`, moment.UnixMilli()) }

	t.Run("the age is the older end's", func(t *testing.T) {
		for _, push := range []string{"lpush", "rpush"} {
			source := dated(t, push, sentAt(past), sentAt(time.Now()))
			sourcetest.Expect(t, source, sourcetest.Case{Want: scaler.Queue{Ready: 2}, Oldest: sourcetest.At(past)})
		}
	})

	t.Run("a producer's fast clock gives age 0", func(t *testing.T) {
		source := dated(t, "rpush", sentAt(time.Now().Add(time.Hour)))
		sourcetest.Expect(t, source, sourcetest.Case{Want: scaler.Queue{Ready: 1, OldestAgeSeconds: new(0.0)}})
	})

	t.Run("a message with no time leaves the age unknown", func(t *testing.T) {
		source := dated(t, "rpush", "not JSON", sentAt(time.Now()))
		sourcetest.Expect(t, source, sourcetest.Case{Want: scaler.Queue{Ready: 2}})
		sourcetest.ExpectAdvice(t, source, "timestamp_field")
	})

	t.Run("a huge message is fetched once, not on every poll", func(t *testing.T) {
		source := dated(t, "rpush", hugeText)
		sourcetest.Expect(t, source, sourcetest.Case{Want: scaler.Queue{Ready: 1}})
		if _, spent := s.poll(t, source); spent.bytes > 1000 {
			t.Errorf("the next poll fetched %d bytes", spent.bytes)
		}
	})

	t.Run("a user who may not ask the time", func(t *testing.T) {
		s.allow(t, "-time")
		defer s.allow(t, "+time")
		sourcetest.Expect(t, dated(t, "rpush", sentAt(past)), sourcetest.Case{Want: scaler.Queue{Ready: 1}, Oldest: sourcetest.At(past)})
	})

	t.Run("a key of another type", func(t *testing.T) {
		s.do(t, "xadd", "events", "*", "a", "b")
		sourcetest.ExpectError(t, s.open(t, Config{Queue: "events"}), "WRONGTYPE", `is a stream: set layout = "stream"`)
	})
}

func BenchmarkListPoll(b *testing.B) {
	s := startServer(b, "list")
	s.do(b, "rpush", "jobs", "a")
	sourcetest.Benchmark(b, s.open(b, Config{Queue: "jobs"}))
}
