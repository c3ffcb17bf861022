package nomadconn

import (
	"context"
	"errors"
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
	err = l.client.call(ctx, func(apis *apis, token string) error {
		options := l.client.queryOptions(ctx, token)
		options.Namespace, options.WaitIndex, options.WaitTime = q.Namespace, q.Index, q.Wait
		meta, err := apis.blocking.Query(q.Path, out, options)
		if err == nil {
			index = meta.LastIndex
		}
		return err
	})
	return index, err
}

// Close gives the connection back.
func (l *Line) Close() { l.release() }
