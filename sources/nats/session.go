package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	natsgo "github.com/nats-io/nats.go"
)

var errDenied = errors.New("permission denied")

// A session is one connection, from its handshake to its end.
type session struct {
	conn   *natsgo.Conn
	socket *socket
	// needsPing is set when a request got no answer. repliesDenied is set when the server refuses the subscription to replies.
	needsPing, repliesDenied atomic.Bool
	// waiting has a *waiter key for each request under way.
	waiting sync.Map
}

type waiter struct {
	subject string
	fail    context.CancelCauseFunc
}

func dial(ctx context.Context, options natsgo.Options) (*session, error) {
	s := new(session)
	d := &dialer{ctx: ctx}
	options.CustomDialer = d
	options.AsyncErrorCB = func(_ *natsgo.Conn, _ *natsgo.Subscription, err error) { s.onServerError(err) }
	conn, err := options.Connect()
	if err != nil {
		d.abandon()
		if errors.Is(err, natsgo.ErrAuthorization) {
			return nil, fmt.Errorf("log in (check username and password, token, or credentials): %w", err)
		}
		return nil, fmt.Errorf("connect (check url, tls, and that the server is up): %w", cmp.Or(ctx.Err(), d.failure, err))
	}
	d.detach()
	d.last.limit.Store(replyBytes + 2*min(conn.MaxPayload(), maxPayloadBytes))
	s.conn, s.socket = conn, d.last
	return s, nil
}

// close shuts the socket first, so that the library cannot wait to flush to a dead server.
func (s *session) close() {
	_ = s.socket.Close()
	s.conn.Close()
}

// usable pings the server after an unanswered request. Only one stream may be at fault, and other pools share the connection.
func (s *session) usable(ctx context.Context) bool {
	if s.conn.IsClosed() || s.repliesDenied.Load() {
		return false
	}
	if !s.needsPing.Swap(false) {
		return true
	}
	wait := stepTimeout
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	return s.conn.FlushWithContext(ctx) == nil
}

func (s *session) request(ctx context.Context, subject string, body []byte) ([]byte, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	w := &waiter{subject, fail}
	s.waiting.Store(w, nil)
	defer s.waiting.Delete(w)

	reply, err := s.conn.RequestWithContext(ctx, subject, body)
	switch cause := context.Cause(ctx); {
	case err == nil:
		s.socket.unfinished.Store(0)
		return reply.Data, nil
	case errors.Is(cause, errDenied):
		return nil, cause
	case cause != nil:
		s.needsPing.Store(true)
		return nil, fmt.Errorf("no answer (check that the server is up and the stream has a leader): %w", cause)
	case errors.Is(err, natsgo.ErrNoResponders):
		return nil, errors.New("JetStream does not answer: check that it is enabled for this account, and check domain")
	}
	err = cmp.Or(s.conn.LastError(), err)
	if strings.Contains(err.Error(), "Parse Error") {
		// The library quotes the bytes, which could be part of a message.
		err = errors.New("the reply is not in the NATS protocol")
	}
	return nil, fmt.Errorf("the connection broke (check the server, and any proxy before it): %w", err)
}

// onServerError fails the requests that the server has refused. It says so
// only out of band, and they would otherwise wait for their deadlines.
func (s *session) onServerError(err error) {
	if !errors.Is(err, natsgo.ErrPermissionViolation) {
		return
	}
	inboxRefused := strings.Contains(err.Error(), "for Subscription to")
	if inboxRefused {
		s.repliesDenied.Store(true)
	}
	for key := range s.waiting.Range {
		switch w, _ := key.(*waiter); {
		case inboxRefused:
			w.fail(fmt.Errorf("%w: let the user subscribe to _INBOX.>, or set inbox_prefix to a subject it may use", errDenied))
		case strings.Contains(err.Error(), strconv.Quote(w.subject)):
			w.fail(fmt.Errorf("%w: let the user publish to %s", errDenied, w.subject))
		}
	}
}
