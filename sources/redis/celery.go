package redis

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/qscaled/qscaled/scaler"
)

const celeryPriorities = 10

// celery is a queue of the Python library Celery.
type celery struct {
	queue, prefix, separator string
	// lists has a key for every priority, which covers any priority_steps.
	lists   []string
	unacked peek
}

func newCelery(cfg Config) *celery {
	l := &celery{queue: cfg.Queue, prefix: cfg.Prefix, separator: cmp.Or(cfg.PrioritySeparator, "\x06\x16")}
	l.lists = []string{l.prefix + l.queue}
	for priority := 1; priority < celeryPriorities; priority++ {
		l.lists = append(l.lists, l.lists[0]+l.separator+strconv.Itoa(priority))
	}
	return l
}

func (l *celery) read(ctx context.Context, c *client, now time.Time) (scaler.Queue, error) {
	pipe := c.Pipeline()
	var lengths [celeryPriorities]*goredis.IntCmd
	for i, key := range l.lists {
		lengths[i] = pipe.LLen(ctx, key)
	}
	unacked := pipe.HLen(ctx, l.prefix+"unacked")
	if err := execute(ctx, pipe); err != nil {
		return scaler.Queue{}, err
	}
	var queue scaler.Queue
	for _, length := range lengths {
		queue.Ready += length.Val()
	}
	queue.InFlight, queue.Delayed = new(int64(0)), new(int64(0))
	if unacked.Val() == 0 {
		return queue, nil
	}
	err := l.addUnacked(ctx, c, unacked.Val(), now, &queue)
	return queue, err
}

// addUnacked finds this queue's share of the tasks that workers hold.
func (l *celery) addUnacked(ctx context.Context, c *client, total int64, now time.Time, queue *scaler.Queue) (err error) {
	read := sample{total: total}
	var tasks []celeryTask
	if _, err := l.unacked.try(now, func() (err error) {
		tasks, err = l.sampleUnacked(ctx, c, &read)
		return err
	}); err != nil {
		return err
	}
	if read.jobs == 0 {
		// The tasks are too large to read, so any of them may be this queue's.
		queue.InFlight, queue.Delayed = &read.total, nil
		return nil
	}

	var held, waiting int64
	bindings := map[string][]string{}
	for _, task := range tasks {
		if _, known := bindings[task.exchange]; !known && task.exchange != "" {
			if bindings[task.exchange], err = c.SMembers(ctx, l.prefix+"_kombu.binding."+task.exchange).Result(); err != nil {
				return err
			}
		}
		switch {
		case task.routingKey != l.queue && !l.binds(bindings[task.exchange], task.routingKey):
		case task.eta.After(now):
			waiting++
		default:
			held++
		}
	}
	inFlight := read.scale(held)
	// A task with an ETA waits in a worker's memory. Stopping the last worker would only make it ready again.
	if waiting > 0 || !read.complete() {
		inFlight = max(inFlight, 1)
	}
	queue.InFlight, queue.Delayed = &inFlight, nil
	if read.complete() {
		queue.Delayed = &waiting
	}
	return nil
}

func (l *celery) sampleUnacked(ctx context.Context, c *client, read *sample) (tasks []celeryTask, err error) {
	var cursor uint64
	// A page of a sparse hash can be empty, so pages are counted too.
	for pages := 0; pages < 2*maxSampleJobs/samplePage && !read.full(); pages++ {
		var pairs []string
		if pairs, cursor, err = c.HScan(ctx, l.prefix+"unacked", cursor, "", samplePage).Result(); err != nil {
			return tasks, err
		}
		for i := 1; i < len(pairs); i += 2 {
			read.add(pairs[i])
			tasks = append(tasks, parseCeleryTask(pairs[i]))
		}
		if cursor == 0 {
			read.total = read.jobs
			break
		}
	}
	return tasks, nil
}

type celeryTask struct {
	exchange, routingKey string
	eta                  time.Time
}

// parseCeleryTask reads the JSON array [message, exchange, routing key].
func parseCeleryTask(record string) (task celeryTask) {
	var message struct{ Headers struct{ ETA string } }
	_ = json.Unmarshal([]byte(record), &[]any{&message, &task.exchange, &task.routingKey})
	task.eta = parseTime(message.Headers.ETA)
	return task
}

// binds reports whether one of an exchange's bindings sends a routing key to this queue.
func (l *celery) binds(bindings []string, routingKey string) bool {
	return slices.ContainsFunc(bindings, func(binding string) bool {
		route, ours := strings.CutSuffix(binding, l.separator+l.queue)
		// Only a topic exchange's binding has a pattern.
		key, pattern, _ := strings.Cut(route, l.separator)
		if !ours || key == routingKey || pattern == "" {
			return ours && key == routingKey
		}
		matches, _ := regexp.MatchString(pattern, routingKey)
		return matches
	})
}

func (l *celery) knownKeys() []string {
	return append(l.lists[:len(l.lists):len(l.lists)], l.prefix+"_kombu.binding."+l.queue)
}

func (*celery) caveats() []string {
	return []string{"Celery hides running tasks unless task_acks_late is on, so scaling down can stop a worker mid-task: turn it on, or make scale_down_window outlast the longest task."}
}
