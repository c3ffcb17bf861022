package nomadconn

import (
	"cmp"
	"context"

	"github.com/hashicorp/nomad/api"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

// Agents shares connections between clients of one agent, whatever their
// namespace, region or token. The zero value is ready.
type Agents struct {
	shared connect.Shared[endpoint, *agent]
}

// A Client calls one agent in one namespace. It is safe for concurrent use.
// Callers decode replies into types that hold only the fields they need.
type Client struct {
	agent             *agent
	release           func() error
	namespace, region string
	token             *secret.Value
}

// Open does no I/O.
func (a *Agents) Open(s Settings) (*Client, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	key, err := s.endpoint()
	if err != nil {
		return nil, err
	}
	shared, release, err := a.shared.Acquire(key, func() (*agent, error) { return &agent{endpoint: key}, nil })
	if err != nil {
		return nil, err
	}
	token := secret.New("token", cmp.Or(s.Token, api.DefaultConfig().SecretID), s.TokenFile)
	return &Client{agent: shared, release: release, namespace: s.namespace(), region: s.region(), token: token}, nil
}

// Namespace is the namespace that every call goes to.
func (c *Client) Namespace() string { return c.namespace }

// In returns the same client for another namespace, which may be "*". Closing either closes both.
func (c *Client) In(namespace string) *Client {
	other := *c
	other.namespace = namespace
	return &other
}

// Get decodes the reply to a path into out, and returns the index at which it last changed.
func (c *Client) Get(ctx context.Context, path string, out any) (index uint64, err error) {
	err = c.call(ctx, func(apis *apis, token string) error {
		meta, err := apis.small.Query(path, out, c.queryOptions(ctx, token))
		if err == nil {
			index = meta.LastIndex
		}
		return err
	})
	return index, err
}

// GetLarge is Get for replies that hold whole jobs or lists of allocations.
func (c *Client) GetLarge(ctx context.Context, path string, out any) error {
	return c.call(ctx, func(apis *apis, token string) error {
		_, err := apis.large.Query(path, out, c.queryOptions(ctx, token))
		return err
	})
}

// Put sends in to a path and decodes the reply into out.
func (c *Client) Put(ctx context.Context, path string, in, out any) error {
	return c.call(ctx, func(apis *apis, token string) error {
		options := &api.WriteOptions{Namespace: c.namespace, Region: c.region, AuthToken: token}
		_, err := apis.small.Write(path, in, out, options.WithContext(ctx))
		return err
	})
}

// Close gives up this client's share of the connections.
func (c *Client) Close() error { return c.release() }

func (c *Client) queryOptions(ctx context.Context, token string) *api.QueryOptions {
	return (&api.QueryOptions{Namespace: c.namespace, Region: c.region, AuthToken: token}).WithContext(ctx)
}

func (c *Client) call(ctx context.Context, request func(apis *apis, token string) error) error {
	token, err := c.token.Get()
	if err != nil {
		return err
	}
	apis, err := c.agent.load()
	if err != nil {
		return err
	}
	if err := request(apis, token); err != nil {
		return explain(err, c.agent.endpoint, token)
	}
	return nil
}
