package pool

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log/slog"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/daemon/wallclock"
	"github.com/qscaled/qscaled/internal/store/state"
	"github.com/qscaled/qscaled/scaler"
)

// Save returns what a later Runner needs to carry on.
func (r *Runner) Save() state.Pool {
	saved := r.SaveRecent()
	saved.Forecast = r.SaveForecast()
	return saved
}

// SaveRecent is Save without the forecast.
func (r *Runner) SaveRecent() state.Pool {
	saved := state.Pool{Adapters: r.adaptersFingerprint, Policy: r.policyFingerprint, Handover: r.Handover()}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.resetWindows {
		saved.Policy = ""
	}
	// A history that cannot be encoded is left out, which is safe: the pool then holds its count for a whole window.
	saved.History, _ = r.scaler.SaveRecent()
	return saved
}

// Restore carries on from a saved pool, before Start, but for its override. What was learnt is kept
// if the adapters are the same, and the windows too if the policy is.
func (r *Runner) Restore(saved state.Pool) {
	r.Adopt(saved.Handover, saved.Adapters == r.adaptersFingerprint && saved.Policy != r.policyFingerprint)
	defer r.RestoreForecast(saved.Forecast)
	if saved.Adapters != r.adaptersFingerprint || saved.History == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.scaler.Restore(saved.History); err != nil {
		r.logAt(slog.LevelWarn, "the pool's saved history is corrupt, so it starts afresh", "error", err)
	}
}

// InheritFrom carries on from a stopped Runner of the same pool under another configuration.
func (r *Runner) InheritFrom(old *Runner) {
	r.Restore(old.Save())
	old.mu.Lock()
	defer old.mu.Unlock()
	if r.counters = old.counters; old.last != nil {
		r.last = new(*old.last)
		r.last.inherited = true
	}
	if r.adaptersFingerprint == old.adaptersFingerprint {
		r.sources.InheritFrom(old.sources)
		r.warnings.inheritFrom(&old.warnings)
	}
}

// Handover returns the pool's override and firing alerts.
func (r *Runner) Handover() state.Handover {
	r.mu.Lock()
	defer r.mu.Unlock()
	handover := r.HandoverOf(r.override)
	if handover.Alerts = r.alerts.Firing(); len(handover.Alerts) > 0 {
		handover.Labels = r.Labels()
	}
	return handover
}

// HandoverOf is the Handover that the pool would have with this override and no alerts.
func (r *Runner) HandoverOf(override *scaler.Override) state.Handover {
	handover := state.Handover{Override: override, DryRun: r.config.DryRun}
	if override != nil {
		handover.TargetID, handover.TargetName = r.Target()
	}
	return handover
}

// Target returns short digests of the ID of the pool's workers, and of their name without its address.
func (r *Runner) Target() (id, name string) { return r.targetID, r.targetName }

func digest(text string) string {
	if text == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:6])
}

// Adopt replaces the firing alerts, unless only one of the two is a dry run: those are other alerts
// to a receiver. With resetWindows, the windows start over as well.
func (r *Runner) Adopt(handover state.Handover, resetWindows bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.resetWindows = r.resetWindows || resetWindows; handover.DryRun != r.config.DryRun {
		handover.Alerts = nil
	}
	r.alerts.Restore(handover.Alerts)
}

// CheckOverride refuses a pin that the bounds would change at once.
func (r *Runner) CheckOverride(override *scaler.Override) error {
	if override == nil || override.Pin == nil {
		return nil
	}
	r.mu.Lock()
	bounds := r.bounds()
	r.mu.Unlock()
	if *override.Pin >= bounds.Min && *override.Pin <= bounds.Max {
		return r.checkPinFits(*override.Pin)
	}
	remedy := "change those and reload"
	if *override.Pin < bounds.Min && bounds.MinOrigin == scaler.OriginTarget || *override.Pin > bounds.Max && bounds.MaxOrigin == scaler.OriginTarget {
		remedy = "change the target's own bounds on its platform"
	}
	return fmt.Errorf("%w %s at %d: choose from min %d to max %d, or %s", api.ErrBadOverride, r.config.Name, *override.Pin, bounds.Min, bounds.Max, remedy)
}

// bounds are those of this Runner's last decision or, before it has made one, the policy's. Hold mu.
func (r *Runner) bounds() (b scaler.Bounds) {
	if r.last != nil && !r.last.inherited {
		return r.last.decision.Bounds
	}
	b.Min, b.Max = r.scaler.Bounds(wallclock.Now())
	return b
}

// SetOverride replaces the override.
func (r *Runner) SetOverride(override *scaler.Override) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.override = override
}
