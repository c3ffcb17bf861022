package config

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/qscaled/qscaled/internal/setting"
)

const maxPoolNameBytes, maxWorkerCost = 200, 1e9

var poolKeys = append(keysOf(&Pool{}), "source", "target")

// poolsByName flattens dotted names. TOML reads [pools.eu.ingest] as nested tables, but it means the pool "eu.ingest".
func (d *decoder) poolsByName(node any) table {
	byName := table{}
	var collect func(prefix string, within table)
	collect = func(prefix string, within table) {
		for _, key := range slices.Sorted(maps.Keys(within)) {
			name := prefix + key
			pool, isTable := within[key].(table)
			if nested := takeNestedPools(pool); isTable && len(nested) > 0 {
				if collect(name+".", nested); len(pool) == 0 {
					continue
				}
			}
			if _, twice := byName[name]; twice {
				d.fail(poolPath(name), "is defined twice")
			}
			byName[name] = within[key]
		}
	}
	if node != nil {
		pools, _ := d.table("pools", node)
		collect("", pools)
	}
	return byName
}

// takeNestedPools removes and returns the tables in parent that hold pools. A table under a misspelt key stays, to be reported.
func takeNestedPools(parent table) table {
	nested := table{}
	for key, node := range parent {
		if child, isTable := node.(table); isTable && !slices.Contains(poolKeys, key) && containsPool(child) {
			nested[key] = child
			delete(parent, key)
		}
	}
	return nested
}

// containsPool reports whether t, or a table inside it, has a pool's keys. A schedule also has min and max, but only it has cron.
func containsPool(t table) bool {
	for key, node := range t {
		if child, isTable := node.(table); slices.Contains(poolKeys, key) || isTable && containsPool(child) {
			return t["cron"] == nil
		}
	}
	return false
}

func poolPath(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) || r == ' ' }) {
		name = strconv.Quote(name)
	}
	return "pools." + name
}

func sortPools(pools []Pool) {
	slices.SortFunc(pools, func(a, b Pool) int { return cmp.Compare(a.Name, b.Name) })
}

func (d *decoder) readPools(byName table) (pools []Pool) {
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		path := poolPath(name)
		own, ok := d.table(path, byName[name])
		if !ok {
			continue
		}
		from := d.effective(path, own)
		pool := d.pool(path, name, from)
		pool.File = d.fileOf[name]
		pool.FillDefaults(d.config.Interval)
		if !d.options.PolicyOnly {
			before := len(d.problems)
			d.connections(path, from, &pool, d.options.Catalog)
			d.checkRunnable(path, pool, d.config.Lease)
			if other := d.targets.holder(pool); other != "" {
				where := poolPath(other)
				if d.fileOf[other] != pool.File {
					where += " in " + cmp.Or(d.fileOf[other], d.options.Path)
				}
				d.problems.Add(path+".target", "is also the target of %s: two pools would fight over its count; give one pool both sources, or name different workers in each", where)
			} else if !d.failedSince(before, path+".target") {
				d.targets.claim(pool)
			}
		}
		if d.inspect != nil {
			d.inspect(d, pool, from)
		}
		pools = append(pools, pool)
	}
	return pools
}

// failedSince reports whether any mistake from index first onwards is under path.
func (d *decoder) failedSince(first int, path string) bool {
	return slices.ContainsFunc(d.problems[first:], func(p setting.Problem) bool { return strings.HasPrefix(p.Key, path) })
}

func (d *decoder) pool(path, name string, from table) Pool {
	if name == "" || name == "." || name == ".." || len(name) > maxPoolNameBytes || strings.ContainsFunc(name, unicode.IsControl) {
		d.problems.Add(path, "a pool's name needs 1 to %d printable characters, such as ingest", maxPoolNameBytes)
	}
	pool := d.poolSettings(path, from)
	pool.Name = name
	return pool
}

// poolSettings reads a pool's keys, or the defaults', but for the source and the target.
func (d *decoder) poolSettings(path string, from table) (pool Pool) {
	d.fill(path, from, &pool, "source", "target")

	// Replace values that could not be read with harmless ones, so that one mistake does not cause a second.
	policy := pool.Policy
	if d.invalid[path+".max"] || d.partial && from["max"] == nil {
		policy.Max = max(policy.Min, policy.Fallback)
		for _, schedule := range policy.Schedule {
			if schedule.Min != nil {
				policy.Max = max(policy.Max, *schedule.Min)
			}
		}
	}
	if d.partial || d.invalid[path+".target_age"] || d.invalid[path+".cpu_percent"] {
		d.invalid[path+".backlog_per_worker"] = d.invalid[path+".backlog_per_worker"] || policy.BacklogPerWorker == 0
	}
	d.validate(path, policy.Validate())
	if pool.WorkerCost < 0 || pool.WorkerCost > maxWorkerCost {
		d.fail(path+".worker_cost", "must be the price of one worker for an hour, above 0 and at most %.0f", maxWorkerCost)
	}
	pool.Labels = d.labels(path, pool.Labels)
	d.checkBudgetUse(path, pool, d.config.Budgets)
	checkAtLeast(&d.problems, path+".interval", pool.Interval, minInterval)
	return pool
}

func (d *decoder) connections(path string, from table, pool *Pool, catalog Catalog) {
	var problems setting.Problems
	sources := asList(from["source"])
	for i, node := range sources {
		sourcePath := path + ".source"
		if _, isList := from["source"].([]any); isList {
			sourcePath = setting.Index(sourcePath, i)
		}
		if !d.connected(sourcePath, asTable(node)) {
			continue
		}
		for _, one := range d.eachQueue(sourcePath, node) {
			source := d.adapter(sourcePath, one, catalog.Sources, "connection")
			if source.Settings != nil && slices.ContainsFunc(pool.Sources, func(other Adapter) bool { return reflect.DeepEqual(other, source) }) {
				d.problems.Add(sourcePath, "repeats an earlier source, so its messages would count twice")
			}
			pool.Sources = append(pool.Sources, source)
		}
	}
	if len(sources) == 0 {
		problems.Add("source", "is required: add a [%s.source] table naming the queue", path)
	}
	if node, isSet := from["target"]; !isSet {
		problems.Add("target", "is required: add a [%s.target] table naming the workers", path)
	} else if d.connected(path+".target", asTable(node)) {
		pool.Target = d.adapter(path+".target", node, catalog.Targets, "connection")
		d.checkPrograms(path+".target", asTable(node), pool)
	}
	d.validate(path, problems.Err())
}

// eachQueue returns one source for each entry in a list of queues.
func (d *decoder) eachQueue(path string, source any) (sources []any) {
	queues, isList := asTable(source)["queue"].([]any)
	if !isList {
		return []any{source}
	}
	if len(queues) == 0 {
		d.fail(path+".queue", "must name at least one queue")
	}
	for _, queue := range queues {
		sources = append(sources, overlay(asTable(source), table{"queue": queue}))
	}
	return sources
}

// checkRunnable reports settings that are fine in a replay, but unsafe in the daemon.
func (d *decoder) checkRunnable(path string, pool Pool, lease *Lease) {
	var problems setting.Problems
	if pool.CPUPercent != 0 && pool.BacklogPerWorker == 0 && pool.TargetAge == 0 {
		problems.Add("backlog_per_worker", "set this, target_age or both: cpu_percent alone misses workers that wait on I/O")
	}
	if target, ok := pool.Target.Settings.(interface{ IsSidecar() bool }); ok && target.IsSidecar() {
		if lease == nil {
			problems.Add("target", "names no cluster or service, so this is a sidecar, which runs in every task and needs a [lease]")
		}
		const why = "must be at least 1 for a sidecar: at 0 no copy of qscaled is left to scale up"
		if pool.Min < 1 {
			problems.Add("min", why)
		}
		for i, schedule := range pool.Schedule {
			if schedule.Min != nil && *schedule.Min < 1 {
				problems.Add(setting.Index("schedule", i)+".min", why)
			}
		}
	}
	d.validate(path, problems.Err())
}
