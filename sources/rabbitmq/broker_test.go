package rabbitmq

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

const readerPassword = "reader-pa55word"

// past is when the tests' old messages were sent.
var past = time.Now().Add(-time.Hour).Truncate(time.Second)

func count(n int64) *int64 { return &n }

// A broker is read as a user with only the documented permissions.
type broker struct{ *testserver.RabbitMQ }

func startBroker(t *testing.T, settings ...string) broker {
	b := broker{testserver.StartRabbitMQ(t, settings...)}
	b.Put(t, "users/reader", map[string]string{"password": readerPassword, "tags": "management"})
	b.admit(t, "/")
	return b
}

func (b broker) admit(t *testing.T, vhost string) {
	b.Put(t, "permissions/"+url.PathEscape(vhost)+"/reader", map[string]string{"configure": "^$", "write": "^$", "read": "^$"})
}

func (b broker) config(queue string) Config {
	return Config{URL: "http://" + b.ManagementAddr, Username: "reader", Password: readerPassword, Queue: queue}
}

func (b broker) open(t *testing.T, queue string) scaler.Source { return open(t, b.config(queue)) }

// fill declares a queue and publishes n messages with a timestamp, which may be zero.
func (b broker) fill(t *testing.T, queue string, arguments amqp.Table, n int, sent time.Time) scaler.Source {
	b.Declare(t, queue, arguments)
	b.PublishCopies(t, queue, n, amqp.Publishing{Timestamp: sent})
	return b.open(t, queue)
}

// take gets n messages, which stay unacknowledged until the test ends unless it says otherwise.
func (b broker) take(t *testing.T, queue string, n int, autoAck bool) (taken []amqp.Delivery) {
	channel := b.Channel(t)
	for range n {
		delivery, found, err := channel.Get(queue, autoAck)
		if err != nil || !found {
			t.Fatalf("get from %s: %t, %v", queue, found, err)
		}
		taken = append(taken, delivery)
	}
	return taken
}

func open(t *testing.T, cfg Config) scaler.Source {
	t.Helper()
	return testkit.Open(t, new(Connector).Open, cfg)
}

func expectAdviceSoon(t *testing.T, source scaler.Source, phrase string) {
	t.Helper()
	testserver.Eventually(t, func() error {
		if advice := strings.Join(source.(scaler.Advisor).Advise(t.Context()), "\n"); !strings.Contains(advice, phrase) {
			return fmt.Errorf("got advice %q, want %q in it", advice, phrase)
		}
		return nil
	})
}

// untouched is a queue that has had n messages published and none taken.
func untouched(n int64) scaler.Queue {
	return scaler.Queue{Ready: n, InFlight: count(0), EnqueuedTotal: &n, CompletedTotal: count(0)}
}

var idle = scaler.Queue{InFlight: count(0), OldestAgeSeconds: new(0.0)}

func TestBroker(t *testing.T) {
	certificates, tlsPort := testserver.NewCertificates(t), testserver.Port(t)
	b := startBroker(t,
		// Figures move once a second instead of every five.
		"collect_statistics_interval = 200", "management.sample_retention_policies.global.minute = 1",
		"management.sample_retention_policies.basic.minute = 1", "management.sample_retention_policies.detailed.10 = 1",
		"management.ssl.ip = 127.0.0.1", "management.ssl.port = "+tlsPort,
		"management.ssl.cacertfile = "+certificates.CAFile,
		"management.ssl.certfile = "+certificates.CertFile, "management.ssl.keyfile = "+certificates.KeyFile,
		"management.ssl.verify = verify_peer", "management.ssl.fail_if_no_peer_cert = true")

	b.Declare(t, "empty", nil)
	b.fill(t, "loaded", nil, 12, past)
	b.take(t, "loaded", 1, true)
	for _, delivery := range b.take(t, "loaded", 4, false)[:2] {
		if err := delivery.Ack(false); err != nil {
			t.Fatal(err)
		}
	}
	loaded := sourcetest.Case{
		Queue: "loaded", Oldest: sourcetest.At(past),
		Want: scaler.Queue{Ready: 7, InFlight: count(2), EnqueuedTotal: count(12), CompletedTotal: count(3), OldestAgeEstimated: true},
	}
	// A new queue's counts are live until its first statistics arrive, and those can be older.
	sourcetest.Expect(t, b.open(t, "loaded"), loaded)
	sourcetest.Run(t, sourcetest.Fixture{
		Addr: b.ManagementAddr, Password: readerPassword,
		Connect: func(addr, password string) sourcetest.Opener {
			connector := new(Connector)
			return func(queue string) (scaler.Source, error) {
				return connector.Open(Config{URL: "http://reader:" + password + "@" + addr, Queue: queue})
			}
		},
		Empty: sourcetest.Case{Queue: "empty", Want: idle}, Loaded: loaded, Missing: "no-such-queue",
		Snapshot: func(t *testing.T) string {
			queue, err := b.Channel(t).QueueDeclarePassive("loaded", true, false, false, false, nil)
			if err != nil {
				t.Fatal(err)
			}
			return fmt.Sprintf("%+v", queue)
		},
	})

	t.Run("TLS", func(t *testing.T) {
		cfg := b.config("loaded")
		cfg.URL = "https://127.0.0.1:" + tlsPort
		sourcetest.ExpectError(t, open(t, cfg), "tls.ca_file")
		cfg.TLS = certificates.Client()
		sourcetest.Expect(t, open(t, cfg), loaded)
	})

	t.Run("no poll delivered a message", func(t *testing.T) {
		for _, delivery := range b.take(t, "loaded", 7, false) {
			if delivery.Redelivered {
				t.Error("a message was requeued")
			}
		}
		held := scaler.Queue{InFlight: count(9), OldestAgeSeconds: new(0.0), EnqueuedTotal: count(12), CompletedTotal: count(3)}
		sourcetest.Expect(t, b.open(t, "loaded"), sourcetest.Case{Want: held})
	})

	t.Run("kinds of queue", b.testKindsOfQueue)
	t.Run("access", b.testAccess)
	t.Run("advice", b.testAdvice)
	t.Run("Celery", b.testCelery)
}

// These mostly wait for the broker's statistics, so they wait together.
func (b broker) testKindsOfQueue(t *testing.T) {
	t.Run("a new queue reads at once", func(t *testing.T) {
		b.Declare(t, "new", nil)
		if queue, err := b.open(t, "new").Read(t.Context()); err != nil || queue.Ready != 0 {
			t.Errorf("got %+v, %v", queue, err)
		}
	})

	t.Run("timestamps in seconds and milliseconds", func(t *testing.T) {
		t.Parallel()
		for name, sent := range map[string]time.Time{"seconds": past, "milliseconds": time.Unix(past.UnixMilli(), 0)} {
			source := b.fill(t, name, nil, 2, sent)
			sourcetest.Expect(t, source, sourcetest.Case{Want: untouched(2), Oldest: sourcetest.At(past)})
			sourcetest.ExpectAdvice(t, source)
		}
	})

	for _, test := range []struct {
		name      string
		arguments amqp.Table
		sent      time.Time
		advice    string
	}{
		{"undated", nil, time.Time{}, "no timestamp"},
		{"quorum", amqp.Table{"x-queue-type": "quorum"}, past, "quorum queue"},
		{"priority", amqp.Table{"x-max-priority": 5}, past, "priority queue"},
	} {
		t.Run(test.name+" has no age", func(t *testing.T) {
			t.Parallel()
			source := b.fill(t, test.name, test.arguments, 3, test.sent)
			sourcetest.Expect(t, source, sourcetest.Case{Want: untouched(3)})
			sourcetest.ExpectAdvice(t, source, test.advice)
		})
	}

	t.Run("a stream is refused", func(t *testing.T) {
		sourcetest.ExpectError(t, b.fill(t, "stream", amqp.Table{"x-queue-type": "stream"}, 1, past), "is a stream")
	})

	t.Run("a single active consumer caps the pool", func(t *testing.T) {
		t.Parallel()
		source := b.fill(t, "single", amqp.Table{"x-single-active-consumer": true}, 2, time.Time{})
		want := untouched(2)
		want.MaxWorkers = new(1)
		sourcetest.Expect(t, source, sourcetest.Case{Want: want})
		sourcetest.ExpectAdvice(t, source, "capped at 1")
	})

	t.Run("polling does not keep an expiring queue alive", func(t *testing.T) {
		t.Parallel()
		b.Declare(t, "expiring", amqp.Table{"x-expires": 500})
		source := b.open(t, "expiring")
		testserver.Eventually(t, func() error {
			if _, err := source.Read(t.Context()); err == nil || !strings.Contains(err.Error(), "does not exist") {
				return fmt.Errorf("not yet expired: %w", err)
			}
			return nil
		})
	})
}

func (b broker) testAccess(t *testing.T) {
	t.Run("names that need escaping, in a vhost that needs permission", func(t *testing.T) {
		cfg := b.config("a/b c+d%2F?#é")
		cfg.VHost = "team/one two"
		b.Put(t, "vhosts/"+url.PathEscape(cfg.VHost), struct{}{})
		b.Put(t, "queues/"+url.PathEscape(cfg.VHost)+"/"+url.PathEscape(cfg.Queue), map[string]bool{"durable": true})
		sourcetest.ExpectError(t, open(t, cfg), "HTTP 401", `permissions in vhost "team/one two"`)
		b.admit(t, cfg.VHost)
		sourcetest.Expect(t, open(t, cfg), sourcetest.Case{Want: idle})
	})

	t.Run("a vhost in the URL", func(t *testing.T) {
		b.Put(t, "vhosts/shop", struct{}{})
		b.Put(t, "queues/shop/orders", map[string]bool{"durable": true})
		b.admit(t, "shop")
		at := func(rest string) scaler.Source {
			cfg := b.config("orders")
			cfg.URL += rest
			return open(t, cfg)
		}
		sourcetest.ExpectError(t, at("/shop"), "move it to vhost")
		if _, err := at("/#/queues/shop/orders").Read(t.Context()); err != nil {
			t.Errorf("at the address of the queue's page: %v", err)
		}
	})

	t.Run("no credentials", func(t *testing.T) {
		sourcetest.ExpectError(t, open(t, Config{URL: "http://" + b.ManagementAddr, Queue: "empty"}), "set username and password")
	})

	t.Run("secret files appear and rotate", func(t *testing.T) {
		dir := t.TempDir()
		source := open(t, Config{URLFile: dir + "/url", PasswordFile: dir + "/password", Queue: "empty"})
		sourcetest.ExpectError(t, source, "no such file")
		testserver.WriteFile(t, dir, "password", "outdated")
		testserver.WriteFile(t, dir, "url", b.AMQPURL)
		sourcetest.ExpectError(t, source, dir+"/url", "AMQP address")
		testserver.WriteFile(t, dir, "url", "http://reader@"+b.ManagementAddr+"/#/queues\n")
		sourcetest.ExpectError(t, source, "HTTP 401")
		testserver.WriteFile(t, dir, "password", readerPassword)
		sourcetest.Expect(t, source, sourcetest.Case{Want: idle})
	})

	t.Run("the documented user cannot consume", func(t *testing.T) {
		connection, err := amqp.Dial(strings.Replace(b.AMQPURL, "guest:guest", "reader:"+readerPassword, 1))
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = connection.CloseDeadline(time.Now()) }()
		channel, err := connection.Channel()
		if err != nil {
			t.Fatal(err)
		}
		if _, _, err := channel.Get("empty", false); err == nil || !strings.Contains(err.Error(), "ACCESS_REFUSED") {
			t.Errorf("got %v, want a refusal", err)
		}
	})
}

func (b broker) testAdvice(t *testing.T) {
	t.Run("a slip in the name", func(t *testing.T) { expectAdviceSoon(t, b.open(t, "laoded"), `it has "loaded"`) })

	t.Run("a queue that expires", func(t *testing.T) {
		b.Declare(t, "by-argument", amqp.Table{"x-expires": 3_600_000})
		b.Declare(t, "by-policy", nil)
		b.Put(t, "policies/%2F/expiry", map[string]any{"pattern": "^by-policy$", "definition": map[string]int{"expires": 3_600_000}})
		expectAdviceSoon(t, b.open(t, "by-argument"), "keep min at 1")
		expectAdviceSoon(t, b.open(t, "by-policy"), "keep min at 1")
	})

	consume := func(t *testing.T, queue string, autoAck bool) scaler.Source {
		source := b.fill(t, queue, nil, 5, past)
		if _, err := b.Channel(t).Consume(queue, "", autoAck, false, false, false, nil); err != nil {
			t.Fatal(err)
		}
		return source
	}

	t.Run("a consumer with no prefetch limit", func(t *testing.T) {
		expectAdviceSoon(t, consume(t, "greedy", false), "no prefetch limit")
	})

	t.Run("a consumer whose channel has the limit", func(t *testing.T) {
		source, channel := b.fill(t, "shared-limit", nil, 5, past), b.Channel(t)
		if err := channel.Qos(2, 0, true); err != nil {
			t.Fatal(err)
		}
		if _, err := channel.Consume("shared-limit", "", false, false, false, false, nil); err != nil {
			t.Fatal(err)
		}
		want := scaler.Queue{Ready: 3, InFlight: count(2), EnqueuedTotal: count(5), CompletedTotal: count(0), OldestAgeEstimated: true}
		sourcetest.Expect(t, source, sourcetest.Case{Want: want, Oldest: sourcetest.At(past)})
		sourcetest.ExpectAdvice(t, source)
	})

	t.Run("workers that poll without acknowledging", func(t *testing.T) {
		source := b.fill(t, "polled", nil, 2, past)
		b.take(t, "polled", 2, true)
		want := idle
		want.EnqueuedTotal, want.CompletedTotal, want.InFlightPartial = count(2), count(2), true
		sourcetest.Expect(t, source, sourcetest.Case{Want: want})
	})

	t.Run("a consumer that acknowledges automatically", func(t *testing.T) {
		source := consume(t, "automatic", true)
		want := idle
		want.EnqueuedTotal, want.CompletedTotal, want.InFlightPartial = count(5), count(5), true
		sourcetest.Expect(t, source, sourcetest.Case{Want: want})
		expectAdviceSoon(t, source, "automatic acknowledgement")
	})
}

func TestBrokerWithoutStatistics(t *testing.T) {
	b := startBroker(t, "management_agent.disable_metrics_collector = true")
	b.fill(t, "jobs (a+b) too", nil, 1, past)
	source := b.fill(t, "jobs (a+b)", nil, 5, past)
	b.take(t, "jobs (a+b)", 2, false)
	sourcetest.Expect(t, source, sourcetest.Case{Want: scaler.Queue{Ready: 3, InFlight: count(2)}})
}
