package redis

import (
	"context"
	"strconv"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

// A scoring turns a time into the highest score that is due by then, and a score back into a time.
type scoring struct {
	due  func(now time.Time) string
	time func(score float64) time.Time
}

var unixSeconds = scoring{
	due:  func(now time.Time) string { return strconv.FormatFloat(float64(now.UnixMicro())/1e6, 'f', 6, 64) },
	time: func(score float64) time.Time { return time.UnixMicro(int64(score * 1e6)) },
}

// A schedule is a reading of a sorted set of job ids, scored by when each is due.
// A library moves due jobs on only while a worker runs, so they count as ready.
type schedule struct {
	scoring
	overdue, future *goredis.IntCmd
	first           *goredis.ZSliceCmd
}

func askSchedule(ctx context.Context, pipe goredis.Pipeliner, key string, scores scoring, now time.Time) schedule {
	due := scores.due(now)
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
