package compose

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/busyprobe"
	"github.com/qscaled/qscaled/internal/adapter/preflight"
	"github.com/qscaled/qscaled/internal/prose"
)

// Advise warns of what in the service's definition will get in the way of scaling it.
func (t *target) Advise(ctx context.Context) []string {
	plan, known := t.lastTemplate(ctx)
	if !known {
		return nil
	}
	svc, template := t.last, plan.original
	var warnings []string
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }

	if obstacle := plan.obstacle(); obstacle != "" {
		warn("%s", obstacle)
	}
	if template.HostConfig.RestartPolicy.IsAlways() {
		warn("service %s has `restart: always`, which revives stopped workers when the Engine restarts: use `unless-stopped`", t.cfg.Service)
	}
	if template.Config.StopTimeout == nil {
		warn("service %s is killed %s after being asked to stop: set stop_grace_period to outlast its longest job", t.cfg.Service, prose.Duration(defaultGrace))
	}
	t.grace = t.graceOf(template.Config.StopTimeout)
	if image := plan.image; image.gone && !image.tagGone {
		warn("the image that service %s was started from has been removed, so new containers run whatever %s is now, with the old ones' settings: "+
			"run `docker compose up -d --force-recreate %[1]s` to make them alike", t.cfg.Service, image.tag)
	} else if slices.ContainsFunc(svc.in(phaseLive), func(r replica) bool { return r.revision != svc.template.revision }) {
		warn("the containers of service %s differ in image or settings, and new ones will be like %s: run `docker compose up -d` to make them alike",
			t.cfg.Service, svc.template.name)
	}
	if t.cfg.BusyProbe.IsSet() && svc.template.ready {
		if fault := t.probeFault(ctx, svc.template); fault != "" {
			warn("every scale-down will wait %s, as busy_probe cannot reach %s: %s", prose.Duration(t.cfg.BusyProbe.Patience()), svc.template.name, fault)
		}
	}
	return warnings
}

func (t *target) Grace() *preflight.Grace { return t.grace }

func (t *target) graceOf(seconds *int) *preflight.Grace {
	grace := &preflight.Grace{Timeout: defaultGrace, Setting: "stop_grace_period", Otherwise: "set busy_probe"}
	if seconds != nil {
		grace.Timeout = time.Duration(*seconds) * time.Second
	}
	if grace.Timeout < 0 || t.cfg.BusyProbe.IsSet() {
		return nil
	}
	return grace
}

// obstacle says why no container can be added, or is empty.
func (b *blueprint) obstacle() string {
	if refusal := b.refusal(); refusal != nil {
		return refusal.Error()
	}
	if b.image.tagGone {
		return fmt.Sprintf("no container can be added to service %s, as its image %s has been removed: pull or build it again", b.service, b.image.tag)
	}
	return ""
}

var _ preflight.Target = (*target)(nil)

// Preflight foresees a service that cannot be given another container.
func (t *target) Preflight(ctx context.Context, replicas int) (result preflight.Result) {
	if plan, known := t.lastTemplate(ctx); known && replicas > max(1, t.last.desired()) {
		result.Obstacle = plan.obstacle()
	}
	return result
}

// lastTemplate inspects the container that the last survey chose to copy. Read reports what cannot be read.
func (t *target) lastTemplate(ctx context.Context) (plan blueprint, known bool) {
	if t.last.docker == nil {
		return plan, false
	}
	original, err := inspect(ctx, t.last.docker, t.last.template)
	if err != nil {
		return plan, false
	}
	return blueprint{project: t.cfg.Project, service: t.cfg.Service, original: original, image: chooseImage(ctx, t.last.docker, original)}, true
}

func (t *target) probeFault(ctx context.Context, worker replica) string {
	address := t.probeAddresses([]replica{worker})[0]
	if address == "" {
		return "it has no address of its own, so remove network_mode or busy_probe"
	}
	if !busyprobe.Listens(ctx, address) {
		return "nothing answers at " + address + ", so check the port, and put qscaled on the workers' network or publish it"
	}
	return ""
}
