package redis

import (
	"context"
	"fmt"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/scaler"
)

// stream is one consumer group of a stream.
type stream struct {
	key, group string

	abandonedAfter time.Duration

	next, summary, pending peek
	// position is the group's at the last poll.
	position             string
	lagIsTrue, lagHidden bool
	// tally counts the waiting entries while the lag is not known to be true.
	tally streamTally
}

type groupInfo struct {
	lastDelivered string
	pending       int64
	lag, read     *int64
}

func (s *stream) read(ctx context.Context, c *client, now time.Time) (scaler.Queue, error) {
	group, length, err := s.readGroup(ctx, c)
	if err != nil {
		return scaler.Queue{}, err
	}
	// Acknowledged entries stay in a stream, so its length is only an upper bound.
	queue := scaler.Queue{Ready: length, InFlight: &group.pending}
	var first string
	if _, err := s.summary.try(now, func() error {
		// The reply carries the first and last entries.
		info, err := askInfo(ctx, c, "stream", s.key).Result()
		queue.EnqueuedTotal = field[int64](info, "entries-added")
		if entry := field[[]any](info, "first-entry"); entry != nil && len(*entry) > 0 {
			first, _ = (*entry)[0].(string)
		}
		return err
	}); err != nil {
		return scaler.Queue{}, err
	}

	s.checkLag(group, queue.EnqueuedTotal, length, first)
	if group.lag != nil {
		queue.Ready = min(*group.lag, length)
	}
	if queue.Ready == 0 {
		queue.OldestAgeSeconds = new(0.0)
	} else if err := s.addWaiting(ctx, c, group, first, now, &queue); err != nil {
		return scaler.Queue{}, err
	}

	switch {
	case group.read != nil:
		queue.CompletedTotal = new(max(0, *group.read-group.pending))
	case group.lastDelivered == "0-0":
		queue.CompletedTotal = new(int64(0))
	}
	err = s.addPending(ctx, c, group.pending, func(id string) bool { return length == 0 || compareEntryIDs(id, first) < 0 }, now, &queue)
	return queue, err
}

// checkLag decides whether the lag can be believed. Redis goes on counting
// entries that were trimmed before the group read them, even after it has caught up.
func (s *stream) checkLag(group groupInfo, added *int64, length int64, first string) {
	switch {
	case group.lag == nil:
		s.lagIsTrue = false
	case *group.lag == 0, added != nil && *added == length:
		s.lagIsTrue = true
	case compareEntryIDs(first, s.position) > 0:
		// Trimming has passed where the group was at the last poll, so it may have overtaken it.
		s.lagIsTrue = false
	}
	s.position, s.lagHidden = group.lastDelivered, group.lag == nil
	if s.lagIsTrue {
		s.tally = streamTally{key: s.key}
	}
}

// addWaiting looks at the entries past the group's position, for the age and, without a true lag, the count.
func (s *stream) addWaiting(ctx context.Context, c *client, group groupInfo, first string, now time.Time, queue *scaler.Queue) error {
	var next []goredis.XMessage
	done, err := s.next.try(now, func() (err error) {
		next, err = c.XRangeN(ctx, s.key, "("+group.lastDelivered, "+", 1).Result()
		return err
	})
	if !done {
		return err
	}
	if len(next) == 0 {
		queue.Ready, queue.OldestAgeSeconds = 0, new(0.0)
		return nil
	}
	var age oldest
	age.add(entryTime(next[0].ID, now))
	queue.OldestAgeSeconds = age.seconds(now)
	// If the group's next entry is the stream's first, they all wait.
	if s.lagIsTrue || group.lag != nil && next[0].ID == first {
		return nil
	}
	count, known, err := s.tally.count(ctx, c, group.lastDelivered, next[0], now)
	// A lag is never too low, so it stands until the count has reached the end.
	if known && (group.lag == nil || s.tally.atEnd) {
		s.lagIsTrue = group.lag != nil && count >= *group.lag
		queue.Ready = min(queue.Ready, count)
	}
	return err
}

// entryTime is when an entry was added, unless its producer chose an id that is no such time.
func entryTime(id string, now time.Time) time.Time {
	added := time.UnixMilli(int64(parseEntryID(id)[0]))
	if added.Unix() < earliestEpochSeconds || added.After(now.Add(time.Hour)) {
		return time.Time{}
	}
	return added
}

func (s *stream) readGroup(ctx context.Context, c *client) (group groupInfo, length int64, err error) {
	pipe := c.Pipeline()
	groups, entries := askInfo(ctx, pipe, "groups", s.key), pipe.XLen(ctx, s.key)
	if err := execute(ctx, pipe); goredis.HasErrorPrefix(err, "no such key") {
		return group, 0, fmt.Errorf("stream %q does not exist: check queue and the database number, or create it with XGROUP CREATE and MKSTREAM", s.key)
	} else if err != nil {
		return group, 0, err
	}
	var names []string
	replies, _ := groups.Slice()
	for _, reply := range replies {
		name, last, pending := field[string](reply, "name"), field[string](reply, "last-delivered-id"), field[int64](reply, "pending")
		if name == nil || last == nil || pending == nil {
			continue
		}
		if *name == s.group {
			return groupInfo{*last, *pending, field[int64](reply, "lag"), field[int64](reply, "entries-read")}, entries.Val(), nil
		}
		names = append(names, *name)
	}
	next := "check group, or create it with XGROUP CREATE"
	if near := setting.Nearest(s.group, names); near != "" {
		next = fmt.Sprintf("did you mean %q?", near)
	}
	return group, 0, fmt.Errorf("stream %q has no group %q: %s", s.key, s.group, next)
}

// askInfo sends XINFO raw, since go-redis's own parser turns the fields that Redis lacks into zeros.
func askInfo(ctx context.Context, to interface {
	Process(context.Context, goredis.Cmder) error
}, subject, key string) *goredis.Cmd {
	command := goredis.NewCmd(ctx, "xinfo", subject, key)
	command.SetFirstKeyPos(2)
	_ = to.Process(ctx, command) // the command holds its error
	return command
}

// field finds a value in a reply of names and values. It is nil if absent or null.
func field[T any](reply any, name string) *T {
	pairs, _ := reply.([]any)
	for i := 1; i < len(pairs); i += 2 {
		key, _ := pairs[i-1].(string)
		if value, ok := pairs[i].(T); ok && strings.EqualFold(key, name) {
			return &value
		}
	}
	return nil
}

func (s *stream) knownKeys() []string { return []string{s.key} }

func (s *stream) caveats() []string {
	var caveats []string
	if s.pending.refused {
		caveats = append(caveats, refusedCaveat("which pending entries are abandoned"))
	}
	if !s.lagHidden {
		return caveats
	}
	return append(caveats, fmt.Sprintf("Redis gives no lag for group %q, so waiting entries are counted, up to 10,000 more on each poll, and a large backlog reads low at first.", s.group))
}
