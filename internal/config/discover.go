package config

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/setting/label"
)

const defaultMaxPools = 1000

// A Discover is one [[discover]] table: where to look for workloads that declare a pool, and what they may ask for.
type Discover struct {
	// Platform holds the settings of a target that names no workers.
	Platform Adapter
	// Place says where Platform looks, with no secret. No two tables have the same.
	Place string

	Connections []string `koanf:"connections,required,trim"`
	// Queues holds patterns, in which * also matches a slash.
	Queues   []string `koanf:"queues,required,trim"`
	Max      int      `koanf:"max,required,positive"`
	MaxPools int      `koanf:"max_pools,positive"`
	// Prefix starts the name of each pool.
	Prefix string `koanf:"prefix,trim"`
	// Labels go on each pool, and no workload can change them.
	Labels label.Set `koanf:"labels,trim"`
	// DryRun makes every pool a dry run.
	DryRun bool `koanf:"dry_run"`

	main *decoder
	// target is the table's keys that go to each pool's target.
	target table
}

// IsDryRun reports whether no pool, in a file or discovered, may change a count.
func (c *Config) IsDryRun() bool {
	return !slices.ContainsFunc(c.Pools, func(p Pool) bool { return !p.DryRun }) && !slices.ContainsFunc(c.Discover, func(t Discover) bool { return !t.DryRun })
}

var discoverKeys = keysOf(&Discover{})

// workerKeys are the keys of a target that each workload fills in.
var workerKeys = []string{"job", "group", "service"}

func (d *decoder) discoverTables(node any) (tables []Discover) {
	for i, entry := range asList(node) {
		at := setting.Index("discover", i)
		from, ok := d.table(at, entry)
		if !ok {
			continue
		}
		t := Discover{MaxPools: defaultMaxPools, DryRun: d.defaultsAreDryRun(), main: d, target: maps.Clone(from)}
		maps.DeleteFunc(t.target, func(key string, _ any) bool { return slices.Contains(discoverKeys, key) })
		d.fill(at, only(from, discoverKeys...), &t)
		t.Labels = d.labels(at, t.Labels)
		d.validate(at, t.validateLimits())
		t.Platform, t.Place = d.platform(at, t.target)
		if first := slices.IndexFunc(tables, func(other Discover) bool { return other.Place == t.Place }); t.Place != "" && first >= 0 {
			d.problems.Add(at, "looks in the same place as %s: keep one of them", setting.Index("discover", first))
		}
		tables = append(tables, t)
	}
	return tables
}

func (d *decoder) defaultsAreDryRun() bool {
	dryRun, _ := parseBool(d.word(d.defaults["dry_run"]))
	return dryRun
}

func (t Discover) validateLimits() error {
	var problems setting.Problems
	if len(t.Connections) == 0 {
		problems.Add("connections", "must name at least one [connections] table")
	}
	for _, name := range t.Connections {
		// The name is not repeated, because it may be a URL that was put here by mistake.
		if t.main.named[name] == nil {
			problems.Add("connections", "may name only the main file's [connections] tables, which are: %s", strings.Join(slices.Sorted(maps.Keys(t.main.named)), ", "))
		}
	}
	if len(t.Queues) == 0 {
		problems.Add("queues", `must hold at least one pattern, such as "mail-*"`)
	}
	for _, pattern := range t.Queues {
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" {
			problems.Add("queues", `%q is not a pattern such as "mail-*"`, pattern)
		}
	}
	if t.Max < 0 {
		problems.Add("max", "must be above 0")
	}
	if t.MaxPools < 0 {
		problems.Add("max_pools", "must be above 0")
	}
	return problems.Err()
}

// platform reads a table's target as its pools will, with the defaults and its connection.
func (d *decoder) platform(at string, own table) (platform Adapter, place string) {
	for _, key := range workerKeys {
		if own[key] != nil {
			d.fail(setting.Join(at, key), "cannot be set here, because each pool scales the workload that declares it")
		}
	}
	from := asTable(d.effective(at, table{"target": own})["target"])
	if !d.connected(at, from) {
		return Adapter{}, ""
	}
	kinds, before := maps.Clone(d.options.Catalog.Targets), len(d.problems)
	maps.DeleteFunc(kinds, func(name string, _ func() Settings) bool { return d.options.Catalog.Places[name] == nil })
	d.partial = true
	platform = d.adapter(at, from, kinds, slices.Concat(discoverKeys, []string{"connection"})...)
	d.partial = false
	if platform.Settings == nil || len(d.problems) > before {
		return Adapter{}, ""
	}
	place, err := d.options.Catalog.Places[platform.Type](platform.Settings)
	d.validate(at, err)
	return platform, place
}

// allowsQueue hides each slash from path.Match, to which it is a separator.
func (t Discover) allowsQueue(queue string) bool {
	hide := func(text string) string { return strings.ReplaceAll(text, "/", "\x00") }
	return slices.ContainsFunc(t.Queues, func(pattern string) bool {
		matches, _ := path.Match(hide(pattern), hide(queue))
		return matches
	})
}
