package main

import (
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/config/starter"
	"github.com/qscaled/qscaled/internal/daemon/check"
	"github.com/qscaled/qscaled/internal/daemon/lease"
	"github.com/qscaled/qscaled/internal/daemon/pool"
	"github.com/qscaled/qscaled/internal/daemon/queues"
	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/scaler"
)

// A row describes one adapter, whose settings have the type C. Its name is the `type` in a
// configuration, and its page is the one in the manual that lists its keys.
type row interface{ addTo(*registry) }

type sourceRow[C config.Settings] struct {
	name, page string
	open       func(C) (scaler.Source, error)
	// label names the queue, from settings that cannot hold a secret. It and hints may be nil.
	label func(C) string
	hints func(C) check.Hints
	init  starter.Source
}

type targetRow[C config.Settings] struct {
	name, page string
	open       func(C) (scaler.Target, error)
	label      func(C) string
	init       starter.Target
}

type notifierRow[C config.Settings] struct{ name, page, exampleURL string }

type leaseRow[C config.Settings] struct {
	name, page string
	open       func(C) (lease.Store, error)
}

// A registry is the table of adapters, arranged for looking up.
type registry struct {
	catalog config.Catalog
	starter starter.Adapters
	pages   map[reflect.Type]string
	// These are by name, and take the settings that the catalog makes for that name.
	sources map[string]func(config.Settings) (queues.Source, error)
	hints   map[string]func(config.Settings) check.Hints
	targets map[string]func(config.Settings) (target scaler.Target, label string, err error)
	leases  map[string]func(config.Settings) (lease.Store, error)
}

// adapters serves every command but `run`, which makes a registry that logs.
var adapters = newRegistry(slog.New(slog.DiscardHandler))

func newRegistry(log *slog.Logger) *registry {
	r := new(registry)
	for _, row := range adapterTable(log) {
		row.addTo(r)
	}
	return r
}

func (s sourceRow[C]) addTo(r *registry) {
	addKind[C](r, &r.catalog.Sources, s.name, s.page)
	s.init.Type = s.name
	r.starter.Sources = append(r.starter.Sources, s.init)
	put(&r.hints, s.name, func(c config.Settings) check.Hints { return callIfSet(s.hints, c) })
	put(&r.sources, s.name, func(c config.Settings) (queues.Source, error) {
		source, err := s.open(typed[C](c))
		return queues.Source{Source: source, Label: strings.TrimSpace(s.name + " " + callIfSet(s.label, c))}, err
	})
}

func (t targetRow[C]) addTo(r *registry) {
	addKind[C](r, &r.catalog.Targets, t.name, t.page)
	t.init.Type = t.name
	r.starter.Targets = append(r.starter.Targets, t.init)
	put(&r.targets, t.name, func(c config.Settings) (scaler.Target, string, error) {
		target, err := t.open(typed[C](c))
		return target, strings.TrimSpace(t.name + " " + callIfSet(t.label, c)), err
	})
}

func (n notifierRow[C]) addTo(r *registry) {
	addKind[C](r, &r.catalog.Notifiers, n.name, n.page)
	r.starter.Notifiers = append(r.starter.Notifiers, starter.Notifier{Type: n.name, ExampleURL: n.exampleURL})
}

func (l leaseRow[C]) addTo(r *registry) {
	addKind[C](r, &r.catalog.Leases, l.name, l.page)
	put(&r.leases, l.name, func(c config.Settings) (lease.Store, error) { return l.open(typed[C](c)) })
}

func addKind[C config.Settings](r *registry, kinds *config.Kinds, name, page string) {
	put(kinds, name, func() config.Settings { return any(new(C)).(config.Settings) })
	put(&r.pages, reflect.TypeFor[C](), page)
}

// put makes the map if it is nil.
func put[M ~map[K]V, K comparable, V any](m *M, key K, value V) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = value
}

func typed[C config.Settings](c config.Settings) C { return *any(c).(*C) }

func callIfSet[C config.Settings, T any](f func(C) T, c config.Settings) (result T) {
	if f != nil {
		result = f(typed[C](c))
	}
	return result
}

func (r *registry) openPool(p config.Pool) (pool.Adapters, error) {
	var (
		opened   pool.Adapters
		problems setting.Problems
		err      error
	)
	for i, adapter := range p.Sources {
		switch source, err := r.sources[adapter.Type](adapter.Settings); {
		case err == nil:
			opened.Sources = append(opened.Sources, source)
		case len(p.Sources) == 1:
			problems.Nest("source", err)
		default:
			problems.Nest(setting.Index("source", i), err)
		}
	}
	opened.Target, opened.TargetLabel, err = r.targets[p.Target.Type](p.Target.Settings)
	problems.Nest("target", err)
	if err := problems.Err(); err != nil {
		_ = opened.Close()
		return pool.Adapters{}, err
	}
	return opened, nil
}

func (r *registry) hintsFor(p config.Pool) map[int]check.Hints {
	hints := map[int]check.Hints{}
	for i, source := range p.Sources {
		hints[i] = r.hints[source.Type](source.Settings)
	}
	return hints
}

func (r *registry) openLease(c *config.Lease) (lease.Store, error) {
	store, err := r.leases[c.Store.Type](c.Store.Settings)
	if err != nil {
		return nil, usageError{fmt.Errorf("lease: %w", err)}
	}
	return store, nil
}

func joinNames(names ...string) string {
	return strings.Join(slices.DeleteFunc(names, func(name string) bool { return name == "" }), "/")
}
