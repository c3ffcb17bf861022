package redis

import (
	"context"
	"strconv"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

// A scoring is how many units of a sorted set's scores make a second of Unix time.
type scoring float64

const unixSeconds scoring = 1

func (s scoring) score(moment time.Time) string {
	return strconv.FormatFloat(float64(moment.UnixMicro())/1e6*float64(s), 'f', -1, 64)
}

func (s scoring) time(score float64) time.Time {
	return time.UnixMicro(int64(score / float64(s) * 1e6))
}

// A schedule is a reading of a sorted set of job ids, scored by when each is due.
// A library moves due jobs on only while a worker runs, so they count as ready.
type schedule struct {
	scoring
	overdue, future *goredis.IntCmd
	first           *goredis.ZSliceCmd
}

func askSchedule(ctx context.Context, pipe goredis.Pipeliner, key string, scores scoring, now time.Time) schedule {
	due := scores.score(now)
	return schedule{
		scoring: scores,
		first:   pipe.ZRangeWithScores(ctx, key, 0, 0),
		overdue: pipe.ZCount(ctx, key, "-inf", due),
		future:  pipe.ZCount(ctx, key, "("+due, "+inf"),
	}
}

// addOverdue counts the wait of the most overdue job from when it fell due.
func (s schedule) addOverdue(age *oldest) {
	if first := s.first.Val(); s.overdue.Val() > 0 && len(first) > 0 {
		age.add(s.time(first[0].Score))
	}
}
