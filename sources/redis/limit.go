package redis

import (
	"bytes"
	"net"
	"sync/atomic"

	"github.com/qscaled/qscaled/internal/adapter/connect"
)

const (
	maxReplyBytes = 2 << 20
	// elementBytes is what the client sets aside for each element that an array announces.
	elementBytes = 16
)

// A limitedConn fails once the replies to one request pass maxReplyBytes.
// go-redis allocates whatever length a reply announces before reading it, so
// counting bytes is not enough: this follows the framing and counts each length as it is announced.
type limitedConn struct {
	net.Conn
	charged atomic.Int64

	kind     byte  // the first byte of the current line, or 0 between lines
	length   int64 // the digits of the current line
	bodyLeft int64 // bytes of a string that have been counted but not yet read
}

func (c *limitedConn) Write(p []byte) (int, error) {
	c.charged.Store(0)
	return c.Conn.Write(p)
}

func (c *limitedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.charged.Add(c.cost(p[:n])) > maxReplyBytes {
		return 0, connect.ErrReplyTooLarge
	}
	return n, err
}

func (c *limitedConn) cost(data []byte) (total int64) {
	for len(data) > 0 {
		if c.bodyLeft > 0 {
			skipped := min(c.bodyLeft, int64(len(data)))
			c.bodyLeft, data = c.bodyLeft-skipped, data[skipped:]
			continue
		}
		b := data[0]
		data = data[1:]
		total++
		switch {
		case c.kind == 0:
			c.kind, c.length = b, 0
		case b == '\n':
			total += c.endLine()
		case b == '-':
			c.kind = b // a negative length announces nothing, like an error
		case '0' <= b && b <= '9':
			c.length = min(c.length*10+int64(b-'0'), maxReplyBytes+1)
		}
	}
	return total
}

// endLine returns the bytes to count for what the line announced.
func (c *limitedConn) endLine() int64 {
	kind := c.kind
	c.kind = 0
	switch {
	case bytes.IndexByte([]byte("$=!"), kind) >= 0:
		c.bodyLeft = c.length + int64(len("\r\n"))
		return c.bodyLeft
	case bytes.IndexByte([]byte("*%~>|"), kind) >= 0:
		return c.length * elementBytes
	}
	return 0
}
