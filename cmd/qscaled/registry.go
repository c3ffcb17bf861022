package main

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/claim"
	"github.com/qscaled/qscaled/internal/adapter/workload"
	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/config/starter"
	"github.com/qscaled/qscaled/internal/daemon/lease"
	"github.com/qscaled/qscaled/internal/daemon/pool"
	"github.com/qscaled/qscaled/internal/daemon/queues"
	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/scaler"
)

// A row describes one adapter, whose settings have the type C. Its name is the `type` in a configuration.
type row interface{ addTo(*registry) }

type sourceRow[C config.Settings] struct {
	name string
	open func(C) (scaler.Source, error)
	// label names the queue, from settings that cannot hold a secret. It and hints may be nil.
	label func(C) string
	hints func(C) queues.Hints
	// declared is for a source whose keys for a queue and a group have other names.
	declared config.QueueKeys
	init     starter.Source
}

type targetRow[C config.Settings] struct {
	name  string
	open  func(C) (scaler.Target, error)
	label func(C) string
	// traits may be nil.
	traits func(C) pool.TargetTraits
	// discover is nil if the platform's workloads cannot declare pools.
	discover func(C) (workload.Lister, error)
	init     starter.Target
	// inits replaces init for a target that can be named in several ways.
	inits []starter.Target
}

type notifierRow[C config.Settings] struct{ name, exampleURL string }

type leaseRow[C config.Settings] struct {
	name string
	open func(C) (lease.Store, error)
}

// A registry is the table of adapters, arranged for looking up.
type registry struct {
	catalog config.Catalog
	starter starter.Adapters
	// These take a row's settings as the catalog makes them.
	sources map[string]func(config.Settings) (queues.Source, error)
	targets map[string]func(_ config.Settings, into *pool.Adapters) error
	leases  map[string]func(config.Settings) (lease.Store, error)
	listers map[string]func(config.Settings) (workload.Lister, error)
}

// adapters serves every command but `run`, which makes a registry that logs.
var adapters = newRegistry(slog.New(slog.DiscardHandler))

func newRegistry(log *slog.Logger) *registry {
	r := &registry{
		catalog: config.Catalog{Sources: config.Kinds{}, Targets: config.Kinds{}, Notifiers: config.Kinds{}, Leases: config.Kinds{}},
		sources: map[string]func(config.Settings) (queues.Source, error){},
		targets: map[string]func(config.Settings, *pool.Adapters) error{},
		leases:  map[string]func(config.Settings) (lease.Store, error){},
		listers: map[string]func(config.Settings) (workload.Lister, error){},
	}
	r.catalog.Places, r.catalog.QueueKeys = map[string]func(config.Settings) (string, error){}, map[string]config.QueueKeys{}
	for _, row := range adapterTable(log) {
		row.addTo(r)
	}
	for _, name := range append([]api.AlertName{api.AlertConfig, api.AlertDiscovery}, api.AlertNames...) {
		r.catalog.Alerts = append(r.catalog.Alerts, string(name))
	}
	return r
}

func (s sourceRow[C]) addTo(r *registry) {
	r.catalog.Sources[s.name], s.init.Type = newSettings[C], s.name
	r.catalog.QueueKeys[s.name] = s.declared
	r.starter.Sources = append(r.starter.Sources, s.init)
	r.sources[s.name] = func(settings config.Settings) (_ queues.Source, err error) {
		c, source := *any(settings).(*C), queues.Source{Label: s.name}
		if s.label != nil {
			source.Label = strings.TrimSpace(s.name + " " + s.label(c))
		}
		if s.hints != nil {
			source.Hints = s.hints(c)
		}
		source.Source, err = s.open(c)
		return source, err
	}
}

func (t targetRow[C]) addTo(r *registry) {
	r.catalog.Targets[t.name], t.init.Type = newSettings[C], t.name
	if t.inits == nil {
		t.inits = []starter.Target{t.init}
	}
	r.starter.Targets = append(r.starter.Targets, t.inits...)
	r.targets[t.name] = func(settings config.Settings, into *pool.Adapters) (err error) {
		c := *any(settings).(*C)
		into.Target, err = t.open(c)
		into.TargetLabel = strings.TrimSpace(t.name + " " + t.label(c))
		if t.traits != nil {
			into.TargetTraits = t.traits(c)
		}
		return err
	}
	if t.discover != nil {
		r.addLister(t.name, func(settings config.Settings) (workload.Lister, error) { return t.discover(*any(settings).(*C)) })
	}
}

func (n notifierRow[C]) addTo(r *registry) {
	r.catalog.Notifiers[n.name] = newSettings[C]
	r.starter.Notifiers = append(r.starter.Notifiers, starter.Notifier{Type: n.name, ExampleURL: n.exampleURL})
}

func (l leaseRow[C]) addTo(r *registry) {
	r.catalog.Leases[l.name] = newSettings[C]
	r.leases[l.name] = func(settings config.Settings) (lease.Store, error) { return l.open(*any(settings).(*C)) }
}

func newSettings[C config.Settings]() config.Settings { return any(new(C)).(config.Settings) }

func (r *registry) openPool(p config.Pool) (opened pool.Adapters, err error) {
	var problems setting.Problems
	for i, adapter := range p.Sources {
		switch source, err := r.sources[adapter.Type](adapter.Settings); {
		case err == nil:
			opened.Sources = queues.Add(opened.Sources, source)
		case len(p.Sources) == 1:
			problems.Nest("source", err)
		default:
			problems.Nest(setting.Index("source", i), err)
		}
	}
	problems.Nest("target", r.targets[p.Target.Type](p.Target.Settings, &opened))
	if target, ok := opened.Target.(claim.Yielder); ok && p.DiscoveredIn != "" {
		target.Yield()
	}
	if err := problems.Err(); err != nil {
		_ = opened.Close()
		return pool.Adapters{}, err
	}
	return opened, nil
}

func (r *registry) openLease(c *config.Lease) (lease.Store, error) {
	store, err := r.leases[c.Store.Type](c.Store.Settings)
	if err != nil {
		return nil, usageError{fmt.Errorf("lease: %w", err)}
	}
	return lease.Guarded(store), nil
}

func joinNames(names ...string) string {
	return strings.Join(slices.DeleteFunc(names, func(name string) bool { return name == "" }), "/")
}
