package ecs

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"
)

// Advise waits for CloudWatch, so that a single check learns whether it works and the next Read has the CPU.
func (t *target) Advise(ctx context.Context) []string {
	if !t.isAimed() {
		return nil
	}
	advice := []string{t.adviseOnAutoScaling(ctx), t.adviseOnCPU(ctx), t.adviseOnHealth()}
	return slices.DeleteFunc(advice, func(sentence string) bool { return sentence == "" })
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

func isSuspended(state *types.SuspendedState) bool {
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
