package kafka

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

func TestPermissions(t *testing.T) {
	c := startCluster(t, 1)
	c.topic(t, "documents", 1)
	produce(t, c.admin, "documents", 0, hour, hour, hour)
	c.commit(t, "documents", 0, 1)
	fetches, undated := c.countFetches(), sourcetest.Case{Want: lagging(2, 3, 1)}

	quiet := c.open(t, "documents", Config{Username: "counter", Peek: new(false)})
	sourcetest.Expect(t, quiet, undated)
	sourcetest.ExpectAdvice(t, quiet)

	refused := c.open(t, "documents", Config{Username: "counter"})
	sourcetest.Expect(t, refused, undated)
	sourcetest.ExpectAdvice(t, refused, "allow Read, or set peek = false")
	if fetches.Load() != 1 {
		t.Errorf("made %d fetches, want only the one that was refused", fetches.Load())
	}

	sourcetest.ExpectError(t, c.open(t, "documents", Config{Username: "stranger"}), `topic "documents"`, "Describe")
	sourcetest.ExpectError(t, c.open(t, "documents", Config{Group: "others"}), `group "others"`, "Describe")
}

// startPlain starts a cluster with one empty topic, and returns a configuration that reads it.
func startPlain(t *testing.T, options ...kfake.Opt) Config {
	c, err := kfake.NewCluster(append(options, kfake.NumBrokers(1), kfake.SeedTopics(1, "documents"))...)
	check(t, err)
	t.Cleanup(c.Close)
	return Config{Brokers: c.ListenAddrs(), Topics: []string{"documents"}, Group: group}
}

func TestSASLOverTLS(t *testing.T) {
	certificates := testserver.NewCertificates(t)
	for _, mechanism := range []string{saslPlain, saslScram256, saslScram512} {
		t.Run(mechanism, func(t *testing.T) {
			cfg := startPlain(t, kfake.TLS(certificates.Server(t)), kfake.EnableSASL(), kfake.Superuser(strings.ToUpper(mechanism), "reader", password))
			dir := t.TempDir()
			cfg.SASL, cfg.Username, cfg.PasswordFile, cfg.TLS = mechanism, "reader", dir+"/password", certificates.Client()
			source := testkit.Open(t, new(Connector).Open, cfg)
			sourcetest.ExpectError(t, source, "no such file")
			testserver.WriteFile(t, dir, "password", "expired")
			sourcetest.ExpectError(t, source, "SASL")
			testserver.WriteFile(t, dir, "password", password)
			sourcetest.Expect(t, source, sourcetest.Case{Want: lagging(0, 0, 1)})

			cfg.TLS, cfg.UseTLS = connect.TLS{}, true
			sourcetest.ExpectError(t, testkit.Open(t, new(Connector).Open, cfg), "unknown authority")
		})
	}
}

func TestOlderProtocol(t *testing.T) {
	cfg := startPlain(t, kfake.MaxVersions(kversion.V2_4_0()))
	cfg.OffsetReset = resetEarliest
	producer, err := kgo.NewClient(kgo.SeedBrokers(cfg.Brokers...))
	check(t, err)
	defer producer.Close()
	written := produce(t, producer, "documents", 0, hour)
	sourcetest.Expect(t, testkit.Open(t, new(Connector).Open, cfg), sourcetest.Case{Want: lagging(1, 1, 1), Oldest: written[0]})
}

func TestValidate(t *testing.T) {
	sourcetest.ExpectProblems(t, Config{Username: "u"}.Validate(), "brokers", "topics", "group", "sasl")
	sourcetest.ExpectProblems(t, Config{Brokers: []string{"a:9092, b", "[::1]:9092"}, Topics: []string{"a.b-c_d"}, Group: "g"}.Validate())
	err := Config{
		Brokers: []string{"SASL_SSL://u:" + password + "@a:9092", "a:99999"}, Topics: []string{"a", "a", "b.*"}, Group: "g",
		OffsetReset: "newest", LagTolerance: -1, SASL: "scram",
	}.Validate()
	sourcetest.ExpectProblems(t, err, "brokers", "brokers", "topics[1]", "topics[2]", "offset_reset", "lag_tolerance", "sasl", "username", "password")
	if strings.Contains(err.Error(), password) {
		t.Errorf("the mistakes hold a password: %v", err)
	}
}
