package ecs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/qscaled/qscaled/internal/adapter/awsconn"
)

func (t *target) describe(ctx context.Context) (*types.Service, error) {
	cluster, service := t.address.cluster, t.address.service
	reply, err := t.region.services.read(ctx, cluster.given, service.given, t.alone)
	if !t.alone && mayBeFromAnotherService(err) {
		t.alone = true
		reply, err = t.region.services.read(ctx, cluster.given, service.given, t.alone)
	}
	if awsconn.Code(err) == "ClusterNotFoundException" {
		return nil, fmt.Errorf("%w; check cluster and region (`aws ecs list-clusters`)", err)
	}
	if err != nil {
		return nil, err
	}
	t.alone = false
	return find(reply, service.name)
}

// mayBeFromAnotherService reports whether one service in a shared call could have caused err for all of them.
func mayBeFromAnotherService(err error) bool {
	code := awsconn.Code(err)
	return awsconn.Denied(err) || code == "InvalidParameterException" || code == "ClientException"
}

func find(reply *ecs.DescribeServicesOutput, name string) (*types.Service, error) {
	var found *types.Service
	for i, service := range reply.Services {
		// A deleted service may be listed beside a new one of the same name.
		if aws.ToString(service.ServiceName) == name && (found == nil || aws.ToString(service.Status) == "ACTIVE") {
			found = &reply.Services[i]
		}
	}
	if found != nil {
		return found, nil
	}
	for _, failure := range reply.Failures {
		if !strings.HasSuffix("/"+aws.ToString(failure.Arn), "/"+name) {
			continue
		}
		if reason := aws.ToString(failure.Reason); reason != "MISSING" {
			return nil, fmt.Errorf("%s: ECS answered %.100q", describeServices, reason)
		}
		return nil, errors.New("the cluster has no such service; check cluster, service and region (`aws ecs list-services --cluster NAME`)")
	}
	return nil, fmt.Errorf("%s: the reply does not mention the service; check that endpoint is an ECS server", describeServices)
}

func whyUnscalable(service *types.Service) error {
	switch status := aws.ToString(service.Status); {
	case status == "INACTIVE" || status == "DRAINING":
		return fmt.Errorf("it has been deleted (status %s); create it again, or remove the pool", status)
	case status != "ACTIVE":
		return fmt.Errorf("its status is %q, and only an ACTIVE service is scaled", status)
	case service.SchedulingStrategy == types.SchedulingStrategyDaemon:
		return errors.New("it is a DAEMON service, which runs one task on each instance and has no count to set; create it as a REPLICA service")
	case service.DesiredCount < 0 || service.RunningCount < 0:
		return errors.New("the reply has a negative count; check that endpoint is an ECS server")
	}
	return nil
}

// rollout describes the rollout under way, if there is one. A single deployment never counts, whatever
// its state. Otherwise a service with no room for its tasks would be held at its peak.
func rollout(service *types.Service) string {
	if len(service.Deployments) < 2 && len(service.TaskSets) < 2 {
		return ""
	}
	if failure(service) != "" {
		return "the last ECS deployment failed and has not been rolled back"
	}
	return "an ECS deployment is rolling out"
}

// failure describes a primary deployment that has failed, and so launches no tasks.
func failure(service *types.Service) string {
	for _, deployment := range service.Deployments {
		if aws.ToString(deployment.Status) == "PRIMARY" && deployment.RolloutState == types.DeploymentRolloutStateFailed {
			reason := cmp.Or(strings.TrimSuffix(aws.ToString(deployment.RolloutStateReason), "."), "ECS gives no reason")
			return fmt.Sprintf("the last deployment failed (%.300s), so ECS launches no tasks: fix the cause, then run `aws ecs update-service --force-new-deployment`", reason)
		}
	}
	return ""
}

// identity is the same however the service is named. The time tells apart emulators, which share ARNs.
func identity(service *types.Service) string {
	if service.ServiceArn == nil {
		return ""
	}
	return fmt.Sprint(*service.ServiceArn, " ", aws.ToTime(service.CreatedAt).UnixNano())
}
