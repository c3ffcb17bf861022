package main

import (
	"context"
	"os"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
)

// superviseUntil reloads on each hangup and keeps systemd, if it is there, informed until ctx ends.
func superviseUntil(ctx context.Context, hangups <-chan os.Signal, reload func(), healthy func() error) {
	tellSystemd(systemd.SdNotifyReady)
	defer tellSystemd(systemd.SdNotifyStopping)
	if timeout, _ := systemd.SdWatchdogEnabled(false); timeout > 0 {
		go feedWatchdog(ctx, timeout/3, healthy)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
			tellSystemd(systemd.SdNotifyReloading + "\n" + systemd.SdNotifyMonotonicUsec())
			reload()
			tellSystemd(systemd.SdNotifyReady)
		}
	}
}

// feedWatchdog stops sending while a loop is stuck, so that systemd restarts the daemon.
func feedWatchdog(ctx context.Context, every time.Duration, healthy func() error) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if healthy() == nil {
				tellSystemd(systemd.SdNotifyWatchdog)
			}
		}
	}
}

// tellSystemd ignores a failure, because systemd notices a missing message by itself.
func tellSystemd(state string) { _, _ = systemd.SdNotify(false, state) }
