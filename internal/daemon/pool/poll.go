package pool

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/daemon/alert"
	"github.com/qscaled/qscaled/internal/daemon/queues"
	"github.com/qscaled/qscaled/internal/store/state"
	"github.com/qscaled/qscaled/scaler"
)

func (r *Runner) poll(ctx context.Context) {
	r.takeRecalled()
	r.forgetIfUnwatched()
	reading := r.readQueue(ctx)
	fresh := r.refreshTarget(ctx, r.updateCPUNeed(reading))
	if ctx.Err() != nil {
		return // Being stopped is not being blind.
	}
	seen := r.observe(reading)
	if r.account != nil {
		defer r.account.Release()
	}
	o, next := r.withinBudgets(r.preview(seen))

	// A write must rest on a fresh reading of the target, so a decision made on an older one is dropped.
	if r.wantsChange(o) && !fresh {
		if r.readTarget(ctx); ctx.Err() != nil {
			return
		}
		o, next = r.withinBudgets(r.preview(seen))
	}
	r.commit(o, next)
	r.act(ctx, o)
	if ctx.Err() == nil {
		r.publish(o, reading.AgeIsLowerBound)
		r.settle(ctx, o)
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

// observe returns the poll's observation, but for its workers.
func (r *Runner) observe(reading queues.Reading) scaler.Observation {
	seen := scaler.Observation{Pool: r.config.Name, Queue: reading.Queue, QueueError: errorText(reading.Err)}
	seen.Time, seen.Resumed = r.clock.read(r.longestGap())

	r.mu.Lock()
	expired := r.override != nil && !r.override.ActiveAt(seen.Time)
	if expired {
		r.override = nil
	}
	seen.Override, seen.TookOver = r.override, r.resetWindows
	r.mu.Unlock()

	if expired {
		r.reportExpiry(seen.Time)
	}
	return seen
}

// preview decides on the last reading of the target, and leaves no trace. It also returns the Scaler as it is after that decision.
func (r *Runner) preview(seen scaler.Observation) (*outcome, *scaler.Scaler) {
	seen.Workers, seen.WorkersError = r.target.current(), errorText(r.target.err)
	next := r.scaler.Clone()
	o := &outcome{seen: seen, decision: next.Decide(seen), workers: seen.Workers, workersReadAt: r.target.trueAtWall}
	if r.misleads(&o.decision) {
		o.seen.Workers, next = withoutCPU(*seen.Workers), r.scaler.Clone()
		o.decision = next.Decide(o.seen)
	}
	return o, next
}

// commit makes a previewed decision the poll's one decision: it enters the windows, the learner and the journal.
func (r *Runner) commit(o *outcome, next *scaler.Scaler) {
	r.mu.Lock()
	r.scaler, r.resetWindows = next, r.resetWindows && !o.seen.TookOver
	r.mu.Unlock()
	if r.log.Enabled(context.Background(), slog.LevelDebug) {
		r.logAt(slog.LevelDebug, "decided", "reason", o.decision.Reason)
	}
	r.host.Decided(&o.seen, &o.decision)
}

// shown is the observation as people see it. The journal keeps what the sources said, and this adds
// the messages that were found to be waiting inside workers, with their wait, and a CPU figure that was too old to decide on.
func (o *outcome) shown() *scaler.Observation {
	prefetch := o.decision.Prefetch
	if prefetch == nil && o.workers == o.seen.Workers {
		return &o.seen
	}
	seen := o.seen
	if seen.Workers = o.workers; prefetch == nil {
		return &seen
	}
	q := *o.seen.Queue
	sourceKnows := q.Prefetched != nil && *q.Prefetched >= prefetch.Messages && q.OldestAgeSeconds != nil && !q.OldestAgeEstimated
	if !sourceKnows && (q.OldestAgeSeconds == nil || prefetch.OldestAgeSeconds > *q.OldestAgeSeconds) {
		q.OldestAgeSeconds, q.OldestAgeEstimated = &prefetch.OldestAgeSeconds, true
	}
	q.Prefetched, seen.Queue = &prefetch.Messages, &q
	return &seen
}

// record makes o the pool's last outcome, and hands the alerts that it fires or resolves to report.
func (r *Runner) record(o *outcome, ageIsLowerBound bool, report func(state.Transition)) (reported []state.Transition) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.last = o
	for _, t := range r.alerts.Update(alert.Poll{
		Watched: r.clock.watched, Seen: o.shown(), Decision: &o.decision,
		AgeIsLowerBound: ageIsLowerBound, LateAge: r.recorder.TargetAge, Blocked: o.blocked,
	}) {
		transition := state.Transition{Pool: r.config.Name, Alert: t.Alert, Firing: t.Firing, Time: o.seen.Time, DryRun: r.config.DryRun, Labels: r.Labels()}
		report(transition)
		reported = append(reported, transition)
	}
	return reported
}

func (r *Runner) publish(o *outcome, ageIsLowerBound bool) {
	previous := r.last
	for _, transition := range r.record(o, ageIsLowerBound, r.host.Alerted) {
		LogTransition(r.log, transition)
		r.recordAlert(transition, o)
	}
	r.measure(o)
	if previous != nil && holdWasExtended(&previous.decision, &o.decision) {
		r.host.SaveSoon(r.config.Name)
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
