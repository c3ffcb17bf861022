package kafka

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/scaler"
)

const hour = time.Hour

func TestContract(t *testing.T) {
	c := startCluster(t, 1)
	c.topic(t, "idle", 2)
	c.topic(t, "documents", 3)
	written := produce(t, c.admin, "documents", 0, 5*hour, 4*hour, 3*hour, hour, hour)
	produce(t, c.admin, "documents", 1, 2*hour, hour)
	c.commit(t, "documents", 0, 2)
	c.commit(t, "documents", 1, 0)

	sourcetest.Run(t, sourcetest.Fixture{
		Proxy: c.proxies[0],
		// A broker answers a connection's requests in order, and holds none of these back for one group or topic.
		SkipNeighbours: true,
		EndlessStart:   "\x7f\x00\x00\x00",
		Password:       password,
		Connect: func(addr, password string) sourcetest.Opener {
			connector := new(Connector)
			return func(topic string) (scaler.Source, error) {
				return connector.Open(Config{Brokers: []string{addr}, Topics: []string{topic}, Group: group, SASL: saslPlain, Username: "reader", Password: password})
			}
		},
		Empty:   sourcetest.Case{Queue: "idle", Want: lagging(0, 0, 2)},
		Loaded:  sourcetest.Case{Queue: "documents", Want: lagging(5, 7, 3), Oldest: written[2]},
		Missing: "typo",
		Snapshot: func(t *testing.T) string {
			admin := kadm.NewClient(c.admin)
			commits, err := admin.FetchOffsets(t.Context(), group)
			check(t, err)
			ends, err := admin.ListEndOffsets(t.Context(), "documents")
			check(t, err)
			groups, err := admin.ListGroups(t.Context())
			check(t, err)
			return fmt.Sprint(commits, ends, groups)
		},
	})
	if c.TopicInfo("typo") != nil {
		t.Error("polling a missing topic created it")
	}
}

func TestLag(t *testing.T) {
	c := startCluster(t, 3)

	t.Run("a new group that starts at the earliest record has the whole log waiting", func(t *testing.T) {
		c.topic(t, "fresh", 1)
		written := produce(t, c.admin, "fresh", 0, 2*hour, hour)
		source := c.open(t, "fresh", Config{})
		sourcetest.Expect(t, source, sourcetest.Case{Want: lagging(2, 2, 1), Oldest: written[0]})
		sourcetest.ExpectAdvice(t, source, `no commit in topic "fresh"`)
	})

	t.Run("by default a log with no commit wakes one worker, and no more", func(t *testing.T) {
		c.topic(t, "unread", 4)
		source := testkit.Open(t, new(Connector).Open, Config{
			Brokers: c.ListenAddrs(), Topics: []string{"unread"}, Group: group, SASL: saslPlain, Username: "reader", Password: password,
		})
		sourcetest.Expect(t, source, sourcetest.Case{Want: lagging(0, 0, 4)})

		written := produce(t, c.admin, "unread", 0, 3*hour, 2*hour, hour)
		produce(t, c.admin, "unread", 1, slices.Repeat([]time.Duration{9 * hour}, 500)...)
		produce(t, c.admin, "unread", 2, slices.Repeat([]time.Duration{9 * hour}, 500)...)
		want := lagging(0, 1003, 4)
		want.Ready = 1
		sourcetest.Expect(t, source, sourcetest.Case{Want: want})

		c.commit(t, "unread", 0, 1)
		sourcetest.Expect(t, source, sourcetest.Case{Want: lagging(2, 1003, 4), Oldest: written[1]})
		sourcetest.ExpectAdvice(t, source, `topic "unread", partitions 1 and 2, so`, "offset_reset")

		c.commit(t, "unread", 1, 500)
		c.commit(t, "unread", 2, 500)
		sourcetest.ExpectAdvice(t, source)
	})

	t.Run("starting from the latest keeps one worker until it commits", func(t *testing.T) {
		c.topic(t, "latest", 1)
		produce(t, c.admin, "latest", 0, hour, hour, hour)
		source, want := c.open(t, "latest", Config{OffsetReset: resetLatest}), lagging(0, 3, 1)
		want.Ready = 1
		sourcetest.Expect(t, source, sourcetest.Case{Want: want})
		c.commit(t, "latest", 0, 3)
		sourcetest.Expect(t, source, sourcetest.Case{Want: lagging(0, 3, 1)})
		sourcetest.ExpectAdvice(t, source)
	})

	t.Run("deleted records are not waiting", func(t *testing.T) {
		c.topic(t, "trimmed", 1)
		written := produce(t, c.admin, "trimmed", 0, 5*hour, 4*hour, 3*hour, 2*hour, hour)
		c.commit(t, "trimmed", 0, 1)
		source := c.open(t, "trimmed", Config{})
		sourcetest.Expect(t, source, sourcetest.Case{Want: lagging(4, 5, 1), Oldest: written[1]})
		check(t, c.DeleteRecords("trimmed", 0, 3))
		sourcetest.Expect(t, source, sourcetest.Case{Want: lagging(2, 5, 1), Oldest: written[3]})
	})

	t.Run("a commit beyond the end keeps one worker", func(t *testing.T) {
		c.topic(t, "remade", 1)
		c.commit(t, "remade", 0, 50)
		source := c.open(t, "remade", Config{})
		sourcetest.Expect(t, source, sourcetest.Case{Want: lagging(0, 0, 1)})
		produce(t, c.admin, "remade", 0, hour, hour)
		want := lagging(0, 2, 1)
		want.Ready = 1
		sourcetest.Expect(t, source, sourcetest.Case{Want: want})
		sourcetest.ExpectAdvice(t, source, `beyond the end of partition 0 of topic "remade"`)
	})

	t.Run("topics add up, and follow their leaders", func(t *testing.T) {
		c.topic(t, "left", 4)
		c.topic(t, "right", 2)
		produce(t, c.admin, "left", 3, hour)
		written := produce(t, c.admin, "right", 1, 3*hour, 2*hour)
		source := c.open(t, "left", Config{Topics: []string{"right"}})
		sourcetest.Expect(t, source, sourcetest.Case{Want: lagging(3, 3, 6), Oldest: written[0]})
		c.commit(t, "right", 1, 1)
		check(t, c.MoveTopicPartition("right", 1, (c.LeaderFor("right", 1)+1)%3))
		sourcetest.Expect(t, source, sourcetest.Case{Want: lagging(2, 3, 6), Oldest: written[1]})
	})

	t.Run("a partition that fails is not zero", func(t *testing.T) {
		c.topic(t, "offline", 2)
		defer c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Topic: "offline", Partitions: []int32{1}, Err: kerr.KafkaStorageError, Count: -1}).Remove()
		sourcetest.ExpectError(t, c.open(t, "offline", Config{}), `partition 1 of topic "offline"`)
	})
}

func TestTransactions(t *testing.T) {
	c := startCluster(t, 1)
	c.topic(t, "payments", 1)
	producer := c.client(t, kgo.TransactionalID("payments"), kgo.TransactionTimeout(10*time.Minute))
	begin := func(ages ...time.Duration) sourcetest.Span {
		check(t, producer.BeginTransaction())
		return produce(t, producer, "payments", 0, ages...)[0]
	}
	all, committed := c.open(t, "payments", Config{}), c.open(t, "payments", Config{ReadCommitted: true})

	written := begin(hour, hour, hour)
	sourcetest.Expect(t, all, sourcetest.Case{Want: lagging(3, 3, 1), Oldest: written})
	sourcetest.Expect(t, committed, sourcetest.Case{Want: lagging(0, 0, 1)})

	// Drained, the partition still ends with the transaction's marker.
	check(t, producer.EndTransaction(t.Context(), kgo.TryCommit))
	c.commit(t, "payments", 0, 3)
	sourcetest.Expect(t, all, sourcetest.Case{Want: lagging(0, 4, 1)})
	sourcetest.Expect(t, committed, sourcetest.Case{Want: lagging(0, 4, 1)})
	sourcetest.Expect(t, c.open(t, "payments", Config{Peek: new(false)}), sourcetest.Case{Want: lagging(1, 4, 1)})
	sourcetest.Expect(t, c.open(t, "payments", Config{Peek: new(false), LagTolerance: 1}), sourcetest.Case{Want: lagging(0, 4, 1)})

	begin(hour, hour)
	check(t, producer.EndTransaction(t.Context(), kgo.TryAbort))
	sourcetest.Expect(t, committed, sourcetest.Case{Want: lagging(0, 7, 1)})

	// A record that a peek has seen is never hidden by the tolerance.
	one := sourcetest.Case{Want: lagging(1, 8, 1), Oldest: produce(t, c.admin, "payments", 0, 2*hour)[0]}
	sourcetest.Expect(t, committed, one)
	sourcetest.Expect(t, c.open(t, "payments", Config{ReadCommitted: true, LagTolerance: 1}), one)
}

func (c *cluster) countFetches() *atomic.Int64 {
	fetches := new(atomic.Int64)
	c.ControlKey(int16(kmsg.Fetch), func(kmsg.Request) (kmsg.Response, error, bool) {
		fetches.Add(1)
		return nil, nil, false
	})
	return fetches
}

func TestPeeksAreRationed(t *testing.T) {
	const partitions = 2*maxPeeksPerPoll + 1
	c := startCluster(t, 1)
	c.topic(t, "wide", partitions)
	var oldest sourcetest.Span
	for partition := range int32(partitions) {
		oldest = produce(t, c.admin, "wide", partition, time.Duration(partition+1)*hour)[0]
	}
	fetches, source := c.countFetches(), c.open(t, "wide", Config{})

	queue, err := source.Read(t.Context())
	if err != nil || queue.Ready != partitions || !queue.OldestAgeEstimated || fetches.Load() != maxPeeksPerPoll {
		t.Errorf("the first poll made %d fetches and gave %+v, %v", fetches.Load(), queue, err)
	}
	for range 3 {
		sourcetest.Expect(t, source, sourcetest.Case{Want: lagging(partitions, partitions, partitions), Oldest: oldest})
	}
	if fetches.Load() != partitions {
		t.Errorf("made %d fetches, want one for each of %d partitions", fetches.Load(), partitions)
	}
}

func BenchmarkMillionWaiting(b *testing.B) {
	c := startCluster(b, 1)
	c.topic(b, "documents", 8)
	for batch := range int32(1000) {
		produce(b, c.admin, "documents", batch%8, slices.Repeat([]time.Duration{hour}, 1000)...)
	}
	opened := c.open(b, "documents", Config{})
	sourcetest.Benchmark(b, forgetful{opened.(*source)})
}

// A forgetful source peeks on every poll, as when every commit has moved.
type forgetful struct{ *source }

func (f forgetful) Read(ctx context.Context) (scaler.Queue, error) {
	clear(f.peeker.heads)
	return f.source.Read(ctx)
}
