package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/adapter/rotation"
	"github.com/qscaled/qscaled/internal/setting/secret"
	"github.com/qscaled/qscaled/scaler"
)

// A Connector opens sources that share connections. Its zero value is ready.
type Connector struct {
	// Logger, if set, is warned of queues whose keys have not been seen to exist.
	Logger *slog.Logger

	clients connect.Shared[endpoint, *client]
	unseen  unseenQueues
}

// Open does no I/O: the first Read connects.
func (c *Connector) Open(cfg Config) (scaler.Source, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	return &source{
		connector:        c,
		config:           cfg,
		url:              secret.New("url", cfg.URL, cfg.URLFile),
		password:         secret.New("password", cfg.Password, cfg.PasswordFile),
		sentinelPassword: secret.New("sentinel_password", cfg.SentinelPassword, cfg.SentinelPasswordFile),
		layout:           newLayout(cfg),
		turn:             make(chan struct{}, 1),
	}, nil
}

type source struct {
	connector                       *Connector
	config                          Config
	url, password, sentinelPassword *secret.Value
	layout                          layout
	// endpoint was worked out from secrets, and is again when they change.
	secrets  credentials
	endpoint endpoint
	// turn is held while the layout is in use, which can outlast a cancelled call.
	turn chan struct{}
	// These two are used only while turn is held. wrongType caches the advice while that error lasts.
	wrongType      string
	existenceCheck existenceCheck

	held rotation.Holder[endpoint, *client]
}

var _ scaler.Advisor = (*source)(nil)

// Join takes on another source's queue if both are Celery's, and differ in nothing else.
// A heartbeat names no queue, so running tasks can be counted only for all of a worker's queues together. Call it before any Read.
func (s *source) Join(other scaler.Source) bool {
	l, isCelery := s.layout.(*celery)
	o, isRedis := other.(*source)
	if !isCelery || !isRedis {
		return false
	}
	same := o.config
	if same.Queue = s.config.Queue; !reflect.DeepEqual(same, s.config) {
		return false
	}
	l.queues = append(l.queues, o.config.Queue)
	return true
}

func (s *source) Read(ctx context.Context) (scaler.Queue, error) {
	return call(ctx, s, s.read)
}

func (s *source) read(ctx context.Context, c *client) (queue scaler.Queue, err error) {
	var now time.Time
	// A plain list has no times to compare, and is read with one command.
	if s.config.layoutName() != "list" || s.config.TimestampField != "" || s.config.AbandonedAfter > 0 {
		if now, err = c.now(ctx); err != nil {
			return queue, err
		}
	}
	queue, err = s.layout.read(ctx, c, now)
	switch {
	case err == nil:
		s.wrongType = ""
		s.lookForKeys(ctx, c, queue, time.Now())
	case goredis.HasErrorPrefix(err, "WRONGTYPE"):
		if s.wrongType == "" {
			s.wrongType = s.wrongTypeAdvice(ctx, c)
		}
		err = fmt.Errorf("%w; %s", err, s.wrongType)
	}
	return queue, err
}

func (s *source) Advise(ctx context.Context) []string {
	// A server that cannot be asked has been reported by Read.
	advice, _ := call(ctx, s, s.advise)
	return advice
}

func (s *source) Close() error { return s.held.Close() }

// call runs work and returns when it does, or when ctx ends.
func call[T any](ctx context.Context, s *source, work func(context.Context, *client) (T, error)) (T, error) {
	var none, result T
	c, err := s.connect()
	if err != nil {
		return none, fmt.Errorf("redis: %w", err)
	}
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return none, c.endpoint.explain(ctx.Err())
	}
	err = c.promptly(ctx, func() error {
		defer func() { <-s.turn }()
		return c.share(ctx, s, func(ctx context.Context) (err error) {
			result, err = work(ctx, c)
			return err
		})
	})
	if err != nil {
		return none, c.endpoint.explain(cmp.Or(ctx.Err(), err))
	}
	return result, nil
}

// connect returns the client for the secrets as they stand, changing client if one has been rotated.
func (s *source) connect() (*client, error) {
	url, urlErr := s.url.Get()
	password, passwordErr := s.password.Get()
	sentinelPassword, sentinelErr := s.sentinelPassword.Get()
	if err := errors.Join(urlErr, passwordErr, sentinelErr); err != nil {
		return nil, err
	}
	if secrets := (credentials{url, password, sentinelPassword}); secrets != s.secrets || s.endpoint.address == "" {
		e, err := s.config.endpoint(secrets)
		if err != nil {
			return nil, fmt.Errorf("the URL in %s %w", s.config.URLFile, err)
		}
		s.secrets, s.endpoint = secrets, e
	}
	return s.held.Get(&s.connector.clients, s.endpoint, newClient)
}
