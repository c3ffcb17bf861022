package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/adapter/sqlqueue"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

const (
	// hostTimeout leaves time in a poll to try a URL's next host.
	hostTimeout   = 2 * time.Second
	cancelTimeout = 250 * time.Millisecond
)

func newServer(l sqlqueue.Login) (sqlqueue.Server, error) {
	address, err := libpqURL(l.URL)
	if err != nil {
		return sqlqueue.Server{}, fmt.Errorf("url_file %w", err)
	}
	config, err := pgconn.ParseConfig(address)
	if err != nil {
		// The library's message begins by quoting the URL.
		_, reason, _ := strings.Cut(err.Error(), "`: ")
		return sqlqueue.Server{}, fmt.Errorf("url cannot be used (check its parameters and the PG* variables): %s", secret.ScrubText(reason, l.Password))
	}
	translateParameters(config)
	if l.Password != "" {
		config.Password = l.Password
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "qscaled"
	}
	otherHost := func(f *pgconn.FallbackConfig) bool { return f.Host != config.Host || f.Port != config.Port }
	if config.ConnectTimeout == 0 && slices.ContainsFunc(config.Fallbacks, otherHost) {
		config.ConnectTimeout = hostTimeout
	}
	config.MaxProtocolMessageBodyLen = sqlqueue.MaxReplyBytes
	if l.TLS.IsSet() {
		if err := requireTLS(config, l.TLS); err != nil {
			return sqlqueue.Server{}, err
		}
	}
	isZone := func(name string) bool { return strings.EqualFold(name, "timezone") }
	return sqlqueue.Server{
		Dial:     func(ctx context.Context) (sqlqueue.Conn, error) { return dial(ctx, config) },
		Password: config.Password, NamesTimeZone: slices.ContainsFunc(slices.Collect(maps.Keys(config.RuntimeParams)), isZone),
	}, nil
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

type conn struct {
	pg     *pgconn.PgConn
	redial pgconn.DialFunc
}

// IsIdle is true only outside any transaction.
func (c conn) IsIdle() bool { return !c.pg.IsClosed() && !c.pg.IsBusy() && c.pg.TxStatus() == 'I' }

func (c conn) IsLost() bool { return c.pg.IsClosed() }

func (c conn) Drop() { _ = c.pg.Conn().Close() }

func (c conn) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.pg.Close(ctx)
}

func (c conn) Interrupt() {
	ctx, cancel := context.WithTimeout(context.Background(), cancelTimeout)
	defer cancel()
	server := c.pg.Conn().RemoteAddr()
	socket, err := c.redial(ctx, server.Network(), server.String())
	if err != nil {
		return
	}
	defer func() { _ = socket.Close() }()
	if request, err := (&pgproto3.CancelRequest{ProcessID: c.pg.PID(), SecretKey: c.pg.SecretKey()}).Encode(nil); err == nil {
		_, _ = socket.Write(request)
	}
}

// dial keeps the library from lingering after a failure, on the old connection
// or on a new one to cancel the query. The statement timeout ends that anyway.
func dial(ctx context.Context, shared *pgconn.Config) (sqlqueue.Conn, error) {
	var (
		config   = shared.Copy()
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
		socket, err := shared.DialFunc(ctx, network, address)
		if err == nil {
			latest.Store(&socket)
		}
		return socket, err
	}
	pg, err := pgconn.ConnectConfig(ctx, config)
	finished.Store(true)
	if err == nil {
		return conn{pg, shared.DialFunc}, nil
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
