package compose

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http/httptrace"
	"slices"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler"
)

const (
	defaultGrace = 10 * time.Second // the Engine's
	// refusalWait is how long Scale listens for a stop to be refused, so as to report that at once.
	refusalWait = 200 * time.Millisecond
)

// shrink begins to stop n workers. They leave the count at once, and a later sweep removes them.
func (t *target) shrink(ctx context.Context, svc service, n int) error {
	candidates := svc.in(phaseLive)
	slices.SortFunc(candidates, func(a, b replica) int {
		return cmp.Or(cmp.Compare(svc.keepRank(a), svc.keepRank(b)), cmp.Compare(b.number, a.number))
	})
	blocked := fmt.Errorf("%w: the containers to stop are still starting", scaler.ErrBlocked)
	if t.cfg.BusyProbe.IsSet() {
		idle, busy := t.splitByProbe(ctx, candidates)
		candidates = slices.Concat(idle, busy)
		if left := t.cfg.BusyProbe.Patience() - t.idleWait.Attempt(t.now()); left > 0 && len(idle) < n && len(busy) > 0 {
			candidates = idle
			blocked = fmt.Errorf("%w: waiting up to %s for %s to go idle; one that does not answer busy_probe counts as busy",
				scaler.ErrBlocked, prose.Duration(left), prose.Plural(n-len(idle), "worker"))
		}
	}
	if err := t.stop(ctx, svc, candidates[:min(n, len(candidates))]); err != nil {
		return err
	}
	if len(candidates) < n {
		// Maintain is not called while a change is wanted, and this one may take long.
		_, _ = t.sweep(ctx, svc)
		return blocked
	}
	t.idleWait.End()
	return nil
}

// keepRank orders workers: the lowest is stopped first. Among equals the highest number goes first, as with Compose.
func (s *service) keepRank(r replica) int {
	switch {
	case r.state == container.StateRestarting:
		return 0
	case !r.ready:
		return 1
	case r.revision != s.template.revision:
		return 2
	}
	return 3
}

// stop returns once every request has been sent, not when the workers have exited.
func (t *target) stop(ctx context.Context, svc service, victims []replica) error {
	if len(victims) == 0 {
		return nil
	}
	template, err := inspect(ctx, svc.docker, svc.template)
	if err != nil {
		return err
	}
	ended, sent := make(chan *task, len(victims)), make(chan struct{}, len(victims))
	for _, victim := range victims {
		task := stopTask(ctx, svc.docker, victim, sync.OnceFunc(func() { sent <- struct{}{} }))
		task.timeout = stopTimeout(template.Config.StopTimeout)
		t.retired[victim.id] = true
		t.work.launch(task, ended)
	}
	for range victims {
		select {
		case <-sent:
		case <-ctx.Done():
			return fmt.Errorf("stop containers: %w", ctx.Err())
		}
	}
	listening, cancel := context.WithTimeout(ctx, refusalWait)
	defer cancel()
	for range victims {
		select {
		case task := <-ended:
			err = cmp.Or(err, t.work.collect(task))
		case <-listening.Done():
			return err
		}
	}
	return err
}

func stopTask(caller context.Context, docker *session, r replica, sent func()) *task {
	return newTask(r.name, phaseStopping, func(ctx context.Context, _ *task) error {
		defer sent()
		if caller.Err() != nil {
			return errOutOfTime
		}
		traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { sent() }})
		// Given no options, the Engine applies the service's stop_signal and stop_grace_period.
		if err := docker.slow.ContainerStop(traced, r.id, container.StopOptions{}); err != nil && !errdefs.IsNotFound(err) {
			return fmt.Errorf("stop %s: %w", r.name, err)
		}
		// The Engine answers a stop just before it updates its list, and an inspection just after.
		_, _ = docker.slow.ContainerInspect(ctx, r.id)
		return nil
	})
}

func stopTimeout(graceSeconds *int) time.Duration {
	switch {
	case graceSeconds == nil:
		return defaultGrace + writeTimeout
	case *graceSeconds < 0: // no limit
		return math.MaxInt32 * time.Second
	}
	return time.Duration(*graceSeconds)*time.Second + writeTimeout
}
