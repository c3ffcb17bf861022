package compose

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/docker/docker/api/types/container"

	"github.com/qscaled/qscaled/scaler"
)

// maxStartsPerCall is more than any Engine manages in one call. It keeps a huge count from costing memory.
const maxStartsPerCall = 256

// grow adds up to n workers: stopped containers first, as Compose would, then copies of the template.
func (t *target) grow(ctx context.Context, svc service, n int) error {
	slow := fmt.Errorf("%w: the Engine is still creating containers", scaler.ErrBlocked)
	if n = min(n-t.work.count(phaseCreating), maxStartsPerCall); n <= 0 {
		return slow
	}
	plan, err := t.newBlueprint(ctx, svc)
	if err != nil {
		return err
	}
	refusal := plan.refusal()
	if refusal != nil && svc.desired() > 0 {
		return refusal
	}
	spares := t.spares(svc, refusal == nil)
	if refusal != nil {
		// A service that cannot have two containers can still wake its one.
		if n == 1 && len(spares) > 0 {
			refusal = nil
		}
		n = min(1, len(spares))
	}
	spares = spares[:min(n, len(spares))]

	var tasks []*task
	for _, spare := range spares {
		tasks = append(tasks, bringUp(ctx, plan, spare))
	}
	for number := svc.replicas[len(svc.replicas)-1].number + 1; len(tasks) < n; number++ {
		if name := plan.name(number); t.work.tasks[name] == nil {
			tasks = append(tasks, bringUp(ctx, plan, replica{name: name, number: number, cloned: true, state: container.StateCreated}))
		}
	}
	launched, err := t.work.runBatch(ctx, tasks)
	for i, task := range launched[:min(len(launched), len(spares))] {
		if task.done.Load() && task.err != nil && task.phase() == phaseStarting {
			t.unstartable[spares[i].id] = true
		}
	}
	if err := cmp.Or(err, refusal); err != nil {
		return err
	}
	if !slices.ContainsFunc(launched, func(task *task) bool { return task.phase() == phaseStarting }) {
		return slow
	}
	return nil
}

// spares lists the stopped containers that are as good as a new one.
func (t *target) spares(svc service, canClone bool) []replica {
	return svc.where(func(r replica) bool {
		passedOver := canClone && t.unstartable[r.id]
		return r.phase == phaseStopped && r.revision == svc.template.revision && (r.copyable() || r.halfMade()) && !passedOver
	})
}

// bringUp creates r if it has no ID, completes it if it is half made, and
// starts it. It begins no write once caller has ended: what is then left undone
// is not counted as a worker, and a later call finishes or removes it.
func bringUp(caller context.Context, plan *blueprint, r replica) *task {
	return newTask(r.name, phaseCreating, func(ctx context.Context, self *task) error {
		docker := plan.docker.slow
		var steps []func() error
		if r.id == "" {
			steps = append(steps, func() (err error) {
				r.id, err = plan.create(ctx, r.number)
				return err
			})
		}
		if r.halfMade() {
			for _, network := range plan.furtherNetworks() {
				steps = append(steps, func() error { return plan.join(ctx, r, network) })
			}
			steps = append(steps, func() error { return plan.copySecrets(ctx, r.id) })
		}
		steps = append(steps, func() error {
			self.enter(phaseStarting)
			return docker.ContainerStart(ctx, r.id, container.StartOptions{})
		})

		for _, step := range steps {
			if caller.Err() != nil {
				return errOutOfTime
			}
			if err := step(); err != nil {
				if r.id != "" && r.halfMade() && caller.Err() == nil {
					// If this fails too, a later sweep removes the container.
					_ = docker.ContainerRemove(ctx, r.id, container.RemoveOptions{RemoveVolumes: true})
				}
				return fmt.Errorf("start %s: %w", r.name, err)
			}
		}
		return nil
	})
}
