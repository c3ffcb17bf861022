package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/qscaled/qscaled/internal/adapter/watched"
	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/scaler"
)

var errMayNotWrite = errors.New("the lease ran out or an override was set during the poll")

func (r *Runner) wantsChange(o *outcome) bool {
	return !r.config.DryRun && o.decision.Replicas != nil && affordable(o) != o.seen.Workers.Desired
}

// act carries out the decision, and notes in o what stood in the way.
func (r *Runner) act(ctx context.Context, o *outcome) {
	switch {
	case o.decision.Replicas == nil:
	case r.config.DryRun:
		r.logWhatWouldChange(o)
	case r.wantsChange(o):
		r.scale(ctx, o)
	default:
		r.logged.refusal = noRefusal
		o.blocked = cmp.Or(heldByTarget(o), heldByBudget(o))
		if o.seen.Override == nil || o.seen.Override.Pin != nil {
			r.maintain(ctx, o)
		}
	}
}

func (r *Runner) scale(ctx context.Context, o *outcome) {
	change := api.Change{Time: o.seen.Time, From: o.seen.Workers.Desired, To: affordable(o), Reason: o.decision.Reason}
	if o.blocked = heldByBudget(o); o.blocked != "" {
		change.Reason += fmt.Sprintf(", but limited to %d by %s", change.To, o.seen.AllowanceReason)
	}
	_, err := r.write(ctx, o, func(ctx context.Context) (string, error) {
		return "", r.adapters.Target.Scale(ctx, change.To, change.Reason)
	})
	if errors.Is(err, errMayNotWrite) {
		return
	}
	if r.noteWrite(o, change.To, err); err != nil && ctx.Err() != nil {
		return
	}
	r.target.asked, r.target.wrote = &change.To, true
	if err != nil {
		o.blocked = fmt.Sprintf("wanted %d: %s", change.To, errorText(err))
		r.logRefusal(change, err)
		r.target.refused = &change
		return
	}
	r.logged.refusal = noRefusal
	r.target.accepted++
	o.scaledTo = &change.To
	r.reportOwnChange(change, o.shown())
}

func (r *Runner) reportOwnChange(change api.Change, seen *scaler.Observation) {
	r.mu.Lock()
	if change.To > change.From {
		r.counters.ScaleUps++
	} else {
		r.counters.ScaleDowns++
	}
	r.mu.Unlock()
	r.logAt(slog.LevelInfo, "scaled", "from", change.From, "to", change.To, "reason", change.Reason)
	r.host.Changed(r.config.Name, change)
	r.recordChange(change, seen)
	r.host.SaveSoon(r.config.Name)
}

func (r *Runner) maintain(ctx context.Context, o *outcome) {
	maintainer, ok := r.adapters.Target.(scaler.Maintainer)
	if !ok || r.target.needsNoUpkeep {
		return
	}
	done, err := r.write(ctx, o, maintainer.Maintain)
	if errors.Is(err, errMayNotWrite) || ctx.Err() != nil {
		return
	}
	_, isWatched := maintainer.(watched.Target)
	r.target.needsNoUpkeep = isWatched && done == "" && err == nil
	message := "upkeep of the target failed"
	if errors.Is(err, scaler.ErrBlocked) {
		message, o.blocked = "the target cannot start all the workers", fmt.Sprintf("wanted %d: %s", o.seen.Workers.Desired, errorText(err))
	}
	r.logIfChanged(&r.logged.upkeepFailing, err, message, "")
	if done != "" {
		r.target.wrote = true
		r.logAt(slog.LevelInfo, done)
	}
}

// write runs a call that may change the target, if what allowed it when the poll began still does.
func (r *Runner) write(ctx context.Context, o *outcome, do func(context.Context) (string, error)) (done string, err error) {
	r.mu.Lock()
	outdated := r.override != o.seen.Override || r.resetWindows
	r.mu.Unlock()
	deadline, may := r.host.MayActUntil()
	if outdated || !may {
		return "", errMayNotWrite
	}
	if !deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	return callTarget(ctx, r, do)
}

// heldByTarget returns the target's reason if its hold is all that keeps the pool from shrinking.
func heldByTarget(o *outcome) string {
	if o.decision.Limit != scaler.LimitHold || o.seen.Override != nil || o.seen.Workers.Desired <= o.decision.Bounds.Min {
		return ""
	}
	return "wanted fewer: " + o.seen.Workers.HoldDown
}
