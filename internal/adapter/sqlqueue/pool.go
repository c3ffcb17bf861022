package sqlqueue

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/adapter/fair"
)

// MaxReplyBytes bounds what a Conn reads in answer to a statement.
const MaxReplyBytes = 1 << 20

// A Login holds the connection settings and the secrets. Pools with equal ones share connections.
type Login struct {
	URL, Password string
	TLS           connect.TLS
}

// A Server is a Login that its driver has parsed.
type Server struct {
	Dial func(context.Context) (Conn, error)
	// Password is to be kept out of errors.
	Password string
	// NamesTimeZone says that the URL sets the session's time zone.
	NamesTimeZone bool
}

// A Conn is one connection to a database.
type Conn interface {
	// Query runs statements that cannot write, and returns the Row of each. The server ends any that outlasts limit.
	Query(ctx context.Context, limit time.Duration, statements []Statement) ([]Row, error)
	// IsIdle reports whether the connection can take another query.
	IsIdle() bool
	// IsLost reports whether the last query broke the connection.
	IsLost() bool
	// Interrupt has the server end a query that was cut off early. The server does not notice that its
	// client has gone, so the query would run on until its limit, and such queries would pile up.
	Interrupt()
	// Drop closes the socket at once. Close first tells the server.
	Drop()
	Close()
}

// A pool lends connections, dialling only under a borrower's context. The drivers' own pools would not do:
// pgxpool holds a hung connection's place for 15 seconds after the poll has given up, and
// database/sql does not say which connection a query that was cut off had been using.
type pool struct {
	server Server
	gate   fair.Gate
	idle   chan Conn
}

func (d *Driver) newPool(l Login) (*pool, error) {
	server, err := d.NewServer(l)
	if err != nil {
		return nil, err
	}
	return &pool{server: server, idle: make(chan Conn, fair.LaneConns)}, nil
}

func (p *pool) Close() error {
	for conn := p.takeIdle(); conn != nil; conn = p.takeIdle() {
		conn.Close()
	}
	return nil
}

// A borrower uses a connection until its context ends.
type borrower func(context.Context, Conn) error

// with lends a connection when the statement's turn comes. It may do so more than once.
func (p *pool) with(ctx context.Context, s Statement, use borrower) error {
	call := fair.Call{Key: s.SQL + strings.Join(s.Parameters, "\x00"), Kind: fair.Read}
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
			stale.Drop()
		}
		if ctx.Err() != nil {
			return err
		}
	}
	fair.Connecting(ctx)
	conn, err := p.server.Dial(ctx)
	if err != nil {
		return err
	}
	fair.Connected(ctx)
	return p.lend(ctx, conn, use)
}

var errBroken = errors.New("the connection was lost (check that the server is up)")

func (p *pool) lend(ctx context.Context, conn Conn, use borrower) error {
	err := use(ctx, conn)
	if conn.IsIdle() {
		select {
		case p.idle <- conn:
		default:
			conn.Close()
		}
		return err
	}
	if err != nil && conn.IsLost() {
		err = fmt.Errorf("%w: %w", errBroken, err)
	}
	conn.Drop()
	if errors.Is(context.Cause(ctx), fair.ErrTakenBack) {
		conn.Interrupt()
	}
	return err
}

func (p *pool) takeIdle() Conn {
	select {
	case conn := <-p.idle:
		return conn
	default:
		return nil
	}
}
