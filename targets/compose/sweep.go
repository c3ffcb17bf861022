package compose

import (
	"context"
	"fmt"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"

	"github.com/qscaled/qscaled/internal/prose"
)

const sweepRetry = time.Minute

// Maintain removes the containers that have finished stopping, and any that a crash left half made.
func (t *target) Maintain(ctx context.Context) (done string, err error) {
	t.idleWait.End()
	if err := t.work.takeFailure(); err != nil {
		return "", t.engine.explain(err)
	}
	if len(t.leftovers(t.last)) == 0 {
		return "", nil
	}
	svc, err := t.survey(ctx)
	if err != nil {
		return "", t.engine.explain(err)
	}
	removed, err := t.sweep(ctx, svc)
	if removed > 0 {
		done = "removed " + prose.Plural(removed, "stopped container")
	}
	return done, t.engine.explain(err)
}

// leftovers lists the containers to remove. One that Compose made and something else stopped is kept, as its owner may want its log.
func (t *target) leftovers(svc service) []replica {
	if t.now().Before(t.sweepAfter) || len(svc.in(phaseComposeStarting)) > 0 {
		return nil
	}
	return svc.where(func(r replica) bool {
		return r.phase == phaseStopped && r.id != svc.template.id && (r.cloned || t.retired[r.id])
	})
}

func (t *target) sweep(ctx context.Context, svc service) (removed int, err error) {
	var tasks []*task
	for _, r := range t.leftovers(svc) {
		tasks = append(tasks, newTask(r.name, phaseRemoving, func(ctx context.Context, _ *task) error {
			// Without force, the Engine refuses a container that somebody has started since.
			err := svc.docker.slow.ContainerRemove(ctx, r.id, container.RemoveOptions{RemoveVolumes: true})
			if err != nil && !errdefs.IsNotFound(err) && !errdefs.IsConflict(err) {
				return fmt.Errorf("remove %s: %w", r.name, err)
			}
			return nil
		}))
	}
	launched, err := t.work.runBatch(ctx, tasks)
	if err != nil {
		t.sweepAfter = t.now().Add(sweepRetry)
	}
	for _, task := range launched {
		if task.done.Load() && task.err == nil {
			removed++
		}
	}
	return removed, err
}
