package pool

import (
	"context"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/stack"
	"github.com/qscaled/qscaled/internal/daemon/guard"
)

// Start polls after delay, and from then on at phase plus each multiple of the interval.
func (r *Runner) Start(delay time.Duration, phase time.Time) {
	defer r.lockPolling()()
	ctx, cancel := context.WithCancel(context.Background())
	r.cancel, r.due = cancel, phase
	r.timer = time.AfterFunc(delay, func() {
		stack.Grow()
		r.tick(ctx)
	})
}

// Wake moves the next poll of a started Runner to after delay.
func (r *Runner) Wake(delay time.Duration) {
	r.warnings.yield()
	r.timer.Reset(delay)
}

// Interrupt ends the loop without waiting for a poll that is under way.
func (r *Runner) Interrupt() {
	if r.cancel != nil {
		r.cancel()
	}
}

// Stop ends the loop and waits for it.
func (r *Runner) Stop() {
	r.Interrupt()
	defer r.lockPolling()()
	if r.timer != nil {
		r.timer.Stop()
	}
}

// Stuck reports whether a poll, or a call that one gave up on, has long outlasted all its deadlines.
func (r *Runner) Stuck() bool {
	since, limit := r.pollingSince.Load(), r.longestPoll()+30*time.Second
	return since != nil && time.Since(*since) > limit || r.adapters.busyFor() > limit
}

// HasStuckAdapter reports whether a call that was given up on has still not returned.
func (r *Runner) HasStuckAdapter() bool { return r.adapters.busyFor() > r.config.Timeout+guard.Grace }

// longestPoll allows for reading the queue, reading the target twice, and writing. A pool in a budget may then read once more.
func (r *Runner) longestPoll() time.Duration {
	if r.account != nil {
		return 5 * r.config.Timeout
	}
	return 4 * r.config.Timeout
}

// longestGap is the most time that can pass between two decisions of a loop that is turning.
func (r *Runner) longestGap() time.Duration { return 2*r.config.Interval + r.longestPoll() }

func (r *Runner) tick(ctx context.Context) {
	defer r.lockPolling()()
	if ctx.Err() != nil {
		return
	}
	r.warnings.woken.Store(false)
	began := time.Now()
	var missed int64
	if late := began.Sub(r.due); late >= 0 {
		missed = int64(late / r.config.Interval)
		r.due = r.due.Add(late.Truncate(r.config.Interval) + r.config.Interval)
	}
	_, may := r.host.MayActUntil()
	if may {
		r.pollingSince.Store(&began)
		r.poll(ctx)
		r.pollingSince.Store(nil)

		r.mu.Lock()
		r.counters.Polls++
		if r.polledLastTime {
			r.counters.MissedPolls += missed
		}
		r.mu.Unlock()
		r.updateWarnings(ctx)
	}
	r.polledLastTime = may
	r.timer.Reset(time.Until(r.due))
}

func (r *Runner) lockPolling() (unlock func()) {
	r.polling <- struct{}{}
	return func() { <-r.polling }
}
