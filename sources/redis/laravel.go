package redis

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

// stampSlack allows for stamps in whole seconds, and for an application whose clock differs a little from the server's.
const stampSlack = 2 * time.Second

// laravel is a queue of the PHP framework Laravel, with or without Horizon.
type laravel struct {
	key string

	list arrivals
	head peek
	// dueSince is when the earliest job that the last poll found due or expired became so. It is zero if there was none.
	dueSince time.Time
}

func newLaravel(cfg Config) *laravel {
	return &laravel{key: cfg.Prefix + "queues:" + cfg.Queue, list: arrivals{pushedRight: true}}
}

func (l *laravel) read(ctx context.Context, c *client, now time.Time) (scaler.Queue, error) {
	pipe := c.Pipeline()
	delayed := askSchedule(ctx, pipe, l.key+":delayed", unixSeconds, now)
	waiting := pipe.LLen(ctx, l.key)
	// A reservation is scored by when it expires. The next worker to poll then runs the job again.
	reserved := askSchedule(ctx, pipe, l.key+":reserved", unixSeconds, now)
	if err := execute(ctx, pipe); err != nil {
		return scaler.Queue{}, err
	}
	var age oldest
	delayed.addOverdue(&age)
	reserved.addOverdue(&age)
	estimated, err := l.addList(ctx, c, waiting.Val(), now, &age)
	seconds := age.seconds(now)
	return scaler.Queue{
		Ready:              waiting.Val() + delayed.overdue.Val() + reserved.overdue.Val(),
		InFlight:           new(reserved.future.Val()),
		Prefetched:         noPrefetch(),
		Delayed:            new(delayed.future.Val()),
		OldestAgeSeconds:   seconds,
		OldestAgeEstimated: estimated && seconds != nil,
	}, err
}

// addList dates the jobs in the list. On entry, age holds only the jobs that are due or expired.
func (l *laravel) addList(ctx context.Context, c *client, length int64, now time.Time, age *oldest) (estimated bool, err error) {
	first, err := l.list.oldest(ctx, c, l.key, length, now)
	if !l.dueSince.IsZero() && !l.dueSince.Equal(age.since) {
		// A worker has moved those jobs to the end of the list, where their wait goes on.
		l.list.backdateNewest(l.dueSince)
	}
	l.dueSince = age.since
	if err != nil || length == 0 {
		return false, err
	}
	var job string
	if _, err := l.head.try(now, func() (err error) {
		if job, err = c.LIndex(ctx, l.key, 0).Result(); isMissing(err) {
			return nil
		}
		return err
	}); err != nil {
		return false, err
	}
	// A job that is sent again from the failed jobs keeps its old stamp, so a stamp must agree with what the polls saw.
	if stamp := laravelStamp(job); !stamp.IsZero() && stamp.After(first.absent.Add(-stampSlack)) {
		age.add(stamp)
	} else if first.inherited {
		age.unknown = true
	}
	known := age.since
	if seen := l.list.earliest(); !seen.IsZero() {
		age.add(seen)
	}
	return !age.since.Equal(known), nil
}

// laravelStamp is when a job says that it became ready, or zero if it does not say.
func laravelStamp(job string) time.Time {
	var fields struct {
		Attempts  int         `json:"attempts"`
		CreatedAt json.Number `json:"createdAt"`
		Delay     float64     `json:"delay"`
		// PushedAt is Horizon's.
		PushedAt json.Number `json:"pushedAt"`
	}
	err := json.Unmarshal([]byte(job), &fields)
	stamp := parseTime(cmp.Or(fields.PushedAt, fields.CreatedAt).String())
	// Nothing renews the stamp of a job that is released or expires.
	if err != nil || stamp.IsZero() || fields.Attempts > 0 {
		return time.Time{}
	}
	return stamp.Add(time.Duration(max(0, fields.Delay) * float64(time.Second)))
}

func (l *laravel) knownKeys() []string {
	return []string{l.key, l.key + ":delayed", l.key + ":reserved", l.key + ":notify"}
}

func (l *laravel) caveats() []string {
	if !l.list.reads.refused {
		return nil
	}
	return []string{refusedCaveat("when jobs arrive")}
}
