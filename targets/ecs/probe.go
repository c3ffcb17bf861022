package ecs

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"path"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/qscaled/qscaled/internal/adapter/busyprobe"
	"github.com/qscaled/qscaled/internal/prose"
)

// ECS does not report the address of a task that uses its instance's.
const needsAwsvpc = "busy_probe needs networkMode awsvpc"

// findings sorts a service's tasks, by ARN. A task in doubt is busy.
type findings struct {
	idle, busy []string
	// unaddressed is how many of the busy could not be probed, and protectedIdle how many of the idle have another's protection.
	unaddressed, protectedIdle int
}

func (f findings) String() string {
	text := prose.Plural(len(f.busy), "task") + " busy or not answering"
	if f.unaddressed > 0 {
		text += fmt.Sprintf(" (%d with no address: %s)", f.unaddressed, needsAwsvpc)
	}
	if f.protectedIdle > 0 {
		text += fmt.Sprintf(", and %d more protected by something other than qscaled", f.protectedIdle)
	}
	return "found " + text
}

func (t *target) probeTasks(ctx context.Context) (found findings, err error) {
	tasks, err := t.liveTasks(ctx)
	if err != nil {
		return findings{}, err
	}
	addresses := make([]string, len(tasks))
	for i, task := range tasks {
		if mayBeWorking(task) {
			addresses[i] = t.probeAddress(task)
		}
	}
	ctx, cancel := busyprobe.HalfTheTime(ctx)
	defer cancel()
	for i, idle := range t.config.BusyProbe.Idle(ctx, addresses) {
		arn := aws.ToString(tasks[i].TaskArn)
		if idle || !mayBeWorking(tasks[i]) {
			found.idle = append(found.idle, arn)
			continue
		}
		if found.busy = append(found.busy, arn); addresses[i] == "" {
			found.unaddressed++
		}
	}
	return found, nil
}

// liveTasks describes every task that ECS could choose to stop.
func (t *target) liveTasks(ctx context.Context) ([]types.Task, error) {
	// A scale-down can wait, and other pools' reads of task health cannot.
	if !t.region.taskReads.awaitSpare(ctx) {
		return nil, errRateLimited
	}
	listed, err := t.region.listTasks(ctx, t.address)
	if err != nil {
		return nil, err
	}
	tasks, err := t.region.describeTasks(ctx, t.address.cluster.given, listed)
	switch {
	case err != nil:
		return nil, err
	case len(tasks) < len(listed):
		return nil, temporary(fmt.Sprintf("ECS described only %d of the %d tasks that it listed", len(tasks), len(listed)))
	case len(listed) < min(t.running, t.desired):
		return nil, temporary(fmt.Sprintf("ECS listed only %d of the %d tasks that are running", len(listed), t.running))
	}
	return slices.DeleteFunc(tasks, func(task types.Task) bool { return aws.ToString(task.DesiredStatus) == "STOPPED" }), nil
}

// mayBeWorking allows for a task that is pending only because of one of its containers.
func mayBeWorking(task types.Task) bool {
	status := aws.ToString(task.LastStatus)
	return status != "PROVISIONING" && status != "PENDING" ||
		slices.ContainsFunc(task.Containers, func(c types.Container) bool { return aws.ToString(c.LastStatus) == "RUNNING" })
}

// probeAddress is "" for a task with no network interface of its own.
func (t *target) probeAddress(task types.Task) string {
	for _, container := range task.Containers {
		for _, network := range container.NetworkInterfaces {
			if ip, err := netip.ParseAddr(cmp.Or(aws.ToString(network.PrivateIpv4Address), aws.ToString(network.Ipv6Address))); err == nil {
				return netip.AddrPortFrom(ip, busyprobe.PortNumber(t.config.BusyProbe)).String()
			}
		}
	}
	return ""
}

// adviseOnProbe tries on one task all that a scale-down needs, but for the write.
func (t *target) adviseOnProbe(ctx context.Context) string {
	if !t.config.BusyProbe.IsSet() {
		return ""
	}
	fault := t.probeFault(ctx)
	if fault == "" {
		return ""
	}
	return fmt.Sprintf("A scale-down of %s may wait %s and then stop busy tasks, because %s.", t.address, prose.Duration(t.config.BusyProbe.Patience()), fault)
}

func (t *target) probeFault(ctx context.Context) string {
	if t.networkMode != "" && t.networkMode != types.NetworkModeAwsvpc {
		return fmt.Sprintf("%s, and the task definition has %s: change it, or remove busy_probe and have the workers protect their own tasks", needsAwsvpc, t.networkMode)
	}
	tasks, err := t.liveTasks(ctx)
	if err != nil {
		return unlessTemporary("the tasks cannot be read", err)
	}
	tasks = slices.DeleteFunc(tasks, func(task types.Task) bool { return aws.ToString(task.LastStatus) != "RUNNING" })
	if len(tasks) == 0 {
		return ""
	}
	// The oldest has had the most time to start listening.
	task := slices.MinFunc(tasks, func(a, b types.Task) int { return aws.ToTime(a.StartedAt).Compare(aws.ToTime(b.StartedAt)) })
	arn, address := aws.ToString(task.TaskArn), t.probeAddress(task)
	if _, err := t.scaleIn.protector.countProtected(ctx, []string{arn}); err != nil {
		return unlessTemporary("the tasks' protection cannot be read", err)
	}
	switch {
	case address == "":
		return fmt.Sprintf("task %s has no address: %s", path.Base(arn), needsAwsvpc)
	case !busyprobe.Listens(ctx, address):
		return fmt.Sprintf("nothing answers at %s (task %s): check busy_probe.port, and that the tasks' security group lets qscaled in", address, path.Base(arn))
	}
	return ""
}

func unlessTemporary(fault string, err error) string {
	if isTemporary(err) {
		return ""
	}
	return fmt.Sprintf("%s (%v)", fault, err)
}
