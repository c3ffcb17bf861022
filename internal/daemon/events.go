package daemon

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/daemon/pool"
	"github.com/qscaled/qscaled/internal/daemon/wallclock"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/store/history"
	"github.com/qscaled/qscaled/scaler"
)

// mostEvents bounds the memory that one request can take.
const mostEvents = 100_000

// History returns one pool's figures and changes.
func (d *Daemon) History(name string, span api.Range) (api.History, error) {
	runner, err := d.runner(name)
	if err != nil {
		return api.History{}, err
	}
	past, err := d.disk.history.History(name, span, runner.FigureStep())
	if err != nil {
		past.Error = err.Error()
	}
	return past, nil
}

// Events also answers for a pool that has been removed, if it is named. It saves first, so that a crash cannot take back what it has shown.
func (d *Daemon) Events(ctx context.Context, pools api.Choice, span api.Range) ([]api.Event, error) {
	name := pools.Name
	var names []string
	if name != "" {
		names = []string{name}
	} else if len(pools.Selector) > 0 {
		chosen, err := api.Choose(d, pools)
		if err != nil {
			return nil, err
		}
		for _, pool := range chosen {
			names = append(names, pool.Pool)
		}
	}
	if d.disk.history.HasUnwrittenEvents() && d.disk.failure.Load() == nil {
		_ = d.disk.saveNow(ctx) // A failure is reported as the state directory's.
	}
	events, err := d.disk.history.Events(names, span.Since, span.Until, mostEvents)
	if errors.Is(err, history.ErrDamaged) {
		d.log.Warn("some events cannot be read", "error", err)
		err = nil
	}
	if err != nil || name == "" || slices.ContainsFunc(events, func(e api.Event) bool { return e.Pool == name }) {
		return events, err
	}
	if _, err := d.runner(name); err != nil {
		return nil, err
	}
	return events, nil
}

// record keeps an event, and passes an override on to the notifiers.
func (d *Daemon) record(event api.Event) {
	if event.Time.IsZero() {
		event.Time = wallclock.Now()
	}
	d.disk.history.AddEvent(event)
	d.disk.saveEventsSoon()
	if event.Kind == api.EventOverride {
		d.notifier.Overridden(event)
	}
}

func (d *Daemon) recordStart(lostState error) {
	message := fmt.Sprintf("%s started with %s", strings.TrimSpace("qscaled "+d.options.Version), prose.Plural(len(d.pools.Load().sorted), "pool"))
	if lostState != nil {
		message += " and no saved state, so any pause or pin that it held is gone: " + lostState.Error()
	}
	d.record(api.Event{Time: d.started, Kind: api.EventStart, Message: message})
}

func (d *Daemon) recordReload(before, after *poolSet) {
	var added, changed, removed []string
	for _, runner := range after.without(before) {
		if before.byName[runner.Name()] == nil {
			added = append(added, runner.Name())
		} else {
			changed = append(changed, runner.Name())
		}
	}
	for _, runner := range before.without(after) {
		if after.byName[runner.Name()] == nil {
			removed = append(removed, runner.Name())
		}
	}
	message := "reloaded with " + prose.Plural(len(after.sorted), "pool") + listing("added", added) + listing("changed", changed) + listing("removed", removed) +
		listing("relabelled", slices.Sorted(maps.Keys(after.relabelled)))
	d.record(api.Event{Kind: api.EventReload, Status: "applied", Message: message})
}

func listing(verb string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	return "; " + verb + " " + prose.Names(names)
}

func overrideEvent(runner *pool.Runner, override *scaler.Override, author api.Author) api.Event {
	event := api.Event{Time: wallclock.Now(), Pool: runner.Name(), Kind: api.EventOverride, Override: override, Author: author, DryRun: runner.Config().DryRun}
	switch {
	case override == nil:
		event.Action, event.Message = "resume", "resumed"
	case override.Pin == nil:
		event.Action, event.Message = "pause", "paused"
	default:
		event.Action, event.Message = "pin", "pinned at "+prose.Count(*override.Pin)
	}
	if override != nil && !override.Until.IsZero() {
		event.Message += " for " + prose.Duration(override.Until.Sub(event.Time).Round(time.Second))
	}
	if author.By != "" {
		event.Message += " by " + author.By
	}
	if author.Reason != "" {
		event.Message += ": " + author.Reason
	}
	return event
}
