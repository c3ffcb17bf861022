package nomadconn

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/qscaled/qscaled/internal/adapter/connect"
)

const (
	maxSmallReply = 4 << 20
	maxLargeReply = 32 << 20
	maxErrorReply = 4 << 10
	// backgroundConns is the share of an agent's connections that optional work may hold.
	backgroundConns = connect.MaxConnsPerHost / 2
)

// An agent is the one pool of connections to an endpoint.
type agent struct {
	endpoint   endpoint
	calls      chan struct{}
	background chan struct{}

	mu   sync.Mutex
	apis *apis
}

// apis are two views of one transport, which differ in how long a reply may be.
type apis struct {
	transport    *http.Transport
	small, large *api.Raw
}

func newAgent(e endpoint) *agent {
	return &agent{endpoint: e, calls: make(chan struct{}, connect.MaxConnsPerHost), background: make(chan struct{}, backgroundConns)}
}

// admit waits for a connection, but not into the last quarter of the call's time. A call begun then is
// likely to be abandoned, and Nomad would count its connection against the limit until it had answered:
// an overloaded agent would be given ever more work that nobody is waiting for.
func (a *agent) admit(ctx context.Context) error {
	select {
	case a.calls <- struct{}{}:
		return nil
	default:
	}
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)*3/4)
		defer cancel()
	}
	select {
	case a.calls <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (a *agent) leave() { <-a.calls }

// load builds the transport on first use, so that a certificate that is missing now can arrive later.
func (a *agent) load() (*apis, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.apis != nil {
		return a.apis, nil
	}
	transport, address, err := a.endpoint.transport()
	if err != nil {
		return nil, err
	}
	loaded := &apis{transport: transport}
	if loaded.small, err = a.newAPI(address, connect.LimitReplies(transport, maxSmallReply)); err != nil {
		return nil, err
	}
	if loaded.large, err = a.newAPI(address, connect.LimitReplies(transport, maxLargeReply)); err != nil {
		return nil, err
	}
	a.apis = loaded
	return loaded, nil
}

func (a *agent) newAPI(address string, transport http.RoundTripper) (*api.Raw, error) {
	config := &api.Config{Address: address, HttpClient: &http.Client{
		Transport: plainReplies{transport},
		// A redirect would carry the token to whichever host it names.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if a.endpoint.user != "" || a.endpoint.password != "" {
		config.HttpAuth = &api.HttpBasicAuth{Username: a.endpoint.user, Password: a.endpoint.password}
	}
	client, err := api.NewClient(config)
	if err != nil {
		return nil, err
	}
	return client.Raw(), nil
}

func (a *agent) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.apis != nil {
		a.apis.transport.CloseIdleConnections()
	}
	return nil
}

// transport also returns the address to write in requests.
func (e endpoint) transport() (*http.Transport, string, error) {
	transport, err := connect.NewTransport(e.tls)
	if err != nil {
		return nil, "", err
	}
	transport.DisableCompression = true
	if e.caDir != "" {
		roots := &api.TLSConfig{CAPath: e.caDir, Insecure: e.tls.InsecureSkipVerify}
		if err := api.ConfigureTLS(&http.Client{Transport: transport}, roots); err != nil {
			return nil, "", fmt.Errorf("NOMAD_CAPATH: %w", err)
		}
	}
	socket, isUnix := strings.CutPrefix(e.address, "unix://")
	if !isUnix {
		return transport, e.address, nil
	}
	dial := transport.DialContext
	transport.Proxy = nil
	transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, "unix", socket) }
	return transport, "http://localhost", nil
}

// plainReplies turns off the Nomad client's gzip, which costs more than it
// saves on small replies and would unpack them beyond the size limit.
type plainReplies struct{ next http.RoundTripper }

func (p plainReplies) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Del("Accept-Encoding")
	response, err := p.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	response.Header.Del("Content-Encoding")
	body := drainedBody{response.Body, response.Body}
	if response.StatusCode != http.StatusOK {
		body.Reader = io.LimitReader(response.Body, maxErrorReply)
	}
	response.Body = body
	return response, nil
}

// A drainedBody reads past the end of the JSON value, or its connection could not be used again.
type drainedBody struct {
	io.Reader
	body io.ReadCloser
}

func (d drainedBody) Close() error {
	var rest [16]byte
	_, _ = io.ReadFull(d.body, rest[:])
	return d.body.Close()
}
