package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/setting"
)

// An origin is where a shared value was written.
type origin struct{ file, key string }

func (o origin) String() string {
	if o.file == "" {
		return o.key
	}
	return o.key + " in " + o.file
}

// A shared value comes from [defaults] or [connections].
type shared struct {
	node any
	origin
}

// share returns a copy of a table in which each value knows its origin.
func share(file, path string, from table) table {
	marked := table{}
	for key, node := range from {
		at := origin{file, setting.Join(path, key)}
		switch node := node.(type) {
		case table:
			marked[key] = share(file, at.key, node)
		case literal:
			marked[key] = shared{node, origin{"the environment", at.key}}
		default:
			marked[key] = shared{node, at}
		}
	}
	return marked
}

// settle returns a copy of node with plain values, and notes where the shared ones came from.
func (d *decoder) settle(path string, node any) any {
	switch node := node.(type) {
	case shared:
		d.origins[path] = node.origin
		return node.node
	case table:
		plain := make(table, len(node))
		for key, child := range node {
			plain[key] = d.settle(setting.Join(path, key), child)
		}
		return plain
	case []any:
		plain := make([]any, len(node))
		for i, child := range node {
			plain[i] = d.settle(setting.Index(path, i), child)
		}
		return plain
	}
	return node
}

// overlay returns own, with what it leaves unset taken from base. A key and its _file form count as one.
func overlay(base, own table) table {
	merged := make(table, len(base)+len(own))
	maps.Copy(merged, own)
	for key, node := range base {
		inner, isTable := node.(table)
		if ownInner, both := own[key].(table); isTable && both {
			merged[key] = overlay(inner, ownInner)
		} else if own[key] == nil && own[key+"_file"] == nil && own[strings.TrimSuffix(key, "_file")] == nil {
			merged[key] = node
		}
	}
	return merged
}

// word is a single value's text, or "" if it has none. The mistake is reported when the value is decoded.
func (d *decoder) word(node any) string {
	if s, isShared := node.(shared); isShared {
		node = s.node
	}
	if node == nil {
		return ""
	}
	text, _ := d.text(node)
	return strings.TrimSpace(text)
}

// inherit lays a pool, or an included file's defaults, over the defaults.
func (d *decoder) inherit(defaults, own table) table {
	merged := overlay(defaults, own)
	for _, key := range []string{"source", "target"} {
		if base, isSet := defaults[key].(table); isSet && own[key] != nil {
			merged[key] = eachTable(own[key], func(_ int, adapter table) table {
				if d.isAnother(base, adapter) {
					return adapter
				}
				return overlay(base, adapter)
			})
		}
	}
	return merged
}

// eachTable changes a table, or each table of a list. The index is -1 if there is no list.
func eachTable(node any, change func(int, table) table) any {
	switch node := node.(type) {
	case table:
		return change(-1, node)
	case []any:
		changed := slices.Clone(node)
		for i, entry := range node {
			if t, isTable := entry.(table); isTable {
				changed[i] = change(i, t)
			}
		}
		return changed
	}
	return node
}

// isAnother reports whether a source or target has a different type or connection from the defaults' one.
func (d *decoder) isAnother(base, own table) bool {
	if base["type"] == nil && base["connection"] == nil {
		return false
	}
	if own["connection"] != nil && d.word(own["connection"]) != d.word(base["connection"]) {
		return true
	}
	return own["type"] != nil && !strings.EqualFold(d.word(own["type"]), d.typeOf(base))
}

func (d *decoder) typeOf(adapter table) string {
	return strings.ToLower(cmp.Or(d.word(adapter["type"]), d.word(d.named[d.word(adapter["connection"])]["type"])))
}

// clearable lists the keys that do nothing when unset. For any other, "off" would bring back a built-in default.
var clearable = []string{"target_age", "backlog_per_worker", "cpu_percent", "concurrency", "max_up_per_minute", "max_down_per_minute", "fallback", "schedule", "worker_cost", "budgets"}

func (d *decoder) clearOff(pool table) {
	isOff := func(_ string, node any) bool { return strings.EqualFold(d.word(node), "off") }
	maps.DeleteFunc(pool, func(key string, node any) bool { return slices.Contains(clearable, key) && isOff(key, node) })
	if budgets, isSet := pool["budgets"].(table); isSet {
		budgets = maps.Clone(budgets)
		maps.DeleteFunc(budgets, isOff)
		pool["budgets"] = budgets
	}
}

// effective returns all of a pool's keys: its own, the defaults', and its connections'.
func (d *decoder) effective(path string, own table) table {
	pool := d.inherit(d.defaults, own)
	d.clearOff(pool)
	for _, key := range []string{"source", "target"} {
		if pool[key] != nil {
			pool[key] = eachTable(pool[key], func(_ int, adapter table) table {
				return overlay(d.named[d.word(adapter["connection"])], adapter)
			})
		}
	}
	return asTable(d.settle(path, pool))
}

// connected reports whether the connection that a source or target names, if any, can be used.
func (d *decoder) connected(path string, adapter table) bool {
	if adapter["connection"] == nil {
		return true
	}
	key := path + ".connection"
	name, err := d.text(adapter["connection"])
	connection, known := d.named[strings.TrimSpace(name)]
	switch kind := d.typeOf(connection); {
	case err != nil:
		d.fail(key, "%v", err)
	case len(d.named) == 0:
		d.fail(key, "names no connection: add a [connections.NAME] table to the main file")
	case !known:
		// The value is not repeated, because it may be a URL that was put here by mistake.
		d.fail(key, "is not one of the connections: %s", strings.Join(slices.Sorted(maps.Keys(d.named)), ", "))
	case kind != "" && kind != d.typeOf(adapter):
		d.fail(key, "is of type %s, which differs from the type that is set here", kind)
	default:
		return true
	}
	return false
}

// readConnections checks each [connections.NAME] table by itself, so that a mistake is reported once.
func (d *decoder) readConnections(node any) {
	if node == nil {
		return
	}
	kinds := Kinds{}
	maps.Copy(kinds, d.options.Catalog.Sources)
	maps.Copy(kinds, d.options.Catalog.Targets)
	all, _ := d.table("connections", node)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		path := "connections." + name
		if from, ok := d.table(path, all[name]); ok {
			d.checkPart(path, from, kinds)
			d.dropUnknownTables(path, from)
			d.named[name] = share(d.file, path, from)
		}
	}
}

// checkPart checks the keys of a source or target that a pool will complete.
func (d *decoder) checkPart(path string, from table, kinds Kinds, otherKeys ...string) {
	if from["type"] == nil {
		return
	}
	from = maps.Clone(from)
	if queues, isList := from["queue"].([]any); isList && len(queues) > 0 {
		from["queue"] = queues[0]
	}
	d.partial = true
	d.adapter(path, from, kinds, otherKeys...)
	d.partial = false
}

// readDefaults checks a [defaults] table by itself, and lays it over those already read.
func (d *decoder) readDefaults(node any) {
	if node == nil {
		return
	}
	own, _ := d.table("defaults", node)
	rules := maps.Clone(own)
	d.clearOff(rules)
	d.partial = true
	d.poolSettings("defaults", rules)
	d.partial = false
	for _, key := range []string{"source", "target"} {
		if own[key] == nil || d.options.PolicyOnly {
			continue
		}
		path, kinds := "defaults."+key, d.options.Catalog.Sources
		if key == "target" {
			kinds = d.options.Catalog.Targets
		}
		if from, ok := d.table(path, own[key]); !ok {
			delete(own, key)
		} else if d.connected(path, from) {
			if kind := d.typeOf(from); kinds[kind] != nil {
				from = overlay(table{"type": literal(kind)}, from)
			}
			d.checkPart(path, from, kinds, "connection")
		}
	}
	d.dropUnknownTables("defaults", own)
	d.defaults = d.inherit(d.defaults, share(d.file, "defaults", own))
}

// dropUnknownTables removes the shared tables that have been reported, or each pool that inherits one would report it again.
func (d *decoder) dropUnknownTables(path string, from table) {
	for key, node := range from {
		inner, isTable := node.(table)
		at := setting.Join(path, key)
		if isTable && slices.ContainsFunc(d.problems, func(p setting.Problem) bool { return p.Key == at && strings.HasPrefix(p.Message, unknownKey) }) {
			delete(from, key)
		} else if isTable {
			d.dropUnknownTables(at, inner)
		}
	}
}

func (d *decoder) originOf(path string) (origin, bool) {
	for end := len(path); end > 0; end = strings.LastIndexAny(path[:end], ".[") {
		if at, isShared := d.origins[path[:end]]; isShared {
			return at, true
		}
	}
	return origin{}, false
}

// mistakes returns the problems, each once. One in a shared value says where that was written, and how many pools it affects.
func (d *decoder) mistakes() (distinct setting.Problems) {
	type cause struct {
		origin
		message string
	}
	seen, first, others := map[setting.Problem]bool{}, map[cause]int{}, map[cause]int{}
	for _, problem := range d.problems {
		if seen[problem] {
			continue
		}
		seen[problem] = true
		if at, isShared := d.originOf(problem.Key); isShared {
			if at.file == d.file && d.isInvalid(at.key) || seen[setting.Problem{Key: at.key, Message: problem.Message}] {
				continue
			}
			c := cause{at, problem.Message}
			if _, repeated := first[c]; repeated {
				others[c]++
				continue
			}
			first[c] = len(distinct)
		}
		distinct = append(distinct, problem)
	}
	for c, i := range first {
		also := ""
		if others[c] > 0 {
			also = ", as in " + prose.Plural(others[c], "other pool")
		}
		distinct[i].Message += fmt.Sprintf(" (from %s%s)", c.origin, also)
	}
	return distinct
}
