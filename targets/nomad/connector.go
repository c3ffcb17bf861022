package nomad

import (
	"sync"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/nomadconn"
	"github.com/qscaled/qscaled/scaler"
)

// A Connector opens targets that share one pool of connections to each agent.
// The zero value is ready, and safe for concurrent use.
type Connector struct {
	agents nomadconn.Agents

	mu   sync.Mutex
	open map[string]int // by Config.ID
}

// Open does no I/O. The target is also a scaler.Maintainer and a scaler.Advisor.
func (c *Connector) Open(cfg Config) (scaler.Target, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	client, err := c.agents.Open(cfg.connection())
	if err != nil {
		return nil, err
	}
	t := &target{
		connector:  c,
		id:         cfg.ID(),
		api:        jobAPI{client: client, job: cfg.Job},
		namedGroup: cfg.Group,
		probe:      cfg.BusyProbe,
		now:        time.Now,
	}
	c.count(t.id, +1)
	return t, nil
}

func (c *Connector) count(id string, change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open == nil {
		c.open = map[string]int{}
	}
	if c.open[id] += change; c.open[id] == 0 {
		delete(c.open, id)
	}
}

func (c *Connector) isOpen(id string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.open[id] > 0
}
