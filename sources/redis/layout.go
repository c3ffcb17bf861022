package redis

import (
	"cmp"
	"context"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

// A layout knows where one kind of queue keeps its messages.
//
// Reads are not atomic. Each layout counts in the order that a job travels
// (scheduled, ready, in flight), so that one on the move is counted twice rather than missed.
type layout interface {
	read(ctx context.Context, c *client, now time.Time) (scaler.Queue, error)
	// knownKeys are keys of which at least one exists if the queue is in use. Messages name the first.
	knownKeys() []string
	// caveats says what the last read could not show.
	caveats() []string
}

// noPrefetch is the prefetched count of a library whose workers take a job only when they can start it.
func noPrefetch() *int64 { return new(int64(0)) }

// withoutAbandoned leaves out of the jobs in flight those that no live worker holds.
// It leaves at least one, since it takes a running worker to recover them.
func withoutAbandoned(inFlight, abandoned int64) *int64 {
	return new(max(inFlight-abandoned, min(inFlight, 1)))
}

var layoutNames = []string{"list", "stream", "sidekiq", "celery", "rq", "bullmq", "asynq", "laravel"}

func newLayout(cfg Config) layout {
	switch cfg.layoutName() {
	case "stream":
		return &stream{key: cfg.Queue, tally: streamTally{key: cfg.Queue}, group: cfg.Group, abandonedAfter: cmp.Or(cfg.AbandonedAfter, defaultAbandonedAfter)}
	case "sidekiq":
		return newSidekiq(cfg)
	case "celery":
		return newCelery(cfg)
	case "rq":
		return &rq{queue: cfg.Queue}
	case "bullmq":
		return &bullMQ{prefix: cmp.Or(cfg.Prefix, "bull") + ":" + cfg.Queue + ":"}
	case "asynq":
		return asynq{prefix: "asynq:{" + cfg.Queue + "}:"}
	case "laravel":
		return newLaravel(cfg)
	default:
		return &list{key: cfg.Queue, processing: cfg.ProcessingList, timestampField: cfg.TimestampField, abandonedAfter: cfg.AbandonedAfter}
	}
}
