package redis

import (
	"context"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

// rq is a queue of the Python library RQ.
type rq struct {
	queue      string
	sawOverdue bool
}

func (r *rq) key(kind string) string { return "rq:" + kind + ":" + r.queue }

func (r *rq) read(ctx context.Context, c *client, now time.Time) (scaler.Queue, error) {
	pipe := c.Pipeline()
	scheduled := askSchedule(ctx, pipe, r.key("scheduled"), unixSeconds, now)
	waiting := pipe.LLen(ctx, r.key("queue"))
	ends := askListEnds(ctx, pipe, r.key("queue"))
	// A live worker leaves a job here for only a moment, so any that a poll finds may well be a dead one's.
	taken := pipe.LLen(ctx, r.key("queue")+":intermediate")
	started := pipe.ZCard(ctx, r.key("wip"))
	// A worker keeps moving the expiry of its job forward.
	expired := pipe.ZCount(ctx, r.key("wip"), "-inf", unixSeconds.score(now))
	suspended := pipe.Exists(ctx, "rq:suspended")
	if err := execute(ctx, pipe); err != nil {
		return scaler.Queue{}, err
	}
	r.sawOverdue = scheduled.overdue.Val() > 0

	var age oldest
	scheduled.addOverdue(&age)
	err := addJobHashes(ctx, c, "rq:job:", ends.values(), "enqueued_at", &age)
	return scaler.Queue{
		Ready:            waiting.Val() + scheduled.overdue.Val(),
		InFlight:         withoutAbandoned(taken.Val()+started.Val(), taken.Val()+expired.Val()),
		Prefetched:       noPrefetch(),
		Delayed:          new(scheduled.future.Val()),
		OldestAgeSeconds: age.seconds(now),
		Paused:           suspended.Val() > 0,
	}, err
}

func (r *rq) knownKeys() []string {
	return []string{r.key("queue"), r.key("scheduled"), r.key("wip"), r.key("workers"), r.key("finished")}
}

func (r *rq) caveats() []string {
	if !r.sawOverdue {
		return nil
	}
	return []string{"Overdue scheduled jobs count as ready, but only a worker started with --with-scheduler runs them: without one the pool never empties."}
}
