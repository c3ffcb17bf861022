package redis

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/qscaled/qscaled/scaler"
)

const (
	celeryPriorities = 10
	celerySeparator  = "\x06\x16"
)

// celery is one or more queues of the Python library Celery, which the same workers serve.
// A task waits in a list, then in a worker, which records it in the unacked hash.
// By default it is in no key once it runs, and only heartbeats show it.
type celery struct {
	queues          []string
	prefix, workers string
	// separators are those that priority lists may be named with. Unless fixed, the bindings tell.
	separators     []string
	separatorFixed bool
	acksLate       bool

	lists               map[string]*arrivals
	records, fetchTimes peek
	crew                crew
	acks                ackObserver

	// The rest is as of the last poll.
	held unacked
	// listSince is when the oldest task in the lists was first seen, or zero if there was none.
	listSince time.Time
	waiting   int64
	// lastWaiting is the last time that a task may have been waiting, and lastLeft that fewer were.
	lastWaiting, lastLeft time.Time
	heard                 hearing
	// shared says that the crew's tasks may be another queue's.
	shared bool
	// awaited says that `check` has waited for the heartbeats.
	awaited bool
}

func newCelery(cfg Config) *celery {
	l := &celery{queues: []string{cfg.Queue}, prefix: cfg.Prefix, workers: cfg.Workers, acksLate: cfg.AcksLate}
	if l.separatorFixed = cfg.PrioritySeparator != ""; l.separatorFixed {
		l.separators = []string{cfg.PrioritySeparator}
	}
	return l
}

func (l *celery) read(ctx context.Context, c *client, now time.Time) (queue scaler.Queue, err error) {
	broker := c.celery.get(c, l.prefix)
	// The heartbeats come first, so that none is of a later moment than the hash.
	heard := broker.heartbeats.hear(l.workers, time.Now())
	if err := l.findSeparators(ctx, c); err != nil {
		return queue, err
	}
	keys := l.listKeys(l.queues...)
	pipe := c.Pipeline()
	lengths := make([]*goredis.IntCmd, len(keys))
	for i, key := range keys {
		lengths[i] = pipe.LLen(ctx, key)
	}
	total := pipe.HLen(ctx, l.prefix+"unacked")
	if err := execute(ctx, pipe); err != nil {
		return queue, err
	}
	held, err := l.readUnacked(ctx, c, total.Val(), now)
	if err != nil {
		return queue, err
	}

	var age oldest
	lists := make(map[string]*arrivals, len(keys))
	for i, key := range keys {
		if lists[key] = l.lists[key]; lists[key] == nil {
			lists[key] = &arrivals{at: l.held.at}
		}
		first, err := lists[key].oldest(ctx, c, key, lengths[i].Val(), now)
		if err != nil {
			return queue, err
		}
		if queue.Ready += lengths[i].Val(); lengths[i].Val() > 0 {
			age.add(first.seen)
			age.unknown = age.unknown || first.inherited
		}
	}

	shared := broker.sharesWorkers(strings.Join(l.queues, ","), l.workers, time.Now())
	if l.workers == "" && !shared {
		alone, err := broker.hasOnly(ctx, c, func(binding string) bool {
			_, separator := l.cutQueue(binding)
			return separator != ""
		}, now)
		if err != nil {
			return queue, err
		}
		shared = !alone || held.othersDue > 0
	}
	if held.jobs == 0 && held.total > 0 && l.workers == "" && !shared {
		// The tasks are too large to read, but can be no other queue's.
		held.unread = held.total
	}
	l.lists, l.listSince, l.held, l.heard, l.shared = lists, age.since, held, heard, shared
	l.addHeldAndRunning(&queue, &age, time.Now())
	queue.OldestAgeSeconds = age.seconds(now)
	// No task says when it was sent.
	queue.OldestAgeEstimated = !age.unknown && !age.since.IsZero()
	return queue, nil
}

// findSeparators reads Celery's sep option off the binding that it writes for a queue of its own making.
func (l *celery) findSeparators(ctx context.Context, c *client) error {
	if l.separatorFixed {
		return nil
	}
	pipe := c.Pipeline()
	bindings := make([]*goredis.StringSliceCmd, len(l.queues))
	for i, queue := range l.queues {
		bindings[i] = pipe.SMembers(ctx, l.prefix+bindingKeyPrefix+queue)
	}
	err := execute(ctx, pipe)
	l.separators = nil
	for i, queue := range l.queues {
		for _, binding := range bindings[i].Val() {
			rest, starts := strings.CutPrefix(binding, queue)
			twice, ends := strings.CutSuffix(rest, queue)
			if once := twice[:len(twice)/2]; starts && ends && once != "" && twice == once+once && !slices.Contains(l.separators, once) {
				l.separators = append(l.separators, once)
			}
		}
	}
	if l.separators == nil {
		// The second is the one that Celery's manual suggests.
		l.separators = []string{celerySeparator, ":"}
	}
	return err
}

// listKeys has a key for every priority, which covers any priority_steps.
func (l *celery) listKeys(queues ...string) (keys []string) {
	for _, queue := range queues {
		keys = append(keys, l.prefix+queue)
		for _, separator := range l.separators {
			for priority := 1; priority < celeryPriorities; priority++ {
				// One queue's name can be that of another's priority list.
				if name := queue + separator + strconv.Itoa(priority); !slices.Contains(queues, name) {
					keys = append(keys, l.prefix+name)
				}
			}
		}
	}
	return keys
}

// addHeldAndRunning sets the hash against the heartbeats.
func (l *celery) addHeldAndRunning(queue *scaler.Queue, age *oldest, now time.Time) {
	held, workers := &l.held, &l.crew
	if l.waiting > 0 {
		l.lastWaiting = now
	}
	workers.update(l.heard, held.total, l.lastWaiting, now)
	heard := l.heard.complete && workers.live > 0

	// A task that every live worker has got past is not waiting. It is running, or its worker is dead.
	var tasks []heldTask
	for _, task := range held.due {
		if task.seen.After(workers.cleared) {
			tasks = append(tasks, task)
		}
	}
	fresh, passed := held.scale(int64(len(tasks))), held.scale(int64(len(held.due)-len(tasks)))
	if heard && held.complete() {
		l.acks.observe(workers, fresh+passed, fresh+passed+held.othersDue, now)
	}
	inFlight, prefetched, known := l.divide(tasks, fresh, passed, heard)

	if held.jobs == 0 && held.total > 0 {
		inFlight, known = max(inFlight, held.unread), false
	}

	waiting := queue.Ready + fresh
	if waiting < l.waiting {
		l.lastLeft = now
	}
	l.waiting = waiting
	justStarted := now.Sub(l.lastLeft) < hearingTime || workers.live > 0 && !workers.earliest.After(l.lastLeft)
	// Only a running worker requeues a dead one's tasks. A task with an ETA
	// waits in a worker's memory, and stopping the last would only make it ready again.
	if justStarted || passed > 0 || held.delayed > 0 || l.shared && (workers.claimed || l.workers != "" && workers.active > 0) {
		inFlight = max(inFlight, 1)
	}

	// A sample tells the exact count only if the hash holds nothing else.
	exact := held.complete() || !l.shared && l.workers == "" && fresh == held.total
	queue.InFlight = &inFlight
	queue.InFlightPartial = !heard || workers.doubtful || !known || l.shared && workers.active > 0
	if known && exact {
		queue.Prefetched = &prefetched
	}
	if held.complete() {
		queue.Delayed = new(held.delayed)
	}
	if heard && !l.shared {
		queue.CompletedTotal = new(workers.finished)
	}
	switch {
	case known:
		// Where tasks stay in the hash while they run, those are the ones that came first.
		slices.SortFunc(tasks, func(a, b heldTask) int { return a.since.Compare(b.since) })
		if prefetched > 0 {
			task := tasks[int64(len(tasks))*(fresh-prefetched)/fresh]
			age.add(task.since)
			// It takes two heartbeats to show that no live worker has the task.
			age.unknown = age.unknown || task.inherited && now.Sub(task.seen) < 2*hearingTime
		}
		// A sample may have missed an older one.
		age.unknown = age.unknown || !held.complete() && age.since.IsZero()
	case (fresh > 0 || !held.complete()) && age.since.IsZero():
		age.unknown = true
	}
}

// divide counts the tasks in flight and, if it can be known, how many of them have not started.
func (l *celery) divide(tasks []heldTask, fresh, passed int64, heard bool) (inFlight, prefetched int64, known bool) {
	mode, running := l.acks.mode, l.crew.active
	if l.acksLate {
		mode = acksLate
	}
	var settled int64
	for _, task := range tasks {
		if task.seen.Before(l.crew.earliest) {
			settled++
		}
	}
	switch {
	case l.shared && running > 0 && mode == acksEarly:
		return fresh, fresh, heard || fresh == 0
	case l.shared && running > 0:
		return fresh + min(passed, running), 0, fresh == 0
	case !heard:
		return max(fresh, running), 0, fresh == 0
	case mode == acksLate:
		prefetched = min(fresh, max(0, fresh+passed-running))
		return prefetched + running, prefetched, true
	case mode == acksEarly, fresh == 0, l.held.scale(settled) > running:
		// Some tasks wait in either mode. Until the mode shows, the default errs towards being on time.
		return fresh + running, fresh, true
	}
	return max(fresh, running), 0, false
}

func (l *celery) knownKeys() []string { return l.keysOf(l.queues[0]) }

func (l *celery) keysOf(queue string) []string {
	return append(l.listKeys(queue), l.prefix+bindingKeyPrefix+queue)
}

// awaitHeartbeats waits until every worker has had time to be heard, so that the caveats can say who was.
func (l *celery) awaitHeartbeats(ctx context.Context, c *client) {
	const step = 100 * time.Millisecond
	l.awaited = true
	for range 2 * hearingTime / step {
		if l.heard = c.celery.get(c, l.prefix).heartbeats.hear(l.workers, time.Now()); l.heard.complete || l.heard.refused {
			return
		}
		if deadline, ok := ctx.Deadline(); ctx.Err() != nil || ok && time.Until(deadline) < 2*step {
			return
		}
		time.Sleep(step)
	}
}

func (l *celery) caveats() []string {
	const risk = "so scaling down can stop a worker in the middle of a task"
	var caveats []string
	workedUnheard := l.crew.allSilentFrom.IsZero() && (len(l.held.due) > 0 || !l.lastLeft.IsZero())
	// A pool with no workers has no heartbeats either, which is worth saying only when asked.
	unheard := l.heard.complete && len(l.heard.workers) == 0 && (l.awaited || workedUnheard)
	switch {
	case l.heard.refused:
		caveats = append(caveats, "This user may not subscribe to Celery's heartbeats, which show the running tasks, "+risk+": add the celery rules in docs/sources/redis.md.")
	case unheard && l.workers != "":
		caveats = append(caveats, fmt.Sprintf("No worker named like %q sent a heartbeat. If any is running, its tasks are hidden, %s: check workers, and remove --without-heartbeat.", l.workers, risk))
	case unheard:
		caveats = append(caveats, "No Celery worker sent a heartbeat. If any is running, its tasks are hidden, "+risk+": remove --without-heartbeat.")
	}
	switch {
	case l.shared && l.workers == "":
		caveats = append(caveats, `This database may have other Celery queues, and a heartbeat names no queue, `+risk+`: set workers to a pattern for this pool's node names, such as "celery@mail-*".`)
	case l.shared:
		caveats = append(caveats, "Another source has the same workers, and a heartbeat names no queue, so their running tasks count as one and there are no totals: read those queues in one pool, with the same settings.")
	}
	if l.fetchTimes.refused || slices.ContainsFunc(slices.Collect(maps.Values(l.lists)), func(list *arrivals) bool { return list.reads.refused }) {
		caveats = append(caveats, refusedCaveat("how long tasks have waited"))
	}
	return caveats
}
