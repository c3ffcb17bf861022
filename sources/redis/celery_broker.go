package redis

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	bindingKeyPrefix = "_kombu.binding."
	// censusEvery is the least time between two searches for the database's queues.
	censusEvery = 10 * time.Second
	maxBindings = 100
)

// celeryBrokers are the Celery brokers on one client's database, by key prefix.
type celeryBrokers struct {
	mu       sync.Mutex
	byPrefix map[string]*celeryBroker
}

// A celeryBroker is what all the pools that read one Celery broker know together.
type celeryBroker struct {
	heartbeats heartbeats
	prefix     string

	mu sync.Mutex
	// readers says when each queue was last read, by its pattern of workers.
	readers map[string]map[string]time.Time
	// bindings are those of task queues. They are all there once counted is set.
	bindings []string
	counted  bool

	// searching is held by the one poll that carries on the search for bindings, and guards the rest.
	searching  sync.Mutex
	search     peek
	cursor     uint64
	found      []string
	nextSearch time.Time
}

// get returns a prefix's broker, and starts to listen to its workers if it is new.
func (b *celeryBrokers) get(c *client, prefix string) *celeryBroker {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byPrefix == nil {
		b.byPrefix = map[string]*celeryBroker{}
	}
	if b.byPrefix[prefix] == nil {
		broker := &celeryBroker{prefix: prefix, readers: map[string]map[string]time.Time{}}
		broker.heartbeats.workers = map[workerID]celeryWorker{}
		b.byPrefix[prefix] = broker
		go broker.heartbeats.listen(c.lifetime, c, heartbeatChannels(prefix, c.endpoint.database))
	}
	return b.byPrefix[prefix]
}

// sharesWorkers records that a queue is being read, and reports whether another is with the same pattern.
func (b *celeryBroker) sharesWorkers(queue, pattern string, now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.readers[pattern] == nil {
		b.readers[pattern] = map[string]time.Time{}
	}
	b.readers[pattern][queue] = now
	for other, read := range b.readers[pattern] {
		if now.Sub(read) > forgetAfter {
			delete(b.readers[pattern], other)
		} else if other != queue {
			return true
		}
	}
	return false
}

// hasOnly reports whether every binding is known to be one that ours accepts.
func (b *celeryBroker) hasOnly(ctx context.Context, c *client, ours func(binding string) bool, now time.Time) (only bool, err error) {
	// On a cluster, SCAN would reach only one node.
	if !c.endpoint.cluster && b.searching.TryLock() {
		defer b.searching.Unlock()
		if !now.Before(b.nextSearch) {
			_, err = b.search.tryIfAllowed(now, func() error { return b.findBindings(ctx, c, now) })
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.counted && !slices.ContainsFunc(b.bindings, func(binding string) bool { return !ours(binding) }), err
}

// findBindings carries on a search of the keys: quickly the first time, and after that by one page a poll.
func (b *celeryBroker) findBindings(ctx context.Context, c *client, now time.Time) error {
	for range scanPages {
		keys, cursor, err := c.Scan(ctx, b.cursor, escapeGlob(b.prefix)+bindingKeyPrefix+"*", scanPageKeys).Result()
		if err != nil {
			return err
		}
		for _, key := range keys {
			// Celery's own exchanges carry events and remote control.
			if len(b.found) >= maxBindings || strings.HasSuffix(key, ".celeryev") || strings.HasSuffix(key, ".pidbox") {
				continue
			}
			bindings, err := c.SMembers(ctx, key).Result()
			if err != nil {
				return err
			}
			b.found = append(b.found, bindings...)
		}
		if b.cursor = cursor; cursor == 0 {
			b.mu.Lock()
			b.bindings, b.counted = b.found, true
			b.mu.Unlock()
			b.found, b.nextSearch = nil, now.Add(censusEvery)
		}
		if !b.nextSearch.IsZero() {
			break
		}
	}
	return nil
}
