package nats

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

const (
	// maxFilters bounds a poll's requests, since each filter takes one.
	maxFilters = 16
	// retryDeniedAfter is how long to wait after a refusal, since the server's log records each one.
	retryDeniedAfter = 5 * time.Minute
)

type messageRequest struct {
	Seq           uint64 `json:"seq"`
	NextBySubject string `json:"next_by_subj"`
}

// messageReply leaves out the payload, which arrives too.
type messageReply struct {
	Message struct {
		Time time.Time `json:"time"`
	} `json:"message"`
}

// oldestAge returns nil if the age is unknown. The counts are still good then.
func (s *source) oldestAge(ctx context.Context, c *client, info consumerInfo) *float64 {
	if *info.NumPending == 0 {
		return new(0.0)
	}
	if !s.peek || time.Now().Before(s.peekAgainAt) {
		return nil
	}
	var oldest time.Time
	oldest, s.peekErr = s.firstWaiting(ctx, c, info)
	if errors.Is(s.peekErr, errDenied) {
		s.peekAgainAt = time.Now().Add(retryDeniedAfter)
	}
	if oldest.IsZero() {
		return nil
	}
	now := info.ServerTime
	if now.IsZero() {
		now = time.Now()
	}
	return new(max(0, now.Sub(oldest).Seconds()))
}

// firstWaiting returns when the next message to be delivered was stored, or zero if it has just gone.
func (s *source) firstWaiting(ctx context.Context, c *client, info consumerInfo) (oldest time.Time, err error) {
	filters := info.filters()
	if len(filters) > maxFilters {
		return oldest, fmt.Errorf("the consumer has over %d filters", maxFilters)
	}
	if info.Config.DeliverPolicy == "last_per_subject" {
		return oldest, errors.New("the consumer skips messages (last_per_subject)")
	}
	for _, filter := range filters {
		request, err := json.Marshal(messageRequest{info.Delivered.StreamSeq + 1, filter})
		if err != nil {
			return time.Time{}, err
		}
		reply, err := call[messageReply](ctx, c, s.config.apiPrefix()+"STREAM.MSG.GET."+s.config.Stream, request)
		switch stored := reply.Message.Time; {
		case hasCode(err, codeNoMessage):
		case err != nil:
			return time.Time{}, err
		case oldest.IsZero() || stored.Before(oldest):
			oldest = stored
		}
	}
	return oldest, nil
}
