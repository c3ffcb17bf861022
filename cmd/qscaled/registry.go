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

// These rows take their settings as the catalog makes them.
type (
	anySource = sourceRow[config.Settings]
	anyTarget = targetRow[config.Settings]
	anyLease  = leaseRow[config.Settings]
)

// A registry is the table of adapters, arranged for looking up.
type registry struct {
	catalog config.Catalog
	starter starter.Adapters
	pages   map[reflect.Type]string
	sources map[string]anySource
	targets map[string]anyTarget
	leases  map[string]anyLease
}

// adapters serves every command but `run`, which makes a registry that logs.
var adapters = newRegistry(slog.New(slog.DiscardHandler))

func newRegistry(log *slog.Logger) *registry {
	r := &registry{
		catalog: config.Catalog{Sources: config.Kinds{}, Targets: config.Kinds{}, Notifiers: config.Kinds{}, Leases: config.Kinds{}},
		pages:   map[reflect.Type]string{}, sources: map[string]anySource{}, targets: map[string]anyTarget{}, leases: map[string]anyLease{},
	}
	for _, row := range adapterTable(log) {
		row.addTo(r)
	}
	return r
}

func (s sourceRow[C]) addTo(r *registry) {
	addKind[C](r, r.catalog.Sources, s.name, s.page)
	s.init.Type = s.name
	r.starter.Sources = append(r.starter.Sources, s.init)
	r.sources[s.name] = anySource{open: opener(s.open), label: optional(s.label), hints: optional(s.hints)}
}

func (t targetRow[C]) addTo(r *registry) {
	addKind[C](r, r.catalog.Targets, t.name, t.page)
	t.init.Type = t.name
	r.starter.Targets = append(r.starter.Targets, t.init)
	r.targets[t.name] = anyTarget{open: opener(t.open), label: optional(t.label)}
}

func (n notifierRow[C]) addTo(r *registry) {
	addKind[C](r, r.catalog.Notifiers, n.name, n.page)
	r.starter.Notifiers = append(r.starter.Notifiers, starter.Notifier{Type: n.name, ExampleURL: n.exampleURL})
}

func (l leaseRow[C]) addTo(r *registry) {
	addKind[C](r, r.catalog.Leases, l.name, l.page)
	r.leases[l.name] = anyLease{open: opener(l.open)}
}

func addKind[C config.Settings](r *registry, kinds config.Kinds, name, page string) {
	kinds[name] = func() config.Settings { return any(new(C)).(config.Settings) }
	r.pages[reflect.TypeFor[C]()] = page
}

// opener makes open take the *C that the catalog made.
func opener[C, T any](open func(C) (T, error)) func(config.Settings) (T, error) {
	return func(c config.Settings) (T, error) { return open(*any(c).(*C)) }
}

// optional does the same for a function that may be nil, which then gives the zero value.
func optional[C, T any](f func(C) T) func(config.Settings) T {
	return func(c config.Settings) (result T) {
		if f != nil {
			result = f(*any(c).(*C))
		}
		return result
	}
}

func (r *registry) openPool(p config.Pool) (pool.Adapters, error) {
	var (
		opened   pool.Adapters
		problems setting.Problems
	)
	for i, adapter := range p.Sources {
		row := r.sources[adapter.Type]
		switch source, err := row.open(adapter.Settings); {
		case err == nil:
			opened.Sources = append(opened.Sources, queues.Source{Source: source, Label: strings.TrimSpace(adapter.Type + " " + row.label(adapter.Settings))})
		case len(p.Sources) == 1:
			problems.Nest("source", err)
		default:
			problems.Nest(setting.Index("source", i), err)
		}
	}
	row := r.targets[p.Target.Type]
	target, err := row.open(p.Target.Settings)
	opened.Target, opened.TargetLabel = target, strings.TrimSpace(p.Target.Type+" "+row.label(p.Target.Settings))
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
		hints[i] = r.sources[source.Type].hints(source.Settings)
	}
	return hints
}

func (r *registry) openLease(c *config.Lease) (lease.Store, error) {
	store, err := r.leases[c.Store.Type].open(c.Store.Settings)
	if err != nil {
		return nil, usageError{fmt.Errorf("lease: %w", err)}
	}
	return store, nil
}

func joinNames(names ...string) string {
	return strings.Join(slices.DeleteFunc(names, func(name string) bool { return name == "" }), "/")
}
