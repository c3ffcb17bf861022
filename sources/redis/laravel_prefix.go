package redis

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/qscaled/qscaled/internal/prose"
)

// prefixPageKeys is large because the server sends only the keys that match, and Horizon keeps a key for each recent job.
const prefixPageKeys = 10_000

// laravelKey splits a key into its prefix and its queue.
var laravelKey = regexp.MustCompile(`^(.{0,100}?)queues:(.{1,100}?)(?::delayed|:reserved|:notify)?$`)

// findLaravelPrefix says how to correct a source whose keys do not exist. It returns "" if other keys do not show that.
func findLaravelPrefix(ctx context.Context, c *client, cfg Config) string {
	// These are the settings that would find the queue, and the prefixes that other queues have.
	fixes, others := map[string]bool{}, map[string]bool{}
	scanKeys(ctx, c, "*queues:*", prefixPageKeys, func(key string) {
		parts := laravelKey.FindStringSubmatch(key)
		if parts == nil {
			return
		}
		prefix, queue := parts[1], parts[2]
		switch fix := "prefix = " + strconv.Quote(prefix); {
		case queue == cfg.Queue:
			fixes[fix] = true
		case strings.Trim(queue, "{}") == strings.Trim(cfg.Queue, "{}"):
			fixes[fmt.Sprintf("%s with queue = %q", fix, queue)] = true
		default:
			others[fix] = true
		}
	})
	choices := func(found map[string]bool) string {
		return prose.List(slices.Sorted(maps.Keys(found))[:min(len(found), maxSimilarKeys)], "or")
	}
	switch current := "prefix = " + strconv.Quote(cfg.Prefix); {
	case fixes[current]:
		// A job has come meanwhile.
	case len(fixes) > 0:
		return fmt.Sprintf("Laravel's queue %q is not under the keys that qscaled reads, so its jobs are not seen: set %s.", cfg.Queue, choices(fixes))
	case len(others) > 0 && !others[current]:
		return fmt.Sprintf("Laravel's queue %q has no keys, and its other queues have a different prefix: if they are of the same application, set %s.", cfg.Queue, choices(others))
	}
	return ""
}
