package compose

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync/atomic"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api"
	"github.com/docker/docker/api/types/versions"
	"github.com/docker/docker/client"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/adapter/fair"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

// maxReplyBytes holds a list of several thousand containers.
const maxReplyBytes = 16 << 20

// An engine is the connection to one Docker Engine, shared by the pools on it.
type engine struct {
	endpoint
	current atomic.Pointer[session]
	// hosts outlasts a session, so that what hangs stays known.
	hosts fair.Hosts
}

// A session is a pair of clients that agree with the Engine on an API version.
type session struct {
	// quick has a bounded pool of connections, for calls that answer at once.
	quick *client.Client
	// slow has no bound, since a stop holds its connection for the whole grace period.
	slow       *client.Client
	transports []*http.Transport
}

// connect returns the current session, or makes one. The library's own
// negotiation will not do: it waits on a lock past the caller's deadline, and
// keeps its first answer even if that was garbage or the Engine is upgraded.
func (e *engine) connect(ctx context.Context) (*session, error) {
	if s := e.current.Load(); s != nil {
		return s, nil
	}
	bounded, err := e.newTransport()
	if err != nil {
		return nil, err
	}
	unbounded := bounded.Clone()
	unbounded.MaxConnsPerHost = 0
	s := &session{transports: []*http.Transport{bounded, unbounded}}
	quick := e.hosts.Transport(connect.LimitReplies(bounded, maxReplyBytes))
	version, err := e.negotiate(ctx, quick)
	if err == nil {
		s.quick, err = e.newClient(quick, version)
	}
	if err == nil {
		s.slow, err = e.newClient(connect.LimitReplies(unbounded, maxReplyBytes), version)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	if !e.current.CompareAndSwap(nil, s) {
		s.close()
		return e.connect(ctx)
	}
	return s, nil
}

func (e *engine) negotiate(ctx context.Context, transport http.RoundTripper) (version string, err error) {
	if pinned := os.Getenv("DOCKER_API_VERSION"); pinned != "" {
		return pinned, nil
	}
	docker, err := e.newClient(transport, api.DefaultVersion)
	if err != nil {
		return "", err
	}
	ping, err := docker.Ping(ctx)
	switch {
	case err != nil:
		return "", err
	case ping.APIVersion == "":
		return "", errors.New("the reply names no API version: check that host is a Docker Engine")
	case versions.LessThan(ping.APIVersion, api.DefaultVersion):
		return ping.APIVersion, nil
	}
	return api.DefaultVersion, nil
}

func (e *engine) newTransport() (*http.Transport, error) {
	transport, err := connect.NewTransport(e.tls)
	if err != nil || e.network != "unix" {
		return transport, err
	}
	dial := transport.DialContext
	transport.Proxy = nil
	transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return dial(ctx, "unix", e.address)
	}
	return transport, nil
}

func (e *engine) newClient(transport http.RoundTripper, version string) (*client.Client, error) {
	scheme := "http"
	if e.secure {
		scheme = "https"
	}
	return client.NewClientWithOpts(
		client.WithHost(e.String()),
		client.WithHTTPClient(&http.Client{Transport: transport, CheckRedirect: client.CheckRedirect}),
		client.WithScheme(scheme),
		client.WithVersion(version),
		client.WithUserAgent("qscaled"),
	)
}

// drop makes the next call negotiate and read the TLS files afresh. Calls under way carry on.
func (e *engine) drop(s *session) {
	if s != nil && e.current.CompareAndSwap(s, nil) {
		s.close()
	}
}

func (e *engine) Close() error {
	e.drop(e.current.Load())
	return nil
}

func (s *session) close() {
	for _, transport := range s.transports {
		transport.CloseIdleConnections()
	}
}

// explain adds to a failed call what to do about it.
func (e *engine) explain(err error) error {
	hint := ""
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrPermission) && client.IsErrConnectionFailed(err):
		hint = " (give qscaled the socket's group: the docker.conf drop-in under systemd, group_add in Compose)"
	case errors.Is(err, context.DeadlineExceeded):
		hint = fmt.Sprintf(" (the Engine at %s did not answer in time: check its load and its log)", e)
	case client.IsErrConnectionFailed(err):
		hint = " (check host or DOCKER_HOST, and tls; in a container, mount the Docker socket)"
	case errdefs.IsPermissionDenied(err), errdefs.IsUnauthorized(err):
		hint = " (allow this call in the proxy or authorization plugin in front of the Engine)"
	}
	return secret.Scrub(fmt.Errorf("%w%s", err, hint))
}
