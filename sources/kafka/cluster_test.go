package kafka

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/faultproxy"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/scaler"
)

const (
	password = "reader-password"
	group    = "workers"
)

// A cluster is kfake, franz-go's in-process Kafka, with ACLs enforced.
type cluster struct {
	*kfake.Cluster
	// proxies stand before the brokers, which advertise them. The test's own clients go round them.
	proxies []*faultproxy.Proxy
	direct  map[string]string
	admin   *kgo.Client
}

type advertised struct {
	net.Listener
	as string
}

func (a advertised) Addr() net.Addr { return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(a.as)) }

func allow(resource kmsg.ACLResourceType, name string, operation kmsg.ACLOperation) kfake.ACL {
	return kfake.ACL{Resource: resource, Name: name, Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: operation, Allow: true}
}

// startCluster gives the reader the permissions that docs/sources/kafka.md does, and the counter all but Read.
func startCluster(t testing.TB, brokers int) *cluster {
	c := &cluster{direct: map[string]string{}}
	describeGroup := allow(kmsg.ACLResourceTypeGroup, group, kmsg.ACLOperationDescribe)
	describeTopics := allow(kmsg.ACLResourceTypeTopic, "*", kmsg.ACLOperationDescribe)
	var err error
	c.Cluster, err = kfake.NewCluster(
		kfake.NumBrokers(brokers), kfake.AllowAutoTopicCreation(), kfake.EnableSASL(), kfake.EnableACLs(),
		kfake.Superuser("PLAIN", "admin", "admin"),
		kfake.User("PLAIN", "reader", password, describeGroup, describeTopics, allow(kmsg.ACLResourceTypeTopic, "*", kmsg.ACLOperationRead)),
		kfake.User("PLAIN", "counter", password, describeGroup, describeTopics),
		kfake.User("PLAIN", "stranger", password),
		kfake.ListenFn(func(network, address string) (net.Listener, error) {
			listener, err := net.Listen(network, address)
			if err != nil {
				return nil, err
			}
			proxy := faultproxy.Start(t, listener.Addr().String())
			c.proxies, c.direct[proxy.Addr] = append(c.proxies, proxy), listener.Addr().String()
			return advertised{listener, proxy.Addr}, nil
		}))
	check(t, err)
	t.Cleanup(c.Close)
	c.admin = c.client(t)
	return c
}

func (c *cluster) client(t testing.TB, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options,
		kgo.SeedBrokers(c.ListenAddrs()...), kgo.SASL(plain.Auth{User: "admin", Pass: "admin"}.AsMechanism()),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10*time.Millisecond), kgo.DisableClientMetrics(),
		kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, c.direct[address])
		}))...)
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

func (c *cluster) topic(t testing.TB, name string, partitions int32) {
	t.Helper()
	check(t, c.CreateTopic(name, partitions, nil))
}

// produce writes a record for each age, and returns when each claims to have been written.
func produce(t testing.TB, client *kgo.Client, topic string, partition int32, ages ...time.Duration) (written []sourcetest.Span) {
	t.Helper()
	var records []*kgo.Record
	for _, age := range ages {
		at := time.Now().Add(-age)
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: make([]byte, 100), Timestamp: at})
		written = append(written, sourcetest.At(at))
	}
	check(t, client.ProduceSync(t.Context(), records...).FirstErr())
	return written
}

func (c *cluster) commit(t testing.TB, topic string, partition int32, offset int64) {
	t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, partition, offset, -1)
	check(t, kadm.NewClient(c.admin).CommitAllOffsets(t.Context(), group, offsets))
}

// open reads a topic. Unless cfg says otherwise, it does so as the reader, for workers that start at the earliest record.
func (c *cluster) open(t testing.TB, topic string, cfg Config) scaler.Source {
	t.Helper()
	cfg.Brokers, cfg.Topics = c.ListenAddrs(), append(cfg.Topics, topic)
	cfg.Group, cfg.SASL, cfg.Username, cfg.Password = cmp.Or(cfg.Group, group), saslPlain, cmp.Or(cfg.Username, "reader"), password
	cfg.OffsetReset = cmp.Or(cfg.OffsetReset, resetEarliest)
	return testkit.Open(t, new(Connector).Open, cfg)
}

// lagging is a reading, but for the age of any lag.
func lagging(lag, ends int64, partitions int) scaler.Queue {
	queue := scaler.Queue{Ready: lag, EnqueuedTotal: &ends, CompletedTotal: new(ends - lag), MaxWorkers: &partitions}
	if lag == 0 {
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
