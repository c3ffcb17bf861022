package mysql

import (
	"cmp"
	"context"
	"fmt"
	"net"

	"github.com/qscaled/qscaled/internal/adapter/sqlqueue"
)

var errLongReply = fmt.Errorf("the reply is over %d MiB", sqlqueue.MaxReplyBytes>>20)

// A socket bounds each reply. It also keeps the cause of a failed read, which the driver reports only to its logger.
type socket struct {
	net.Conn
	// received counts the bytes since the last write.
	received int
	failure  error
}

func (s *socket) dial(ctx context.Context, network, endpoint string) (_ net.Conn, err error) {
	s.Conn, err = new(net.Dialer).DialContext(ctx, network, endpoint)
	return s, err
}

func (s *socket) Write(data []byte) (int, error) {
	s.received = 0
	return s.Conn.Write(data)
}

func (s *socket) Read(buffer []byte) (n int, err error) {
	if s.received >= sqlqueue.MaxReplyBytes {
		err = errLongReply
	} else {
		n, err = s.Conn.Read(buffer[:min(len(buffer), sqlqueue.MaxReplyBytes-s.received)])
	}
	s.received, s.failure = s.received+n, cmp.Or(s.failure, err)
	return n, err
}
