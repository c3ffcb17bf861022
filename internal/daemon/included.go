package daemon

import (
	"errors"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon/notify"
	"github.com/qscaled/qscaled/internal/daemon/wallclock"
	"github.com/qscaled/qscaled/internal/setting/secret"
	"github.com/qscaled/qscaled/internal/store/state"
)

// openConfig opens the pools of next. An included file that has a mistake, or a pool that cannot be opened, stays as it is in old.
func (d *Daemon) openConfig(next, old *config.Config, running *poolSet) (*config.Config, *poolSet, error) {
	for {
		whole, err := next.Keeping(old)
		if err != nil {
			return nil, nil, err
		}
		pools, err := d.openPools(whole, running)
		failed, isIncluded := errors.AsType[config.FileError](err)
		if !isIncluded || whole.HasFailed(failed.File) {
			return whole, pools, err
		}
		next = next.Without(failed)
	}
}

var configAlertID = alertID{notify.AllPools, api.AlertConfig}

// restoreConfigAlert lets reportIncluded resolve an earlier process's alert. Without its message, one that still holds is logged and sent again.
func (d *Daemon) restoreConfigAlert(saved state.State) {
	if saved.ConfigAlert != nil {
		d.configAlarm.Store(&api.Alert{Name: api.AlertConfig, Since: saved.ConfigAlert.Since})
	}
	for _, file := range saved.FailedFiles {
		d.audience.follow(configAlertID, file)
	}
}

// reportIncluded fires the config alert while an included file cannot be used, and resolves it after. Hold changing.
func (d *Daemon) reportIncluded() {
	now, alarm, err := wallclock.Now(), d.configAlarm.Load(), d.config.IncludeErr()
	if err == nil {
		d.reloadError.Store(nil)
		if d.configAlarm.Store(nil); alarm != nil {
			resolved := api.Alert{Name: alarm.Name, Since: alarm.Since, Message: "every included file can be used again"}
			d.announce(state.Transition{Pool: notify.AllPools, Alert: resolved, Time: now})
		}
		return
	}
	next := api.Alert{Name: api.AlertConfig, Since: now,
		Message: "an included file cannot be used, so its pools keep their old settings, or are not scaled if they were not running: " + secret.ScrubText(err.Error())}
	d.reloadError.Store(&next.Message)
	for _, failed := range d.config.Failed {
		d.audience.follow(configAlertID, failed.File)
	}
	if alarm != nil {
		next.Since = alarm.Since
	}
	for _, file := range d.audience.following(configAlertID) {
		if !d.config.HasFailed(file) {
			d.audience.unfollow(configAlertID, file)
			mended := api.Alert{Name: api.AlertConfig, Since: next.Since, Message: file + " can be used again"}
			d.notifier.ResolveIn(file, state.Transition{Pool: notify.AllPools, Alert: mended, Time: now})
		}
	}
	if d.configAlarm.Store(&next); alarm == nil || alarm.Message != next.Message {
		d.announce(state.Transition{Pool: notify.AllPools, Alert: next, Firing: true, Time: now})
	}
}
