package scaler

import "time"

// Bounds are the fewest and the most workers that a pool may have at one moment: its min and max,
// or those of a schedule that is on, moved inside the target's own.
type Bounds struct {
	Min int `json:"min"`
	Max int `json:"max"`
	// MinOrigin and MaxOrigin are empty for the pool's own min and max.
	MinOrigin Origin `json:"min_origin,omitempty"`
	MaxOrigin Origin `json:"max_origin,omitempty"`
}

// An Origin is what has replaced a pool's own min or max.
type Origin string

// The origins.
const (
	OriginSchedule Origin = "schedule"
	OriginTarget   Origin = "target"
)

// targetBounds are the target's own bounds, as last read.
type targetBounds struct {
	Min *int `json:"min,omitempty"`
	Max *int `json:"max,omitempty"`
}

// Bounds returns the least and most workers that the policy allows at a time.
// Decision.Bounds takes the target's own into account as well.
func (s *Scaler) Bounds(now time.Time) (least, most int) {
	b, _ := s.policyBounds(now)
	return b.Min, b.Max
}

// policyBounds returns the pool's bounds, or the highest of the schedules that are on and when the first of those ends.
func (s *Scaler) policyBounds(now time.Time) (b Bounds, until time.Time) {
	for _, schedule := range s.schedules {
		ends := schedule.activeUntil(now)
		if ends.IsZero() {
			continue
		}
		b = Bounds{max(b.Min, schedule.min), max(b.Max, schedule.max), OriginSchedule, OriginSchedule}
		if until.IsZero() || ends.Before(until) {
			until = ends.UTC()
		}
	}
	if until.IsZero() {
		return Bounds{Min: s.policy.Min, Max: s.policy.Max}, until
	}
	return b, until
}

// within moves both bounds inside the target's, which the platform would enforce anyway.
func (b Bounds) within(own targetBounds) Bounds {
	move := func(bound int, origin Origin) (int, Origin) {
		if moved := min(max(bound, valueOr(own.Min, 0)), valueOr(own.Max, mostWorkers)); moved != bound {
			return moved, OriginTarget
		}
		return bound, origin
	}
	b.Min, b.MinOrigin = move(b.Min, b.MinOrigin)
	b.Max, b.MaxOrigin = move(b.Max, b.MaxOrigin)
	return b
}

func (b Bounds) clamp(replicas int) int { return min(max(replicas, b.Min), b.Max) }
