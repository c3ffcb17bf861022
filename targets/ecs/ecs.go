// Package ecs scales an Amazon ECS service.
package ecs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs"

	"github.com/qscaled/qscaled/internal/adapter/awsconn"
	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/scaler"
)

// A Connector opens services. Those in one region share connections, calls and
// a share of the account's request rate. The zero value is ready.
type Connector struct {
	// Logger, if set, is told when CloudWatch starts to fail and when it recovers.
	Logger *slog.Logger

	regions connect.Shared[awsconn.Settings, *region]
}

// Open returns a target for the service without contacting AWS.
func (c *Connector) Open(cfg Config) (scaler.Target, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	t := &target{connector: c, config: cfg}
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
	// running and healthUnknown are as last read.
	running, healthUnknown int
}

var _ scaler.Advisor = (*target)(nil)

func (t *target) join(settings awsconn.Settings) {
	// Making a region cannot fail.
	t.region, t.release, _ = t.connector.regions.Acquire(settings, func() (*region, error) {
		return newRegion(settings, t.connector.Logger), nil
	})
}

func (t *target) aim(service address) {
	t.address = service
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
	if t.refusal = whyUnscalable(service); t.refusal != nil {
		return scaler.Workers{}, t.refusal
	}
	// More can run than are desired, in a rollout or while tasks are protected. They all take messages.
	t.running = int(service.RunningCount)
	workers := scaler.Workers{Desired: int(service.DesiredCount), Ready: t.running, HoldDown: rollout(service)}
	if t.running == 0 {
		return workers, nil
	}
	if t.config.TaskHealth {
		if workers.Ready, t.healthUnknown, err = t.region.countHealthy(ctx, t.address); err != nil {
			return scaler.Workers{}, err
		}
	}
	if t.cpu != nil {
		workers.CPUPercent, workers.CPULagSeconds = cpuOf(t.cpu.Latest(), time.Now())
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
	// Anything sent beside the count could start a deployment.
	input := &ecs.UpdateServiceInput{Cluster: &t.address.cluster.given, Service: &t.address.service.given, DesiredCount: new(int32(replicas))}
	_, err := paced(ctx, t.region.updates, t.region.ecs, "ecs:UpdateService", (*ecs.Client).UpdateService, input)
	if awsconn.Throttled(err) || errors.Is(err, errRateLimited) || awsconn.Code(err) == "UpdateInProgressException" {
		return fmt.Errorf("%w: %w", scaler.ErrBlocked, err)
	}
	return err
}

func (t *target) Close() error {
	if t.release == nil {
		return nil
	}
	return t.release()
}
