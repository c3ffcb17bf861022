package nomad

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/qscaled/qscaled/internal/adapter/preflight"
	"github.com/qscaled/qscaled/internal/prose"
)

// Nomad's defaults, which suit a web service better than a pool of workers.
const (
	defaultMinHealthyTime   = 10 * time.Second
	defaultProgressDeadline = 10 * time.Minute
	defaultKillTimeout      = 5 * time.Second
)

// Advise leaves out what it cannot read: Read reports that.
func (t *target) Advise(ctx context.Context) []string {
	if t.status.group == "" {
		return nil
	}
	advice := t.job.deploymentAdvice(t.status.group)
	if t.status.stopped {
		advice = append(advice, t.stoppedReason())
	}
	if tag := t.job.VersionTag.Name; tag != "" {
		advice = append(advice, fmt.Sprintf("the job's current version has the tag %q, which Nomad copies on every scale, and tagged versions are never pruned: "+
			"remove it with `nomad job tag unset`, and tag only versions that are no longer current", tag))
	}
	advice = append(advice, t.job.group(t.status.group).advice()...)
	return append(advice, t.allocationAdvice(ctx)...)
}

func (j job) deploymentAdvice(name string) (advice []string) {
	if j.Type == api.JobTypeBatch {
		advice = append(advice, "this is a batch job, so Nomad does not replace workers that finish and may delete it at a count of 0: make it a service job")
	}
	if !j.deploys() {
		return advice
	}
	if len(j.TaskGroups) > 1 {
		advice = append(advice, "a deployment of any group in this job blocks scaling of the others: give the workers a job of their own")
	}
	group := j.group(name)
	if !group.deploys() {
		return advice
	}
	if wait := group.Update.MinHealthyTime; wait >= defaultMinHealthyTime {
		advice = append(advice, fmt.Sprintf("each scale blocks the next for at least %s: lower min_healthy_time in the job's update block", prose.Duration(wait)))
	}
	if wait := group.Update.ProgressDeadline; wait >= defaultProgressDeadline {
		advice = append(advice, fmt.Sprintf("a scale-up that lacks room blocks all scaling for %s: lower progress_deadline in the job's update block", prose.Duration(wait)))
	} else if wait == 0 {
		advice = append(advice, "a scale-up that lacks room blocks all scaling until there is room: set progress_deadline in the job's update block")
	}
	return advice
}

// Grace cannot allow for max_kill_timeout, which is set on each node.
func (t *target) Grace() *preflight.Grace {
	if t.status.group == "" || t.probe.IsSet() {
		return nil
	}
	return &preflight.Grace{Timeout: t.job.group(t.status.group).killTimeout(), Setting: "kill_timeout and the nodes' max_kill_timeout", Otherwise: "set busy_probe"}
}

// killTimeout takes the task with the most time to be the worker.
func (g taskGroup) killTimeout() (longest time.Duration) {
	for _, task := range g.Tasks {
		longest = max(longest, task.KillTimeout)
	}
	return cmp.Or(longest, defaultKillTimeout)
}

func (g taskGroup) advice() (advice []string) {
	if g.Scaling != nil && g.Scaling.Enabled && len(g.Scaling.Policy) > 0 {
		advice = append(advice, "the group has an enabled scaling policy, so Nomad Autoscaler may also set its count: set enabled = false in the scaling block")
	}
	if timeout := g.killTimeout(); timeout <= defaultKillTimeout {
		advice = append(advice, fmt.Sprintf("workers are killed within %s of a scale-down: set kill_timeout above the longest job", prose.Duration(timeout)))
	}
	return advice
}

// allocationAdvice tries, on one allocation, what Read and Scale need of all of them.
func (t *target) allocationAdvice(ctx context.Context) (advice []string) {
	if t.status.running == 0 || preflight.IsRoutine(ctx) && !t.probe.IsSet() {
		return nil
	}
	allocations, _ := t.api.allocations(ctx)
	i := slices.IndexFunc(allocations, func(a allocation) bool { return a.TaskGroup == t.status.group && a.running() })
	if i < 0 {
		return nil
	}
	alloc := allocations[i]
	placed, err := t.api.placement(ctx, alloc.ID)
	if err != nil {
		return nil
	}
	if t.probe.IsSet() && placed.address(t.probe.Port) == "" {
		advice = append(advice, fmt.Sprintf("%s has no port %q, so every scale-down waits %s: set busy_probe.port to a label in the group's network block",
			alloc.Name, t.probe.Port, prose.Duration(t.probe.Patience())))
	}
	if t.now().Sub(alloc.startedAt()) >= warmUp && !preflight.IsRoutine(ctx) {
		if _, err := t.api.cpuPercent(ctx, alloc.ID, alloc.runningTasks(), placed.reservedMHz()); err != nil {
			advice = append(advice, fmt.Sprintf("CPU may stay unknown: %v", err))
		}
	}
	return advice
}
