package nomad

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
)

// A rollout is what the job's latest deployment means for scaling.
type rollout struct {
	// inProgress describes a deployment that Nomad would refuse a scale for.
	inProgress string
	// hold is the reason not to scale down.
	hold string
	// lackedRoom is true after a scale-up that failed only because some allocations were never placed.
	lackedRoom bool
	// retriedAt is when that scale-up was made, if it was itself a retry, perhaps by another process.
	retriedAt time.Time
	// unsettled means that all this can change while the job's status stays the same.
	unsettled bool
}

type deployment struct {
	ID, Status                 string
	JobVersion, JobCreateIndex uint64
	TaskGroups                 map[string]struct{ DesiredTotal, PlacedAllocs, HealthyAllocs, UnhealthyAllocs int }
}

func (d deployment) active() bool {
	ended := []string{"", api.DeploymentStatusSuccessful, api.DeploymentStatusFailed, api.DeploymentStatusCancelled}
	return !slices.Contains(ended, d.Status)
}

func (d deployment) anyUnhealthy() bool {
	for _, group := range d.TaskGroups {
		if group.UnhealthyAllocs > 0 {
			return true
		}
	}
	return false
}

func (d deployment) progress(job, group string) string {
	text := fmt.Sprintf("deployment %.8s of job %q is %s", d.ID, job, d.Status)
	state, ok := d.TaskGroups[group]
	if !ok {
		return text
	}
	text += fmt.Sprintf(", with %d of %d allocations placed and %d healthy", state.PlacedAllocs, state.DesiredTotal, state.HealthyAllocs)
	if state.PlacedAllocs == 0 {
		// Nomad starts the progress deadline only at the first placement.
		text += fmt.Sprintf("; if the cluster has no room, `nomad deployment fail %.8s` ends it", d.ID)
	}
	return text
}

// rollout never fails. If the deployment cannot be read, it holds a scale-down and allows a scale-up.
func (a jobAPI) rollout(ctx context.Context, j job, current status) rollout {
	if !j.deploys() || current.stopped {
		return rollout{}
	}
	r, err := a.judgeRollout(ctx, j, current)
	if err != nil {
		return rollout{hold: fmt.Sprintf("cannot tell whether the last rollout failed: %v", err), unsettled: true}
	}
	return r
}

func (a jobAPI) judgeRollout(ctx context.Context, j job, current status) (rollout, error) {
	var latest deployment
	if _, err := a.client.Get(ctx, a.path("/deployment"), &latest); err != nil {
		return rollout{}, fmt.Errorf("read the latest deployment: %w", err)
	}
	if latest.JobCreateIndex != j.CreateIndex {
		latest = deployment{} // of a purged job with the same name
	}
	if latest.active() {
		return rollout{inProgress: latest.progress(a.job, current.group), unsettled: true}, nil
	}
	// Otherwise this version's deployment has yet to begin, was not needed, or has been garbage collected.
	isCurrent := latest.ID != "" && latest.JobVersion == j.Version
	if isCurrent && latest.Status != api.DeploymentStatusFailed || current.desired == 0 {
		return rollout{}, nil
	}

	older, err := a.olderVersionsRunning(ctx, j.Version)
	if err != nil {
		return rollout{}, err
	}
	if !isCurrent && len(older) == 0 {
		return rollout{unsettled: current.placed < current.desired}, nil
	}
	versions, err := a.history(ctx, j.Version)
	if err != nil {
		return rollout{}, err
	}
	if isCurrent {
		return judgeFailure(latest, versions, older, current, a.job), nil
	}
	r := rollout{unsettled: current.placed < current.desired}
	if slices.ContainsFunc(older, versions.specDiffersFrom) {
		r.hold = fmt.Sprintf("version %d of job %q has not rolled out, %s", j.Version, a.job, whyHold)
	}
	return r, nil
}

const whyHold = "and scaling down could stop the last good workers: fix or revert the job"

// judgeFailure works out whether a failed deployment was of a new spec or only of a new count.
// A scale on top of a failed spec deploys it again, so the previous version alone cannot tell.
func judgeFailure(failed deployment, versions history, olderRunning []uint64, current status, job string) rollout {
	if versions.specJustChanged() ||
		slices.ContainsFunc(olderRunning, versions.specDiffersFrom) ||
		failed.anyUnhealthy() && !versions.specWasStable() {
		return rollout{hold: fmt.Sprintf("the rollout of version %d of job %q failed, %s", failed.JobVersion, job, whyHold)}
	}
	state := failed.TaskGroups[current.group]
	return rollout{
		lackedRoom: !failed.anyUnhealthy() && state.PlacedAllocs < state.DesiredTotal && current.placed < current.desired,
		retriedAt:  versions.repeatedCountAt(current.group),
	}
}

// olderVersionsRunning finds the versions that a change of count would have updated in place, and a new spec may not have replaced.
func (a jobAPI) olderVersionsRunning(ctx context.Context, version uint64) ([]uint64, error) {
	allocations, err := a.allocations(ctx)
	var older []uint64
	for _, alloc := range allocations {
		if alloc.running() && alloc.JobVersion < version && !slices.Contains(older, alloc.JobVersion) {
			older = append(older, alloc.JobVersion)
		}
	}
	return older, err
}
