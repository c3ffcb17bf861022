package pool

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/qscaled/qscaled/internal/adapter/preflight"
	"github.com/qscaled/qscaled/internal/daemon/guard"
	"github.com/qscaled/qscaled/scaler"
)

const (
	// An adapter is asked again soon after a new warning, which is when people fix things, and then less and less often.
	soonestAdvice, latestAdvice = time.Minute, 10 * time.Minute
	// These are for all pools together. 1,000 pools take 7 minutes over a round.
	advicePerSecond, adviceBurst = 5, 10
	// adviceMargin is the share of the interval that is kept free before a poll.
	adviceMargin = 0.1
)

// NewAdviceLimiter returns the limit on asking adapters for advice, for all of a daemon's pools to share.
func NewAdviceLimiter() *rate.Limiter { return rate.NewLimiter(advicePerSecond, adviceBurst) }

// An advisor is an adapter that gives advice, with what it last said.
type advisor struct {
	guard   *guard.Guard
	adapter scaler.Advisor
	// mayEmpty says that the pool's min is 0.
	mayEmpty bool
	// free says that asking takes no I/O.
	free bool
	// readable reports whether the adapter's last read worked. If not, its silence would mean nothing.
	readable func() bool

	due  time.Time
	wait time.Duration
	advice
}

type advice struct {
	sentences []string
	grace     *preflight.Grace
}

// newAdvisors returns one advisor for each source and then one for the target. Some may have no adapter.
func (r *Runner) newAdvisors() (advisors []*advisor) {
	for i, source := range r.adapters.Sources {
		adapter, _ := source.Source.(scaler.Advisor)
		advisors = append(advisors, &advisor{guard: source.Guard, adapter: adapter, mayEmpty: r.config.Min == 0, readable: func() bool {
			_, current := r.sources.LastOf(i)
			return current
		}})
	}
	adapter, _ := r.adapters.Target.(scaler.Advisor)
	return append(advisors, &advisor{
		adapter: adapter, guard: r.adapters.TargetGuard, free: r.adapters.TargetTraits.AdvisesFromRead,
		readable: func() bool { return r.target.workers != nil },
	})
}

// ask fails if the adapter did not answer in time. Its advice may then be incomplete.
func (a *advisor) ask(ctx context.Context, timeout time.Duration) (answer advice, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answer, err = guard.Call(ctx, a.guard, func(ctx context.Context) (answer advice, _ error) {
		answer.sentences = a.adapter.Advise(ctx)
		if source, ok := a.adapter.(preflight.Source); ok && a.mayEmpty {
			answer.sentences = append(answer.sentences, source.AdviseOnZero(ctx)...)
		}
		if stopper, ok := a.adapter.(preflight.Stopper); ok {
			answer.grace = stopper.Grace()
		}
		return answer, nil
	})
	// A socket's deadline can pass a moment before its context ends.
	if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
		err = cmp.Or(err, context.DeadlineExceeded)
	}
	return answer, cmp.Or(err, ctx.Err())
}

// refreshAdvice asks the adapters that are due, in the time that is left before the next poll.
func (r *Runner) refreshAdvice(ctx context.Context) (asked bool) {
	w := &r.warnings
	for _, a := range w.advisors {
		if a.adapter == nil || time.Now().Before(a.due) || !a.readable() {
			continue
		}
		spare := time.Until(r.due) - time.Duration(adviceMargin*float64(r.config.Interval))
		if spare <= 0 || w.limiter != nil && !w.limiter.Allow() {
			break
		}
		ctx, cancel := context.WithCancel(preflight.Routine(ctx))
		if w.cancel.Store(&cancel); w.woken.Load() {
			cancel()
		}
		a.record(a.ask(ctx, min(spare, r.config.Timeout)))
		cancel()
		asked = true
	}
	return asked
}

func (a *advisor) record(answer advice, err error) {
	switch {
	case err != nil || a.free:
		a.wait = soonestAdvice
	case len(answer.sentences) == 0:
		a.wait = latestAdvice
	case slices.EqualFunc(a.sentences, answer.sentences, func(x, y string) bool { return gist(x) == gist(y) }):
		a.wait = min(max(2*a.wait, soonestAdvice), latestAdvice)
	default:
		a.wait = soonestAdvice
	}
	if a.due = time.Now().Add(a.wait); err == nil {
		a.advice = answer
	}
}

// yield cuts short any advice that stands before a poll which has been brought forward.
func (w *warnings) yield() {
	w.woken.Store(true)
	if cancel := w.cancel.Load(); cancel != nil {
		(*cancel)()
	}
}
