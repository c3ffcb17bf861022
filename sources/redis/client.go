package redis

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/qscaled/qscaled/internal/adapter/fair"
	"github.com/qscaled/qscaled/internal/adapter/stack"
)

const (
	dialTimeout = 4 * time.Second
	// replyTimeout matters only where the caller's context has no earlier deadline.
	replyTimeout = 10 * time.Second
	bufferBytes  = 4 << 10
)

// Whatever go-redis would log also comes back as an error.
var silenceLibrary = sync.OnceFunc(logging.Disable)

// A client is the connections that every pool on one endpoint shares.
type client struct {
	goredis.UniversalClient
	endpoint    endpoint
	clockHidden atomic.Bool
	gate        fair.Gate
	interrupter interrupter
	celery      celeryBrokers
	// lifetime ends when the client is closed, and its subscriptions with it.
	lifetime context.Context
	end      context.CancelFunc
}

func newClient(e endpoint) (*client, error) {
	silenceLibrary()
	dial, err := e.dialer()
	if err != nil {
		return nil, err
	}
	c := &client{endpoint: e}
	options := &goredis.UniversalOptions{
		Addrs: append([]string{e.address}, strings.FieldsFunc(e.otherAddresses, func(r rune) bool { return r == ',' })...),
		DB:    e.database, Username: e.username, Password: e.password,
		MasterName: e.sentinelMaster, SentinelUsername: e.sentinelUsername, SentinelPassword: e.sentinelPassword,

		Dialer: c.interrupter.watch(dial), DialTimeout: dialTimeout, DialerRetries: 1,
		ContextTimeoutEnabled: true, ReadTimeout: replyTimeout,
		// Retries only step past connections that died while idle. The next poll is the real retry.
		MaxRetries: 3, MinRetryBackoff: -1, MaxRetryBackoff: -1,

		PoolSize: fair.MaxConns, MaxIdleConns: fair.LaneConns, PipelinePoolSize: -1, ConnMaxIdleTime: 90 * time.Second,
		ReadBufferSize: bufferBytes, WriteBufferSize: bufferBytes,

		// These turn off the handshakes that need a permission or a recent server.
		Protocol: 2, DisableIdentity: true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	c.lifetime, c.end = context.WithCancel(context.Background())
	switch {
	case e.cluster:
		cluster := options.Cluster()
		cluster.MaxRetries = -1 // its redirects are retries already
		cluster.DisableRoutingPolicies = true
		c.UniversalClient = goredis.NewClusterClient(cluster)
	case e.sentinelMaster != "":
		c.UniversalClient = goredis.NewFailoverClient(options.Failover())
	default:
		c.UniversalClient = goredis.NewClient(options.Simple())
	}
	return c, nil
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

func (e endpoint) dialer() (dialFunc, error) {
	plain := &net.Dialer{Timeout: dialTimeout}
	dial := plain.DialContext
	if e.useTLS {
		config, err := e.tls.Config()
		if err != nil {
			return nil, err
		}
		dial = (&tls.Dialer{NetDialer: plain, Config: config}).DialContext
	}
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		conn, err := dial(ctx, e.network, address)
		if err != nil {
			return nil, err
		}
		return &limitedConn{Conn: conn}, nil
	}, nil
}

// share runs one source's work when its turn comes.
func (c *client) share(ctx context.Context, s *source, work func(context.Context) error) error {
	call := fair.Call{Key: fmt.Sprintf("%p", s), Kind: fair.Read}
	return c.gate.Do(ctx, call, func(ctx context.Context) error { return c.interrupter.run(ctx, work) })
}

// promptly returns when work does, or when ctx ends. Where go-redis must first find the server, as by asking
// a sentinel, it may not notice cancellation, so there the work may run on to its timeout.
func (c *client) promptly(ctx context.Context, work func() error) error {
	if !c.endpoint.cluster && c.endpoint.sentinelMaster == "" {
		return work()
	}
	done := make(chan error, 1)
	go func() {
		stack.Grow()
		done <- work()
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *client) Close() error {
	c.end()
	return c.UniversalClient.Close()
}

// now is the server's time, or this machine's where the server refuses to tell.
func (c *client) now(ctx context.Context) (time.Time, error) {
	if c.clockHidden.Load() {
		return time.Now(), nil
	}
	now, err := c.Time(ctx).Result()
	if isRefused(err) {
		c.clockHidden.Store(true)
		return time.Now(), nil
	}
	return now, err
}

// execute sends a pipeline and returns its first failure. A missing key or field is not a failure.
func execute(ctx context.Context, pipe goredis.Pipeliner) error {
	commands, err := pipe.Exec(ctx)
	if !isMissing(err) {
		return err
	}
	for _, command := range commands {
		if err := command.Err(); err != nil && !isMissing(err) {
			return err
		}
	}
	return nil
}
