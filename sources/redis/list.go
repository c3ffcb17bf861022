package redis

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/qscaled/qscaled/scaler"
)

// list is a plain list of messages.
type list struct {
	key, processing, timestampField string

	abandonedAfter time.Duration

	messages, processingMessages peek
	// firstHeld says when each message in the processing list was first seen there, by its digest.
	firstHeld map[[sha256.Size]byte]time.Time
	ageHidden bool
}

func (l *list) read(ctx context.Context, c *client, now time.Time) (scaler.Queue, error) {
	queue, err := l.count(ctx, c)
	if err == nil && l.abandonedAfter > 0 {
		err = l.dropAbandoned(ctx, c, now, &queue)
	}
	if err != nil || l.timestampField == "" {
		return queue, err
	}
	var age oldest
	if queue.Ready > 0 {
		err = addListEnds(ctx, c, &l.messages, l.key, l.timestampField, now, &age)
	}
	queue.OldestAgeSeconds, l.ageHidden = age.seconds(now), age.unknown
	return queue, err
}

func (l *list) count(ctx context.Context, c *client) (scaler.Queue, error) {
	if l.processing == "" {
		ready, err := c.LLen(ctx, l.key).Result()
		return scaler.Queue{Ready: ready}, err
	}
	pipe := c.Pipeline()
	ready, held := pipe.LLen(ctx, l.key), pipe.LLen(ctx, l.processing)
	err := execute(ctx, pipe)
	return scaler.Queue{Ready: ready.Val(), InFlight: new(held.Val())}, err
}

// dropAbandoned leaves out the messages that have stayed too long in the processing list.
func (l *list) dropAbandoned(ctx context.Context, c *client, now time.Time, queue *scaler.Queue) error {
	var messages []string
	if _, err := l.processingMessages.tryIfAllowed(now, func() (err error) {
		messages, err = c.LRange(ctx, l.processing, -maxSampleJobs, -1).Result()
		return err
	}); err != nil {
		return err
	}
	var abandoned int64
	firstHeld := make(map[[sha256.Size]byte]time.Time, len(messages))
	for _, message := range messages {
		digest := sha256.Sum256([]byte(message))
		if firstHeld[digest] = cmp.Or(l.firstHeld[digest], now); now.Sub(firstHeld[digest]) >= l.abandonedAfter {
			abandoned++
		}
	}
	l.firstHeld, queue.InFlight = firstHeld, withoutAbandoned(*queue.InFlight, abandoned)
	return nil
}

func (l *list) knownKeys() []string {
	if l.processing == "" {
		return []string{l.key}
	}
	return []string{l.key, l.processing}
}

func (l *list) caveats() []string {
	var caveats []string
	if l.processingMessages.refused {
		caveats = append(caveats, refusedCaveat("which messages are abandoned"))
	}
	if !l.ageHidden {
		return caveats
	}
	return append(caveats, fmt.Sprintf("A message at one end of %q is too large to read or has no time in the JSON field %q, so the age is estimated: check timestamp_field.", l.key, l.timestampField))
}

// listEnds asks for a list's first and last elements. Either may be the
// oldest, since producers push to both ends and some jobs jump the queue.
type listEnds [2]*goredis.StringCmd

func askListEnds(ctx context.Context, pipe goredis.Pipeliner, key string) listEnds {
	return listEnds{pipe.LIndex(ctx, key, 0), pipe.LIndex(ctx, key, -1)}
}

// values are the distinct elements that were found.
func (e listEnds) values() []string {
	var found []string
	for _, end := range e {
		if end.Err() == nil {
			found = append(found, end.Val())
		}
	}
	return slices.Compact(found)
}

// addListEnds reads the times of the JSON messages at the ends of a list.
func addListEnds(ctx context.Context, c *client, messages *peek, key, field string, now time.Time, age *oldest) error {
	pipe := c.Pipeline()
	ends := askListEnds(ctx, pipe, key)
	done, err := messages.try(now, func() error { return execute(ctx, pipe) })
	if !done {
		age.unknown = true
		return err
	}
	for _, message := range ends.values() {
		age.add(timeInJSON(message, field))
	}
	return nil
}

// addJobHashes reads the times of jobs that are each stored as a hash.
func addJobHashes(ctx context.Context, c *client, keyPrefix string, ids []string, field string, age *oldest) error {
	pipe := c.Pipeline()
	times := make([]*goredis.StringCmd, len(ids))
	for i, id := range ids {
		times[i] = pipe.HGet(ctx, keyPrefix+id, field)
	}
	err := execute(ctx, pipe)
	for _, since := range times {
		age.add(parseTime(since.Val()))
	}
	return err
}
