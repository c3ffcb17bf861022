package connect

import (
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/fair"
)

// ErrReplyTooLarge ends a reply that has passed its size limit.
var ErrReplyTooLarge = errors.New("reply is too large")

// NewTransport returns a transport with a bounded pool of connections.
// Deadlines come from each request's context.
func NewTransport(settings TLS) (*http.Transport, error) {
	config, err := settings.Config()
	if err != nil {
		return nil, err
	}
	// A dial outlives the request that began it and holds one of the pool's places meanwhile.
	const setupTimeout = 4 * time.Second
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            (&net.Dialer{Timeout: setupTimeout}).DialContext,
		TLSClientConfig:        config,
		TLSHandshakeTimeout:    setupTimeout,
		MaxConnsPerHost:        fair.MaxConns,
		MaxIdleConnsPerHost:    fair.LaneConns,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
	}, nil
}

// LimitReplies makes reading any reply body fail with ErrReplyTooLarge beyond maxBytes.
func LimitReplies(next http.RoundTripper, maxBytes int64) http.RoundTripper {
	return replyLimiter{next, maxBytes}
}

type replyLimiter struct {
	next     http.RoundTripper
	maxBytes int64
}

func (l replyLimiter) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := l.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	response.Body = limitedBody{http.MaxBytesReader(nil, response.Body, l.maxBytes)}
	return response, nil
}

// CloseIdleConnections lets http.Client.CloseIdleConnections reach the transport.
func (l replyLimiter) CloseIdleConnections() {
	(&http.Client{Transport: l.next}).CloseIdleConnections()
}

// A limitedBody replaces the standard library's error, which speaks of a request.
type limitedBody struct{ io.ReadCloser }

func (b limitedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		err = ErrReplyTooLarge
	}
	return n, err
}
