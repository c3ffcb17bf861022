package nats

import (
	"context"
	"net"
	"sync/atomic"

	"github.com/qscaled/qscaled/internal/adapter/connect"
)

const (
	greetingBytes = 256 << 10
	// replyBytes is allowed on top of two of the server's largest messages.
	replyBytes      = 16 << 20
	maxPayloadBytes = 64 << 20
)

// A socket fails once it has read its limit with no reply completed, since the client library has no limit of its own.
type socket struct {
	net.Conn
	limit, unfinished atomic.Int64
}

func (s *socket) Read(p []byte) (int, error) {
	if s.unfinished.Load() > s.limit.Load() {
		return 0, connect.ErrReplyTooLarge
	}
	n, err := s.Conn.Read(p)
	s.unfinished.Add(int64(n))
	return n, err
}

// A dialer lets a context cancel the library's Connect, which takes none.
type dialer struct {
	ctx context.Context
	// last is the socket of the latest attempt, and detach keeps it open after the context ends.
	last   *socket
	detach func() bool
	// failure is kept because the library reports most failures as "no servers available".
	failure error
}

func (d *dialer) Dial(network, address string) (net.Conn, error) {
	d.abandon()
	conn, err := (&net.Dialer{Timeout: stepTimeout}).DialContext(d.ctx, network, address)
	if d.failure = err; err != nil {
		return nil, err
	}
	d.last = &socket{Conn: conn}
	d.last.limit.Store(greetingBytes)
	d.detach = context.AfterFunc(d.ctx, func() { _ = conn.Close() })
	return d.last, nil
}

func (d *dialer) abandon() {
	if d.last != nil {
		d.detach()
		_ = d.last.Close()
	}
}
