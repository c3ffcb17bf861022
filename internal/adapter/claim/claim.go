// Package claim finds pools that reach the same workers under different names, which no configuration can show.
package claim

import (
	"fmt"
	"slices"
	"sync"
)

// A Registry holds the claims of one platform's open targets. The zero value is ready, and safe for concurrent use.
type Registry struct {
	mu        sync.Mutex
	byWorkers map[string][]*Claim
}

// A Claim is one target's, on the workers that it last read.
type Claim struct {
	registry *Registry
	name     string

	// The registry's lock guards these.
	workers  string
	rival    *Claim
	released bool
	yields   bool
}

// New returns the claim of a target whose configuration has this ID. Claims with one ID never
// conflict: the configuration allows only one, and its successor opens before it closes.
func (r *Registry) New(id string) *Claim { return &Claim{registry: r, name: id} }

// Stake records what the platform itself calls the workers, if anything. Once two targets have
// given the same name, it fails for both until one is released, since either could undo the other.
func (c *Claim) Stake(workers string) error {
	r := c.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	c.moveTo(workers)
	for _, other := range r.byWorkers[workers] {
		switch {
		case other.name == c.name:
		case c.yields == other.yields:
			c.rival, other.rival = other, c
		case c.yields:
			c.rival = other
		default:
			other.rival = c
		}
	}
	if c.rival == nil || c.rival.released {
		return nil
	}
	if c.yields && !c.rival.yields {
		return fmt.Errorf("a pool in a file scales the same workers, as %s: remove that pool, or the declaration", c.rival.name)
	}
	return fmt.Errorf("another pool scales the same workers, as %s, so neither changes the count: give one pool both sources", c.rival.name)
}

// A Yielder is a target whose claim can yield.
type Yielder interface{ Yield() }

// Yield makes this claim the only one to fail when it meets one that does not yield. A discovered pool so cannot stop one in a file.
func (c *Claim) Yield() {
	c.registry.mu.Lock()
	defer c.registry.mu.Unlock()
	c.yields = true
}

// Release gives the claim up.
func (c *Claim) Release() {
	c.registry.mu.Lock()
	defer c.registry.mu.Unlock()
	c.moveTo("")
	c.rival, c.released = nil, true
}

func (c *Claim) moveTo(workers string) {
	r := c.registry
	if workers == c.workers {
		return
	}
	if r.byWorkers == nil {
		r.byWorkers = map[string][]*Claim{}
	}
	r.byWorkers[c.workers] = slices.DeleteFunc(r.byWorkers[c.workers], func(other *Claim) bool { return other == c })
	if len(r.byWorkers[c.workers]) == 0 {
		delete(r.byWorkers, c.workers)
	}
	if c.workers = workers; workers != "" {
		r.byWorkers[workers] = append(r.byWorkers[workers], c)
	}
}
