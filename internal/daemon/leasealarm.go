package daemon

import (
	"context"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/daemon/notify"
	"github.com/qscaled/qscaled/internal/daemon/wallclock"
	"github.com/qscaled/qscaled/internal/setting/secret"
	"github.com/qscaled/qscaled/internal/store/state"
)

const (
	leaseAlarmAfter = time.Minute
	leaseAlarmCheck = time.Second
)

// watchLease raises an alert while the lease cannot be used, since no pool is then polled to raise its own.
func (d *Daemon) watchLease(ctx context.Context) {
	ticker := time.NewTicker(leaseAlarmCheck)
	defer ticker.Stop()
	for lastGood := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now, alarm := wallclock.Now(), d.leaseAlarm.Load()
		switch err := d.elector.Status().Err; {
		case err == nil:
			if lastGood = time.Now(); alarm != nil {
				d.leaseAlarm.Store(nil)
				resolved := api.Alert{Name: alarm.Name, Since: alarm.Since, Message: "the lease can be used again"}
				d.announce(state.Transition{Pool: notify.AllPools, Alert: resolved, Time: now})
			}
		case alarm == nil && time.Since(lastGood) >= leaseAlarmAfter:
			alarm = &api.Alert{Name: api.AlertBlocked, Since: now,
				Message: "a copy of qscaled cannot use the lease; unless another can, no pool is being scaled: " + secret.ScrubText(err.Error())}
			d.leaseAlarm.Store(alarm)
			d.announce(state.Transition{Pool: notify.AllPools, Alert: *alarm, Firing: true, Time: now})
		}
	}
}
