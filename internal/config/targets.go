package config

import "cmp"

type workers struct{ platform, id string }

// targets records which pool scales which workers.
type targets struct {
	// partScaledBy is for workers of which a pool scales one part, as a Nomad job's group is.
	scaledBy, partScaledBy map[workers]string
}

func newTargets() targets { return targets{map[workers]string{}, map[workers]string{}} }

func workersOf(pool Pool) (own, parent workers) {
	own = workers{pool.Target.Type, pool.TargetID()}
	parent = own
	if part, ok := pool.Target.Settings.(interface{ ParentID() string }); ok {
		parent.id = part.ParentID()
	}
	return own, parent
}

// holder names the pool that already scales this one's workers, if any does.
func (t targets) holder(pool Pool) string {
	own, parent := workersOf(pool)
	return cmp.Or(t.scaledBy[own], t.scaledBy[parent], t.partScaledBy[own])
}

func (t targets) claim(pool Pool) {
	if own, parent := workersOf(pool); own.id != "" {
		t.scaledBy[own], t.partScaledBy[parent] = pool.Name, cmp.Or(t.partScaledBy[parent], pool.Name)
	}
}

func (t targets) release(pool Pool) {
	own, parent := workersOf(pool)
	if t.scaledBy[own] == pool.Name {
		delete(t.scaledBy, own)
	}
	if t.partScaledBy[parent] == pool.Name {
		delete(t.partScaledBy, parent)
	}
}
