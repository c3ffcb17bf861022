package ecs

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/awsconn"
	"github.com/qscaled/qscaled/internal/adapter/busyprobe"
	"github.com/qscaled/qscaled/internal/prose"
)

const (
	// lookEvery spaces out a waiting pool's calls, whatever its interval.
	lookEvery = 10 * time.Second
	// staleFor is how long after a write ECS may still report the old count.
	staleFor = 30 * time.Second
)

// A scaleIn is the state of a scale-down that stops only idle tasks. ECS cannot be told which tasks to stop,
// so each step protects the busy ones, lowers the count, and lifts the protection once ECS has chosen.
type scaleIn struct {
	// protector is nil if there is no probe.
	protector *protector
	wait      busyprobe.Wait
	// step is nil unless ECS has yet to choose.
	step *step
	// What the last look at the tasks found in the way stands until the next.
	nextLook time.Time
	obstacle error
}

type step struct {
	// from is the count before the step.
	from          int
	began, giveUp time.Time
	// failure is that of the step's latest calls.
	failure error
}

// scaleInWhenIdle goes as far towards replicas as stops no busy task, and fails for the rest of the way until the probe's deadline.
func (t *target) scaleInWhenIdle(ctx context.Context, replicas int) error {
	s := &t.scaleIn
	waited := s.wait.Attempt(t.now())
	left := t.config.BusyProbe.Patience() - waited
	if t.followStep(ctx); s.step != nil {
		return cmp.Or[error](s.step.failure, temporary("ECS has yet to stop the idle tasks, and the busy ones are protected until it has"))
	}
	if left <= 0 || t.rollingOut {
		t.releaseOrLetExpire(ctx)
	}
	if left <= 0 {
		return t.setCount(ctx, replicas)
	}
	if waited == 0 || s.obstacle == nil || !t.now().Before(s.nextLook) {
		s.nextLook = t.now().Add(lookEvery)
		s.obstacle = t.takeStep(ctx, replicas, left)
	}
	if s.obstacle != nil {
		return fmt.Errorf("%w; going ahead anyway in %s", s.obstacle, prose.Duration(left))
	}
	return nil
}

// takeStep returns what keeps the count above replicas, if anything does.
func (t *target) takeStep(ctx context.Context, replicas int, left time.Duration) error {
	s := &t.scaleIn
	found, err := t.probeTasks(ctx)
	if err != nil {
		return err
	}
	t.releaseOrLetExpire(ctx, found.busy...)
	switch {
	case len(found.busy) == 0:
		return t.setCount(ctx, replicas)
	case t.rollingOut:
		return temporary(found.String() + ", and protection would hold up the rollout")
	case len(found.busy) < t.desired:
		// ECS will not stop these either, and would take busy tasks in their place.
		if found.protectedIdle, err = s.protector.countProtected(ctx, found.idle); err != nil {
			return err
		}
	}
	count := max(replicas, len(found.busy)+found.protectedIdle)
	holding := temporary(fmt.Sprintf("holding at %s: %s", prose.Plural(min(count, t.desired), "task"), found))
	if count >= t.desired {
		t.releaseOrLetExpire(ctx)
		return holding
	}
	// What this has protected is kept if it fails, so that a large service gets further at each look.
	if err := s.protector.protect(ctx, found.busy); err != nil {
		return err
	}
	err = t.setCount(ctx, count)
	// A write that got no clear answer may have gone through.
	if !awsconn.Denied(err) && !isTemporary(err) {
		s.step = &step{from: t.desired, began: t.now(), giveUp: t.now().Add(max(left, protectFor)), failure: err}
	}
	if err != nil || count == replicas {
		return err
	}
	return holding
}

// followStep ends the step once ECS has chosen the tasks to stop, and until then keeps up the protection.
func (t *target) followStep(ctx context.Context) {
	s, now := &t.scaleIn, t.now()
	if s.step == nil {
		return
	}
	if !t.rollingOut && now.Before(s.step.giveUp) {
		if now.Before(s.nextLook) {
			return
		}
		s.nextLook = now.Add(lookEvery)
		// A task leaves the list when it is chosen, which can be minutes before it exits.
		listed, err := t.region.listTasks(ctx, t.address)
		mayBeStale := t.desired == s.step.from && now.Sub(s.step.began) < staleFor
		if err != nil || mayBeStale || len(listed) > t.desired {
			s.step.failure = cmp.Or(s.protector.renew(ctx), err)
			return
		}
	}
	s.step, s.obstacle = nil, nil
}

// liftProtection is for a poll that wants no scale-down. It describes what it did, if anything.
func (t *target) liftProtection(ctx context.Context) (done string, err error) {
	s := &t.scaleIn
	if s.protector == nil {
		return "", nil
	}
	if t.followStep(ctx); s.step != nil {
		return "", s.step.failure
	}
	if len(s.protector.held()) == 0 {
		return "", nil
	}
	if err := s.protector.release(ctx); err != nil {
		return "", fmt.Errorf("lift the protection of busy tasks, which ends by itself within %s: %w", prose.Duration(protectFor), err)
	}
	return "lifted the protection that qscaled had given to busy tasks", nil
}

// releaseOrLetExpire leaves half of the time for what follows, which a failure here must not hold up.
func (t *target) releaseOrLetExpire(ctx context.Context, keep ...string) {
	ctx, cancel := busyprobe.HalfTheTime(ctx)
	defer cancel()
	_ = t.scaleIn.protector.release(ctx, keep...)
}
