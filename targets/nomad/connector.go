package nomad

import (
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/claim"
	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/adapter/cpumean"
	"github.com/qscaled/qscaled/internal/adapter/nomadconn"
	"github.com/qscaled/qscaled/scaler"
)

// A Connector opens targets that share one pool of connections to each agent.
// The zero value is ready, and safe for concurrent use.
type Connector struct {
	// Logger, if set, is told when jobs have to be polled, and when they can be watched again.
	Logger *slog.Logger

	agents  nomadconn.Agents
	watches connect.Shared[nomadconn.Settings, *watch]
	samples cpumean.Budget
	claims  claim.Registry
	// blocking holds the address of each agent on which a lister has a blocking query.
	blocking sync.Map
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
	subscribed, err := c.subscribe(cfg.connection(), jobKey{client.Namespace(), cfg.Job})
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	t := &target{
		claim:      c.claims.New(cfg.ID()),
		api:        jobAPI{client: client, job: cfg.Job},
		namedGroup: cfg.Group,
		probe:      cfg.BusyProbe,
		now:        time.Now,
		watch:      subscribed,
	}
	t.cpu = cpuSampler{api: t.api, now: func() time.Time { return t.now() }, tracker: cpumean.Tracker{Budget: &c.samples}}
	return t, nil
}

// subscribe shares one watch between the targets that differ only in their namespace and job.
func (c *Connector) subscribe(settings nomadconn.Settings, job jobKey) (*subscription, error) {
	key := settings
	key.Namespace = ""
	shared, release, err := c.watches.Acquire(key, func() (*watch, error) {
		client, err := c.agents.Open(settings)
		if err != nil {
			return nil, err
		}
		return newWatch(agentLister{client}, c.Logger), nil
	})
	if err != nil {
		return nil, err
	}
	return shared.subscribe(job, release), nil
}
