package compose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"

	"github.com/qscaled/qscaled/internal/adapter/busyprobe"
	"github.com/qscaled/qscaled/internal/setting"
)

const (
	labelProject    = "com.docker.compose.project"
	labelService    = "com.docker.compose.service"
	labelOneOff     = "com.docker.compose.oneoff"
	labelNumber     = "com.docker.compose.container-number"
	labelConfigHash = "com.docker.compose.config-hash"
	labelReplace    = "com.docker.compose.replace"
	labelPodmanHash = "io.podman.compose.config-hash"
	// labelTag holds the image's name in the Compose file, for a clone that was made from an image's ID.
	labelTag = "qscaled.tag"
	// labelClone marks what qscaled made, so that a later process can tell its own leftovers.
	// Its value is the Unix time at which Compose made the container that it descends from.
	labelClone = "qscaled.clone"
)

// composeStartWait is how long qscaled waits for Compose to start a container that Compose has created.
const composeStartWait = time.Minute

// While Compose replaces a container, the new one's name begins with the old one's short ID.
var interimName = regexp.MustCompile(`^[0-9a-f]{12}_`)

// survey lists the service's containers. The list is the one call that the
// Engine answers without waiting on a container that is starting or wedged.
func (t *target) survey(ctx context.Context) (service, error) {
	// Tasks that end after this point still count, as the list may predate their effect.
	t.work.reap()
	docker, listed, err := t.engine.containers(ctx, labelProject+"="+t.cfg.Project, labelService+"="+t.cfg.Service)
	if err != nil {
		return service{}, err
	}
	svc := service{docker: docker}
	for _, summary := range listed {
		if r, ok := t.describe(summary); ok {
			svc.replicas = append(svc.replicas, r)
		}
	}
	slices.SortFunc(svc.replicas, func(a, b replica) int { return cmp.Compare(a.number, b.number) })
	if !svc.chooseTemplate() {
		t.last = service{}
		return service{}, t.missing(ctx, docker)
	}
	maps.DeleteFunc(t.retired, func(id string, _ bool) bool { return !svc.holds(id, phaseStopping, phaseStopped, phaseRemoving) })
	maps.DeleteFunc(t.unstartable, func(id string, _ bool) bool { return !svc.holds(id, phaseStopped) })
	t.last = svc
	return svc, nil
}

// containers connects, and lists the containers that have all the labels.
func (e *engine) containers(ctx context.Context, labels ...string) (*session, []container.Summary, error) {
	docker, err := e.connect(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("reach the Docker Engine: %w", err)
	}
	listed, err := list(ctx, docker, labels...)
	if err != nil {
		// One pool's call that hangs is no reason to drop the connections of the others.
		if !errors.Is(err, context.DeadlineExceeded) {
			e.drop(docker)
		}
		return nil, nil, fmt.Errorf("list containers: %w", err)
	}
	return docker, listed, nil
}

func list(ctx context.Context, docker *session, labels ...string) ([]container.Summary, error) {
	match := filters.NewArgs()
	for _, label := range labels {
		match.Add("label", label)
	}
	return docker.quick.ContainerList(ctx, container.ListOptions{All: true, Filters: match})
}

func (t *target) describe(c container.Summary) (r replica, ok bool) {
	number, err := strconv.Atoi(c.Labels[labelNumber])
	// A container that others link to also has names of the form /other/alias.
	own := slices.IndexFunc(c.Names, func(name string) bool { return strings.LastIndex(name, "/") <= 0 })
	if err != nil || own < 0 || isOneOff(c.Labels[labelOneOff], c.Names[own]) {
		return replica{}, false
	}
	r = replica{
		id: c.ID, name: strings.TrimPrefix(c.Names[own], "/"), number: number, defined: time.Unix(c.Created, 0),
		revision: c.Labels[labelConfigHash] + c.Labels[labelPodmanHash] + c.ImageID, state: c.State,
	}
	if ancestor, err := strconv.ParseInt(c.Labels[labelClone], 10, 64); err == nil {
		r.cloned, r.defined = true, time.Unix(ancestor, 0)
	}
	r.phase = t.phaseOf(r)
	r.ready = r.phase == phaseLive && c.State == container.StateRunning &&
		!strings.HasSuffix(c.Status, "starting)") && !strings.HasSuffix(c.Status, "(unhealthy)")
	if t.cfg.BusyProbe.IsSet() {
		r.routes = routesTo(c, busyprobe.PortNumber(t.cfg.BusyProbe))
	}
	return r, true
}

var podmanRunName = regexp.MustCompile(`_tmp\d+$`)

// isOneOff reports whether `compose run` made a container. podman-compose sets no label, so there only the name tells.
func isOneOff(label, name string) bool {
	return label != "False" && (label != "" || podmanRunName.MatchString(name))
}

func (t *target) phaseOf(r replica) phase {
	if task := t.work.tasks[r.name]; task != nil {
		return task.phase()
	}
	switch r.state {
	case container.StateRemoving:
		return phaseRemoving
	case container.StateCreated:
		if !r.cloned && t.now().Sub(r.defined) < composeStartWait {
			return phaseComposeStarting
		}
		return phaseStopped
	case container.StateExited, container.StateDead, "stopped": // the last is Podman's
		return phaseStopped
	}
	return phaseLive
}

// missing explains a service that has no container, naming the one that was probably meant.
func (t *target) missing(ctx context.Context, docker *session) error {
	wanted := t.cfg.Project + "/" + t.cfg.Service
	others, _ := list(ctx, docker, labelProject, labelNumber)
	var names []string
	for _, c := range others {
		if name := c.Labels[labelProject] + "/" + c.Labels[labelService]; name != wanted {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	hint := ""
	if near := setting.Nearest(wanted, slices.Compact(names)); near != "" {
		hint = fmt.Sprintf(", or correct project and service (the nearest is %s)", near)
	}
	return fmt.Errorf("%s has no container on %s, and qscaled needs one to copy: run `docker compose -p %s up -d --scale %s=1 %[4]s`%s",
		wanted, t.engine, t.cfg.Project, t.cfg.Service, hint)
}
