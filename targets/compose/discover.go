package compose

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/workload"
)

// The time between two lists grows with their size, so that a crowded Engine is not kept busy.
const leastListGap, listGapPerContainer = time.Second, 2 * time.Millisecond

// A Lister finds the Workloads that declare a pool.
type Lister = workload.Lister

// A Workload is a set of workers, and the policy declared on it.
type Workload = workload.Workload

// Discover returns the daemon's means of finding services that declare a pool, without contacting the Engine.
// It looks in cfg's project or, if that is empty, in all.
func (c *Connector) Discover(cfg Config) (Lister, error) {
	some := cfg
	some.Project, some.Service = cmp.Or(cfg.Project, "any"), "any"
	opened, err := c.Open(some)
	if err != nil {
		return nil, err
	}
	return &lister{project: cfg.Project, reader: opened.(*target)}, nil
}

// Yield makes this target the one that stands aside if another reaches the same workers.
func (t *target) Yield() { t.claim.Yield() }

type lister struct {
	project string
	// reader names no real service. It lends its connection, and its way of reading a container.
	reader     *target
	containers int
}

func (l *lister) String() string { return l.placeOf(l.project) }

func (l *lister) placeOf(project string) string {
	if project == "" {
		return "compose on " + l.reader.engine.String()
	}
	return "compose project " + project + " on " + l.reader.engine.String()
}

type serviceKey struct{ project, service string }

// List reads each service's labels from the container that a scale-up would copy, which is also what remains at zero.
func (l *lister) List(ctx context.Context) ([]workload.Workload, error) {
	ctx, cancel := context.WithTimeout(ctx, workload.CallTimeout)
	defer cancel()
	_, listed, err := l.reader.engine.containers(ctx, strings.TrimSuffix(labelProject+"="+l.project, "="), labelService)
	if err != nil {
		return nil, l.reader.engine.explain(err)
	}
	l.containers = len(listed)
	services, labels := map[serviceKey]service{}, map[string]map[string]string{}
	for _, c := range listed {
		if r, ok := l.reader.describe(c); ok {
			key := serviceKey{c.Labels[labelProject], c.Labels[labelService]}
			services[key], labels[r.id] = service{replicas: append(services[key].replicas, r)}, c.Labels
		}
	}
	var found []workload.Workload
	defined := map[string]time.Time{}
	for key, svc := range services {
		slices.SortFunc(svc.replicas, func(a, b replica) int { return cmp.Compare(a.number, b.number) })
		if !svc.chooseTemplate() {
			// Compose is replacing the only container, and the service has not gone.
			svc.template = svc.replicas[0]
		}
		own := maps.Clone(labels[svc.template.id])
		delete(own, labelClone)
		delete(own, labelTag)
		if keys := workload.KeysIn(own); len(keys) > 0 {
			// A project's name has no dot, so no two services have the same name.
			name := key.project + "." + key.service
			found = append(found, workload.Workload{
				Name: name, Place: l.placeOf(key.project), Target: map[string]string{"project": key.project, "service": key.service}, Keys: keys,
			})
			defined[name] = svc.template.defined
		}
	}
	slices.SortFunc(found, func(a, b workload.Workload) int {
		return cmp.Or(defined[a.Name].Compare(defined[b.Name]), cmp.Compare(a.Name, b.Name))
	})
	return found, nil
}

// Wait only lets time pass. A poll needs no more of the Engine, or of a proxy in front of it, than scaling does.
func (l *lister) Wait(ctx context.Context) {
	workload.Pause(ctx, leastListGap+time.Duration(l.containers)*listGapPerContainer)
}

func (l *lister) Close() error { return l.reader.Close() }
