package redis

import (
	"context"
	"strconv"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

// asynq is a queue of the Go library Asynq.
type asynq struct {
	prefix string
}

func (a asynq) read(ctx context.Context, c *client, now time.Time) (scaler.Queue, error) {
	pipe := c.Pipeline()
	scheduled := askSchedule(ctx, pipe, a.prefix+"scheduled", unixSeconds, now)
	retries := askSchedule(ctx, pipe, a.prefix+"retry", unixSeconds, now)
	// It takes a running server to turn a group into a task, so each group stands for one.
	groups := pipe.SCard(ctx, a.prefix+"groups")
	pending := pipe.LLen(ctx, a.prefix+"pending")
	ends := askListEnds(ctx, pipe, a.prefix+"pending")
	active := pipe.LLen(ctx, a.prefix+"active")
	// A server keeps extending the leases of its tasks.
	expired := pipe.ZCount(ctx, a.prefix+"lease", "-inf", unixSeconds.score(now))
	processed := pipe.Get(ctx, a.prefix+"processed")
	paused := pipe.Exists(ctx, a.prefix+"paused")
	if err := execute(ctx, pipe); err != nil {
		return scaler.Queue{}, err
	}

	var age oldest
	scheduled.addOverdue(&age)
	retries.addOverdue(&age)
	err := addJobHashes(ctx, c, a.prefix+"t:", ends.values(), "pending_since", &age)
	if groups.Val() > 0 && age.since.IsZero() {
		age.unknown = true
	}
	return scaler.Queue{
		Ready:            pending.Val() + scheduled.overdue.Val() + retries.overdue.Val() + groups.Val(),
		InFlight:         withoutAbandoned(active.Val(), expired.Val()),
		Prefetched:       noPrefetch(),
		Delayed:          new(scheduled.future.Val() + retries.future.Val()),
		OldestAgeSeconds: age.seconds(now),
		CompletedTotal:   new(counter(processed.Val())),
		Paused:           paused.Val() > 0,
	}, err
}

func (a asynq) knownKeys() []string {
	return []string{a.prefix + "pending", a.prefix + "processed", a.prefix + "active", a.prefix + "scheduled", a.prefix + "retry", a.prefix + "groups", a.prefix + "paused"}
}

func (asynq) caveats() []string { return nil }

// counter reads a number kept with INCR, which does not exist until it has counted something.
func counter(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
