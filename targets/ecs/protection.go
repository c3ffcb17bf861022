package ecs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"golang.org/x/sync/errgroup"
)

const (
	// protectFor is also the longest that a task stays protected after qscaled has died.
	protectFor = 3 * time.Minute
	renewAfter = time.Minute
	// leastProtection is how long another's protection must still last, for ECS to choose what to stop before it ends.
	leastProtection = 30 * time.Second

	maxTasksPerProtectionCall = 10
	protectionCallsAtOnce     = 4

	getProtection    = "ecs:GetTaskProtection"
	updateProtection = "ecs:UpdateTaskProtection"
)

// A protector sets and lifts scale-in protection, and leaves alone any that it did not set.
//
// Protection has no owner, but each write resets its expiry. So it is ours for as long as it has the expiry
// that ECS gave for our write. ECS has no conditional write, so each write directly follows its own read.
type protector struct {
	region  *region
	cluster string
	now     func() time.Time

	mu sync.Mutex
	// ours is keyed by the task's ARN.
	ours map[string]protection
}

type protection struct {
	// expires is by ECS's clock, and setAt by this machine's.
	expires, setAt time.Time
}

// held returns the tasks whose protection may still be ours.
func (p *protector) held() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.ours, func(_ string, own protection) bool { return p.now().Sub(own.setAt) > protectFor })
	return slices.Sorted(maps.Keys(p.ours))
}

// protect succeeds only if every one of the tasks is then protected, by qscaled or by another.
func (p *protector) protect(ctx context.Context, tasks []string) error {
	return p.withCurrent(ctx, tasks, mustExist, func(current []types.ProtectedTask) (endsSoon error) {
		var due []string
		for _, task := range current {
			switch arn := aws.ToString(task.TaskArn); {
			case !task.ProtectionEnabled || p.needsRenewal(arn):
				due = append(due, arn)
			case !p.owns(arn) && task.ExpirationDate != nil && task.ExpirationDate.Sub(p.now()) < leastProtection:
				endsSoon = temporary(fmt.Sprintf("task %s is busy, and its protection, which qscaled did not set, is about to end", path.Base(arn)))
			}
		}
		return cmp.Or(p.update(ctx, due, true, mustExist), endsSoon)
	})
}

// renew extends the protection that is still ours.
func (p *protector) renew(ctx context.Context) error {
	due := slices.DeleteFunc(p.held(), func(arn string) bool { return !p.needsRenewal(arn) })
	return p.rewrite(ctx, due, true)
}

// release lifts the protection that is still ours, but for that of the tasks to keep.
func (p *protector) release(ctx context.Context, keep ...string) error {
	return p.rewrite(ctx, slices.DeleteFunc(p.held(), func(arn string) bool { return slices.Contains(keep, arn) }), false)
}

func (p *protector) rewrite(ctx context.Context, tasks []string, enabled bool) error {
	return p.withCurrent(ctx, tasks, mayBeGone, func(current []types.ProtectedTask) error {
		var own []string
		for _, task := range current {
			if arn := aws.ToString(task.TaskArn); p.owns(arn) {
				own = append(own, arn)
			}
		}
		return p.update(ctx, own, enabled, mayBeGone)
	})
}

// countProtected counts those of the tasks that anyone has protected.
func (p *protector) countProtected(ctx context.Context, tasks []string) (count int, err error) {
	var mu sync.Mutex
	err = p.withCurrent(ctx, tasks, mayBeGone, func(current []types.ProtectedTask) error {
		mu.Lock()
		defer mu.Unlock()
		count += len(slices.DeleteFunc(current, func(task types.ProtectedTask) bool { return !task.ProtectionEnabled }))
		return nil
	})
	return count, err
}

// withCurrent reads the tasks' protection in batches, and passes on each batch as it comes. One that fails does not stop the rest.
func (p *protector) withCurrent(ctx context.Context, tasks []string, need presence, use func([]types.ProtectedTask) error) error {
	var group errgroup.Group
	group.SetLimit(protectionCallsAtOnce)
	for batch := range slices.Chunk(tasks, maxTasksPerProtectionCall) {
		group.Go(func() error {
			input := &ecs.GetTaskProtectionInput{Cluster: &p.cluster, Tasks: batch}
			reply, err := paced(ctx, p.region.protections, p.region.ecs, getProtection, (*ecs.Client).GetTaskProtection, input)
			if err != nil {
				return err
			}
			p.forgetOverwritten(reply.ProtectedTasks)
			err = p.checkAnswered(getProtection, batch, reply.ProtectedTasks, reply.Failures, need)
			return cmp.Or(err, use(reply.ProtectedTasks))
		})
	}
	return group.Wait()
}

func (p *protector) update(ctx context.Context, tasks []string, enabled bool, need presence) error {
	if len(tasks) == 0 {
		return nil
	}
	input := &ecs.UpdateTaskProtectionInput{Cluster: &p.cluster, Tasks: tasks, ProtectionEnabled: enabled}
	if enabled {
		input.ExpiresInMinutes = new(int32(protectFor / time.Minute))
	}
	// If the reply is lost, the protection will pass for another's, and be left to expire.
	reply, err := paced(ctx, p.region.protections, p.region.ecs, updateProtection, (*ecs.Client).UpdateTaskProtection, input)
	if err != nil {
		return err
	}
	changed := slices.DeleteFunc(reply.ProtectedTasks, func(task types.ProtectedTask) bool { return task.ProtectionEnabled != enabled })
	p.record(changed)
	return p.checkAnswered(updateProtection, tasks, changed, reply.Failures, need)
}

// A presence says whether a call may leave out a task that has stopped.
type presence bool

const mustExist, mayBeGone presence = true, false

// checkAnswered finds a task that a call has failed for, which ECS reports inside a successful reply.
func (p *protector) checkAnswered(action string, asked []string, answered []types.ProtectedTask, failures []types.Failure, need presence) (err error) {
	for _, arn := range asked {
		if slices.ContainsFunc(answered, func(task types.ProtectedTask) bool { return aws.ToString(task.TaskArn) == arn }) {
			continue
		}
		reason := "no reason given"
		if i := slices.IndexFunc(failures, func(f types.Failure) bool { return aws.ToString(f.Arn) == arn }); i >= 0 {
			reason = aws.ToString(failures[i].Reason)
		}
		if reason == "MISSING" || reason == "TASK_STOPPING_OR_STOPPED" {
			p.record([]types.ProtectedTask{{TaskArn: &arn}})
			if need == mayBeGone {
				continue
			}
		}
		err = cmp.Or[error](err, temporary(fmt.Sprintf("%s failed for task %s (%.100s)", action, path.Base(arn), reason)))
	}
	return err
}

// record notes what a write of ours has left.
func (p *protector) record(tasks []types.ProtectedTask) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, task := range tasks {
		arn := aws.ToString(task.TaskArn)
		if delete(p.ours, arn); task.ProtectionEnabled && task.ExpirationDate != nil {
			p.ours[arn] = protection{expires: *task.ExpirationDate, setAt: p.now()}
		}
	}
}

func (p *protector) forgetOverwritten(current []types.ProtectedTask) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, task := range current {
		if arn := aws.ToString(task.TaskArn); !task.ProtectionEnabled || !p.ours[arn].expires.Equal(aws.ToTime(task.ExpirationDate)) {
			delete(p.ours, arn)
		}
	}
}

func (p *protector) owns(arn string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, own := p.ours[arn]
	return own
}

func (p *protector) needsRenewal(arn string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	own, found := p.ours[arn]
	return found && p.now().Sub(own.setAt) >= renewAfter
}
