package connect

import (
	"errors"
	"io"
	"net/http"
	"net/url"

	"github.com/qscaled/qscaled/internal/adapter/fair"
)

// A Client is an HTTP client that shares a few connections fairly, bounds its replies, and follows no redirect.
type Client struct{ *http.Client }

// NewClient returns a client whose replies may hold up to maxReplyBytes.
func NewClient(settings TLS, maxReplyBytes int64) (Client, error) {
	transport, err := NewTransport(settings)
	if err != nil {
		return Client{}, err
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return Client{&http.Client{Transport: new(fair.Hosts).Transport(LimitReplies(transport, maxReplyBytes)), CheckRedirect: stay}}, nil
}

// A Reply is a response that has been read and closed.
type Reply struct {
	StatusCode int
	Header     http.Header
	Body       []byte
}

// Fetch sends the request and reads the whole reply. That is nil if there was no answer,
// and otherwise any error is from reading the body. No error repeats the URL, which may be secret.
func (c Client) Fetch(request *http.Request) (*Reply, error) {
	response, err := c.Do(request)
	if err != nil {
		if wrapper, ok := errors.AsType[*url.Error](err); ok {
			err = wrapper.Err
		}
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return &Reply{response.StatusCode, response.Header, body}, err
}

// Close drops the idle connections.
func (c Client) Close() error {
	c.CloseIdleConnections()
	return nil
}
