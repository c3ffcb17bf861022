// Package nats reads a NATS JetStream consumer.
package nats

import (
	"context"
	"fmt"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/adapter/rotation"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/setting/secret"
	"github.com/qscaled/qscaled/scaler"
)

// A Connector opens sources that share connections. The zero value is ready.
type Connector struct {
	clients connect.Shared[login, *client]
}

// Open returns a source, without contacting the server.
func (c *Connector) Open(cfg Config) (scaler.Source, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	return &source{
		connector: c, config: cfg, peek: cfg.Peek == nil || *cfg.Peek,
		urls: secret.New("url", cfg.URL, cfg.URLFile), password: secret.New("password", cfg.Password, cfg.PasswordFile),
		token: secret.New("token", cfg.Token, cfg.TokenFile), credentials: secret.New("credentials", cfg.Credentials, cfg.CredentialsFile),
	}, nil
}

type source struct {
	connector                          *Connector
	config                             Config
	urls, password, token, credentials *secret.Value
	held                               rotation.Holder[login, *client]

	peek        bool
	peekErr     error
	peekAgainAt time.Time
	last        consumerInfo
}

var _ scaler.Advisor = (*source)(nil)

func (s *source) Read(ctx context.Context) (scaler.Queue, error) {
	l, err := s.login()
	if err != nil {
		return scaler.Queue{}, err
	}
	c, err := s.held.Get(&s.connector.clients, l, newClient)
	if err == nil {
		s.last, err = s.describe(ctx, c)
	}
	if err != nil {
		return scaler.Queue{}, secret.Scrub(err, l.secrets()...)
	}
	queue := s.last.queue()
	queue.OldestAgeSeconds = s.oldestAge(ctx, c, s.last)
	if s.peekErr != nil {
		s.peekErr = secret.Scrub(s.peekErr, l.secrets()...)
	}
	return queue, nil
}

func (s *source) describe(ctx context.Context, c *client) (consumerInfo, error) {
	info, err := call[consumerInfo](ctx, c, s.config.apiPrefix()+"CONSUMER.INFO."+s.config.Stream+"."+s.config.Consumer, nil)
	switch {
	case hasCode(err, codeNoStream):
		err = fmt.Errorf("stream %q does not exist: check stream, and the user's account", s.config.Stream)
	case hasCode(err, codeNoConsumer):
		err = fmt.Errorf("stream %q has no consumer %q: create it as a durable consumer, with no inactive threshold", s.config.Stream, s.config.Consumer)
	case err != nil:
		err = fmt.Errorf("read consumer %q: %w", s.config.Consumer, err)
	case !info.plausible():
		err = errNotJetStream
	}
	return info, err
}

func (s *source) Advise(context.Context) (advice []string) {
	config := s.last.Config
	if config.InactiveThreshold > 0 {
		advice = append(advice, fmt.Sprintf("NATS deletes consumer %q after %s with no worker, however often it is polled: remove its inactive_threshold, or keep min above 0.",
			s.config.Consumer, prose.Duration(config.InactiveThreshold)))
	}
	if !s.last.acknowledges() {
		advice = append(advice, fmt.Sprintf("Consumer %q takes no acknowledgements, so messages being worked on cannot be seen: give it ack_policy explicit.", s.config.Consumer))
	}
	if config.DeliverSubject != "" && config.DeliverGroup == "" {
		advice = append(advice, fmt.Sprintf("Consumer %q pushes with no deliver_group, so workers cannot share its messages: set one, or use a pull consumer.", s.config.Consumer))
	}
	if s.peekErr != nil {
		advice = append(advice, fmt.Sprintf("The oldest message's age cannot be read, and is estimated (peek = false accepts that): %v.", s.peekErr))
	}
	return advice
}

func (s *source) Close() error { return s.held.Close() }
