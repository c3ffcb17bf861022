package nomadconn

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"
)

// ErrNoLine is Reserve's error when the agent's connections are needed for ordinary calls.
var ErrNoLine = errors.New("no connection to the agent is left for another blocking query")

// A Line is one of an agent's connections, set aside for blocking queries, which would otherwise be cut off as overdue.
// It makes one query at a time.
type Line struct {
	client  *Client
	release func()
}

// Reserve does no network I/O. Close the Line before the Client.
func (c *Client) Reserve() (*Line, error) {
	apis, err := c.agent.load()
	if err != nil {
		return nil, err
	}
	release, ok := c.agent.hosts.Reserve(apis.host)
	if !ok {
		return nil, ErrNoLine
	}
	return &Line{c, release}, nil
}

// A Query is answered once its result's index is above Index, or after about Wait if it is not.
type Query struct {
	Path, Namespace string
	Index           uint64
	Wait            time.Duration
}

// Await decodes the answer into out, and returns its index. That can be below the query's, if the cluster was restored or replaced.
func (l *Line) Await(ctx context.Context, q Query, out any) (index uint64, err error) {
	return l.await(ctx, q, func(answer *json.Decoder) error { return answer.Decode(out) })
}

// AwaitEach is Await for a list, which it never holds in memory all at once.
func AwaitEach[T any](ctx context.Context, l *Line, q Query, each func(T)) (index uint64, err error) {
	return l.await(ctx, q, func(answer *json.Decoder) error {
		if start, err := answer.Token(); start != json.Delim('[') {
			return cmp.Or(err, errors.New("it is not a list"))
		}
		for answer.More() {
			var item T
			if err := answer.Decode(&item); err != nil {
				return err
			}
			each(item)
		}
		_, err := answer.Token()
		return err
	})
}

func (l *Line) await(ctx context.Context, q Query, decode func(*json.Decoder) error) (index uint64, err error) {
	err = l.client.call(ctx, func(apis *apis, token string) error {
		options := l.client.queryOptions(context.WithValue(ctx, indexKey{}, &index), token)
		options.Namespace, options.WaitIndex, options.WaitTime = q.Namespace, q.Index, q.Wait
		body, err := apis.blocking.Response(q.Path, options)
		if err != nil {
			return err
		}
		defer func() { _ = body.Close() }()
		if err := decode(json.NewDecoder(body)); err != nil {
			return err
		}
		// Only a reply that has been read to its end leaves the connection fit to use again.
		_, err = io.Copy(io.Discard, body)
		return err
	})
	return index, err
}

type indexKey struct{}

// notedIndex hands await a reply's index, which the Nomad client gives only with a reply that it has decoded itself.
type notedIndex struct{ next http.RoundTripper }

func (n notedIndex) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := n.next.RoundTrip(request)
	if index, ok := request.Context().Value(indexKey{}).(*uint64); ok && err == nil {
		*index, _ = strconv.ParseUint(response.Header.Get("X-Nomad-Index"), 10, 64)
	}
	return response, err
}

// Close gives the connection back.
func (l *Line) Close() { l.release() }
