package state

import (
	"bytes"
	"iter"
	"maps"
	"slices"
)

// Split parts what changes on every poll, each pool's scaler, from the rest, which is small and rarely changes.
// The rest stays in the state file, so that no damage to the store can cost an override.
func (s State) Split() (rest State, scalers iter.Seq2[string, []byte]) {
	rest = s
	rest.Pools, rest.ScalersInStore = map[string]Pool{}, true
	for name, pool := range s.Pools {
		if pool.Override != nil || len(pool.Alerts) > 0 {
			rest.Pools[name] = Pool{Handover: pool.Handover}
		}
	}
	return rest, func(yield func(string, []byte) bool) {
		for _, name := range slices.Sorted(maps.Keys(s.Pools)) {
			pool := s.Pools[name]
			if pool.History != nil && !yield(name, slices.Concat([]byte(pool.Adapters+"\n"+pool.Policy+"\n"), pool.History)) {
				return
			}
		}
	}
}

// Join puts back the scalers that Split took out.
func (s *State) Join(scalers map[string][]byte) {
	if s.Pools == nil {
		s.Pools = map[string]Pool{}
	}
	for name, record := range scalers {
		if parts := bytes.SplitN(record, []byte("\n"), 3); len(parts) == 3 {
			s.Pools[name] = Pool{Adapters: string(parts[0]), Policy: string(parts[1]), History: parts[2], Handover: s.Pools[name].Handover}
		}
	}
}
