package redis

import (
	"context"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/qscaled/qscaled/scaler"
)

const (
	// defaultAbandonedAfter is long, since Redis cannot tell a dead consumer from one with a long job.
	defaultAbandonedAfter = time.Hour
	firstPendingPage      = 100
	maxPendingPage        = 1000
	pendingPagesPerPoll   = 10
)

// addPending looks at the entries that consumers hold, oldest first, for as long as it finds abandoned ones.
func (s *stream) addPending(ctx context.Context, c *client, pending int64, trimmed func(id string) bool, now time.Time, queue *scaler.Queue) error {
	var abandoned int64
	// holds has the consumers that hold an entry that counts, and holdsTrimmed those with one that is gone from the stream.
	holds, holdsTrimmed := map[string]bool{}, map[string]bool{}
	_, err := s.pending.tryIfAllowed(now, func() error {
		args := goredis.XPendingExtArgs{Stream: s.key, Group: s.group, Start: "-", End: "+", Count: firstPendingPage}
		for pages := 0; pages < pendingPagesPerPoll && pending > 1; pages++ {
			page, err := c.XPendingExt(ctx, &args).Result()
			before := abandoned
			for _, entry := range page {
				// Nobody can claim a trimmed entry. Its consumer may still be at work, but is only one worker.
				if entry.Idle >= s.abandonedAfter || trimmed(entry.ID) && holdsTrimmed[entry.Consumer] {
					abandoned++
				} else {
					holds[entry.Consumer] = true
					holdsTrimmed[entry.Consumer] = holdsTrimmed[entry.Consumer] || trimmed(entry.ID)
				}
			}
			if err != nil || int64(len(page)) < args.Count || abandoned == before {
				return err
			}
			args.Start, args.Count = "("+page[len(page)-1].ID, maxPendingPage
		}
		return nil
	})
	queue.InFlight = withoutAbandoned(pending, abandoned)
	if *queue.InFlight <= max(1, int64(len(holds))) {
		queue.Prefetched = noPrefetch()
	} else {
		// A consumer that reads a batch may not have started all of it, and those entries are older.
		queue.OldestAgeEstimated = queue.OldestAgeSeconds != nil
	}
	return err
}
