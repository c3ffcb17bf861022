package nats

import (
	"fmt"
	"strings"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

const password = "reader-password"

// The reader has the permissions that docs/sources/nats.md gives. Each user after it has less.
const users = `
authorization { users = [
  {user: admin, password: admin}
  {user: reader, password: reader-password, permissions: {
    publish: ["$JS.API.CONSUMER.INFO.*.*", "$JS.API.STREAM.MSG.GET.*"], subscribe: "_INBOX.>"}}
  {user: counter, password: reader-password, permissions: {publish: "$JS.API.CONSUMER.INFO.*.*", subscribe: "_INBOX.>"}}
  {user: confined, password: reader-password, permissions: {publish: "$JS.API.CONSUMER.INFO.*.*", subscribe: "_INBOX_qscaled.>"}}
  {user: mute, password: reader-password, permissions: {publish: "nothing", subscribe: "_INBOX.>"}}
]}`

// A broker is a server and its administrator.
type broker struct {
	*testserver.NATS
	admin jetstream.JetStream
}

func startBroker(t testing.TB) broker {
	server := testserver.StartNATS(t, users)
	return broker{server, connectAdmin(t, server.URL, natsgo.UserInfo("admin", "admin"))}
}

func connectAdmin(t testing.TB, url string, options ...natsgo.Option) jetstream.JetStream {
	t.Helper()
	conn, err := natsgo.Connect(url, append(options, natsgo.Timeout(time.Minute))...)
	check(t, err)
	t.Cleanup(conn.Close)
	admin, err := jetstream.New(conn, jetstream.WithDefaultTimeout(time.Minute))
	check(t, err)
	return admin
}

// stream makes a stream that holds the subjects below its name.
func (b broker) stream(t testing.TB, config jetstream.StreamConfig) jetstream.Stream {
	t.Helper()
	config.Subjects = []string{config.Name + ".>"}
	stream, err := b.admin.CreateStream(t.Context(), config)
	check(t, err)
	return stream
}

// consumer makes a stream with one consumer, named workers.
func (b broker) consumer(t testing.TB, stream string, config jetstream.ConsumerConfig) jetstream.Consumer {
	t.Helper()
	return addWorkers(t, b.stream(t, jetstream.StreamConfig{Name: stream}), config)
}

func addWorkers(t testing.TB, stream jetstream.Stream, config jetstream.ConsumerConfig) jetstream.Consumer {
	t.Helper()
	config.Durable = "workers"
	if config.AckWait == 0 && config.AckPolicy != jetstream.AckNonePolicy {
		config.AckWait = time.Hour
	}
	consumer, err := stream.CreateConsumer(t.Context(), config)
	check(t, err)
	return consumer
}

func (b broker) publish(t testing.TB, subject string, count int) sourcetest.Span {
	t.Helper()
	return sourcetest.During(func() {
		for range count {
			_, err := b.admin.Publish(t.Context(), subject, []byte("a document"))
			check(t, err)
		}
	})
}

// open reads the stream's workers, as the reader unless cfg names another user.
func (b broker) open(t testing.TB, cfg Config) scaler.Source {
	t.Helper()
	cfg.Consumer, cfg.Password = "workers", password
	if cfg.URL == "" {
		cfg.URL = b.URL
	}
	if cfg.Username == "" {
		cfg.Username = "reader"
	}
	return testkit.Open(t, new(Connector).Open, cfg)
}

// needs skips a test of a feature that Debian's server is too old for.
func (b broker) needs(t *testing.T, minor int) {
	var have int
	version := b.admin.Conn().ConnectedServerVersion()
	if _, err := fmt.Sscanf(strings.TrimPrefix(version, "2."), "%d", &have); err != nil || have < minor {
		t.Skipf("NATS %s is older than 2.%d", version, minor)
	}
}

func take(t testing.TB, consumer jetstream.Consumer, count int) (messages []jetstream.Msg) {
	t.Helper()
	for range count {
		message, err := consumer.Next()
		check(t, err)
		messages = append(messages, message)
	}
	return messages
}

// counts is a reading of a consumer with the default max_ack_pending, but for its age.
func counts(ready, inFlight, completed int64) scaler.Queue {
	queue := scaler.Queue{
		Ready: ready, InFlight: &inFlight, CompletedTotal: &completed,
		EnqueuedTotal: new(ready + inFlight + completed), MaxWorkers: new(1000),
	}
	if ready == 0 {
		queue.OldestAgeSeconds = new(0.0)
	}
	return queue
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
