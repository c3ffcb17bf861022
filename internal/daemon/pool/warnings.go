package pool

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/qscaled/qscaled/internal/daemon/queues"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/setting/secret"
	"github.com/qscaled/qscaled/scaler"
)

const (
	// listEvery is how often the warnings are worked out again from the latest readings, which takes no I/O.
	listEvery = 10 * time.Second
	// logAgainAfter is how long a warning must have been gone for its return to be logged.
	logAgainAfter = time.Hour

	// Only the mean length of a job is learnt. If lengths are spread exponentially, a timeout of three means
	// cuts short 5% of the jobs that are running at a stop, and one of five means under 1%.
	// The warning clears above where it starts, so that it does not come and go with the estimate.
	warnBelowMeans, clearAboveMeans, adviseMeans = 3, 4, 5
)

// warnings are the likely mistakes in how a pool is set up. They change no decision and fire no alert.
// The Runner's polling lock guards all but the atomics.
type warnings struct {
	limiter  *rate.Limiter
	advisors []*advisor
	listedAt time.Time
	// seenAt holds, by gist, when each logged warning last applied.
	seenAt map[string]time.Time
	// gists are those of the current warnings. Working them out each time would be much of an idle pool's cost.
	gists []string
	// shortGrace says that workers were last judged to be killed too soon.
	shortGrace bool

	current atomic.Pointer[[]string]
	// woken says that the next poll has been brought forward, and cancel ends the advice under way.
	woken  atomic.Bool
	cancel atomic.Pointer[context.CancelFunc]
}

func (w *warnings) init(limiter *rate.Limiter, advisors []*advisor) {
	w.limiter, w.advisors, w.seenAt = limiter, advisors, map[string]time.Time{}
}

// inheritFrom carries on from a stopped Runner with the same adapters. They are asked again as soon as they can be.
func (w *warnings) inheritFrom(old *warnings) {
	for i, a := range w.advisors {
		a.advice = old.advisors[i].advice
	}
	w.seenAt, w.shortGrace = old.seenAt, old.shortGrace
	w.current.Store(old.current.Load())
}

func (w *warnings) targetAdvisor() *advisor { return w.advisors[len(w.advisors)-1] }

func (w *warnings) list() []string {
	if current := w.current.Load(); current != nil {
		return *current
	}
	return nil
}

// updateWarnings follows a poll, and logs the warnings that are new.
func (r *Runner) updateWarnings(ctx context.Context) {
	w := &r.warnings
	if asked := r.refreshAdvice(ctx); ctx.Err() != nil || !asked && time.Since(w.listedAt) < listEvery {
		return
	}
	current, now := r.listWarnings(false), time.Now()
	maps.DeleteFunc(w.seenAt, func(_ string, at time.Time) bool { return w.listedAt.Sub(at) > logAgainAfter })
	if w.gists == nil || !slices.Equal(current, w.list()) {
		w.gists = make([]string, len(current))
		for i, warning := range current {
			w.gists[i] = gist(warning)
		}
	}
	for i, warning := range current {
		if _, logged := w.seenAt[w.gists[i]]; !logged {
			r.logAt(slog.LevelWarn, warning)
		}
		w.seenAt[w.gists[i]] = now
	}
	w.listedAt = now
	w.current.Store(&current)
}

var durationText = regexp.MustCompile(`\b(?:[\d.,]+(?:ms|s|m|h|d))+\b`)

// gist leaves out lengths of time, which vary between readings of one mistake.
func gist(warning string) string { return durationText.ReplaceAllString(warning, "") }

// listWarnings gives the adapters' advice and whatever can lose work. If thorough, it adds what only makes scaling less exact.
func (r *Runner) listWarnings(thorough bool) (all []string) {
	add := func(label string, warnings ...string) {
		for _, warning := range warnings {
			all = append(all, secret.ScrubText(label+": "+warning))
		}
	}
	for i, source := range r.adapters.Sources {
		add(source.Label, r.warnings.advisors[i].sentences...)
		if q, _ := r.sources.LastOf(i); q != nil {
			if add(source.Label, r.hiddenWork(q, source.Hints, thorough)...); thorough {
				add(source.Label, r.missingSignals(q, source.Hints)...)
			}
		}
	}
	target := r.warnings.targetAdvisor()
	add(r.adapters.TargetLabel, target.sentences...)
	if warning := r.judgeGrace(target.advice); warning != "" {
		add(r.adapters.TargetLabel, warning)
	}
	if workers := r.target.workers; workers != nil && thorough {
		add(r.adapters.TargetLabel, r.targetLimits(workers)...)
	}
	return all
}

// hiddenWork warns of a source that can show nothing while jobs are running, unless the target asks the workers.
func (r *Runner) hiddenWork(q *scaler.Queue, hints queues.Hints, thorough bool) []string {
	const remedy = "scale_down_window must outlast the longest job"
	// A source that listens to the workers needs some that are up, and time to hear from them.
	settled := r.clock.watched >= listEvery && r.target.workers != nil && r.target.workers.Ready > 0
	switch {
	case r.adapters.TargetTraits.Probes:
	case q.InFlight == nil:
		return []string{withHint("gives no in_flight count, so busy workers cannot be told from idle ones: "+remedy, hints.InFlight)}
	case q.InFlightPartial && (thorough || settled):
		return []string{"may leave running jobs out of in_flight (in_flight_partial), so busy workers can look idle, and the pool scales down as carefully as with no in_flight count: " + remedy}
	}
	return nil
}

// judgeGrace compares the time that a worker gets to finish with the learnt length of a job.
func (r *Runner) judgeGrace(target advice) string {
	w, grace := &r.warnings, target.grace
	r.mu.Lock()
	last := r.last
	r.mu.Unlock()
	if grace == nil || last == nil || last.decision.Learnt == nil || last.decision.Learnt.ServiceSeconds == nil {
		w.shortGrace = false
		return ""
	}
	mean, timeout := *last.decision.Learnt.ServiceSeconds, grace.Timeout.Seconds()
	if w.shortGrace = timeout < warnBelowMeans*mean || w.shortGrace && timeout < clearAboveMeans*mean; !w.shortGrace {
		return ""
	}
	return fmt.Sprintf("a worker is killed %s after it is told to stop, and jobs take %s on average, so a scale-down can cut the longer ones short: "+
		"raise %s above the longest job (try %s), or %s",
		prose.Duration(grace.Timeout), prose.Seconds(mean), grace.Setting, prose.Seconds(math.Ceil(adviseMeans*mean)), grace.Otherwise)
}

// missingSignals says what else a source did not give, and what follows from that.
func (r *Runner) missingSignals(q *scaler.Queue, hints queues.Hints) (warnings []string) {
	c := &r.config
	if q.OldestAgeSeconds == nil {
		warnings = append(warnings, withHint("gave no oldest age; while it gives none, the age is estimated from the history of counts", hints.Age))
	}
	if c.TargetAge > 0 && q.EnqueuedTotal == nil && q.CompletedTotal == nil {
		warnings = append(warnings, "gave no totals; while it gives none, target_age learns from the counts alone, which is slower and costs more workers")
	}
	if c.TargetAge > 0 && c.Concurrency == 0 && q.Prefetched == nil {
		warnings = append(warnings, "does not say which messages wait inside a worker, so target_age has to guess: "+
			"set the pool's concurrency to the number of messages that one worker runs at once, not its prefetch")
	}
	if q.MaxWorkers != nil && *q.MaxWorkers < c.Max {
		warnings = append(warnings, fmt.Sprintf("can feed only %d workers, so max %d will not be reached for this queue alone", *q.MaxWorkers, c.Max))
	}
	return warnings
}

func withHint(warning, hint string) string {
	if hint == "" {
		return warning
	}
	return warning + ". " + hint
}

func (r *Runner) targetLimits(w *scaler.Workers) (warnings []string) {
	c := &r.config
	if c.CPUPercent > 0 && w.Ready > 0 && w.CPUPercent == nil {
		warnings = append(warnings, "one reading gives no CPU figure, which is a mean over 30s or more; the daemon does not scale down until it has one")
	}
	if w.Max != nil && *w.Max < c.Max {
		warnings = append(warnings, fmt.Sprintf("has its own max of %d, which overrides the pool's %d", *w.Max, c.Max))
	}
	if w.Min != nil && *w.Min > c.Min {
		warnings = append(warnings, fmt.Sprintf("has its own min of %d, which overrides the pool's %d", *w.Min, c.Min))
	}
	return warnings
}
