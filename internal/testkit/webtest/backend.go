// Package webtest is a daemon's stand-in, for tests of what shows one.
package webtest

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/qscaled/qscaled/internal/api"
)

// State is everything that a Backend reports.
type State struct {
	Daemon             api.Daemon
	Pools              []*api.Pool
	Budgets            []api.Budget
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

// Budgets implements api.Backend.
func (b *Backend) Budgets() []api.Budget { return b.snapshot().Budgets }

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

func (b *Backend) Events(_ context.Context, pools api.Choice, span api.Range) ([]api.Event, error) {
	chosen, _ := api.Choose(b, pools)
	return slices.DeleteFunc(slices.Clone(b.snapshot().Events), func(e api.Event) bool {
		isChosen := pools.Name == "" && len(pools.Selector) == 0 || slices.ContainsFunc(chosen, func(p *api.Pool) bool { return p.Pool == e.Pool })
		return e.Pool != "" && !isChosen || e.Time.Before(span.Since) || e.Time.After(span.Until)
	}), nil
}

func (b *Backend) SetOverrides(_ context.Context, request api.OverrideRequest) (reply api.OverridesReply, err error) {
	chosen, err := api.Choose(b, request.Pools)
	if err == nil {
		reply, err = request.Permit(chosen)
	}
	switch override := request.Override; {
	case err != nil:
		return reply, err
	case b.Daemon().Role == api.RoleStandby:
		return reply, api.ErrStandby
	case override != nil && override.Pin != nil && *override.Pin > chosen[0].Settings.Max:
		return reply, fmt.Errorf("%w: max is %d", api.ErrBadOverride, chosen[0].Settings.Max)
	}
	b.Edit(func(state *State) {
		for i, pool := range state.Pools {
			if slices.Contains(reply.Pools, pool.Pool) {
				state.Pools[i] = new(*pool)
				state.Pools[i].Override = request.Override
				state.Events = append(state.Events, api.Event{Time: Now, Pool: pool.Pool, Kind: api.EventOverride, Override: request.Override, Author: request.Author})
			}
		}
	})
	reply.Warning = b.Daemon().StateError
	return reply, nil
}
