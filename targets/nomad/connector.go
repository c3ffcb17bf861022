package nomad

import (
	"time"

	"github.com/qscaled/qscaled/internal/adapter/claim"
	"github.com/qscaled/qscaled/internal/adapter/nomadconn"
	"github.com/qscaled/qscaled/scaler"
)

// A Connector opens targets that share one pool of connections to each agent.
// The zero value is ready, and safe for concurrent use.
type Connector struct {
	agents nomadconn.Agents
	claims claim.Registry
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
	return &target{
		claim:      c.claims.New(cfg.ID()),
		api:        jobAPI{client: client, job: cfg.Job},
		namedGroup: cfg.Group,
		probe:      cfg.BusyProbe,
		now:        time.Now,
	}, nil
}
