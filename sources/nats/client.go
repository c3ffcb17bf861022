package nats

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	natsgo "github.com/nats-io/nats.go"
)

// A client makes JetStream API calls for every pool with one login, over one connection.
type client struct {
	options natsgo.Options
	// slot holds the session, nil if there is none. Taking it is a lock that a context can give up on.
	slot chan *session
}

func newClient(l login) (*client, error) {
	options, err := l.options()
	if err != nil {
		return nil, err
	}
	c := &client{options: options, slot: make(chan *session, 1)}
	c.slot <- nil
	return c, nil
}

func (c *client) Close() error {
	if s := <-c.slot; s != nil {
		s.close()
	}
	return nil
}

func (c *client) session(ctx context.Context) (s *session, err error) {
	select {
	case s = <-c.slot:
	case <-ctx.Done():
		return nil, fmt.Errorf("wait to connect (check that the server is up): %w", ctx.Err())
	}
	defer func() { c.slot <- s }()
	if s != nil {
		if s.usable(ctx) {
			return s, nil
		}
		s.close()
	}
	return dial(ctx, c.options)
}

// JetStream's error codes.
const (
	codeNoConsumer = 10014
	codeNoMessage  = 10037
	codeNoStream   = 10059
)

// An apiError arrives inside an otherwise ordinary reply.
type apiError struct {
	Code        int    `json:"err_code"`
	Description string `json:"description"`
}

func (e *apiError) Error() string {
	return fmt.Sprintf("%.200s (JetStream error %d)", e.Description, e.Code)
}

func hasCode(err error, code int) bool {
	refusal, ok := errors.AsType[*apiError](err)
	return ok && refusal.Code == code
}

var errNotJetStream = errors.New("the reply is not JetStream's: check that nothing else answers on $JS subjects")

// call sends one API request, and decodes the reply unless that holds an error.
func call[Reply any](ctx context.Context, c *client, subject string, request []byte) (reply Reply, err error) {
	s, err := c.session(ctx)
	if err != nil {
		return reply, err
	}
	data, err := s.request(ctx, subject, request)
	if err != nil {
		return reply, err
	}
	var envelope struct{ Error *apiError }
	if json.Unmarshal(data, &reply) != nil || json.Unmarshal(data, &envelope) != nil {
		return reply, errNotJetStream
	}
	if envelope.Error != nil {
		return reply, envelope.Error
	}
	return reply, nil
}
