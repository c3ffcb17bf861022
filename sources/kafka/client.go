package kafka

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/qscaled/qscaled/internal/adapter/connect"
)

const (
	maxReplyBytes = 16 << 20
	// stepTimeout bounds a dial or a handshake, which outlive the poll that began them.
	stepTimeout = 2 * time.Second
	retryPause  = 50 * time.Millisecond
)

// A login holds the connection settings and the password. Pools with equal ones share connections.
type login struct {
	// brokers has commas between them, since a slice cannot be part of a key.
	brokers                  string
	sasl, username, password string
	useTLS                   bool
	tls                      connect.TLS
}

// A client belongs to no group and consumes nothing: it only sends the requests it is given.
type client struct{ *kgo.Client }

func newClient(l login) (client, error) {
	brokers := strings.Split(l.brokers, ",")
	options := []kgo.Opt{
		kgo.SeedBrokers(brokers...), kgo.ClientID("qscaled"), kgo.DisableClientMetrics(),
		kgo.DialTimeout(stepTimeout), kgo.RequestTimeoutOverhead(stepTimeout),
		// Enough to try each broker, or follow a leader that moved. The next poll does the rest.
		kgo.RequestRetries(len(brokers) + 1), kgo.RetryBackoffFn(func(int) time.Duration { return retryPause }),
		kgo.BrokerMaxReadBytes(maxReplyBytes), kgo.FetchMaxBytes(maxReplyBytes), kgo.MaxDecompressBatchBytes(maxReplyBytes),
	}
	if l.useTLS || l.tls.IsSet() {
		config, err := l.tls.Config()
		if err != nil {
			return client{}, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	switch l.sasl {
	case saslPlain:
		options = append(options, kgo.SASL(plain.Auth{User: l.username, Pass: l.password}.AsMechanism()))
	case saslScram256:
		options = append(options, kgo.SASL(scram.Auth{User: l.username, Pass: l.password}.AsSha256Mechanism()))
	case saslScram512:
		options = append(options, kgo.SASL(scram.Auth{User: l.username, Pass: l.password}.AsSha512Mechanism()))
	}
	inner, err := kgo.NewClient(options...)
	return client{inner}, err
}

func (c client) Close() error {
	c.Client.Close()
	return nil
}

// explain names what was being read, and adds the next step.
func explain(what string, err error) error {
	next := "check brokers, use_tls and the SASL login, and that the addresses the brokers advertise can be reached"
	switch _, refused := errors.AsType[*kerr.Error](err); {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return fmt.Errorf("%s does not exist: check topics", what)
	case errors.Is(err, kerr.TopicAuthorizationFailed), errors.Is(err, kerr.GroupAuthorizationFailed):
		next = "check the name, and allow the user to Describe it"
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism):
		next = "check sasl, username and password"
	case refused:
		next = "check the cluster's health"
	}
	return fmt.Errorf("read %s (%s): %w", what, next, err)
}
