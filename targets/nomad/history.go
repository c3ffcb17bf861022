package nomad

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
)

// A history is the versions of a job that Nomad has kept, newest first, and is
// never empty. Nomad keeps the last stable one however many have followed it.
type history []jobVersion

type jobVersion struct {
	Version    uint64
	Stable     bool
	SubmitTime int64
	spec
}

// A spec is what decides where a job's allocations run and what they do.
type spec struct {
	Datacenters []string
	NodePool    string
	Meta        map[string]string
	Constraints []api.Constraint
	Affinities  []api.Affinity
	Spreads     []api.Spread
	TaskGroups  []api.TaskGroup
}

// history starts at the given version.
func (a jobAPI) history(ctx context.Context, version uint64) (history, error) {
	var reply struct{ Versions history }
	if err := a.client.GetLarge(ctx, a.path("/versions"), &reply); err != nil {
		return nil, fmt.Errorf("read the job's versions: %w", err)
	}
	start := slices.IndexFunc(reply.Versions, func(v jobVersion) bool { return v.Version == version })
	if start < 0 {
		return nil, fmt.Errorf("version %d is missing from the job's history", version)
	}
	return reply.Versions[start:], nil
}

func (h history) specJustChanged() bool { return len(h) > 1 && !h[0].sameApartFromCounts(h[1].spec) }

// specDiffersFrom reports true for a version that Nomad no longer keeps.
func (h history) specDiffersFrom(version uint64) bool {
	return !slices.ContainsFunc(h, func(v jobVersion) bool { return v.Version == version && h[0].sameApartFromCounts(v.spec) })
}

// specWasStable reports whether the newest spec has ever been deployed in good health.
func (h history) specWasStable() bool {
	return slices.ContainsFunc(h, func(v jobVersion) bool { return v.Stable && h[0].sameApartFromCounts(v.spec) })
}

// repeatedCountAt is when the newest version was written, if it left the group's count as it was.
func (h history) repeatedCountAt(group string) time.Time {
	if len(h) < 2 || h[0].count(group) != h[1].count(group) {
		return time.Time{}
	}
	return time.Unix(0, h[0].SubmitTime)
}

func (s spec) count(group string) int {
	for _, g := range s.TaskGroups {
		if g.Name != nil && *g.Name == group && g.Count != nil {
			return *g.Count
		}
	}
	return 0
}

func (s spec) sameApartFromCounts(other spec) bool {
	return reflect.DeepEqual(s.withoutCounts(), other.withoutCounts())
}

func (s spec) withoutCounts() spec {
	s.TaskGroups = slices.Clone(s.TaskGroups)
	for i := range s.TaskGroups {
		s.TaskGroups[i].Count, s.TaskGroups[i].Scaling = nil, nil
	}
	return s
}
