package trial

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/simulate"
)

// A trialPool is a pool whose policy is to be simulated, and the file it came from.
type trialPool struct {
	config.Pool
	path string
}

type trialPools []trialPool

func (o Options) loadPools(paths []string) (trialPools, error) {
	var pools trialPools
	for _, path := range paths {
		loaded, err := o.Load(path)
		if err != nil {
			return nil, err
		}
		before := len(pools)
		for _, pool := range loaded.Pools {
			// A file with one pool is always used, even if the journal's pool has another name.
			if len(o.Pools) == 0 || len(loaded.Pools) == 1 || slices.Contains(o.Pools, pool.Name) {
				pools = append(pools, trialPool{pool, path})
			}
		}
		if len(pools) == before {
			return nil, fmt.Errorf("--pool: %s has no pool %s", cmp.Or(path, "the configuration"), strings.Join(o.Pools, " or "))
		}
	}
	return pools, nil
}

func (pools trialPools) has(name string) bool {
	return slices.ContainsFunc(pools, func(pool trialPool) bool { return pool.Name == name })
}

// narrowTo keeps only the named pool from each file that has it, and every pool from the other files.
func (pools trialPools) narrowTo(name string) trialPools {
	return slices.DeleteFunc(slices.Clone(pools), func(pool trialPool) bool {
		return pool.Name != name && slices.ContainsFunc(pools, func(other trialPool) bool { return other.Name == name && other.path == pool.path })
	})
}

// candidates names each pool in the shortest way that tells them apart.
func (pools trialPools) candidates() []simulate.Candidate {
	var candidates []simulate.Candidate
	for _, name := range []func(trialPool) string{
		func(p trialPool) string { return p.Name },
		func(p trialPool) string { return filepath.Base(p.path) },
		func(p trialPool) string { return p.path },
		func(p trialPool) string { return p.path + " " + p.Name },
	} {
		candidates = nil
		taken := map[string]bool{}
		for _, pool := range pools {
			candidates = append(candidates, simulate.Candidate{Name: name(pool), Policy: pool.Policy, Interval: pool.Interval})
			taken[name(pool)] = true
		}
		if len(taken) == len(pools) {
			break
		}
	}
	return candidates
}
