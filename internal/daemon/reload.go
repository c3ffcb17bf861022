package daemon

import (
	"errors"
	"maps"
	"reflect"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/config"
)

// Reload switches to the configuration that load returns. Unchanged pools run on undisturbed.
// If anything is wrong with it, that is reported and the old one stays. An included file fails alone.
func (d *Daemon) Reload(load func() (*config.Config, error)) error {
	next, err := load()
	if err == nil {
		err = d.switchTo(next)
	}
	if err != nil {
		d.reloadError.Store(new(err.Error()))
		d.log.Error("reload refused; the old configuration stays", "error", err)
		d.record(api.Event{Kind: api.EventReload, Status: "refused", Message: "reload refused; the old configuration stays: " + err.Error()})
		return err
	}
	return nil
}

func (d *Daemon) switchTo(next *config.Config) error {
	d.changing.Lock()
	defer d.changing.Unlock()
	if !d.running {
		return errors.New("the daemon is not running")
	}
	before := d.pools.Load()
	next, after, err := d.openConfig(next, d.config, before)
	if err != nil {
		return err
	}
	d.watchPlaces(next.Discover)
	d.addDiscovered(next, after, before)
	d.changePools(next, before, after)

	d.configureNotifiers(next)
	if next.Token != d.config.Token || next.TokenFile != d.config.TokenFile {
		d.setToken(next.Daemon)
	}
	d.setNamedTokens(next.Tokens)
	d.warnOfStartOnlyKeys(next)
	d.config = next
	d.recordReload(before, after)
	d.reportIncluded()
	d.reportDiscovery()
	d.disk.saveEverythingSoon()
	d.storeSoon()
	d.log.Info("reloaded", "pools", len(after.sorted), "unchanged", len(after.sorted)-len(after.without(before)))
	return nil
}

// changePools stops the pools that are only in before, and starts those that are only in after. Hold changing.
func (d *Daemon) changePools(c *config.Config, before, after *poolSet) {
	leaving := before.without(after)
	stopAll(leaving)
	for _, runner := range leaving {
		for _, alert := range runner.Handover().Alerts {
			d.audience.follow(alertID{runner.Name(), alert.Name}, runner.Config().File)
		}
	}
	d.audience.setPools(after.configs())
	d.replacePools(c, before, after)
	d.closeAll(leaving)
}

func (d *Daemon) replacePools(c *config.Config, before, after *poolSet) {
	d.overriding.Lock()
	defer d.overriding.Unlock()
	d.adopting.Lock()
	defer d.adopting.Unlock()
	leaving, joining := before.without(after), after.without(before)
	for _, runner := range joining {
		if old := before.byName[runner.Name()]; old != nil {
			runner.InheritFrom(old)
		} else {
			d.resume(runner)
		}
	}
	for name, labels := range after.relabelled {
		after.byName[name].SetLabels(labels)
	}
	// A pool that joins on a late listing gets its override as it would have at the takeover.
	fromAnotherCopy := d.awaitingListing && d.followsAnotherCopy
	d.keepAbsent(c, leaving, after)
	d.configureBudgets(c, after, d.ledger.Holdings())
	left, awaited := maps.Clone(d.unconfiguredOverrides), d.awaitedAlerts()
	for _, runner := range leaving {
		left[runner.Name()] = runner.Handover()
	}
	d.placeOverrides(left, joining, fromAnotherCopy)
	startSpread(joining)
	d.pools.Store(after)
	if d.awaitAlerts(awaited); d.elector == nil || d.elector.HeldLast() {
		maps.Copy(left, awaited)
		d.resolveOrphans(left)
	}
}

func (d *Daemon) warnOfStartOnlyKeys(next *config.Config) {
	first := d.options.Config
	var changed []string
	for _, key := range []struct {
		name    string
		changed bool
	}{
		{"listen", next.Listen != first.Listen},
		{"state_dir", next.StateDir != first.StateDir},
		{"journal_mib", next.JournalMiB != first.JournalMiB},
		{"history_days", next.HistoryDays != first.HistoryDays},
		{"log_format", next.LogFormat != first.LogFormat},
		{"lease", !reflect.DeepEqual(next.Lease, first.Lease)},
	} {
		if key.changed {
			d.log.Warn("this key changes only on a restart", "key", key.name)
			changed = append(changed, key.name)
		}
	}
	d.restartNeeded.Store(&changed)
}
