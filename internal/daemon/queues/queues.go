// Package queues reads a pool's sources as one queue, estimating the oldest age where a source gives none.
package queues

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/qscaled/qscaled/internal/daemon/guard"
	"github.com/qscaled/qscaled/scaler"
)

// A Source is a queue with a few words to know it by.
type Source struct {
	scaler.Source
	Label string
	Hints Hints
	Guard *guard.Guard
}

// Guarded gives the source a Guard if it has none.
func (s Source) Guarded() Source {
	s.Guard = cmp.Or(s.Guard, guard.New("the source"))
	return s
}

// A joiner can read another source's queue together with its own, and then sees more than the two would apart.
type joiner interface {
	Join(other scaler.Source) bool
}

// Add adds a source that has not been read to a pool's others. It is closed if one of them takes on its queue.
func Add(sources []Source, next Source) []Source {
	for i, earlier := range sources {
		if j, ok := earlier.Source.(joiner); ok && j.Join(next.Source) {
			sources[i].Label += " + " + next.Label
			_ = next.Close()
			return sources
		}
	}
	return append(sources, next)
}

// Hints say how to get a reading that a source does not give as it is set up.
type Hints struct{ InFlight, Age string }

// A Set is the sources of one pool. One goroutine at a time uses it.
type Set struct {
	members []*member
}

type member struct {
	Source
	ages ageEstimator
	// last is the source's last good reading, and current says that none has failed since.
	last    *scaler.Queue
	current bool
}

// A Reading is the sources taken together. With both Queue and Err, some failed and Queue is a lower bound.
type Reading struct {
	Queue *scaler.Queue
	Err   error
	// AgeIsLowerBound says that the oldest message may be older than Queue says.
	AgeIsLowerBound bool
}

// NewSet takes at least one source.
func NewSet(sources []Source) *Set {
	set := &Set{}
	for _, source := range sources {
		set.members = append(set.members, &member{Source: source.Guarded()})
	}
	return set
}

// Label names the sources.
func (s *Set) Label() string {
	labels := make([]string, len(s.members))
	for i, m := range s.members {
		labels[i] = m.Label
	}
	return strings.Join(labels, " + ")
}

// Read reads all the sources at once.
func (s *Set) Read(ctx context.Context) Reading {
	if len(s.members) == 1 {
		return s.members[0].read(ctx)
	}
	readings := make([]Reading, len(s.members))
	var group sync.WaitGroup
	for i, m := range s.members {
		group.Go(func() {
			if readings[i] = m.read(ctx); readings[i].Err != nil {
				readings[i].Err = fmt.Errorf("%s: %w", m.Label, readings[i].Err)
			}
		})
	}
	group.Wait()
	return merge(readings)
}

// LastOf returns the last good reading of the source at this position, with nothing estimated, and whether none has failed since.
func (s *Set) LastOf(source int) (_ *scaler.Queue, current bool) {
	return s.members[source].last, s.members[source].current
}

// Forget drops the history of counts, which says nothing about a queue left unwatched.
func (s *Set) Forget() {
	for _, m := range s.members {
		m.ages = ageEstimator{}
	}
}

// InheritFrom takes over the history of counts from a Set of the same sources that is no longer in use.
func (s *Set) InheritFrom(old *Set) {
	if len(s.members) != len(old.members) {
		return // A change of login has joined two sources, or parted them.
	}
	for i, m := range s.members {
		m.ages = old.members[i].ages
	}
}

func (m *member) read(ctx context.Context) Reading {
	m.current = false
	q, err := guard.Call(ctx, m.Guard, m.Read)
	if err != nil {
		return Reading{Err: err}
	}
	if q.Ready < 0 {
		return Reading{Err: fmt.Errorf("the source counts %d waiting messages", q.Ready)}
	}
	m.last, m.current = new(q), true
	now := time.Now()
	age, lowerBound := m.ages.observe(now, q)
	if q.OldestAgeSeconds != nil {
		m.ages.boundLateAge(now, &q)
		return Reading{Queue: &q}
	}
	q.OldestAgeSeconds, q.OldestAgeEstimated = new(age.Round(time.Millisecond).Seconds()), true
	return Reading{Queue: &q, AgeIsLowerBound: lowerBound}
}
