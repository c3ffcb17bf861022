package ecs

import (
	"context"
	"errors"
	"log/slog"

	"github.com/aws/aws-sdk-go-v2/aws"
	autoscaling "github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ecs"

	"github.com/qscaled/qscaled/internal/adapter/awsconn"
)

// ECS refills an account's buckets at 20 reads, 5 updates and 80 calls about protection a second.
// These rates leave some of each for deployments, the console and workers that protect themselves.
const (
	readsPerSecond, readBurst             = 15, 50
	updatesPerSecond, updateBurst         = 4, 40
	protectionsPerSecond, protectionBurst = 40, 100
)

const (
	describeServices        = "ecs:DescribeServices"
	describeScalableTargets = "application-autoscaling:DescribeScalableTargets"

	maxServicesPerCall        = 10
	maxScalableTargetsPerCall = 50
)

// A region is what the targets in one AWS region share.
type region struct {
	ecs         *awsconn.Client[*ecs.Client]
	autoScaling *awsconn.Client[*autoscaling.Client]
	metrics     *awsconn.Metrics

	// services groups its reads by cluster.
	services                        batcher[*ecs.DescribeServicesOutput]
	scalableTargets                 batcher[*autoscaling.DescribeScalableTargetsOutput]
	updates, taskReads, protections *pacer
}

func newRegion(settings awsconn.Settings, logger *slog.Logger) *region {
	r := &region{
		ecs:         awsconn.NewClient(settings, func(cfg aws.Config) *ecs.Client { return ecs.NewFromConfig(cfg) }),
		autoScaling: awsconn.NewClient(settings, func(cfg aws.Config) *autoscaling.Client { return autoscaling.NewFromConfig(cfg) }),
		metrics:     awsconn.NewMetrics(settings, logger, withoutCloudWatch),
		updates:     newPacer(updatesPerSecond, updateBurst),
		protections: newPacer(protectionsPerSecond, protectionBurst),
		taskReads:   newPacer(readsPerSecond, readBurst),
	}
	r.services = batcher[*ecs.DescribeServicesOutput]{
		action: describeServices, maxNames: maxServicesPerCall, pacer: newPacer(readsPerSecond, readBurst), call: r.describeServices,
	}
	r.scalableTargets = batcher[*autoscaling.DescribeScalableTargetsOutput]{
		action: describeScalableTargets, maxNames: maxScalableTargetsPerCall, pacer: newPacer(readsPerSecond, readBurst), call: r.describeScalableTargets,
	}
	return r
}

func (r *region) describeServices(ctx context.Context, cluster string, services []string) (*ecs.DescribeServicesOutput, error) {
	input := &ecs.DescribeServicesInput{Cluster: &cluster, Services: services}
	return awsconn.Call(ctx, r.ecs, describeServices, (*ecs.Client).DescribeServices, input)
}

func (r *region) describeScalableTargets(ctx context.Context, _ string, resources []string) (*autoscaling.DescribeScalableTargetsOutput, error) {
	input := &autoscaling.DescribeScalableTargetsInput{ServiceNamespace: "ecs", ResourceIds: resources}
	return awsconn.Call(ctx, r.autoScaling, describeScalableTargets, (*autoscaling.Client).DescribeScalableTargets, input)
}

func (r *region) Close() error {
	return errors.Join(r.metrics.Close(), r.autoScaling.Close(), r.ecs.Close())
}
