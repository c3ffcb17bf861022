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
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/adapter/fair"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

const (
	maxMessageBytes = 1 << 20
	// hostTimeout leaves time in a poll to try a URL's next host.
	hostTimeout   = 2 * time.Second
	cancelTimeout = 250 * time.Millisecond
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
	gate   fair.Gate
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
	return &pool{config: config, idle: make(chan *pgconn.PgConn, fair.LaneConns)}, nil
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

// A borrower uses a connection until its context ends.
type borrower func(context.Context, *pgconn.PgConn) error

// with lends a connection when the statement's turn comes. It may do so more than once.
func (p *pool) with(ctx context.Context, s statement, use borrower) error {
	call := fair.Call{Key: s.sql + strings.Join(s.parameters, "\x00"), Kind: fair.Read}
	return p.gate.Do(ctx, call, func(ctx context.Context) error { return p.withAny(ctx, use) })
}

func (p *pool) withAny(ctx context.Context, use borrower) error {
	if conn := p.takeIdle(); conn != nil {
		err := p.lend(ctx, conn, use)
		if !errors.Is(err, errBroken) || errors.Is(context.Cause(ctx), fair.ErrTakenBack) {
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
	fair.Connecting(ctx)
	conn, err := p.dial(ctx)
	if err != nil {
		return err
	}
	fair.Connected(ctx)
	return p.lend(ctx, conn, use)
}

var errBroken = errors.New("the connection was lost (check that the server is up)")

// lend keeps the connection afterwards only if it is out of any transaction.
func (p *pool) lend(ctx context.Context, conn *pgconn.PgConn, use borrower) error {
	err := use(ctx, conn)
	if !conn.IsClosed() && !conn.IsBusy() && conn.TxStatus() == 'I' {
		select {
		case p.idle <- conn:
			return err
		default:
		}
	} else if errors.Is(context.Cause(ctx), fair.ErrTakenBack) {
		p.cancelStatement(conn)
	}
	_ = conn.Conn().Close()
	if err != nil && conn.IsClosed() {
		return fmt.Errorf("%w: %w", errBroken, err)
	}
	return err
}

// cancelStatement ends a statement that was cut off early. The server does not notice that its
// client has gone, so its process would wait on until the statement timeout, and they would pile up.
func (p *pool) cancelStatement(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), cancelTimeout)
	defer cancel()
	server := conn.Conn().RemoteAddr()
	socket, err := p.config.DialFunc(ctx, server.Network(), server.String())
	if err != nil {
		return
	}
	defer func() { _ = socket.Close() }()
	if request, err := (&pgproto3.CancelRequest{ProcessID: conn.PID(), SecretKey: conn.SecretKey()}).Encode(nil); err == nil {
		_, _ = socket.Write(request)
	}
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
