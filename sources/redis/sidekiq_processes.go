package redis

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

// processesPerRequest keeps the replies to one request well inside the size limit.
const processesPerRequest = 25

type sidekiqProcess struct {
	key  string
	busy int64
}

// running counts the queue's jobs in the heartbeats of Sidekiq's processes.
// It also reports whether any process, of whichever queue, is alive.
func (s *sidekiq) running(ctx context.Context, c *client, now time.Time) (jobs int64, anyAlive bool, err error) {
	names, err := c.SMembers(ctx, s.prefix+"processes").Result()
	if err != nil {
		return 0, false, err
	}
	var mixed []sidekiqProcess
	s.served, s.oldestBeat = false, now
	for batch := range slices.Chunk(names, 4*processesPerRequest) {
		pipe := c.Pipeline()
		heartbeats := make([]*goredis.SliceCmd, len(batch))
		for i, name := range batch {
			heartbeats[i] = pipe.HMGet(ctx, s.prefix+name, "busy", "info", "beat")
		}
		if err := execute(ctx, pipe); err != nil {
			return 0, false, err
		}
		for i, heartbeat := range heartbeats {
			busy, queues, beat, alive := parseHeartbeat(heartbeat.Val())
			anyAlive = anyAlive || alive
			if slices.Contains(queues, s.queue) {
				s.served, s.oldestBeat = true, earlier(s.oldestBeat, beat)
			}
			switch {
			case busy == 0, len(queues) > 0 && !slices.Contains(queues, s.queue):
			case len(queues) == 1:
				jobs += busy
			default:
				mixed = append(mixed, sidekiqProcess{s.prefix + batch[i], busy})
			}
		}
	}
	for batch := range slices.Chunk(mixed, processesPerRequest) {
		share, err := s.shareOf(ctx, c, batch, now)
		if err != nil {
			return 0, false, err
		}
		jobs += share
	}
	return jobs, anyAlive, nil
}

// parseHeartbeat reads a process's hash. A dead one's has expired, though its name lingers in the set.
func parseHeartbeat(fields []any) (busy int64, queues []string, beat time.Time, alive bool) {
	if len(fields) != 3 {
		return 0, nil, time.Time{}, false
	}
	count, alive := fields[0].(string)
	text, _ := fields[1].(string)
	stamp, _ := fields[2].(string)
	var info struct{ Queues []string }
	_ = json.Unmarshal([]byte(text), &info)
	return counter(count), info.Queues, parseTime(stamp), alive
}

// shareOf counts this queue's jobs in processes that serve several.
// If the jobs are too large to read, all of them count.
func (s *sidekiq) shareOf(ctx context.Context, c *client, processes []sidekiqProcess, now time.Time) (jobs int64, err error) {
	pipe := c.Pipeline()
	var records []*goredis.StringSliceCmd
	var busy int64
	for _, process := range processes {
		busy += process.busy
		// The hash was renamed after Sidekiq 6.4.1.
		records = append(records, pipe.HVals(ctx, process.key+":work"), pipe.HVals(ctx, process.key+":workers"))
	}
	if done, err := s.work.try(now, func() error { return execute(ctx, pipe) }); !done {
		return busy, err
	}
	for _, hash := range records {
		for _, record := range hash.Val() {
			if sidekiqQueueOf(record) == s.queue {
				jobs++
			}
		}
	}
	return jobs, nil
}
