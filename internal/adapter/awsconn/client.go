package awsconn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/smithy-go/logging"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/adapter/fair"
)

const (
	// maxReplyBytes has room for the largest reply asked for: 100 ECS tasks.
	maxReplyBytes = 8 << 20
	// The SDK fetches credentials with no deadline, and every call waits for that one fetch.
	credentialTimeout = 5 * time.Second
	// reloadSpacing is the least time between two loads that refused credentials can cause.
	reloadSpacing = 2 * time.Second
)

// A Client holds one service's SDK client, with connections of its own so that one
// service's trouble never delays another. It is safe for concurrent use.
type Client[API any] struct {
	settings Settings
	build    func(aws.Config) API
	hosts    fair.Hosts

	// loading is a lock that a caller can give up waiting for.
	loading chan struct{}
	current atomic.Pointer[session[API]]
	closed  atomic.Bool
}

// A session is one load of the AWS configuration.
type session[API any] struct {
	api         API
	transport   *http.Transport
	credentials *watchedCredentials
	loadedAt    time.Time
	refused     atomic.Bool
}

// NewClient returns a client that loads its configuration on the first call.
func NewClient[API any](settings Settings, build func(aws.Config) API) *Client[API] {
	return &Client[API]{settings: settings, build: build, loading: make(chan struct{}, 1)}
}

// Call performs the IAM action, such as "ecs:UpdateService", which must be safe to repeat: if the
// connection closes under it, it is sent once more. Its error is an *Error.
// Once credentials are refused, a later call loads them afresh, so rotated keys need no restart.
func Call[API, In, Out, Option any](
	ctx context.Context, c *Client[API], action string,
	method func(API, context.Context, In, ...Option) (Out, error), input In,
) (Out, error) {
	ctx = fair.WithCall(ctx, Describe(action, input))
	s, err := c.session(ctx)
	if err != nil {
		var none Out
		return none, newError(action, err, nil)
	}
	output, err := method(s.api, ctx, input)
	if wasClosed(err) && ctx.Err() == nil {
		// Whatever closed this connection has probably closed the idle ones too.
		s.transport.CloseIdleConnections()
		output, err = method(s.api, ctx, input)
	}
	if c.closed.Load() || c.current.Load() != s {
		s.transport.CloseIdleConnections()
	}
	if err == nil {
		return output, nil
	}
	failure := newError(action, err, s.credentials.secrets())
	if failure.badCredentials() {
		s.refused.Store(true)
	}
	return output, failure
}

// Describe tells one call from another, which their URL does not.
func Describe[In any](action string, input In) fair.Call {
	// An input that cannot be encoded only shares its key with others.
	encoded, _ := json.Marshal(input)
	call := fair.Call{Key: action + string(encoded), Kind: fair.Write}
	if strings.Contains(action, ":Get") || strings.Contains(action, ":List") || strings.Contains(action, ":Describe") {
		call.Kind = fair.Read
	}
	return call
}

// Close drops the connections.
func (c *Client[API]) Close() error {
	c.closed.Store(true)
	if s := c.current.Load(); s != nil {
		s.transport.CloseIdleConnections()
	}
	return nil
}

func (s *session[API]) usable() bool {
	return s != nil && (!s.refused.Load() || time.Since(s.loadedAt) < reloadSpacing)
}

func (c *Client[API]) session(ctx context.Context) (*session[API], error) {
	if s := c.current.Load(); s.usable() {
		return s, nil
	}
	select {
	case c.loading <- struct{}{}:
		defer func() { <-c.loading }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	old := c.current.Load()
	if old.usable() {
		return old, nil
	}
	s, err := c.load(ctx)
	if err != nil {
		return nil, err
	}
	c.current.Store(s)
	if old != nil {
		old.transport.CloseIdleConnections()
	}
	return s, nil
}

func (c *Client[API]) load(ctx context.Context) (*session[API], error) {
	forCredentials := awshttp.NewBuildableClient().WithTimeout(credentialTimeout)
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithRegion(c.settings.Region),
		config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(forCredentials),
		config.WithEndpointCredentialOptions(func(o *endpointcreds.Options) { o.HTTPClient = forCredentials }),
	)
	if err != nil {
		return nil, fmt.Errorf("load the AWS configuration: %w", err)
	}
	if cfg.Region == "" {
		return nil, errors.New("no region is known: set region, or AWS_REGION")
	}
	transport, err := connect.NewTransport(c.settings.TLS)
	if err != nil {
		return nil, err
	}
	if loaded, ok := cfg.HTTPClient.(*awshttp.BuildableClient); ok && c.settings.TLS.CAFile == "" {
		// This is where the SDK has put AWS_CA_BUNDLE.
		transport.TLSClientConfig.RootCAs = loaded.GetTransport().TLSClientConfig.RootCAs
	}
	cfg.HTTPClient = &http.Client{
		Transport:     c.hosts.Transport(connect.LimitReplies(transport, maxReplyBytes)),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}

	switch {
	case c.settings.Endpoint != "":
		// Left in place, the sources would let AWS_ENDPOINT_URL_<SERVICE> outrank the setting.
		cfg.BaseEndpoint, cfg.ConfigSources = &c.settings.Endpoint, nil
	case c.settings.DefaultEndpoint != "" && cfg.BaseEndpoint == nil:
		cfg.BaseEndpoint = &c.settings.DefaultEndpoint
	}
	// The next poll is the retry. The SDK's own would sleep through the deadline and hide the cause.
	cfg.Retryer, cfg.RetryMaxAttempts = func() aws.Retryer { return aws.NopRetryer{} }, 0
	credentials := &watchedCredentials{provider: cfg.Credentials}
	cfg.Credentials = credentials
	return &session[API]{api: c.build(cfg), transport: transport, credentials: credentials, loadedAt: time.Now()}, nil
}
