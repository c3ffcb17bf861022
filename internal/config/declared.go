package config

import (
	"cmp"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/qscaled/qscaled/internal/adapter/workload"
	"github.com/qscaled/qscaled/internal/setting"
)

// mostDeclaredQueues bounds the reads that one declaration can cause in each poll.
const mostDeclaredQueues = 20

// declarable lists the pool's keys that a workload may set. A new key is refused until it is added here.
var declarable = []string{
	"min", "max", "target_age", "backlog_per_worker", "cpu_percent", "concurrency", "tolerance", "scale_down_window", "scale_up_window",
	"max_up_per_minute", "max_down_per_minute", "fallback", "fallback_after", "alert_age", "worker_cost",
}

// QueueKeys says which keys of a source take a declared queue and group. The zero value means `queue` and `group`.
type QueueKeys struct {
	Queue, Group string
	// Value, if set, makes the value of the key Queue from the one that is configured and the queue's name.
	Value func(configured, queue string) (string, error)
}

var namePattern = regexp.MustCompile(`^[\pL\pN_{][\pL\pN_{}.:/@#=+-]*$`)

// longestName is checked apart, since a counted repeat of all letters compiles to megabytes.
const longestName = 255

// isPlainName reports whether a declared queue or group can be nothing but a name.
func isPlainName(name string) bool {
	return namePattern.MatchString(name) && utf8.RuneCountInString(name) <= longestName && !strings.Contains(name, "//") && !strings.Contains(name, "..")
}

const notPlainName = "must be a plain name of up to 255 letters, digits and _ - . : / @ # = + { }, and not a URL, path, pattern or variable"

// asDeclared spells a pool's key as a workload does.
var asDeclared = strings.NewReplacer("labels.", "label.", "source.queue", "queue", "source.group", "group")

// A declaration is one workload's keys, on their way to becoming a pool's table.
type declaration struct {
	*decoder
	limits Discover
	path   string
	keys   map[string]string
	own    table
}

// PoolName is the name of the pool that a workload declares.
func (t Discover) PoolName(w workload.Workload) string { return t.Prefix + w.Name }

// Pool makes the pool that a workload declares. No declared value is expanded as a variable, and no file is read.
// Mistakes are setting.Problems under the keys that the workload uses. Even then, the pool has its name and its target.
func (t Discover) Pool(w workload.Workload) (Pool, error) { return t.read(w, nil) }

// Effective is the package's Effective for a discovered pool.
func (t Discover) Effective(w workload.Workload) (settings []Setting) {
	_, _ = t.read(w, func(d *decoder, pool Pool, from table) { settings = d.settings(pool, from) })
	for i, s := range settings {
		if s.From == fromEnvironment || s.From == "" {
			settings[i].From = "the workload, or its [[discover]] table"
		}
	}
	return settings
}

func (t Discover) read(w workload.Workload, inspect func(*decoder, Pool, table)) (Pool, error) {
	alone, name := *t.main.loading, t.PoolName(w)
	alone.targets, alone.fileOf, alone.inspect = newTargets(), nil, inspect
	target := maps.Clone(t.target)
	for key, value := range w.Target {
		target[key] = literal(value)
	}
	d := declaration{decoder: alone.forFile(""), limits: t, path: poolPath(name), keys: w.Keys, own: table{"target": target}}
	d.defaults = t.main.defaults
	d.readKeys()
	d.readSource()
	if w.Mistake != "" {
		d.problems = setting.Problems{{Message: w.Mistake}}
	}
	// What follows from these mistakes would only confuse, so they are reported alone.
	refused := d.problems

	pool := d.readPools(table{name: d.own})[0]
	pool.DiscoveredIn = t.Place
	if pool.Max > t.Max {
		d.refuse("max", "is %d, and the [[discover]] table allows at most %d", pool.Max, t.Max)
	}
	if len(refused) == 0 {
		refused = d.mistakes()
	}
	for i, problem := range refused {
		key := strings.TrimPrefix(strings.TrimPrefix(problem.Key, d.path), ".")
		if _, isDeclared := w.Keys[key]; !isDeclared {
			key = asDeclared.Replace(key)
		}
		refused[i].Key = key
	}
	return pool, refused.Err()
}

func (d declaration) refuse(key, format string, args ...any) {
	d.problems.Add(setting.Join(d.path, key), format, args...)
}

// readKeys takes every key but those of the source.
func (d declaration) readKeys() {
	labels := table{}
	for name, value := range d.limits.Labels {
		labels[name] = literal(value)
	}
	fixed := overlay(asTable(d.defaults["labels"]), labels)
	for _, key := range slices.Sorted(maps.Keys(d.keys)) {
		value := literal(d.keys[key])
		switch name, isLabel := strings.CutPrefix(key, "label."); {
		case isLabel && fixed[name] != nil && d.word(fixed[name]) != d.word(value):
			d.refuse(key, "cannot be changed, because qscaled's configuration sets it")
		case isLabel:
			labels[name] = value
		case slices.Contains(declarable, key):
			d.own[key] = value
		case key != "connection" && key != "queue" && key != "group":
			d.refuse(key, "cannot be declared; the valid keys are connection, queue, group, label.NAME, %s", strings.Join(declarable, ", "))
		}
	}
	d.own["labels"] = labels
	if d.limits.DryRun != d.defaultsAreDryRun() {
		d.own["dry_run"] = d.limits.DryRun
	}
	if d.own["min"] == nil && d.defaults["min"] == nil {
		d.own["min"] = literal("0")
	}
	// A workload is not to blame for a max that it did not ask for.
	if inherited, err := strconv.ParseFloat(d.word(d.defaults["max"]), 64); d.own["max"] == nil && err == nil && inherited > float64(d.limits.Max) {
		d.own["max"] = int64(d.limits.Max)
	}
}

// readSource takes the connection, and puts the queues and the group where its type of source expects them.
func (d declaration) readSource() {
	connection := cmp.Or(strings.TrimSpace(d.keys["connection"]), d.word(asTable(d.defaults["source"])["connection"]))
	if !slices.Contains(d.limits.Connections, connection) {
		d.refuse("connection", "must be one of %s", strings.Join(d.limits.Connections, ", "))
		return
	}
	source := table{"connection": literal(connection)}
	d.own["source"] = source
	configured := overlay(d.named[connection], asTable(d.inherit(d.defaults, d.own)["source"]))
	kind := d.typeOf(configured)
	newSettings, keys := d.options.Catalog.Sources[kind], d.options.Catalog.QueueKeys[kind]
	if newSettings == nil {
		d.refuse("connection", "%s is not a connection to a queue", connection)
		return
	}
	fields := fieldsOf(reflect.ValueOf(newSettings()).Elem())
	fieldFor := func(declared, key string) (field, bool) {
		_, isDeclared := d.keys[declared]
		i := slices.IndexFunc(fields, func(f field) bool { return f.key == cmp.Or(key, declared) })
		if isDeclared && i < 0 {
			d.refuse(declared, "does not apply to connection %s, which is of type %s", connection, kind)
		}
		if !isDeclared || i < 0 {
			return field{}, false
		}
		return fields[i], true
	}

	if f, ok := fieldFor("group", keys.Group); ok {
		if group := strings.TrimSpace(d.keys["group"]); isPlainName(group) {
			source[f.key] = literal(group)
		} else {
			d.refuse("group", notPlainName)
		}
	}
	f, ok := fieldFor("queue", keys.Queue)
	if !ok {
		return
	}
	queues := d.queues(keys, d.word(configured[f.key]))
	if f.value.Kind() == reflect.Slice {
		queues = []string{strings.Join(queues, ",")}
	}
	var sources []any
	for _, queue := range queues {
		sources = append(sources, overlay(source, table{f.key: literal(queue)}))
	}
	if d.own["source"] = sources; len(sources) == 1 {
		d.own["source"] = sources[0]
	}
}

// queues returns the source's value for each declared queue. Spaces part them too, because an ECS tag cannot hold a comma.
func (d declaration) queues(keys QueueKeys, configured string) (values []string) {
	names := strings.FieldsFunc(d.keys["queue"], func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(names) == 0 || len(names) > mostDeclaredQueues {
		d.refuse("queue", "must name from 1 to %d queues", mostDeclaredQueues)
		return nil
	}
	for _, name := range names {
		switch {
		case !isPlainName(name):
			d.refuse("queue", notPlainName)
			return nil
		case !d.limits.allowsQueue(name):
			d.refuse("queue", "%q does not match the queues that the [[discover]] table allows: %s", name, strings.Join(d.limits.Queues, ", "))
		case keys.Value == nil:
			values = append(values, name)
		default:
			value, err := keys.Value(configured, name)
			d.problems.Nest(setting.Join(d.path, "queue"), err)
			values = append(values, value)
		}
	}
	return values
}
