package nomad

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/busyprobe"
	"github.com/qscaled/qscaled/internal/adapter/claim"
	"github.com/qscaled/qscaled/internal/adapter/nomadconn"
	"github.com/qscaled/qscaled/internal/adapter/watched"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler"
)

// placeEvery is the least time between two writes of an unchanged count. Each
// starts a deployment, which blocks scaling until it ends.
const placeEvery = 5 * time.Minute

type target struct {
	claim      *claim.Claim
	api        jobAPI
	namedGroup string
	probe      busyprobe.Config
	now        func() time.Time

	// What the last successful Read found. The group is empty before the first.
	status  status
	job     job
	rollout rollout

	watch      *subscription
	cpu        cpuSampler
	lastPlaced time.Time
	idleWait   busyprobe.Wait
	// addresses holds, by allocation, where the latest wait probes. It saves looking them up on every poll.
	addresses map[string]string
	// nearestJob is nil until the job has been found missing.
	nearestJob *string
}

var (
	_ scaler.Maintainer = (*target)(nil)
	_ scaler.Advisor    = (*target)(nil)
	_ watched.Target    = (*target)(nil)
)

func (t *target) Read(ctx context.Context) (scaler.Workers, error) {
	if err := t.refresh(ctx); err != nil {
		return scaler.Workers{}, err
	}
	return t.workers(ctx), nil
}

func (t *target) Confirm() (at time.Time, changed bool) { return t.watch.confirm() }

func (t *target) Recall(ctx context.Context) (scaler.Workers, error) {
	if err := t.stake(); err != nil {
		return scaler.Workers{}, err
	}
	return t.workers(ctx), nil
}

func (t *target) workers(ctx context.Context) scaler.Workers {
	t.idleWait.NoteRead(t.now())

	workers := scaler.Workers{Desired: t.status.desired, Ready: t.status.running, HoldDown: t.rollout.hold}
	if t.status.stopped {
		workers.HoldDown = t.stoppedReason()
	}
	if bounds := t.job.group(t.status.group).Scaling; bounds != nil {
		workers.Min, workers.Max = bounds.Min, bounds.Max
	}
	workers.CPUPercent, workers.CPULagSeconds = t.cpu.read(ctx, t.job, t.status)
	return workers
}

// refresh makes one request unless that shows a change, or a deployment is under way.
func (t *target) refresh(ctx context.Context) error {
	listed := t.watch.beginRead()
	current, err := t.api.status(ctx, t.namedGroup)
	if nomadconn.HasStatus(err, http.StatusNotFound) {
		return t.suggestJob(ctx, err)
	} else if err != nil {
		return err
	}
	if t.status.group == "" || current.jobIndex != t.status.jobIndex {
		described, err := t.api.describe(ctx)
		if err != nil {
			return err
		}
		t.job = described
	}
	changed := current != t.status
	t.status = current
	if changed || t.rollout.unsettled {
		t.rollout = t.api.rollout(ctx, t.job, current)
	}
	// The list of jobs does not show a deployment's progress, or that an allocation has been told to stop.
	t.watch.endRead(listed, !t.rollout.unsettled && t.rollout.hold == "" && current.placed <= current.desired)
	return t.stake()
}

func (t *target) stake() error {
	return t.claim.Stake(t.job.identity(t.api.client.Namespace(), t.api.job, t.status.group))
}

// suggestJob lists the jobs only once, since the list can be long, and not for a job that has been read: its name was right.
func (t *target) suggestJob(ctx context.Context, missing error) error {
	if t.status.group != "" {
		return missing
	}
	if t.nearestJob == nil {
		t.nearestJob = new(t.api.nearestJob(ctx))
	}
	if *t.nearestJob == "" {
		return missing
	}
	return fmt.Errorf("%w; did you mean %q?", missing, *t.nearestJob)
}

func (t *target) Scale(ctx context.Context, replicas int, reason string) error {
	switch {
	case t.status.group == "":
		return errors.New("a Nomad target must be read before it is scaled")
	case replicas == t.status.desired:
		return nil
	case t.status.stopped:
		return fmt.Errorf("%w: %s", scaler.ErrBlocked, t.stoppedReason())
	case t.rollout.inProgress != "":
		return fmt.Errorf("%w: %s", scaler.ErrBlocked, t.rollout.inProgress)
	case replicas < t.status.desired && t.probe.IsSet():
		return t.scaleInWhenIdle(ctx, replicas, reason)
	}
	t.idleWait.End()
	return t.write(ctx, replicas, reason)
}

// Maintain asks again for the allocations that a scale-up had no room for.
// Once its deployment has failed, Nomad leaves them out even when room returns.
// It is blocked while they are missing.
func (t *target) Maintain(ctx context.Context) (string, error) {
	done, err := t.placeAgain(ctx)
	if err == nil && t.rollout.lackedRoom {
		err = fmt.Errorf("%w: Nomad had room for only %d of the %d allocations of job %q: `nomad job status` says what is short",
			scaler.ErrBlocked, t.status.placed, t.status.desired, t.api.job)
	}
	return done, err
}

func (t *target) placeAgain(ctx context.Context) (string, error) {
	if !t.placementDue() {
		return "", nil
	}
	// The last Read may be old, and writing its count would undo whatever happened since.
	if err := t.refresh(ctx); err != nil || !t.placementDue() {
		return "", err
	}
	t.lastPlaced = t.now()
	done := fmt.Sprintf("asked again for %s that had no room", prose.Plural(t.status.desired-t.status.placed, "allocation"))
	switch err := t.write(ctx, t.status.desired, done); {
	case errors.Is(err, scaler.ErrBlocked):
		return "", nil
	case err != nil:
		return "", err
	}
	return done, nil
}

func (t *target) placementDue() bool {
	now := t.now()
	return t.rollout.lackedRoom && now.Sub(t.lastPlaced) >= placeEvery && now.Sub(t.rollout.retriedAt) >= placeEvery
}

func (t *target) write(ctx context.Context, replicas int, reason string) error {
	return t.api.scale(ctx, t.status.group, replicas, reason, t.job.JobModifyIndex)
}

func (t *target) stoppedReason() string {
	return fmt.Sprintf("job %q is stopped, and is left alone until it is run again", t.api.job)
}

func (t *target) Close() error {
	t.cpu.tracker.Stop()
	t.claim.Release()
	return errors.Join(t.watch.close(), t.api.client.Close())
}
