package compose

import (
	"slices"
	"time"

	"github.com/docker/docker/api/types/container"
)

// A phase is a container's state together with what is being done to it.
// The Engine alone cannot say: it shows one that is being stopped as running.
type phase int

const (
	phaseLive            phase = iota // running, restarting or paused
	phaseComposeStarting              // created by Compose, which is about to start it
	phaseCreating
	phaseStarting
	phaseStopping
	phaseStopped
	phaseRemoving
)

// A replica is one of the service's containers.
type replica struct {
	id, name string
	number   int
	// defined is when Compose made this container or its ancestor, so that a fresh copy of an old revision is still old.
	defined time.Time
	// revision is equal for containers with the same configuration and image.
	revision string
	cloned   bool
	state    container.ContainerState
	phase    phase
	ready    bool
	routes   routes
}

// halfMade reports whether this is a clone that never ran, and so may lack networks or secrets.
func (r replica) halfMade() bool { return r.cloned && r.state == container.StateCreated }

// copyable reports whether the container is complete and not about to be removed, so that it can be copied.
func (r replica) copyable() bool {
	return !r.halfMade() && r.phase != phaseRemoving && r.state != container.StateDead && !interimName.MatchString(r.name)
}

// A service is one survey of a Compose service.
type service struct {
	docker   *session
	replicas []replica // by number
	// template is the container to copy. It is never removed, so it is what remains at zero.
	template replica
}

// chooseTemplate picks the lowest-numbered container of the newest revision, a live one if there is any.
func (s *service) chooseTemplate() (found bool) {
	copyable := s.where(replica.copyable)
	if len(copyable) == 0 {
		return false
	}
	newest := slices.MaxFunc(copyable, func(a, b replica) int { return a.defined.Compare(b.defined) })
	current := slices.DeleteFunc(copyable, func(r replica) bool { return r.revision != newest.revision })
	s.template = current[max(0, slices.IndexFunc(current, func(r replica) bool { return r.phase == phaseLive }))]
	return true
}

// desired counts numbers rather than containers, since a replacement shares its predecessor's.
func (s *service) desired() int {
	wanted := s.in(phaseLive, phaseComposeStarting, phaseStarting)
	return len(slices.CompactFunc(wanted, func(a, b replica) bool { return a.number == b.number }))
}

func (s *service) where(keep func(replica) bool) []replica {
	var kept []replica
	for _, r := range s.replicas {
		if keep(r) {
			kept = append(kept, r)
		}
	}
	return kept
}

func (s *service) in(phases ...phase) []replica {
	return s.where(func(r replica) bool { return slices.Contains(phases, r.phase) })
}

func (s *service) holds(id string, phases ...phase) bool {
	return slices.ContainsFunc(s.replicas, func(r replica) bool { return r.id == id && slices.Contains(phases, r.phase) })
}
