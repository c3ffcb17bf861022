package pool

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/daemon/alert"
	"github.com/qscaled/qscaled/internal/daemon/queues"
	"github.com/qscaled/qscaled/scaler"
)

// trendPolls is how many polls back the trend looks, if that is under a minute.
const trendPolls = 30

func (r *Runner) poll(ctx context.Context) {
	r.forgetIfUnwatched()
	reading := r.readQueue(ctx)
	fresh := r.target.isDue(r.config)
	if fresh {
		r.readTarget(ctx)
	}
	if ctx.Err() != nil {
		return // Being stopped is not being blind.
	}
	o := r.decide(reading)

	// A write rests on a fresh reading, and so does the decision if that reading is different.
	if r.wantsChange(o) && !fresh {
		if r.readTarget(ctx); ctx.Err() != nil {
			return
		}
		if !r.decidesAlike(o.seen.Workers, r.target.workers) {
			o = r.decide(reading)
		}
	}
	r.act(ctx, o)
	if ctx.Err() == nil {
		r.publish(o, reading.AgeIsLowerBound)
	}
}

// forgetIfUnwatched drops what was last read if this copy has been frozen or standing by since.
func (r *Runner) forgetIfUnwatched() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := r.clock.last; !last.IsZero() && (r.resetWindows || time.Since(last) > r.longestGap()) {
		r.target = targetCache{}
		r.sources.Forget()
	}
}

func (r *Runner) readQueue(ctx context.Context) queues.Reading {
	call, cancel := context.WithTimeout(ctx, r.config.Timeout)
	defer cancel()
	reading := r.sources.Read(call)
	if ctx.Err() == nil {
		r.logIfChanged(&r.logged.queueDown, reading.Err, "cannot read the queue; the pool will not scale down", "the queue can be read again")
	}
	return reading
}

func (r *Runner) decide(reading queues.Reading) *outcome {
	o := &outcome{workersReadAt: r.target.readAtWall}
	seen := &o.seen
	seen.Pool, seen.Queue, seen.QueueError = r.config.Name, reading.Queue, errorText(reading.Err)
	seen.Workers, seen.WorkersError = r.target.current(), errorText(r.target.err)
	seen.Time, seen.Resumed = r.clock.read(r.longestGap())

	r.mu.Lock()
	expired := r.override != nil && !r.override.ActiveAt(seen.Time)
	if expired {
		r.override = nil
	}
	seen.Override, seen.TookOver, r.resetWindows = r.override, r.resetWindows, false
	o.decision = r.scaler.Decide(*seen)
	r.mu.Unlock()

	if expired {
		r.logAt(slog.LevelInfo, "the override has run out, so the rules apply again")
	}
	if r.log.Enabled(context.Background(), slog.LevelDebug) {
		r.logAt(slog.LevelDebug, "decided", "reason", o.decision.Reason)
	}
	r.host.Decided(seen, &o.decision)
	return o
}

func (r *Runner) publish(o *outcome, ageIsLowerBound bool) {
	r.mu.Lock()
	previous := r.last
	o.trend = r.history.Trend(&o.seen, min(time.Minute, trendPolls*r.config.Interval))
	r.history.Add(&o.seen)
	transitions := r.alerts.Update(alert.Poll{
		Watched: r.clock.watched, Seen: &o.seen, Decision: &o.decision,
		AgeIsLowerBound: ageIsLowerBound, Blocked: o.blocked, TrendPerSecond: o.trend,
	})
	r.last = o
	r.mu.Unlock()

	for _, transition := range transitions {
		r.host.Alerted(r.config.Name, transition, o.seen.Time)
	}
	if previous != nil && holdWasExtended(&previous.decision, &o.decision) {
		r.host.SaveSoon()
	}
}

// holdWasExtended reports whether a down window that was running out has started over.
// State saved before that would let the pool shrink early after a crash.
func holdWasExtended(before, after *scaler.Decision) bool {
	was, is := downWindowEnd(before), downWindowEnd(after)
	return !was.IsZero() && (is.IsZero() || is.Sub(was) > jumpTolerance)
}

func downWindowEnd(d *scaler.Decision) time.Time {
	i := slices.IndexFunc(d.Steps, func(s scaler.Step) bool { return s.Limit == scaler.LimitWindow && s.Replicas > s.From })
	if i < 0 {
		return time.Time{}
	}
	return d.Steps[i].Until
}
