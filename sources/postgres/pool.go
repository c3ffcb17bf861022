package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

const (
	maxConnections  = 4
	maxMessageBytes = 1 << 20
	// hostTimeout leaves time in a poll to try a URL's next host.
	hostTimeout = 2 * time.Second
)

// A login holds the connection settings and the secrets. Pools with equal ones share connections.
type login struct {
	url, password string
	tls           connect.TLS
}

// A pool lends connections, dialling only under a borrower's context. pgxpool
// would not do: it holds a hung connection's place for 15 seconds after the
// poll has given up, and its Close waits as long.
type pool struct {
	config *pgconn.Config
	places chan struct{}
	idle   chan *pgconn.PgConn
}

func newPool(l login) (*pool, error) {
	address, err := libpqURL(l.url)
	if err != nil {
		return nil, fmt.Errorf("url_file %w", err)
	}
	config, err := pgconn.ParseConfig(address)
	if err != nil {
		// The library's message begins by quoting the URL.
		_, reason, _ := strings.Cut(err.Error(), "`: ")
		return nil, fmt.Errorf("url cannot be used (check its parameters and the PG* variables): %s", secret.ScrubText(reason, l.password))
	}
	translateParameters(config)
	if l.password != "" {
		config.Password = l.password
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "qscaled"
	}
	otherHost := func(f *pgconn.FallbackConfig) bool { return f.Host != config.Host || f.Port != config.Port }
	if config.ConnectTimeout == 0 && slices.ContainsFunc(config.Fallbacks, otherHost) {
		config.ConnectTimeout = hostTimeout
	}
	config.MaxProtocolMessageBodyLen = maxMessageBytes
	if l.tls.IsSet() {
		if err := requireTLS(config, l.tls); err != nil {
			return nil, err
		}
	}
	return &pool{config, make(chan struct{}, maxConnections), make(chan *pgconn.PgConn, maxConnections)}, nil
}

// requireTLS replaces whatever sslmode allowed with one verified attempt on each host.
func requireTLS(config *pgconn.Config, settings connect.TLS) error {
	base, err := settings.Config()
	if err != nil {
		return err
	}
	var hosts []*pgconn.FallbackConfig
	for _, host := range append([]*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port}}, config.Fallbacks...) {
		if n := len(hosts); n > 0 && hosts[n-1].Host == host.Host && hosts[n-1].Port == host.Port {
			continue
		}
		host.TLSConfig = base.Clone()
		if base.ServerName == "" {
			host.TLSConfig.ServerName = host.Host
		}
		if config.SSLNegotiation == "direct" {
			host.TLSConfig.NextProtos = []string{"postgresql"}
		}
		hosts = append(hosts, host)
	}
	config.TLSConfig, config.Fallbacks = hosts[0].TLSConfig, hosts[1:]
	return nil
}

func (p *pool) Close() error {
	for conn := p.takeIdle(); conn != nil; conn = p.takeIdle() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		_ = conn.Close(ctx)
		cancel()
	}
	return nil
}

// with lends a connection, and keeps it afterwards only if it is out of any transaction.
func (p *pool) with(ctx context.Context, use func(*pgconn.PgConn) error) error {
	select {
	case p.places <- struct{}{}:
		defer func() { <-p.places }()
	case <-ctx.Done():
		return fmt.Errorf("all %d connections are busy (check the database's load, or raise interval): %w", maxConnections, ctx.Err())
	}
	if conn := p.takeIdle(); conn != nil {
		err := p.lend(conn, use)
		if !errors.Is(err, errBroken) {
			return err
		}
		// Whatever ended this connection, a restart say, has most likely ended the other idle ones.
		for stale := p.takeIdle(); stale != nil; stale = p.takeIdle() {
			_ = stale.Conn().Close()
		}
		if ctx.Err() != nil {
			return err
		}
	}
	conn, err := p.dial(ctx)
	if err != nil {
		return err
	}
	return p.lend(conn, use)
}

var errBroken = errors.New("the connection was lost (check that the server is up)")

func (p *pool) lend(conn *pgconn.PgConn, use func(*pgconn.PgConn) error) error {
	err := use(conn)
	if !conn.IsClosed() && !conn.IsBusy() && conn.TxStatus() == 'I' {
		p.idle <- conn
		return err
	}
	_ = conn.Conn().Close()
	if err != nil && conn.IsClosed() {
		return fmt.Errorf("%w: %w", errBroken, err)
	}
	return err
}

func (p *pool) takeIdle() *pgconn.PgConn {
	select {
	case conn := <-p.idle:
		return conn
	default:
		return nil
	}
}

// dial keeps the library from lingering after a failure, on the old connection
// or on a new one to cancel the query. The statement timeout ends that anyway.
func (p *pool) dial(ctx context.Context) (*pgconn.PgConn, error) {
	var (
		config   = p.config.Copy()
		finished atomic.Bool
		latest   atomic.Pointer[net.Conn]
	)
	closeLatest := func() {
		if socket := latest.Swap(nil); socket != nil {
			_ = (*socket).Close()
		}
	}
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if finished.Load() {
			return nil, net.ErrClosed
		}
		closeLatest()
		socket, err := p.config.DialFunc(ctx, network, address)
		if err == nil {
			latest.Store(&socket)
		}
		return socket, err
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	finished.Store(true)
	if err == nil {
		return conn, nil
	}
	closeLatest()
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return nil, fmt.Errorf("log in (%s): %w", loginHint(refusal), refusal)
	}
	return nil, fmt.Errorf("connect (check url, tls, and that the server is up): %w", lastAttempt(err))
}

// lastAttempt picks one error from the library's list of every host and TLS mode that it tried.
func lastAttempt(err error) error {
	var list interface{ Unwrap() []error }
	if errors.As(err, &list) {
		attempts := list.Unwrap()
		return attempts[len(attempts)-1]
	}
	return err
}
