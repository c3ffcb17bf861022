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
	"github.com/qscaled/qscaled/internal/adapter/fair"
)

const (
	maxSmallReply = 4 << 20
	maxLargeReply = 32 << 20
	maxErrorReply = 4 << 10

	// Nomad counts an abandoned call against a client's connections until it has answered. With no leader, that takes 5 s.
	abandonedFor = 6 * time.Second
	crowdedPause = 200 * time.Millisecond
)

// An agent is the one pool of connections to an endpoint.
type agent struct {
	endpoint endpoint
	hosts    fair.Hosts

	mu   sync.Mutex
	apis *apis
}

// apis are views of one transport. Calls on small and large take turns, and differ in how long a reply may be.
type apis struct {
	transport              *http.Transport
	host                   string
	small, large, blocking *api.Raw
}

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
	_, loaded.host, _ = strings.Cut(address, "://")
	small, large := plainReplies{connect.LimitReplies(transport, maxSmallReply)}, plainReplies{connect.LimitReplies(transport, maxLargeReply)}
	if loaded.small, err = a.newAPI(address, a.hosts.Transport(patientReads{small})); err != nil {
		return nil, err
	}
	if loaded.large, err = a.newAPI(address, a.hosts.Transport(patientReads{large})); err != nil {
		return nil, err
	}
	if loaded.blocking, err = a.newAPI(address, notedIndex{large}); err != nil {
		return nil, err
	}
	a.apis = loaded
	return loaded, nil
}

func (a *agent) newAPI(address string, transport http.RoundTripper) (*api.Raw, error) {
	config := &api.Config{Address: address, HttpClient: &http.Client{
		Transport: transport,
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
	if response.StatusCode != http.StatusOK {
		response.Body = struct {
			io.Reader
			io.Closer
		}{io.LimitReader(response.Body, maxErrorReply), response.Body}
	}
	return response, nil
}

// patientReads waits out Nomad's limit on connections when qscaled's own abandoned calls may have reached it.
// Otherwise a brief stall of the agent would fail every poll. Over the limit, Nomad answers 429 or hangs up.
type patientReads struct{ next http.RoundTripper }

func (p patientReads) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	for {
		response, err := p.next.RoundTrip(request)
		turnedAway := err != nil || response.StatusCode == http.StatusTooManyRequests
		if !turnedAway || request.Method != http.MethodGet || ctx.Err() != nil || !fair.TookBackWithin(ctx, abandonedFor) {
			return response, err
		}
		fair.Connecting(ctx)
		select {
		case <-ctx.Done():
			return response, err
		case <-time.After(crowdedPause):
		}
		if err == nil {
			_ = response.Body.Close()
		}
	}
}
