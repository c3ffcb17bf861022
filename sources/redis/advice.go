package redis

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
	goredis "github.com/redis/go-redis/v9"

	"github.com/qscaled/qscaled/internal/adapter/preflight"
)

const (
	scanPages      = 20
	scanPageKeys   = 1000
	maxSimilarKeys = 5
	// A longer key is unlikely to be the queue that was meant, and is slow to compare.
	maxExtraKeyBytes = 64
)

func (s *source) advise(ctx context.Context, c *client) ([]string, error) {
	// An idle queue has no keys either, and the search for similar ones is costly.
	// But nearly every Laravel application has a prefix, and without it a pool would stay at zero for ever.
	if preflight.IsRoutine(ctx) && (s.config.Layout != "laravel" || s.config.Prefix != "") {
		return s.layout.caveats(), nil
	}
	var advice []string
	for _, queue := range s.unprovenQueues() {
		advice = append(advice, s.adviseOnKeys(ctx, c, queue)...)
	}
	if l, ok := s.layout.(*celery); ok {
		l.awaitHeartbeats(ctx, c)
	}
	return append(advice, s.layout.caveats()...), nil
}

// adviseOnKeys warns of a queue that shows no sign of existing.
func (s *source) adviseOnKeys(ctx context.Context, c *client, queue queueKeys) []string {
	if found, err := anyExists(ctx, c, queue.keys); found || err != nil {
		return nil
	}
	suspects := "queue, layout"
	if s.config.Layout == "laravel" {
		if fix := findLaravelPrefix(ctx, c, s.config); fix != "" {
			return []string{fix}
		}
		suspects = "prefix, " + suspects
	}
	if preflight.IsRoutine(ctx) {
		return nil
	}
	warning := fmt.Sprintf("Key %q does not exist in database %d: either the queue is empty, or %s or the database number is wrong", queue.keys[0], c.endpoint.database, suspects)
	if other := s.otherLayout(ctx, c, queue.name); other != "" {
		warning += fmt.Sprintf("; layout = %q would find this queue", other)
	}
	if similar := similarKeys(ctx, c, queue.keys[0], queue.name); len(similar) > 0 {
		warning += "; similar keys: " + strings.Join(similar, ", ")
	}
	return []string{warning + "."}
}

// anyExists asks key by key, since a cluster refuses one command for keys on several nodes.
func anyExists(ctx context.Context, c *client, keys []string) (bool, error) {
	pipe := c.Pipeline()
	replies := make([]*goredis.IntCmd, len(keys))
	for i, key := range keys {
		replies[i] = pipe.Exists(ctx, key)
	}
	err := execute(ctx, pipe)
	return slices.ContainsFunc(replies, func(reply *goredis.IntCmd) bool { return reply.Val() > 0 }), err
}

// otherLayout names a job library that has a queue of this name.
func (s *source) otherLayout(ctx context.Context, c *client, queue string) string {
	// These have keys of their own. A bare key could be a list, a stream or Celery's.
	for _, name := range []string{"sidekiq", "rq", "bullmq", "asynq", "laravel"} {
		if found, _ := anyExists(ctx, c, newLayout(Config{Layout: name, Queue: queue}).knownKeys()); found && name != s.config.Layout {
			return name
		}
	}
	return ""
}

// similarKeys returns, quoted, the keys most like the wanted one among the first that each server lists.
func similarKeys(ctx context.Context, c *client, wanted, queue string) []string {
	type match struct {
		key      string
		distance int
	}
	var matches []match
	wanted, queue = strings.ToLower(wanted), strings.ToLower(queue)
	tolerance := 1 + min(2, len(queue)/4)
	consider := func(key string) {
		if len(key) > len(wanted)+maxExtraKeyBytes {
			return
		}
		lower := strings.ToLower(key)
		if distance := levenshtein.ComputeDistance(wanted, lower); distance <= tolerance || strings.Contains(lower, queue) || lower != "" && strings.HasSuffix(queue, ":"+lower) {
			matches = append(matches, match{key, distance})
		}
	}
	scanKeys(ctx, c, "", scanPageKeys, consider)

	slices.SortFunc(matches, func(a, b match) int { return cmp.Or(a.distance-b.distance, strings.Compare(a.key, b.key)) })
	matches = slices.Compact(matches)
	var quoted []string
	for _, match := range matches[:min(len(matches), maxSimilarKeys)] {
		quoted = append(quoted, strconv.Quote(match.key))
	}
	return quoted
}

// scanKeys visits, one at a time, the keys that match among the first that each server lists.
// A user who may not SCAN visits none.
func scanKeys(ctx context.Context, c *client, pattern string, pageKeys int64, visit func(key string)) {
	var mu sync.Mutex
	scan := func(ctx context.Context, server goredis.Cmdable) error {
		var cursor uint64
		for range scanPages {
			keys, next, err := server.Scan(ctx, cursor, pattern, pageKeys).Result()
			mu.Lock()
			for _, key := range keys {
				visit(key)
			}
			mu.Unlock()
			if cursor = next; cursor == 0 || err != nil {
				return err
			}
		}
		return nil
	}
	if cluster, ok := c.UniversalClient.(*goredis.ClusterClient); ok {
		_ = cluster.ForEachMaster(ctx, func(ctx context.Context, node *goredis.Client) error { return scan(ctx, node) })
	} else {
		_ = scan(ctx, c)
	}
}
