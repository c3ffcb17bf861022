// Package webtest is a daemon's stand-in, for tests of what shows one.
package webtest

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/scaler"
)

// State is everything that a Backend reports.
type State struct {
	Daemon             api.Daemon
	Pools              []*api.Pool
	Histories          map[string]api.History
	Events             []api.Event
	Unhealthy, Unready error
}

// A Backend is an api.Backend whose clock stands still at Now.
type Backend struct {
	mu    sync.Mutex
	state State
}

var _ api.Backend = (*Backend)(nil)

// New returns an active daemon with these pools.
func New(pools ...*api.Pool) *Backend {
	return &Backend{state: State{
		Daemon:    api.Daemon{Version: "v1.2.3", Time: Now, Role: api.RoleActive, HistoryDays: 35},
		Pools:     pools,
		Histories: map[string]api.History{"ingest": IncidentHistory()},
		Events:    IncidentEvents(),
	}}
}

// Edit changes the state while a server may be reading it.
func (b *Backend) Edit(edit func(*State)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.state.Pools = slices.Clone(b.state.Pools)
	edit(&b.state)
}

func (b *Backend) snapshot() State {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.state
}

func (b *Backend) Daemon() api.Daemon { return b.snapshot().Daemon }
func (b *Backend) Pools() []*api.Pool { return b.snapshot().Pools }
func (b *Backend) Healthy() error     { return b.snapshot().Unhealthy }
func (b *Backend) Ready() error       { return b.snapshot().Unready }

func (b *Backend) Pool(name string) (*api.Pool, error) {
	for _, pool := range b.Pools() {
		if pool.Pool == name {
			return pool, nil
		}
	}
	return nil, fmt.Errorf("%w: %s", api.ErrNoPool, name)
}

func (b *Backend) History(name string, span api.Range) (api.History, error) {
	_, err := b.Pool(name)
	history := b.snapshot().Histories[name]
	history.Points = slices.DeleteFunc(slices.Clone(history.Points), func(p api.Point) bool {
		return p.Time.Before(span.Since) || p.Time.After(span.Until)
	})
	return history, err
}

func (b *Backend) Events(_ context.Context, pool string, span api.Range) ([]api.Event, error) {
	return slices.DeleteFunc(slices.Clone(b.snapshot().Events), func(e api.Event) bool {
		return pool != "" && e.Pool != "" && e.Pool != pool || e.Time.Before(span.Since) || e.Time.After(span.Until)
	}), nil
}

func (b *Backend) SetOverride(_ context.Context, name string, override *scaler.Override, author api.Author) (warning string, err error) {
	pool, err := b.Pool(name)
	switch {
	case err != nil:
		return "", err
	case b.Daemon().Role == api.RoleStandby:
		return "", api.ErrStandby
	case override != nil && override.Pin != nil && *override.Pin > pool.Settings.Max:
		return "", fmt.Errorf("%w: max is %d", api.ErrBadOverride, pool.Settings.Max)
	}
	changed := *pool
	changed.Override = override
	b.Edit(func(state *State) {
		state.Pools[slices.Index(state.Pools, pool)] = &changed
		state.Events = append(state.Events, api.Event{Time: Now, Pool: name, Kind: api.EventOverride, Override: override, Author: author})
	})
	return b.Daemon().StateError, nil
}
