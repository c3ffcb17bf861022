package nats

import (
	"fmt"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/scaler"
)

func TestContract(t *testing.T) {
	b := startBroker(t)
	b.consumer(t, "idle", jetstream.ConsumerConfig{})
	workers := b.consumer(t, "documents", jetstream.ConsumerConfig{FilterSubject: "documents.pdf"})
	b.publish(t, "documents.pdf", 3)
	b.publish(t, "documents.other", 7)
	oldest := b.publish(t, "documents.pdf", 5)
	// Acknowledging the last one leaves the ack floor at 0.
	check(t, take(t, workers, 3)[2].DoubleAck(t.Context()))

	sourcetest.Run(t, sourcetest.Fixture{
		Addr:         b.Addr,
		EndlessStart: "INFO ",
		// TestAConsumerIsReadBesideOthersThatHang does without the proxy.
		SkipNeighbours: true,
		Password:       password,
		Connect: func(addr, password string) sourcetest.Opener {
			connector := new(Connector)
			return func(stream string) (scaler.Source, error) {
				return connector.Open(Config{URL: "nats://reader:" + password + "@" + addr, Stream: stream, Consumer: "workers"})
			}
		},
		Empty:   sourcetest.Case{Queue: "idle", Want: counts(0, 0, 0)},
		Loaded:  sourcetest.Case{Queue: "documents", Want: counts(5, 2, 1), Oldest: oldest},
		Missing: "typo",
		Snapshot: func(t *testing.T) string {
			stream, err := b.admin.Stream(t.Context(), "documents")
			check(t, err)
			info, err := workers.Info(t.Context())
			check(t, err)
			return fmt.Sprintf("%+v %+v %+v %d %d", stream.CachedInfo().State, info.Delivered, info.AckFloor, info.NumPending, info.NumRedelivered)
		},
	})
}

func TestConsumers(t *testing.T) {
	b := startBroker(t)
	expect := func(t *testing.T, stream string, want scaler.Queue) {
		t.Helper()
		sourcetest.Expect(t, b.open(t, Config{Stream: stream}), sourcetest.Case{Want: want})
	}

	t.Run("missing consumer", func(t *testing.T) {
		b.stream(t, jetstream.StreamConfig{Name: "bare"})
		sourcetest.ExpectError(t, b.open(t, Config{Stream: "bare"}), `no consumer "workers"`)
	})

	t.Run("a message awaiting redelivery stays in flight", func(t *testing.T) {
		workers := b.consumer(t, "retried", jetstream.ConsumerConfig{AckWait: time.Millisecond})
		b.publish(t, "retried.a", 1)
		take(t, workers, 1)
		expect(t, "retried", counts(0, 1, 0))
		// The second delivery shows that the first had timed out. It counts once in each total.
		check(t, take(t, workers, 1)[0].NakWithDelay(time.Hour))
		expect(t, "retried", counts(0, 1, 1))
	})

	t.Run("a message past max_deliver is no backlog", func(t *testing.T) {
		stream := b.stream(t, jetstream.StreamConfig{Name: "poisoned", Retention: jetstream.WorkQueuePolicy})
		workers := addWorkers(t, stream, jetstream.ConsumerConfig{MaxDeliver: 1})
		b.publish(t, "poisoned.a", 1)
		check(t, take(t, workers, 1)[0].Nak())
		// The server drops it from the consumer when it would next be delivered.
		_, _ = workers.Next(jetstream.FetchMaxWait(100 * time.Millisecond))
		expect(t, "poisoned", counts(0, 0, 1))
		if info, err := stream.Info(t.Context()); err != nil || info.State.Msgs != 1 {
			t.Errorf("the stream should still hold it: %+v, %v", info, err)
		}
	})

	t.Run("age skips gaps and other subjects", func(t *testing.T) {
		stream := b.stream(t, jetstream.StreamConfig{Name: "mixed"})
		b.publish(t, "mixed.mine", 1)
		b.publish(t, "mixed.other", 1)
		addWorkers(t, stream, jetstream.ConsumerConfig{FilterSubject: "mixed.mine"})
		b.publish(t, "mixed.mine", 2)
		check(t, stream.DeleteMsg(t.Context(), 1))
		expectHead(t, b.open(t, Config{Stream: "mixed"}), stream, 3)
	})

	t.Run("age is the oldest over several filters", func(t *testing.T) {
		b.needs(t, 10)
		stream := b.stream(t, jetstream.StreamConfig{Name: "several"})
		addWorkers(t, stream, jetstream.ConsumerConfig{FilterSubjects: []string{"several.none", "several.new", "several.old"}})
		for _, subject := range []string{"other", "old", "new"} {
			b.publish(t, "several."+subject, 1)
		}
		expectHead(t, b.open(t, Config{Stream: "several"}), stream, 2)
	})

	t.Run("paused", func(t *testing.T) {
		b.needs(t, 11)
		b.consumer(t, "paused", jetstream.ConsumerConfig{PauseUntil: new(time.Now().Add(time.Hour))})
		want := counts(0, 0, 0)
		want.Paused = true
		expect(t, "paused", want)
	})

	t.Run("max_ack_pending caps the workers", func(t *testing.T) {
		for stream, limit := range map[string]*int{"serial": new(1), "unlimited": nil} {
			config, want := jetstream.ConsumerConfig{MaxAckPending: -1}, counts(0, 0, 0)
			if want.MaxWorkers = limit; limit != nil {
				config.MaxAckPending = *limit
			}
			b.consumer(t, stream, config)
			expect(t, stream, want)
			sourcetest.ExpectAdvice(t, b.open(t, Config{Stream: stream}))
		}
	})

	t.Run("without acknowledgements in flight is unknown", func(t *testing.T) {
		b.consumer(t, "unacked", jetstream.ConsumerConfig{AckPolicy: jetstream.AckNonePolicy})
		expect(t, "unacked", scaler.Queue{OldestAgeSeconds: new(0.0), EnqueuedTotal: new(int64(0))})
		sourcetest.ExpectAdvice(t, b.open(t, Config{Stream: "unacked"}), "ack_policy")
	})

	t.Run("advice", func(t *testing.T) {
		b.consumer(t, "fleeting", jetstream.ConsumerConfig{InactiveThreshold: time.Hour})
		sourcetest.ExpectAdvice(t, b.open(t, Config{Stream: "fleeting"}), "after 1h", "inactive_threshold")

		b.consumer(t, "latest", jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverLastPerSubjectPolicy, FilterSubject: "latest.*"})
		b.publish(t, "latest.a", 1)
		expect(t, "latest", counts(1, 0, 0))
		sourcetest.ExpectAdvice(t, b.open(t, Config{Stream: "latest"}), "last_per_subject")

		_, err := b.stream(t, jetstream.StreamConfig{Name: "pushed"}).CreatePushConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "workers", DeliverSubject: "out"})
		check(t, err)
		sourcetest.ExpectAdvice(t, b.open(t, Config{Stream: "pushed"}), "deliver_group")
	})
}

// expectHead requires the age to be taken from the message with this sequence.
func expectHead(t *testing.T, opened scaler.Source, stream jetstream.Stream, sequence uint64) {
	t.Helper()
	want, err := stream.GetMsg(t.Context(), sequence)
	check(t, err)
	_, err = opened.Read(t.Context())
	check(t, err)
	s := opened.(*source)
	l, _ := s.login()
	c, _ := s.held.Get(&s.connector.clients, l, newClient)
	if got, err := s.firstWaiting(t.Context(), c, s.last); err != nil || !got.Equal(want.Time) {
		t.Errorf("got %v and error %v, want %v", got, err, want.Time)
	}
}

// Debian's server is too old to give these fields, so a subscriber answers as NATS 2.12 does.
func TestNewerReplies(t *testing.T) {
	b := startBroker(t)
	answer := func(subject string, reply func(request string) string) {
		_, err := b.admin.Conn().Subscribe("$JS.newer.API."+subject, func(m *natsgo.Msg) { _ = m.Respond([]byte(reply(string(m.Data)))) })
		check(t, err)
		check(t, b.admin.Conn().Flush())
	}
	answer("CONSUMER.INFO.documents.workers", func(string) string {
		return `{"config": {"ack_policy": "explicit", "max_ack_pending": 1000, "filter_subjects": ["none", "old", "new"]},
			"delivered": {"consumer_seq": 0, "stream_seq": 6}, "num_pending": 2, "paused": true, "ts": "2020-01-01T00:10:00Z"}`
	})
	answer("STREAM.MSG.GET.documents", func(request string) string {
		return map[string]string{
			`{"seq":7,"next_by_subj":"none"}`: `{"error": {"code": 404, "err_code": 10037, "description": "no message found"}}`,
			`{"seq":7,"next_by_subj":"old"}`:  `{"message": {"time": "2020-01-01T00:00:00Z"}}`,
			`{"seq":7,"next_by_subj":"new"}`:  `{"message": {"time": "2020-01-01T00:05:00Z"}}`,
		}[request]
	})
	answer("CONSUMER.INFO.hollow.workers", func(string) string { return `{}` })
	open := func(domain, stream string) scaler.Source {
		return testkit.Open(t, new(Connector).Open, Config{URL: b.URL, Username: "admin", Password: "admin", Domain: domain, Stream: stream, Consumer: "workers"})
	}

	want := counts(2, 0, 0)
	want.Paused, want.OldestAgeSeconds = true, new(600.0)
	sourcetest.Expect(t, open("newer", "documents"), sourcetest.Case{Want: want})
	sourcetest.ExpectError(t, open("newer", "hollow"), "not JetStream's")
	sourcetest.ExpectError(t, open("elsewhere", "documents"), "check domain")
}

func BenchmarkMillionWaiting(b *testing.B) {
	const million, batch = 1_000_000, 1000
	server := startBroker(b)
	for _, storage := range []jetstream.StorageType{jetstream.FileStorage, jetstream.MemoryStorage} {
		name := storage.String()
		addWorkers(b, server.stream(b, jetstream.StreamConfig{Name: name, Storage: storage}), jetstream.ConsumerConfig{})
		oldest := sourcetest.During(func() {
			for range million / batch {
				for range batch - 1 {
					check(b, server.admin.Conn().Publish(name+".a", nil))
				}
				server.publish(b, name+".a", 1)
			}
		})
		source := server.open(b, Config{Stream: name})
		sourcetest.Expect(b, source, sourcetest.Case{Want: counts(million, 0, 0), Oldest: oldest})
		b.Run(name, func(b *testing.B) { sourcetest.Benchmark(b, source) })
		b.Run(name+" without peek", func(b *testing.B) { sourcetest.Benchmark(b, server.open(b, Config{Stream: name, Peek: new(false)})) })
	}
}
