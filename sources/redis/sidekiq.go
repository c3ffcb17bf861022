package redis

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

// sidekiqHeartbeat is the longest time between heartbeats in any version, with a second to spare.
const sidekiqHeartbeat = 11 * time.Second

// sidekiq is a queue of the Ruby library Sidekiq.
type sidekiq struct {
	queue, prefix string

	head, overdue, future, work peek

	// served says that a process names this queue, and oldestBeat is the oldest last heartbeat of those that do.
	served     bool
	oldestBeat time.Time
	// waiting is the list's length at the last poll, and lastLeft is when it was last found shorter.
	waiting  int64
	lastLeft time.Time
}

func newSidekiq(cfg Config) *sidekiq {
	s := &sidekiq{queue: cfg.Queue}
	if cfg.Prefix != "" {
		s.prefix = strings.TrimSuffix(cfg.Prefix, ":") + ":"
	}
	return s
}

func (s *sidekiq) key() string { return s.prefix + "queue:" + s.queue }

func (s *sidekiq) read(ctx context.Context, c *client, now time.Time) (scaler.Queue, error) {
	var age oldest
	scheduled, err := s.readScheduled(ctx, c, now, &age)
	if err != nil {
		return scaler.Queue{}, err
	}
	waiting, err := c.LLen(ctx, s.key()).Result()
	if err != nil {
		return scaler.Queue{}, err
	}
	running, anyAlive, err := s.running(ctx, c, now)
	if err != nil {
		return scaler.Queue{}, err
	}
	if scheduled.overdueUnread && !anyAlive {
		// Some may be this queue's, and any one process would move them all to their queues.
		scheduled.overdue, age.unknown = max(scheduled.overdue, 1), true
	}
	if waiting < s.waiting {
		s.lastLeft = now
	}
	s.waiting = waiting
	if now.Sub(s.lastLeft) < sidekiqHeartbeat && (!s.served || s.oldestBeat.Before(s.lastLeft)) {
		// A job has been taken that no heartbeat has told of yet.
		running = max(running, 1)
	}
	if waiting > 0 {
		err = addListEnds(ctx, c, &s.head, s.key(), "enqueued_at", now, &age)
	}
	queue := scaler.Queue{Ready: waiting + scheduled.overdue, InFlight: &running, Prefetched: noPrefetch(), OldestAgeSeconds: age.seconds(now)}
	if !scheduled.futureUnread {
		queue.Delayed = &scheduled.future
	}
	return queue, err
}

// sidekiqScheduled is one queue's share of the schedule and retry sets.
type sidekiqScheduled struct {
	overdue, future             int64
	overdueUnread, futureUnread bool
}

func (s *sidekiq) readScheduled(ctx context.Context, c *client, now time.Time, age *oldest) (share sidekiqScheduled, err error) {
	for _, name := range []string{"schedule", "retry"} {
		key := s.prefix + name
		pipe := c.Pipeline()
		overdueCount, all := pipe.ZCount(ctx, key, "-inf", unixSeconds.score(now)), pipe.ZCard(ctx, key)
		if err := execute(ctx, pipe); err != nil {
			return share, err
		}

		overdue := sample{total: overdueCount.Val()}
		var ours int64
		if _, err := s.overdue.try(now, func() error {
			return s.sampleSet(ctx, c, key, 0, &overdue, func(due time.Time) {
				// The set shifts as it is read, so a rank may hold a later job by now.
				if !due.After(now) {
					ours++
					age.add(due)
				}
			})
		}); err != nil {
			return share, err
		}
		share.overdue += overdue.scale(ours)
		share.overdueUnread = share.overdueUnread || !overdue.complete()

		// No decision rests on the delayed count, so it is not worth a sample that cannot be exact.
		future := sample{total: all.Val() - overdue.total}
		if future.total <= maxSampleJobs && !share.futureUnread {
			if _, err := s.future.try(now, func() error {
				return s.sampleSet(ctx, c, key, overdue.total, &future, func(time.Time) { share.future++ })
			}); err != nil {
				return share, err
			}
		}
		share.futureUnread = share.futureUnread || !future.complete()
	}
	return share, nil
}

// sampleSet reads pages spread evenly over read.total ranks from first, and calls found for each job of this queue.
func (s *sidekiq) sampleSet(ctx context.Context, c *client, key string, first int64, read *sample, found func(due time.Time)) error {
	stride := max(samplePage, read.total/(maxSampleJobs/samplePage))
	for offset := int64(0); offset < read.total && !read.full(); offset += stride {
		size := min(samplePage, read.total-offset)
		page, err := c.ZRangeWithScores(ctx, key, first+offset, first+offset+size-1).Result()
		if err != nil {
			return err
		}
		for _, entry := range page {
			job, _ := entry.Member.(string)
			read.add(job)
			if sidekiqQueueOf(job) == s.queue {
				found(unixSeconds.time(entry.Score))
			}
		}
		if int64(len(page)) < size {
			read.total = offset + int64(len(page))
		}
	}
	return nil
}

// sidekiqQueueOf names the queue in a job, or in the record of a running one.
func sidekiqQueueOf(job string) string {
	var fields struct {
		Queue string `json:"queue"`
	}
	_ = json.Unmarshal([]byte(job), &fields)
	return fields.Queue
}

func (s *sidekiq) knownKeys() []string { return []string{s.key()} }

func (*sidekiq) caveats() []string {
	return []string{"Sidekiq reports running jobs only on its heartbeat, up to 10 seconds late, so in flight misses short jobs: keep scale_down_window well above that."}
}
