// Package ecs scales an Amazon ECS service.
package ecs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/qscaled/qscaled/internal/adapter/awsconn"
	"github.com/qscaled/qscaled/internal/adapter/claim"
	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/adapter/preflight"
	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/scaler"
)

// A Connector opens services. Those in one region share connections, calls and
// a share of the account's request rate. The zero value is ready.
type Connector struct {
	// Logger, if set, is told when CloudWatch starts to fail and when it recovers.
	Logger *slog.Logger

	regions connect.Shared[awsconn.Settings, *region]
	claims  claim.Registry
}

// Open returns a target for the service without contacting AWS.
func (c *Connector) Open(cfg Config) (scaler.Target, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	t := &target{connector: c, config: cfg, claim: c.claims.New(cfg.ID()), now: time.Now}
	if !cfg.IsSidecar() {
		service, settings := cfg.resolve(new(setting.Problems))
		t.join(settings)
		t.aim(service)
	}
	return t, nil
}

type target struct {
	connector *Connector
	config    Config
	claim     *claim.Claim
	now       func() time.Time

	// A sidecar has no region or address until it has found its own service.
	region  *region
	release func() error
	address address
	// cpu is nil when CloudWatch is turned off.
	cpu *awsconn.Watch

	// alone keeps a service that ECS refuses to describe out of other pools' calls.
	alone bool
	// refusal is why the service, when last read, could not be scaled.
	refusal error
	// These are as last read.
	desired, running, healthUnknown int
	taskDefinition                  string
	rollingOut                      bool
	// failure is why ECS launches no more tasks, if it does not.
	failure string

	// grace and networkMode are those of the task definition graceOf, which never changes.
	grace       *preflight.Grace
	networkMode types.NetworkMode
	graceOf     string

	scaleIn scaleIn
}

var (
	_ scaler.Advisor    = (*target)(nil)
	_ scaler.Maintainer = (*target)(nil)
	_ preflight.Target  = (*target)(nil)
)

func (t *target) join(settings awsconn.Settings) {
	// Making a region cannot fail.
	t.region, t.release, _ = t.connector.regions.Acquire(settings, func() (*region, error) {
		return newRegion(settings, t.connector.Logger), nil
	})
}

func (t *target) aim(service address) {
	t.address = service
	if t.config.BusyProbe.IsSet() {
		t.scaleIn.protector = &protector{region: t.region, cluster: service.cluster.given, now: func() time.Time { return t.now() }, ours: map[string]protection{}}
	}
	if t.config.CloudWatch == nil || *t.config.CloudWatch {
		t.cpu = t.region.metrics.Watch(cpuMetric(service))
	}
}

func (t *target) isAimed() bool { return t.address != address{} }

func (t *target) Read(ctx context.Context) (scaler.Workers, error) {
	if err := t.findOwnService(ctx); err != nil {
		return scaler.Workers{}, err
	}
	workers, err := t.read(ctx)
	if err != nil {
		return scaler.Workers{}, fmt.Errorf("service %s: %w", t.address, err)
	}
	return workers, nil
}

func (t *target) read(ctx context.Context) (scaler.Workers, error) {
	service, err := t.describe(ctx)
	if err != nil {
		return scaler.Workers{}, err
	}
	if t.refusal = cmp.Or(whyUnscalable(service), t.claim.Stake(identity(service))); t.refusal != nil {
		return scaler.Workers{}, t.refusal
	}
	// More can run than are desired, in a rollout or while tasks are protected. They all take messages.
	t.desired, t.running = int(service.DesiredCount), int(service.RunningCount)
	t.taskDefinition, t.failure = aws.ToString(service.TaskDefinition), failure(service)
	workers := scaler.Workers{Desired: t.desired, Ready: t.running, HoldDown: rollout(service)}
	t.rollingOut = workers.HoldDown != ""
	t.scaleIn.wait.NoteRead(t.now())
	if t.running == 0 {
		return workers, nil
	}
	if t.config.TaskHealth {
		if workers.Ready, t.healthUnknown, err = t.region.countHealthy(ctx, t.address); err != nil {
			return scaler.Workers{}, err
		}
	}
	if t.cpu != nil {
		workers.CPUPercent, workers.CPULagSeconds = readCPU(ctx, t.cpu)
	}
	return workers, nil
}

// Scale drops the reason, for which ECS has no place.
func (t *target) Scale(ctx context.Context, replicas int, _ string) error {
	if err := t.findOwnService(ctx); err != nil {
		return err
	}
	if err := t.scale(ctx, replicas); err != nil {
		return fmt.Errorf("service %s: %w", t.address, err)
	}
	return nil
}

func (t *target) scale(ctx context.Context, replicas int) error {
	switch {
	case t.refusal != nil:
		return t.refusal
	case replicas < 0 || replicas > math.MaxInt32:
		return fmt.Errorf("ECS cannot run %d tasks; check the pool's min and max", replicas)
	case replicas == 0 && t.config.IsSidecar():
		return errors.New("a sidecar cannot scale to zero, since no copy would be left to scale up; set min to 1 or more, or run qscaled as a service of its own")
	}
	var err error
	if replicas < t.desired && t.config.BusyProbe.IsSet() {
		err = t.scaleInWhenIdle(ctx, replicas)
	} else {
		err = t.setCount(ctx, replicas)
		// Maintain is not called while the pool keeps growing. What fails here expires.
		_, _ = t.liftProtection(ctx)
	}
	if err == nil {
		t.scaleIn.wait.End()
	} else if isTemporary(err) {
		return fmt.Errorf("%w: %w", scaler.ErrBlocked, err)
	}
	// The count is set even after a failed deployment, so that the next one starts enough tasks.
	return cmp.Or(err, t.canRun(replicas))
}

func (t *target) setCount(ctx context.Context, replicas int) error {
	// Anything sent beside the count could start a deployment.
	input := &ecs.UpdateServiceInput{Cluster: &t.address.cluster.given, Service: &t.address.service.given, DesiredCount: new(int32(replicas))}
	_, err := paced(ctx, t.region.updates, t.region.ecs, "ecs:UpdateService", (*ecs.Client).UpdateService, input)
	return err
}

// A temporary error is an obstacle that may go by itself.
type temporary string

func (e temporary) Error() string { return string(e) }

// isTemporary reports whether a later poll may succeed with nothing mended.
func isTemporary(err error) bool {
	return awsconn.Throttled(err) || errors.Is(err, errRateLimited) || awsconn.Code(err) == "UpdateInProgressException" || errors.As(err, new(temporary))
}

// Maintain lifts protection that has served. It is blocked while tasks are missing that ECS will not launch.
func (t *target) Maintain(ctx context.Context) (string, error) {
	done, err := t.liftProtection(ctx)
	return done, cmp.Or(t.canRun(t.desired), err)
}

func (t *target) Preflight(_ context.Context, replicas int) (result preflight.Result) {
	if replicas > t.running {
		result.Obstacle, result.Stalled = t.failure, t.desired > t.running
	}
	return result
}

func (t *target) canRun(replicas int) error {
	if t.failure == "" || replicas <= t.running {
		return nil
	}
	return fmt.Errorf("%w: %d of %d tasks are running: %s", scaler.ErrBlocked, t.running, replicas, t.failure)
}

func (t *target) Close() error {
	t.claim.Release()
	if t.release == nil {
		return nil
	}
	return t.release()
}
