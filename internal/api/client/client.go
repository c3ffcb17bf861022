// Package client talks to a running daemon. Its errors are safe to print on a terminal.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/user"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/setting/label"
)

const (
	timeout = 15 * time.Second
	// The reply for 10,000 pools is about a tenth of this size.
	maxReplyBytes = 256 << 20
)

// A Client sends requests to one daemon.
type Client struct {
	base *url.URL
	http *http.Client
}

// New returns a client for HOST:PORT, or for a URL, which may have a path.
func New(address string) (*Client, error) {
	base, err := parseAddress(address)
	if err != nil {
		return nil, fmt.Errorf("the daemon's address %w; write one such as 127.0.0.1:9712 or https://example.com/qscaled", err)
	}
	transport, err := connect.NewTransport(connect.TLS{})
	if err != nil {
		return nil, err
	}
	transport.DisableKeepAlives = true
	return &Client{base, &http.Client{
		Transport: connect.LimitReplies(transport, maxReplyBytes),
		Timeout:   timeout,
		// Following a redirect would turn a POST into a GET, or take the token somewhere else.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Health returns nil while the daemon's poll loops are running.
func (c *Client) Health(ctx context.Context) error { return c.probe(ctx, "/healthz") }

// Ready returns nil once the daemon has polled every pool, or is standing by.
func (c *Client) Ready(ctx context.Context) error { return c.probe(ctx, "/readyz") }

// Daemon describes the process.
func (c *Client) Daemon(ctx context.Context) (api.Daemon, error) {
	daemon, _, err := get[api.Daemon](ctx, c, "/v1/daemon")
	if err == nil && daemon.Time.IsZero() {
		err = c.notQscaled("unexpected JSON")
	}
	return daemon, err
}

// Pools returns the pools that a selector chooses, both decoded and as they were sent.
func (c *Client) Pools(ctx context.Context, selector label.Selector) ([]*api.Pool, []byte, error) {
	path := "/v1/pools"
	if len(selector) > 0 {
		path += "?select=" + url.QueryEscape(selector.String())
	}
	values, document, err := get[[]api.Pool](ctx, c, path)
	pools := make([]*api.Pool, len(values))
	for i := range values {
		pools[i] = &values[i]
	}
	return pools, document, err
}

// Pool returns one pool, both decoded and as it was sent.
func (c *Client) Pool(ctx context.Context, name string) (*api.Pool, []byte, error) {
	pool, document, err := get[api.Pool](ctx, c, poolPath(name))
	return &pool, document, err
}

// History returns a pool's figures and changes.
func (c *Client) History(ctx context.Context, name string, span api.Range) (api.History, error) {
	history, _, err := get[api.History](ctx, c, poolPath(name)+"/history?"+rangeQuery(api.Choice{}, span))
	return history, err
}

// Events returns those of the chosen pools and of the whole daemon.
func (c *Client) Events(ctx context.Context, pools api.Choice, span api.Range) ([]api.Event, error) {
	events, _, err := get[[]api.Event](ctx, c, "/v1/events?"+rangeQuery(pools, span))
	return events, err
}

// Reports returns the report of each chosen pool, both decoded and as it was sent.
func (c *Client) Reports(ctx context.Context, pools api.Choice, span api.Range) ([]api.Report, []byte, error) {
	return get[[]api.Report](ctx, c, "/v1/report?"+rangeQuery(pools, span))
}

func rangeQuery(pools api.Choice, span api.Range) string {
	query := url.Values{"since": {span.Since.UTC().Format(time.RFC3339Nano)}, "until": {span.Until.UTC().Format(time.RFC3339Nano)}}
	if pools.Name != "" {
		query.Set("pool", pools.Name)
	} else if len(pools.Selector) > 0 {
		query.Set("select", pools.Selector.String())
	}
	return query.Encode()
}

// A Change is a pause, a pin or a resume.
type Change struct {
	action   string
	Replicas *int   `json:"replicas,omitempty"`
	For      string `json:"for,omitempty"`
	Reason   string `json:"reason,omitempty"`
}

// Pause keeps a pool's count for length. Zero means until it is resumed.
func Pause(length time.Duration) Change { return Change{action: "pause", For: lengthText(length)} }

// Pin holds a pool at a count for length. Zero means until it is resumed.
func Pin(replicas int, length time.Duration) Change {
	return Change{action: "pin", Replicas: &replicas, For: lengthText(length)}
}

// Resume ends a pause or a pin.
func Resume() Change { return Change{action: "resume"} }

func lengthText(length time.Duration) string {
	if length == 0 {
		return ""
	}
	return length.String()
}

// Apply makes a change, and returns the daemon's confirmation.
func (c *Client) Apply(ctx context.Context, token, name string, change Change) (*api.OverrideReply, error) {
	return post(ctx, c, poolPath(name)+"/"+change.action, token, change, func(reply *api.OverrideReply) bool { return reply.Pool != "" })
}

// ApplyToMany pauses or resumes the pools that a selector chooses, which are all of them if it is empty.
func (c *Client) ApplyToMany(ctx context.Context, token string, selector label.Selector, change Change) (*api.OverridesReply, error) {
	request := struct {
		Change
		Select string `json:"select,omitempty"`
		All    bool   `json:"all,omitempty"`
	}{change, selector.String(), len(selector) == 0}
	return post(ctx, c, "/v1/"+change.action, token, request, func(reply *api.OverridesReply) bool { return reply.Pools != nil })
}

func post[T any](ctx context.Context, c *Client, path, token string, request any, confirms func(*T) bool) (*T, error) {
	if strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r == '\x7f' }) {
		return nil, &Refusal{http.StatusUnauthorized, "the token holds a line break or another control character, so it cannot be sent"}
	}
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	document, err := c.send(ctx, http.MethodPost, path, token, body)
	if err != nil {
		return nil, err
	}
	var reply T
	if json.Unmarshal(document, &reply) != nil || !confirms(&reply) {
		return nil, c.notQscaled("something other than a confirmation")
	}
	return &reply, nil
}

// poolPath escapes dots as well, so that a name such as ".." is not read as the parent path.
func poolPath(name string) string {
	if strings.Trim(name, ".") == "" {
		return "/v1/pools/" + strings.Repeat("%2E", len(name))
	}
	return "/v1/pools/" + url.PathEscape(name)
}

func (c *Client) probe(ctx context.Context, path string) error {
	body, err := c.send(ctx, http.MethodGet, path, "", nil)
	if err == nil && string(bytes.TrimSpace(body)) != "ok" {
		return c.notQscaled(`something other than "ok"`)
	}
	return err
}

func get[T any](ctx context.Context, c *Client, path string) (value T, document []byte, err error) {
	document, err = c.send(ctx, http.MethodGet, path, "", nil)
	if err == nil && json.Unmarshal(document, &value) != nil {
		err = c.notQscaled("something other than the JSON expected")
	}
	return value, document, err
}

func (c *Client) send(ctx context.Context, method, path, token string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base.String()+path, bytes.NewReader(body))
	if err != nil {
		return nil, c.unreachable(err)
	}
	if method == http.MethodPost {
		request.Header.Set("Authorization", "Bearer "+token)
		request.Header.Set(api.UserHeader, url.QueryEscape(userName()))
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.unreachable(err)
	}
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, c.unreachable(err)
	}
	if response.StatusCode != http.StatusOK {
		return nil, c.refused(response, reply)
	}
	return reply, nil
}

// userName is the person at the terminal, who under sudo is not the process's user.
func userName() string {
	name := os.Getenv("SUDO_USER")
	if current, err := user.Current(); name == "" && err == nil {
		name = current.Username
	}
	return name
}
