package compose

import (
	"context"
	"fmt"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/busyprobe"
	"github.com/qscaled/qscaled/internal/adapter/claim"
	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/adapter/cpumean"
	"github.com/qscaled/qscaled/internal/adapter/preflight"
	"github.com/qscaled/qscaled/scaler"
)

// A Connector opens targets, sharing connections between those on one Engine. The zero value is ready.
type Connector struct {
	engines connect.Shared[endpoint, *engine]
	claims  claim.Registry
	samples cpumean.Budget
}

// Open returns the target that cfg names, without contacting the Engine.
func (c *Connector) Open(cfg Config) (scaler.Target, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	at, err := locate(cfg.Host, cfg.TLS)
	if err != nil {
		return nil, err
	}
	shared, release, err := c.engines.Acquire(at, func() (*engine, error) { return &engine{endpoint: at}, nil })
	if err != nil {
		return nil, err
	}
	return &target{
		cfg: cfg, engine: shared, release: release, claim: c.claims.New(cfg.ID()), now: time.Now,
		cpu: cpumean.Tracker{Budget: &c.samples}, work: newWork(), retired: map[string]bool{}, unstartable: map[string]bool{},
	}, nil
}

type target struct {
	cfg     Config
	engine  *engine
	release func() error
	claim   *claim.Claim
	now     func() time.Time

	work *work
	cpu  cpumean.Tracker
	// last is the latest survey.
	last service
	// retired holds the IDs of containers that this target stopped, and so may remove.
	retired map[string]bool
	// unstartable holds the IDs of stopped containers that failed to start again.
	unstartable map[string]bool
	idleWait    busyprobe.Wait
	// sweepAfter puts off removals after one has failed.
	sweepAfter time.Time
	grace      *preflight.Grace
}

var (
	_ scaler.Target     = (*target)(nil)
	_ scaler.Maintainer = (*target)(nil)
	_ scaler.Advisor    = (*target)(nil)
)

func (t *target) Read(ctx context.Context) (scaler.Workers, error) {
	svc, err := t.survey(ctx)
	if err != nil {
		return scaler.Workers{}, t.engine.explain(err)
	}
	if err := t.claim.Stake(svc.template.id); err != nil {
		return scaler.Workers{}, err
	}
	t.idleWait.NoteRead(t.now())
	ready := svc.where(func(r replica) bool { return r.ready })
	workers := scaler.Workers{Desired: svc.desired(), Ready: len(ready)}
	workers.CPUPercent, workers.CPULagSeconds = t.measureCPU(ctx, svc.docker, ready)
	return workers, nil
}

// Scale goes as far towards the count as it can before ctx ends. The next poll sees how far that was.
func (t *target) Scale(ctx context.Context, replicas int, _ string) error {
	return t.engine.explain(t.scale(ctx, replicas))
}

func (t *target) scale(ctx context.Context, replicas int) error {
	if replicas < 0 {
		return fmt.Errorf("cannot run %d workers", replicas)
	}
	svc, err := t.survey(ctx)
	if err != nil {
		return err
	}
	if err := t.work.takeFailure(); err != nil {
		return err
	}
	change := replicas - svc.desired()
	if change >= 0 {
		t.idleWait.End()
	}
	switch starting := svc.in(phaseComposeStarting); {
	case change == 0:
		return nil
	case len(starting) > 0:
		return fmt.Errorf("%w: Compose is bringing up %s", scaler.ErrBlocked, starting[0].name)
	case change > 0:
		return t.grow(ctx, svc, change)
	}
	return t.shrink(ctx, svc, -change)
}

// Close cancels the calls under way. The Engine still finishes any stop that it has begun.
func (t *target) Close() error {
	t.cpu.Stop()
	t.work.close()
	t.claim.Release()
	return t.release()
}
