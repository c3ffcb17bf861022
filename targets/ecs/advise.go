package ecs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	autoscaling "github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/qscaled/qscaled/internal/adapter/preflight"
)

// defaultStopTimeout is ECS's, in seconds.
const defaultStopTimeout = 30

// Advise waits for CloudWatch, so that a single check learns whether it works and the next Read has the CPU.
func (t *target) Advise(ctx context.Context) []string {
	if !t.isAimed() {
		return nil
	}
	advice := []string{t.failure, t.adviseOnAutoScaling(ctx), t.readGrace(ctx), t.adviseOnProbe(ctx)}
	// These are also true of tasks that have just started.
	if !preflight.IsRoutine(ctx) {
		advice = append(advice, t.adviseOnCPU(ctx), t.adviseOnHealth())
	}
	return slices.DeleteFunc(advice, func(sentence string) bool { return sentence == "" })
}

func (t *target) Grace() *preflight.Grace {
	if t.config.BusyProbe.IsSet() {
		return nil
	}
	return t.grace
}

// readGrace takes the container with the most time to be the worker. It returns a warning if it cannot tell.
func (t *target) readGrace(ctx context.Context) string {
	if t.taskDefinition == t.graceOf {
		return ""
	}
	t.grace, t.networkMode, t.graceOf = nil, "", ""
	input := &ecs.DescribeTaskDefinitionInput{TaskDefinition: &t.taskDefinition}
	reply, err := paced(ctx, t.region.taskReads, t.region.ecs, "ecs:DescribeTaskDefinition", (*ecs.Client).DescribeTaskDefinition, input)
	if err != nil {
		return fmt.Sprintf("Whether stopTimeout outlasts the jobs cannot be checked (%v).", err)
	}
	var longest int32
	if reply.TaskDefinition != nil {
		t.networkMode = cmp.Or(reply.TaskDefinition.NetworkMode, types.NetworkModeBridge)
		for _, container := range reply.TaskDefinition.ContainerDefinitions {
			longest = max(longest, cmp.Or(aws.ToInt32(container.StopTimeout), defaultStopTimeout))
		}
	}
	if t.graceOf = t.taskDefinition; longest > 0 {
		t.grace = &preflight.Grace{Timeout: time.Duration(longest) * time.Second, Setting: "stopTimeout", Otherwise: "set busy_probe, or make sure that workers protect their tasks"}
	}
	return ""
}

func (t *target) adviseOnAutoScaling(ctx context.Context) string {
	resource := "service/" + t.address.String()
	reply, err := t.region.scalableTargets.read(ctx, "", resource, false)
	if err != nil {
		return fmt.Sprintf("Whether Application Auto Scaling also sets the count of %s could not be checked (%v).", t.address, err)
	}
	for _, registered := range reply.ScalableTargets {
		if aws.ToString(registered.ResourceId) == resource && !isSuspended(registered.SuspendedState) {
			return fmt.Sprintf("Application Auto Scaling also manages %s and its policies will undo qscaled's changes: remove it with "+
				"`aws application-autoscaling deregister-scalable-target --service-namespace ecs --scalable-dimension ecs:service:DesiredCount --resource-id %s`.",
				t.address, resource)
		}
	}
	return ""
}

func isSuspended(state *autoscaling.SuspendedState) bool {
	return state != nil && aws.ToBool(state.DynamicScalingInSuspended) &&
		aws.ToBool(state.DynamicScalingOutSuspended) && aws.ToBool(state.ScheduledScalingSuspended)
}

func (t *target) adviseOnCPU(ctx context.Context) string {
	if t.cpu == nil {
		return ""
	}
	reading := t.cpu.Await(ctx)
	if reading.Err != nil {
		return fmt.Sprintf("CloudWatch cannot be read, so %s (%v); cloudwatch = false stops asking.", withoutCloudWatch, reading.Err)
	}
	if percent, _ := cpuOf(reading, time.Now()); percent == nil && t.running > 0 {
		return fmt.Sprintf("CloudWatch has no recent CPU figure for %s, so a pool with cpu_percent will not scale down: "+
			"new tasks take a few minutes to appear, and the task definition must reserve CPU.", t.address)
	}
	return ""
}

func (t *target) adviseOnHealth() string {
	if t.running == 0 || t.healthUnknown < t.running {
		return ""
	}
	return fmt.Sprintf("No task of %s reports its health, so none counts as ready: unless they are all starting, "+
		"give an essential container a healthCheck in the task definition, or remove task_health.", t.address)
}
