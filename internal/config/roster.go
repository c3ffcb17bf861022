package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/qscaled/qscaled/internal/prose"
)

// A Roster holds the pools that are to run, and says whether a discovered one may join them.
type Roster struct {
	byName  map[string]Pool
	targets targets
	budgets map[string]Budget
	// minimums is the units of each budget that the pools use at their minimums.
	minimums map[string]int
}

// NewRoster starts with the pools of the files, so that those win every clash.
func NewRoster(c *Config) *Roster {
	r := &Roster{byName: map[string]Pool{}, targets: newTargets(), budgets: c.Budgets, minimums: map[string]int{}}
	for _, pool := range c.Pools {
		r.Add(pool)
	}
	return r
}

// Check says why a discovered pool cannot join, if it cannot.
func (r *Roster) Check(pool Pool) error {
	if name := r.targets.holder(pool); name != "" {
		return fmt.Errorf("pool %s of %s already scales these workers: remove that pool, or the declaration", name, r.byName[name].home())
	}
	if other, taken := r.byName[pool.Name]; taken {
		return fmt.Errorf("a pool of %s already has this name: rename that pool, or set prefix in the [[discover]] table", other.home())
	}
	for _, name := range slices.Sorted(maps.Keys(pool.Budgets)) {
		if room := max(0, r.budgets[name].Max-r.minimums[name]) / pool.Budgets[name]; pool.Min > room {
			return fmt.Errorf("min: is %d, but budget %s has room for %s beside the other pools' minimums", pool.Min, name, prose.Plural(room, "worker"))
		}
	}
	return nil
}

// Scales reports whether some pool in the roster scales this one's workers.
func (r *Roster) Scales(pool Pool) bool { return r.targets.holder(pool) != "" }

// Add takes a pool that has passed Check.
func (r *Roster) Add(pool Pool) {
	r.byName[pool.Name] = pool
	r.targets.claim(pool)
	r.countMinimum(pool, 1)
}

// Remove undoes Add.
func (r *Roster) Remove(pool Pool) {
	delete(r.byName, pool.Name)
	r.targets.release(pool)
	r.countMinimum(pool, -1)
}

func (r *Roster) countMinimum(pool Pool, sign int) {
	for name, units := range pool.Budgets {
		r.minimums[name] += sign * units * pool.Min
	}
}

func (p Pool) home() string { return cmp.Or(p.DiscoveredIn, p.File, "the main configuration") }
