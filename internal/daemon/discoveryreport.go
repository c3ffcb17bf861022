package daemon

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/api/view"
	"github.com/qscaled/qscaled/internal/daemon/notify"
	"github.com/qscaled/qscaled/internal/daemon/wallclock"
	"github.com/qscaled/qscaled/internal/store/state"
)

// listingAlertAfter lets a platform restart without an alert.
const listingAlertAfter = time.Minute

type discoveryAlarm struct {
	firing atomic.Pointer[api.Alert]
	// subjects names the places and pools that the alert was last sent for. An error's words may differ each time, and are no reason to send it again.
	subjects []string
	// failingSince is by place.
	failingSince map[string]time.Time
}

// recordDiscovered logs each pool that comes, changes or goes. Call it before they do.
func (d *Daemon) recordDiscovered(before, after *poolSet) {
	for _, runner := range after.without(before) {
		name, place := runner.Name(), runner.Config().DiscoveredIn
		// A skipped pool gets no event, or each restart would add one to every pool.
		switch old := before.byName[name]; {
		case old == nil && !d.isSkipped(name):
			d.recordDeclaration(name, "applied", "discovered in "+place)
		case old != nil && !old.Runs(runner.Config()):
			d.recordDeclaration(name, "applied", "its declaration has changed")
		}
	}
	for name := range after.relabelled {
		d.recordDeclaration(name, "applied", "its declaration has changed")
	}
	for _, runner := range before.without(after) {
		if after.byName[runner.Name()] == nil && !d.discovery.last.Refuses(runner.Name()) {
			d.recordDeclaration(runner.Name(), "applied", "no longer declared, so its workers are left as they are")
		}
	}
}

func (d *Daemon) recordDeclaration(pool, status, message string) {
	if status == "refused" {
		d.log.Warn(message, "pool", pool)
	} else {
		d.log.Info(message, "pool", pool)
	}
	d.record(api.Event{Pool: pool, Kind: api.EventReload, Status: status, Message: message})
}

// reportDiscovery publishes how the tables stand, and says what has gone wrong or right since last time. Hold changing.
func (d *Daemon) reportDiscovery() {
	places, alarm := d.discovery.last.Places, &d.discovery.alarm
	reported := map[api.Refusal]bool{}
	for _, place := range d.Discovery() {
		for _, refusal := range place.Refused {
			reported[refusal] = true
		}
	}
	d.discovery.places.Store(&places)

	var (
		alarming []api.Discovery
		subjects []string
	)
	failingSince := map[string]time.Time{}
	for _, place := range places {
		for _, refusal := range place.Refused {
			if subjects = append(subjects, refusal.Pool); !reported[refusal] {
				d.recordDeclaration(refusal.Pool, "refused", "its declaration is refused: "+refusal.Reason)
			}
		}
		if since := d.noteListing(place); !since.IsZero() {
			failingSince[place.Place] = since
		}
		if place.Failing() && time.Since(failingSince[place.Place]) >= listingAlertAfter {
			alarming, subjects = append(alarming, place), append(subjects, place.Place)
		} else if len(place.Refused) > 0 {
			alarming = append(alarming, api.Discovery{Listed: true, Refused: place.Refused})
		}
	}
	alarm.failingSince = failingSince
	due := !slices.Equal(subjects, alarm.subjects)
	if len(subjects) == 0 {
		// The alert may be an earlier process's. Only listings that work can show that it is over.
		due = alarm.firing.Load() != nil && !slices.ContainsFunc(places, func(place api.Discovery) bool { return !place.Listed || place.Failing() })
	}
	if due {
		alarm.subjects = subjects
		d.announceDiscovery(view.DiscoveryNotices(alarming, view.MostRefusalsShown))
	}
}

// noteListing logs the start and the end of a place's failure. It returns when that began, or zero if there is none.
func (d *Daemon) noteListing(place api.Discovery) time.Time {
	since, wasFailing := d.discovery.alarm.failingSince[place.Place]
	switch {
	case place.Failing() && wasFailing:
		return since
	case place.Error != "":
		d.log.Warn("cannot list the workloads, so the pools stay as they are", "place", place.Place, "error", place.Error)
		return time.Now()
	case place.TurnedEmpty:
		d.log.Warn("the listing has suddenly become empty, so the pools stay as they are for now", "place", place.Place)
		return time.Now()
	case wasFailing:
		d.log.Info("the listing can be trusted again", "place", place.Place)
	}
	return time.Time{}
}

// announceDiscovery fires the alert with these notices or, given none, resolves it.
func (d *Daemon) announceDiscovery(notices []view.Notice) {
	now := wallclock.Now()
	t := state.Transition{Pool: notify.AllPools, Alert: api.Alert{Name: api.AlertDiscovery, Since: now}, Firing: len(notices) > 0, Time: now}
	if last := d.discovery.alarm.firing.Swap(nil); last != nil {
		t.Since = last.Since
	}
	var lines []string
	for _, notice := range notices {
		lines = append(lines, notice.Title+": "+notice.Text)
	}
	if t.Message = strings.Join(lines, "\n"); t.Firing {
		d.discovery.alarm.firing.Store(&t.Alert)
	} else {
		t.Message = "every listing works, and no declaration is refused"
	}
	d.announce(t)
}
