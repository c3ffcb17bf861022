package redis

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// An interrupter closes the connection of a call whose context is cancelled, which go-redis does not notice
// while it waits for a reply. All that the library tells a connection about its call is the
// deadline, so each call is given one of its own, a few nanoseconds early, by which its context is found.
type interrupter struct {
	calls    atomic.Int64
	contexts sync.Map // by deadline
}

func (i *interrupter) run(ctx context.Context, work func(context.Context) error) error {
	// The library uses its own timeout in place of a later deadline.
	deadline := time.Now().Add(replyTimeout - time.Second)
	if own, ok := ctx.Deadline(); ok && own.Before(deadline) {
		deadline = own
	}
	deadline = deadline.Add(-time.Duration(i.calls.Add(1)) % time.Microsecond)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	i.contexts.Store(deadline, ctx)
	defer i.contexts.Delete(deadline)
	return work(ctx)
}

func (i *interrupter) watch(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &interruptibleConn{Conn: conn, owner: i}, nil
	}
}

type interruptibleConn struct {
	net.Conn
	owner    *interrupter
	deadline time.Time
}

func (c *interruptibleConn) SetReadDeadline(deadline time.Time) error {
	c.deadline = deadline
	return c.Conn.SetReadDeadline(deadline)
}

func (c *interruptibleConn) Read(p []byte) (int, error) {
	if found, ok := c.owner.contexts.Load(c.deadline); ok {
		ctx := found.(context.Context)
		defer context.AfterFunc(ctx, func() {
			// A deadline ends the read by itself, and with a truer error.
			if errors.Is(ctx.Err(), context.Canceled) {
				_ = c.Close()
			}
		})()
	}
	return c.Conn.Read(p)
}
