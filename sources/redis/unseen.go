package redis

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

const (
	// unseenAfter is how long a queue reads as empty, from its first poll, before a warning that its name may be wrong.
	unseenAfter = time.Minute
	// unseenWarningDelay is how long a warning waits for other queues, so that idle pools share one line.
	unseenWarningDelay = 15 * time.Second
	maxUnseenNames     = 10
)

// An existenceCheck watches for the first sign that a queue exists. A misspelt one reads as empty for ever.
type existenceCheck struct {
	firstPoll time.Time
	// used says that a poll has shown the queue to exist, and settled that its keys have been looked for.
	used, settled bool
}

func (s *source) lookForKeys(ctx context.Context, c *client, queue scaler.Queue, now time.Time) {
	l := &s.existenceCheck
	// Sidekiq keeps no key for an empty queue, but its processes name the queues that they serve.
	sidekiq, _ := s.layout.(*sidekiq)
	l.used = l.used || showsUse(queue) || sidekiq != nil && sidekiq.served
	switch {
	case l.settled || s.connector.Logger == nil:
	case l.firstPoll.IsZero():
		l.firstPoll = now
	case now.Sub(l.firstPoll) >= unseenAfter:
		l.settled = true
		for _, unproven := range s.unprovenQueues() {
			// An empty list has no key, which the poll has shown. The other layouts leave keys behind.
			if s.config.layoutName() != "list" {
				if found, err := anyExists(ctx, c, unproven.keys); found || err != nil {
					continue
				}
			}
			s.connector.unseen.add(s.connector.Logger, fmt.Sprintf("%s at %s/%d", unproven.keys[0], c.endpoint.address, c.endpoint.database))
		}
	}
}

// queueKeys is a queue with its known keys.
type queueKeys struct {
	name string
	keys []string
}

// unprovenQueues returns those that no poll has shown to exist. A reading of several queues proves none of them.
func (s *source) unprovenQueues() (queues []queueKeys) {
	if l, ok := s.layout.(*celery); ok && len(l.queues) > 1 {
		for _, name := range l.queues {
			queues = append(queues, queueKeys{name, l.keysOf(name)})
		}
	} else if !s.existenceCheck.used {
		queues = []queueKeys{{s.config.Queue, s.layout.knownKeys()}}
	}
	return queues
}

func showsUse(queue scaler.Queue) bool {
	some := func(n *int64) bool { return n != nil && *n > 0 }
	return queue.Ready > 0 || some(queue.InFlight) || some(queue.Delayed)
}

// unseenQueues are those that the next warning will be about.
type unseenQueues struct {
	mu    sync.Mutex
	names []string
}

func (u *unseenQueues) add(log *slog.Logger, name string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.names = append(u.names, name); len(u.names) == 1 {
		time.AfterFunc(unseenWarningDelay, func() { u.warn(log) })
	}
}

func (u *unseenQueues) warn(log *slog.Logger) {
	u.mu.Lock()
	count, names := len(u.names), strings.Join(u.names[:min(len(u.names), maxUnseenNames)], ", ")
	u.names = nil
	u.mu.Unlock()
	if count > maxUnseenNames {
		names += fmt.Sprintf(" and %d more", count-maxUnseenNames)
	}
	log.Warn("no poll has found these Redis keys: either nothing has had to wait yet, or queue, layout, prefix or the database number is wrong; "+
		"`qscaled check` lists similar keys", "keys", names)
}
