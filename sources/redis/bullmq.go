package redis

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/qscaled/qscaled/scaler"
)

// BullMQ keeps a sequence number in the low bits of its scores.
const (
	bullScoresPerSecond   = 1000 << 12
	bullScoresPerPriority = 1 << 32
)

// bullMQ is a queue of the Node.js library BullMQ.
type bullMQ struct {
	prefix string
	// rateLimit describes the rate limiter that the last poll found, if any.
	rateLimit string
}

func (b *bullMQ) read(ctx context.Context, c *client, now time.Time) (scaler.Queue, error) {
	pipe := c.Pipeline()
	delayed := askSchedule(ctx, pipe, b.prefix+"delayed", bullScoresPerSecond, now)
	// Before version 6, pausing renames the one list to the other.
	lists := []bullList{askBullList(ctx, pipe, b.prefix+"wait"), askBullList(ctx, pipe, b.prefix+"paused")}
	prioritized := pipe.ZCard(ctx, b.prefix+"prioritized")
	active := pipe.LLen(ctx, b.prefix+"active")
	longestActive := pipe.LRange(ctx, b.prefix+"active", -maxSampleJobs, -1)
	concurrency := pipe.HGet(ctx, b.prefix+"meta", "concurrency")
	rateJobs, rateMilliseconds := pipe.HGet(ctx, b.prefix+"meta", "max"), pipe.HGet(ctx, b.prefix+"meta", "duration")
	limiter := pipe.Exists(ctx, b.prefix+"limiter")
	paused := pipe.HExists(ctx, b.prefix+"meta", "paused")
	added := pipe.Get(ctx, b.prefix+"id")
	completed := pipe.HGet(ctx, b.prefix+"metrics:completed", "count")
	failed := pipe.HGet(ctx, b.prefix+"metrics:failed", "count")
	if err := execute(ctx, pipe); err != nil {
		return scaler.Queue{}, err
	}
	unlocked, err := b.unlocked(ctx, c, longestActive.Val())
	if err != nil {
		return scaler.Queue{}, err
	}
	switch jobs := counter(rateJobs.Val()); {
	case jobs > 0:
		b.rateLimit = fmt.Sprintf("a rate limit of %d jobs in %s", jobs, time.Duration(counter(rateMilliseconds.Val()))*time.Millisecond)
	case limiter.Val() > 0:
		// A limit in the workers' options shows only as this counter.
		b.rateLimit = "a rate limiter"
	default:
		b.rateLimit = ""
	}

	queue := scaler.Queue{
		Ready:         delayed.overdue.Val() + prioritized.Val(),
		InFlight:      withoutAbandoned(active.Val(), unlocked),
		Prefetched:    noPrefetch(),
		Delayed:       new(delayed.future.Val()),
		EnqueuedTotal: new(counter(added.Val())),
		Paused:        paused.Val(),
	}
	if most, _ := concurrency.Int(); most > 0 {
		// Each worker runs at least one job.
		queue.MaxWorkers = &most
	}
	// These exist only where workers turn metrics on.
	if completed.Err() == nil || failed.Err() == nil {
		queue.CompletedTotal = new(counter(completed.Val()) + counter(failed.Val()))
	}
	var candidates []string
	for _, list := range lists {
		count, ends := list.jobs()
		queue.Ready += count
		candidates = append(candidates, ends...)
	}
	var age oldest
	if prioritized.Val() > 0 {
		heads, all, err := b.priorityHeads(ctx, c)
		if err != nil {
			return scaler.Queue{}, err
		}
		candidates, age.unknown = append(candidates, heads...), !all
	}
	delayed.addOverdue(&age)
	err = b.addJobs(ctx, c, candidates, &age)
	queue.OldestAgeSeconds = age.seconds(now)
	return queue, err
}

// unlocked counts the active jobs whose lock has expired, because no worker renews it.
func (b *bullMQ) unlocked(ctx context.Context, c *client, ids []string) (int64, error) {
	if len(ids) == 0 {
		return 0, nil
	}
	locks := make([]string, len(ids))
	for i, id := range ids {
		locks[i] = b.prefix + id + ":lock"
	}
	// On a cluster, BullMQ itself needs all of a queue's keys in one slot.
	locked, err := c.Exists(ctx, locks...).Result()
	return int64(len(ids)) - locked, err
}

type bullList struct {
	length     *goredis.IntCmd
	head, tail *goredis.StringSliceCmd
}

func askBullList(ctx context.Context, pipe goredis.Pipeliner, key string) bullList {
	return bullList{pipe.LLen(ctx, key), pipe.LRange(ctx, key, 0, 1), pipe.LRange(ctx, key, -2, -1)}
}

// jobs gives the count and the ids at each end, without the marker that
// versions before 5 put in the list to wake a worker.
func (l bullList) jobs() (count int64, ends []string) {
	isMarker := func(id string) bool { return strings.HasPrefix(id, "0:") }
	count = l.length.Val()
	if slices.ContainsFunc(l.head.Val(), isMarker) || slices.ContainsFunc(l.tail.Val(), isMarker) {
		count = max(0, count-1)
	}
	head, tail := slices.DeleteFunc(l.head.Val(), isMarker), slices.DeleteFunc(l.tail.Val(), isMarker)
	if len(head) == 0 || len(tail) == 0 {
		return count, nil
	}
	return count, slices.Compact([]string{head[0], tail[len(tail)-1]})
}

// priorityHeads finds the first job of each priority, since the first of all
// need not be the oldest. It reports whether it reached the last priority.
func (b *bullMQ) priorityHeads(ctx context.Context, c *client) (ids []string, all bool, err error) {
	const maxPriorities = 10
	var from int64
	for range maxPriorities + 1 {
		next, err := c.ZRangeByScoreWithScores(ctx, b.prefix+"prioritized", &goredis.ZRangeBy{Min: strconv.FormatInt(from, 10), Max: "+inf", Count: 1}).Result()
		if err != nil || len(next) == 0 {
			return ids, true, err
		}
		id, _ := next[0].Member.(string)
		ids = append(ids, id)
		from = (int64(next[0].Score)/bullScoresPerPriority + 1) * bullScoresPerPriority
	}
	return nil, false, nil
}

func (b *bullMQ) addJobs(ctx context.Context, c *client, ids []string, age *oldest) error {
	type job struct {
		created, options *goredis.StringCmd
		attempted        *goredis.BoolCmd
		children         *goredis.IntCmd
	}
	pipe := c.Pipeline()
	jobs := make([]job, len(ids))
	for i, id := range ids {
		key := b.prefix + id
		jobs[i] = job{pipe.HGet(ctx, key, "timestamp"), pipe.HGet(ctx, key, "opts"), pipe.HExists(ctx, key, "processedOn"), pipe.Exists(ctx, key+":processed")}
	}
	if err := execute(ctx, pipe); err != nil {
		return err
	}
	for _, job := range jobs {
		created := parseTime(job.created.Val())
		// Nothing records when a retry, or the parent in a flow, joined the queue.
		if created.IsZero() || job.attempted.Val() || job.children.Val() > 0 {
			age.unknown = true
			continue
		}
		// The delay field is zeroed when a job falls due, but its options remember.
		var options struct{ Delay float64 }
		_ = json.Unmarshal([]byte(job.options.Val()), &options)
		age.add(created.Add(time.Duration(options.Delay) * time.Millisecond))
	}
	return nil
}

func (b *bullMQ) knownKeys() []string {
	return []string{b.prefix + "meta", b.prefix + "id", b.prefix + "wait"}
}

func (b *bullMQ) caveats() []string {
	if b.rateLimit == "" {
		return nil
	}
	return []string{"The queue has " + b.rateLimit + ", which all its workers share, so more of them will not clear a backlog faster: set max to the number that can reach that rate."}
}
