package redis

import (
	"context"
	"slices"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/qscaled/qscaled/internal/adapter/connect"
)

const (
	// maxPollGap is the longest time between polls for which the later one stands for when a message came.
	maxPollGap = time.Minute
	// maxArrivalsPerPoll bounds the server's search for the marker.
	maxArrivalsPerPoll = 10_000
	maxMarkerBytes     = 64 << 10
	// A cohort spans at most this fraction of the oldest age, which keeps their number small.
	cohortsPerAge = 64
)

// arrivals dates the messages of a list that is pushed at one end and whose messages are all different
// but may carry no time. It counts those that came after the one that was newest at the last poll.
type arrivals struct {
	// pushedRight says that the newest message is the last, and not the first.
	pushedRight bool

	marker  string
	at      time.Time
	length  int64
	total   int64
	cohorts []cohort
	reads   peek
}

// A cohort is the messages up to the one numbered last, which were first seen at a time.
type cohort struct {
	last int64
	seen time.Time
	// absent is the last poll before they came, or zero if there was none.
	absent time.Time
	// inherited says that they came while no poll was watching.
	inherited bool
}

// oldest takes in the list's length, and returns the cohort of its oldest message, if it has any.
func (a *arrivals) oldest(ctx context.Context, c *client, key string, length int64, now time.Time) (cohort, error) {
	lastPoll, watched, added := a.at, now.Sub(a.at) < maxPollGap, length
	if length == 0 {
		*a = arrivals{pushedRight: a.pushedRight, at: now, reads: a.reads}
		return cohort{}, nil
	}
	done, err := a.reads.tryIfAllowed(now, func() (err error) {
		added, err = a.count(ctx, c, key, length)
		return err
	})
	if !done {
		a.at, a.marker, a.cohorts = time.Time{}, "", nil
		return cohort{seen: now, inherited: true}, err
	}
	a.at, a.length, a.total = now, length, a.total+added
	if n := len(a.cohorts); n > 1 && watched && now.Sub(a.cohorts[n-1].seen) < now.Sub(a.cohorts[0].seen)/cohortsPerAge {
		a.cohorts[n-1].last = a.total
	} else if added > 0 {
		a.cohorts = append(a.cohorts, cohort{a.total, now, lastPoll, !watched})
	}
	a.cohorts = slices.DeleteFunc(a.cohorts, func(c cohort) bool { return c.last <= a.total-length })
	return a.cohorts[0], nil
}

// backdateNewest records that some of the newest messages were waiting elsewhere before they came.
func (a *arrivals) backdateNewest(since time.Time) {
	if n := len(a.cohorts); n > 0 && since.Before(a.cohorts[n-1].seen) {
		a.cohorts[n-1].seen = since
	}
}

// earliest is when the longest wait began. It is zero if the list is empty or cannot be watched.
func (a *arrivals) earliest() time.Time {
	var age oldest
	for _, c := range a.cohorts {
		age.add(c.seen)
	}
	return age.since
}

// count returns how many of the list's messages have come since the last count, and moves the marker.
func (a *arrivals) count(ctx context.Context, c *client, key string, length int64) (int64, error) {
	pipe := c.Pipeline()
	end, search := int64(0), goredis.LPosArgs{MaxLen: maxArrivalsPerPoll}
	if a.pushedRight {
		end, search.Rank = -1, -1
	}
	newest, position := pipe.LIndex(ctx, key, end), pipe.LPos(ctx, key, a.marker, search)
	var lengthNow *goredis.IntCmd
	if a.pushedRight {
		// A position counts from the left, where workers may have taken messages since length was read.
		lengthNow = pipe.LLen(ctx, key)
	}
	if err := execute(ctx, pipe); err != nil {
		return 0, err
	}
	if len(newest.Val()) > maxMarkerBytes {
		return 0, connect.ErrReplyTooLarge
	}
	a.marker = newest.Val()
	switch {
	case len(a.cohorts) == 0:
		return length, nil
	case position.Err() == nil && a.pushedRight:
		return max(0, lengthNow.Val()-1-position.Val()), nil
	case position.Err() == nil:
		return position.Val(), nil
	}
	// Either the marker has been taken, and all before it, or the search stopped short of it.
	return min(length, max(maxArrivalsPerPoll, length-a.length)), nil
}
