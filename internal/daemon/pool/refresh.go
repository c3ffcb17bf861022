package pool

import (
	"context"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/watched"
)

// settlingFor is how long after a change a target that has not caught up is followed on every poll.
const settlingFor = 2 * time.Minute

// refreshTarget takes a reading if one is due or wanted, and reports whether the platform was asked for it.
// A watch stands in for the platform only while its word is as recent as a reading would have to be.
// So one that is broken or hangs leaves the target polled as if there were none.
func (r *Runner) refreshTarget(ctx context.Context, wanted bool) (fresh bool) {
	c := &r.target
	var (
		confirmedAt time.Time
		changed     bool
	)
	target, isWatched := r.adapters.Target.(watched.Target)
	if isWatched {
		confirmedAt, changed = target.Confirm()
	}
	uncounted := r.account != nil && !r.account.Known()
	if c.workers != nil && !c.wrote && !changed && !uncounted {
		maxAge := r.config.TargetInterval - r.config.Interval/2
		if c.workers.Ready != c.workers.Desired && time.Since(c.changedAt) < settlingFor {
			maxAge, wanted = min(maxAge, r.config.Interval), true
		}
		if !wanted && time.Since(c.trueAt) < maxAge {
			return false
		}
		if age := time.Since(confirmedAt); age < maxAge {
			r.takeReading(ctx, target.Recall, min(age, time.Since(c.trueAt)))
			return false
		}
	}
	r.readTarget(ctx)
	return true
}
