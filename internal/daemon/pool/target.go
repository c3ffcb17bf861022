package pool

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/cpumean"
	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/daemon/guard"
	"github.com/qscaled/qscaled/internal/daemon/wallclock"
	"github.com/qscaled/qscaled/scaler"
)

const (
	// This many outside changes within fightWithin are another controller at work, and not a deploy.
	fightChanges = 3
	fightWithin  = 15 * time.Minute
)

// targetCache is the last reading of the target, and what has been asked of it since.
type targetCache struct {
	workers *scaler.Workers
	err     error
	// trueAt is before readAt for a reading that was recalled.
	readAt, trueAt, trueAtWall time.Time
	changedAt                  time.Time

	// desired is the last count read, and outlives failed readings.
	desired *int
	// asked is the last count written, until the target shows it. A write that failed may still have got through.
	asked *int
	// refused is the change, if any, whose write has failed since the last reading.
	refused *api.Change
	// wrote says that the reading is from before a write.
	wrote bool
	// needsNoUpkeep says that a watched target has had nothing to maintain since the reading.
	needsNoUpkeep bool
	// accepted counts the writes that succeeded since the count last moved.
	accepted       int
	outsideChanges []time.Time
}

// current is the last reading, with its CPU figure aged to now.
func (c *targetCache) current() *scaler.Workers {
	if c.workers == nil || c.workers.CPUPercent == nil {
		return c.workers
	}
	aged := *c.workers
	aged.CPULagSeconds += time.Since(c.readAt).Round(time.Millisecond).Seconds()
	return &aged
}

func (r *Runner) readTarget(ctx context.Context) { r.takeReading(ctx, r.adapters.Target.Read, 0) }

// takeReading calls read, whose counts are of the given age.
func (r *Runner) takeReading(ctx context.Context, read func(context.Context) (scaler.Workers, error), age time.Duration) {
	began := time.Now().Add(-age)
	workers, err := callTarget(cpumean.WithNeed(ctx, r.cpu.need), r, read)
	if ctx.Err() != nil {
		return
	}
	r.noteReading(workers, began, err)
	r.logIfChanged(&r.logged.targetDown, err, "cannot read the target; nothing changes", "the target can be read again")
	c := &r.target
	previous := c.workers
	c.workers, c.err, c.wrote, c.needsNoUpkeep = nil, err, false, false
	if err != nil {
		return
	}
	c.workers, c.readAt = &workers, time.Now()
	c.trueAt, c.trueAtWall = c.readAt.Add(-age), wallclock.Now().Add(-age)
	if previous != nil && (previous.Desired != workers.Desired || previous.Ready != workers.Ready) {
		c.changedAt = c.readAt
	}
	if change, made := c.madeDespiteRefusal(workers.Desired); made {
		r.reportOwnChange(change, nil)
	}
	if from, outside := c.noteDesired(workers.Desired); outside {
		r.reportOutsideChange(from, workers.Desired)
	}
}

// madeDespiteRefusal returns what a failed write did all the same: it went part of the way, or only its answer was lost.
func (c *targetCache) madeDespiteRefusal(desired int) (change api.Change, made bool) {
	refused := c.refused
	c.refused = nil
	// After an accepted write the move may be that one showing late, and it has been reported.
	if refused == nil || c.accepted > 0 || !movedTowards(refused.From, refused.To, desired) {
		return api.Change{}, false
	}
	change = *refused
	change.To = desired
	return change, true
}

func movedTowards(from, goal, now int) bool {
	return now != from && now >= min(from, goal) && now <= max(from, goal)
}

// noteDesired records the count, and reports whether something else has moved it, and from what.
func (c *targetCache) noteDesired(desired int) (from int, outside bool) {
	last, asked := c.desired, c.asked
	c.desired = &desired
	switch {
	case last == nil:
		return 0, false
	case asked == nil:
		return *last, desired != *last
	case desired == *last && c.accepted < 2:
		// One write may not show yet. Two that leave no trace are being undone.
		return 0, false
	}
	towards := movedTowards(*last, *asked, desired)
	if from = *last; c.accepted > 0 {
		from = *asked
	}
	if c.accepted = 0; desired == *asked || !towards {
		c.asked = nil
	}
	return from, !towards
}

func (r *Runner) reportOutsideChange(from, to int) {
	change := api.Change{Time: wallclock.Now(), From: from, To: to, Reason: "something other than qscaled changed the count", Outside: true}
	r.mu.Lock()
	handsOff := r.config.DryRun || r.override.ActiveAt(change.Time) && r.override.Pin == nil
	if !handsOff {
		r.counters.OutsideChanges++
	}
	r.mu.Unlock()
	r.recordChange(change, nil)
	if handsOff {
		r.logAt(slog.LevelInfo, change.Reason, "from", from, "to", to)
		return
	}

	c := &r.target
	c.outsideChanges = slices.DeleteFunc(append(c.outsideChanges, c.readAt), func(at time.Time) bool { return c.readAt.Sub(at) > fightWithin })
	message := change.Reason + "; the rules will correct it"
	if len(c.outsideChanges) == 1 {
		// The target may know the cause.
		r.warnings.targetAdvisor().due = time.Time{}
	} else if len(c.outsideChanges) >= fightChanges {
		c.outsideChanges = c.outsideChanges[len(c.outsideChanges)-fightChanges:]
		message = "something else keeps changing the count, and the rules keep correcting it: look for another autoscaler, or a deploy that sets the count"
		if to < from && r.adapters.TargetTraits.CountsLive {
			message = "workers keep stopping, and the rules keep starting them again: see the pool's warnings and the workers' logs, or look for whatever stops them"
		}
	}
	r.logAt(slog.LevelWarn, message, "from", from, "to", to)
	r.host.Changed(r.config.Name, change)
}

// callTarget runs one call to the target under its deadline.
func callTarget[T any](ctx context.Context, r *Runner, do func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, r.config.Timeout)
	defer cancel()
	return guard.Call(ctx, r.adapters.TargetGuard, do)
}
