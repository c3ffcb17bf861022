package scaler

import (
	"fmt"
	"math"
	"slices"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler/internal/learn"
)

const (
	// Under lowCPU percent, a worker could do twice as much and stay under the usual target of 70.
	lowCPU, usualCPU, highCPU = 35.0, 70.0, 85.0
	// nearlyFull allows for the moment between one message and the next.
	nearlyFull = 0.9
)

// learnt gives the figures that have been measured. A guess or a bound is left out.
func (s *Scaler) learnt(seen Observation, set learn.Settings) *Learnt {
	pool := &s.memory.Learnt
	var l Learnt
	if seconds, ok := pool.MeasuredService(); ok {
		l.ServiceSeconds = rounded(seconds)
	}
	if pool.Startup.Seconds > 0 {
		l.StartupSeconds = rounded(pool.Startup.Seconds)
	}
	if set.Concurrency > 0 || pool.Slots.Full {
		l.Concurrency = rounded(pool.Concurrency(set))
	}
	if !readsWhole(seen) {
		return &l
	}
	if arrivals, completions, ok := pool.Flow(set); ok {
		l.ArrivalsPerSecond, l.CompletionsPerSecond = rounded(arrivals), rounded(completions)
	}
	return &l
}

// rounded keeps three decimals, or three digits of a small figure, as more would only swell the journal.
func rounded(x float64) *float64 {
	scale := 1e3
	for math.Abs(x)*scale < 100 && scale < 1e6 {
		scale *= 10
	}
	return new(math.Round(x*scale) / scale)
}

// diagnose names what runs out first. d holds the rest of the decision.
func (s *Scaler) diagnose(seen Observation, set learn.Settings, d *Decision) Diagnosis {
	pool := &s.memory.Learnt
	switch ceiling := pool.Bottleneck.Ceiling; {
	case ceiling != nil && ceiling.Sure:
		// This comes before blindness, so that a lost poll does not resolve its alert.
		return Diagnosis{ConstraintDependency, fmt.Sprintf(
			"something the workers depend on is the limit: %s busy workers finished %s/s, and about %s can do %s/s; more workers will not help until it is faster",
			prose.Number(math.Round(ceiling.Tried.Workers)), prose.Number(ceiling.Tried.Throughput), prose.Number(ceiling.Useful), prose.Number(ceiling.Throughput))}
	case seen.Queue == nil || seen.QueueError != "" || seen.Workers == nil:
		return Diagnosis{ConstraintUnknown, d.Blind}
	case seen.Queue.Paused:
		return Diagnosis{ConstraintNone, "the queue is paused"}
	case pool.Silence.Stalled(set.Target) && seen.Workers.Ready > 0:
		return Diagnosis{ConstraintStalled, fmt.Sprintf("nothing has completed for %s, with %s ready and %s: look at the workers' logs and at what they call",
			prose.Seconds(pool.Silence.Seconds), prose.Plural(seen.Workers.Ready, "worker"), outstanding(seen.Queue))}
	case seen.Queue.Ready == 0:
		return Diagnosis{ConstraintNone, "nothing is waiting"}
	}

	atMax := s.describeMax(seen, d)
	if found, ok := s.diagnoseWorkers(seen, set); ok {
		if atMax != "" {
			found.Message += "; " + atMax
		}
		return found
	}
	if atMax != "" {
		return Diagnosis{ConstraintMax, atMax}
	}
	return s.diagnoseBacklog(seen, d)
}

func outstanding(q *Queue) string {
	if q.InFlight == nil {
		return prose.Count(q.Ready) + " waiting"
	}
	return prose.Count(q.Ready) + " waiting, " + prose.Count(*q.InFlight) + " in flight"
}

// diagnoseWorkers looks for what runs out inside each worker while a queue stands.
func (s *Scaler) diagnoseWorkers(seen Observation, set learn.Settings) (Diagnosis, bool) {
	pool, q, w := &s.memory.Learnt, seen.Queue, seen.Workers
	if w.CPUPercent == nil || w.Ready == 0 || !pool.Standing() {
		return Diagnosis{}, false
	}
	cpu, slots := *w.CPUPercent, pool.Concurrency(set)
	switch {
	case cpu >= highCPU || s.policy.CPUPercent > 0 && cpu >= max(usualCPU, s.policy.CPUPercent):
		return Diagnosis{ConstraintCPU, fmt.Sprintf("workers are CPU-bound, at %s%% with %s waiting: more workers or more CPU will help, and more concurrency will not",
			prose.Number(cpu), prose.Count(q.Ready))}, true
	case cpu < lowCPU && q.InFlight != nil && float64(*q.InFlight) >= nearlyFull*slots*float64(w.Ready):
		return Diagnosis{ConstraintConcurrency, fmt.Sprintf(
			"workers are waiting on I/O: CPU is %s%% with every slot full (%s in flight on %s) and %s waiting; raise each worker's concurrency from %s, if what they call can take more",
			prose.Number(cpu), prose.Count(*q.InFlight), prose.Plural(w.Ready, "worker"), prose.Count(q.Ready), prose.Number(math.Round(slots)))}, true
	}
	return Diagnosis{}, false
}

// describeMax says what max is costing, or nothing if it is not in the way.
func (s *Scaler) describeMax(seen Observation, d *Decision) string {
	var limited *Step
	for i, step := range d.Steps {
		if step.Limit == LimitMax {
			limited = &d.Steps[i]
		}
	}
	wanted := highest(d.Proposals)
	if limited == nil || wanted.Replicas <= limited.Replicas {
		return ""
	}
	text := limited.Reason + " with " + prose.Count(seen.Queue.Ready) + " waiting, "
	switch {
	case d.DrainSeconds != nil:
		text += "which will take " + prose.Seconds(*d.DrainSeconds) + " to drain"
	case d.TrendPerSecond == nil:
		text += "and it is too soon to tell how long that will take to drain"
	default:
		text += "which is not shrinking"
	}
	if s.policy.TargetAge == 0 || wanted.Rule != RuleAge || !s.memory.Learnt.Known() {
		return fmt.Sprintf("%s; the %s rule wants %s", text, wanted.Rule, prose.Count(wanted.Replicas))
	}
	p := s.plan(seen)
	return fmt.Sprintf("%s; a max of %s would meet the %s target", text,
		prose.Count(max(limited.Replicas+1, wholeWorkers(p.toMeetTarget()))), prose.Duration(s.policy.TargetAge))
}

// diagnoseBacklog is for a queue with no limit in sight.
func (s *Scaler) diagnoseBacklog(seen Observation, d *Decision) Diagnosis {
	pool, w := &s.memory.Learnt, seen.Workers
	held := slices.IndexFunc(d.Steps, func(step Step) bool { return step.Replicas < step.From && step.Limit != LimitMax })
	switch {
	case pool.Bottleneck.Ceiling != nil:
		return Diagnosis{ConstraintUnknown, "more workers seem to bring no more throughput, but it is too soon to be sure"}
	case held >= 0:
		return Diagnosis{ConstraintUnknown, "more workers are wanted, but the pool is " + d.Steps[held].Reason}
	case *d.Replicas > w.Ready:
		return Diagnosis{ConstraintNone, fmt.Sprintf("nothing has run out: %s of %s are ready", prose.Count(w.Ready), prose.Plural(*d.Replicas, "worker"))}
	case !pool.Standing():
		return Diagnosis{ConstraintNone, "the workers are keeping up"}
	case !pool.Measured():
		return Diagnosis{ConstraintUnknown, "there is room for more workers, but without a total of completed messages there is no telling whether they would help"}
	}
	return Diagnosis{ConstraintNone, "nothing has run out: the rules ask for no more workers"}
}
