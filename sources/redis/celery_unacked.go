package redis

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A heldTask is one of this queue's tasks that a worker has fetched and that is due.
type heldTask struct {
	// seen is when a poll first found it so, by this machine's clock.
	seen time.Time
	// since is when it began to wait, by the server's. It is zero if that is unknown.
	since time.Time
	// inherited says that it was fetched while no poll was watching.
	inherited bool
}

// unacked is a reading of the hash in which the workers of every queue record the tasks that they have fetched.
type unacked struct {
	sample
	at time.Time
	// due is by delivery tag. It and the counts are of the sample.
	due                map[string]heldTask
	delayed, othersDue int64
	// unread counts tasks that are this queue's, but too large to read.
	unread int64
}

type celeryTask struct {
	tag, exchange, routingKey string
	eta                       time.Time
}

// readUnacked finds this queue's share of the hash.
func (l *celery) readUnacked(ctx context.Context, c *client, total int64, now time.Time) (read unacked, err error) {
	read = unacked{sample: sample{total: total}, at: now, due: map[string]heldTask{}}
	var tasks, added []celeryTask
	if _, err := l.records.try(now, func() (err error) {
		tasks, err = l.sampleUnacked(ctx, c, &read.sample)
		return err
	}); err != nil {
		return read, err
	}
	bindings := map[string][]string{}
	for _, task := range tasks {
		if _, known := bindings[task.exchange]; !known && task.exchange != "" {
			if bindings[task.exchange], err = c.SMembers(ctx, l.prefix+bindingKeyPrefix+task.exchange).Result(); err != nil {
				return read, err
			}
		}
		ours := slices.Contains(l.queues, task.routingKey) || l.binds(bindings[task.exchange], task.routingKey)
		held, known := l.held.due[task.tag]
		switch {
		case task.eta.After(now):
			if ours {
				read.delayed++
			}
		case !ours:
			read.othersDue++
		case known:
			read.due[task.tag] = held
		default:
			added = append(added, task)
		}
	}
	return read, l.addHeld(ctx, c, added, &read)
}

// addHeld works out when tasks that no earlier poll found began to wait.
func (l *celery) addHeld(ctx context.Context, c *client, tasks []celeryTask, read *unacked) error {
	if len(tasks) == 0 {
		return nil
	}
	tags := make([]string, len(tasks))
	for i, task := range tasks {
		tags[i] = task.tag
	}
	var scores []float64
	if _, err := l.fetchTimes.tryIfAllowed(read.at, func() (err error) {
		scores, err = c.ZMScore(ctx, l.prefix+"unacked_index", tags...).Result()
		return err
	}); err != nil {
		return err
	}
	watched := read.at.Sub(l.held.at) < maxPollGap
	for i, task := range tasks {
		held := heldTask{seen: time.Now(), inherited: !watched}
		if i < len(scores) && scores[i] > 0 {
			held.since = unixSeconds.time(scores[i])
		} else if watched {
			held.since = read.at
		}
		if watched && l.held.complete() {
			// The fetch time is by the worker's clock, which may be wrong.
			held.since = earlier(later(held.since, l.held.at), read.at)
		}
		if watched && !l.listSince.IsZero() {
			// It may have been the one that had waited longest in the list.
			held.since = earlier(held.since, l.listSince)
		}
		held.since = later(held.since, task.eta)
		read.due[task.tag] = held
	}
	return nil
}

func (l *celery) sampleUnacked(ctx context.Context, c *client, read *sample) (tasks []celeryTask, err error) {
	var cursor uint64
	// A page of a sparse hash can be empty, so pages are counted too.
	for pages := 0; pages < 2*maxSampleJobs/samplePage && !read.full() && read.total > 0; pages++ {
		var pairs []string
		if pairs, cursor, err = c.HScan(ctx, l.prefix+"unacked", cursor, "", samplePage).Result(); err != nil {
			return tasks, err
		}
		for i := 1; i < len(pairs); i += 2 {
			read.add(pairs[i])
			tasks = append(tasks, parseCeleryTask(pairs[i-1], pairs[i]))
		}
		if cursor == 0 {
			read.total = read.jobs
			break
		}
	}
	return tasks, nil
}

// parseCeleryTask reads the JSON array [message, exchange, routing key].
func parseCeleryTask(tag, record string) celeryTask {
	task := celeryTask{tag: tag}
	var message struct{ Headers struct{ ETA string } }
	_ = json.Unmarshal([]byte(record), &[]any{&message, &task.exchange, &task.routingKey})
	task.eta = parseTime(message.Headers.ETA)
	return task
}

// binds reports whether one of an exchange's bindings sends a routing key to this queue.
func (l *celery) binds(bindings []string, routingKey string) bool {
	return slices.ContainsFunc(bindings, func(binding string) bool {
		route, separator := l.cutQueue(binding)
		// Only a topic exchange's binding has a pattern.
		key, pattern, _ := strings.Cut(route, separator)
		if separator == "" || key == routingKey || pattern == "" {
			return separator != "" && key == routingKey
		}
		matches, _ := regexp.MatchString(pattern, routingKey)
		return matches
	})
}

// cutQueue takes this queue's name off a binding, which is a routing key, a pattern and a queue,
// joined by the separator. It returns no separator if the binding is another queue's.
func (l *celery) cutQueue(binding string) (route, separator string) {
	for _, separator := range l.separators {
		for _, queue := range l.queues {
			if route, ours := strings.CutSuffix(binding, separator+queue); ours {
				return route, separator
			}
		}
	}
	return "", ""
}
