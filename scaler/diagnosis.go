package scaler

import (
	"fmt"
	"math"
	"slices"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler/internal/learn"
	"github.com/qscaled/qscaled/scaler/internal/plan"
)

const (
	// Under lowCPU percent, a worker could do twice as much and stay under the usual target of 70.
	lowCPU, usualCPU, highCPU = 35.0, 70.0, 85.0
	// nearlyFull allows for the moment between one message and the next.
	nearlyFull = 0.9
	// mattersForTarget is the share of the target that a message must spend in flight for a wait inside a worker to matter.
	mattersForTarget = 0.5
)

const askForConcurrency = "set concurrency to the messages that a worker runs at once"

// diagnose names what runs out first. d holds the rest of the decision.
func (s *Scaler) diagnose(seen Observation, e *learn.Estimate, d *Decision) Diagnosis {
	switch ceiling := e.Ceiling; {
	case ceiling.Sure():
		// This comes before blindness, so that a lost poll does not resolve its alert.
		return Diagnosis{ConstraintDependency, fmt.Sprintf(
			"something the workers depend on is the limit: %s busy workers finished %s/s, and about %s can do %s/s; more workers will not help until it is faster",
			prose.Number(math.Round(ceiling.Tried.Workers)), prose.Number(ceiling.Tried.Throughput), prose.Number(ceiling.Useful), prose.Number(ceiling.Throughput))}
	case seen.Queue == nil || seen.QueueError != "" || seen.Workers == nil:
		return Diagnosis{ConstraintUnknown, d.Blind}
	case seen.Queue.Paused:
		return Diagnosis{ConstraintNone, "the queue is paused"}
	case e.Stall != learn.NotStalled:
		return Diagnosis{ConstraintStalled, describeStall(seen, e)}
	}
	found := s.diagnoseWaiting(seen, e, d)
	if s.policy.TargetAge > 0 && (e.Slots.Basis == learn.SlotsOnTrial || e.Slots.MayPrefetch && e.Service.Mean > mattersForTarget*e.Target && e.Running > 0) {
		if found.Constraint == ConstraintNone {
			found.Constraint = ConstraintUnknown
		}
		found.Message += "; some messages in flight may only be prefetched, and still waiting: " + askForConcurrency
	}
	return found
}

func (s *Scaler) diagnoseWaiting(seen Observation, e *learn.Estimate, d *Decision) Diagnosis {
	waiting := d.waiting(seen.Queue)
	if waiting == 0 {
		return Diagnosis{ConstraintNone, "nothing is waiting"}
	}
	limit := s.describeLimit(seen, e, d, waiting)
	if found, ok := s.diagnoseWorkers(seen, e, waiting); ok && limit.Constraint != ConstraintBudget {
		if limit.Message != "" {
			found.Message += "; " + limit.Message
		}
		return found
	}
	if limit.Message != "" {
		return limit
	}
	return diagnoseBacklog(seen, e, d)
}

func describeStall(seen Observation, e *learn.Estimate) string {
	q, w := seen.Queue, seen.Workers
	outstanding := prose.Count(q.Ready) + " waiting"
	if q.InFlight != nil {
		outstanding += ", " + prose.Count(*q.InFlight) + " in flight"
	}
	if e.Stall == learn.NeverReady {
		return fmt.Sprintf("workers are not becoming ready: %s of %s after %s, with %s: look at the platform's events and at the workers' logs",
			prose.Count(w.Ready), prose.Count(w.Desired), prose.Seconds(e.StalledFor), outstanding)
	}
	return fmt.Sprintf("nothing has completed for %s, with %s ready and %s: look at the workers' logs and at what they call",
		prose.Seconds(e.StalledFor), prose.Plural(w.Ready, "worker"), outstanding)
}

// diagnoseWorkers looks for what runs out inside each worker while there is a backlog.
func (s *Scaler) diagnoseWorkers(seen Observation, e *learn.Estimate, waiting int64) (Diagnosis, bool) {
	w := seen.Workers
	if w.CPUPercent == nil || w.Ready == 0 || !e.Backlogged && waiting < int64(w.Ready) {
		return Diagnosis{}, false
	}
	switch cpu := *w.CPUPercent; {
	case cpu >= highCPU || s.policy.CPUPercent > 0 && cpu >= max(usualCPU, s.policy.CPUPercent):
		return Diagnosis{ConstraintCPU, fmt.Sprintf("workers are CPU-bound, at %s%% with %s waiting: more workers or more CPU will help, and more concurrency will not",
			prose.Number(cpu), prose.Count(waiting))}, true
	case cpu < lowCPU && !e.Unseen && e.Running >= nearlyFull*e.Slots.Each*float64(w.Ready):
		// A figure that may be the prefetch is not quoted as the concurrency.
		from := ""
		if e.Slots.Basis == learn.SlotsConfigured || seen.Queue.Prefetched != nil || e.Slots.Each == 1 {
			from = " from " + prose.Number(math.Round(e.Slots.Each))
		}
		return Diagnosis{ConstraintConcurrency, fmt.Sprintf(
			"workers are waiting on I/O: CPU is %s%% with every slot full (%s in flight on %s) and %s waiting; raise each worker's concurrency%s, if what they call can take more",
			prose.Number(cpu), prose.Count(*seen.Queue.InFlight), prose.Plural(w.Ready, "worker"), prose.Count(waiting), from)}, true
	}
	return Diagnosis{}, false
}

// describeLimit says what an override, a budget or max is costing. Its message is empty if none is in the way.
func (s *Scaler) describeLimit(seen Observation, e *learn.Estimate, d *Decision, waiting int64) Diagnosis {
	wanted := highest(d.Proposals)
	if wanted.Replicas <= *d.Replicas {
		return Diagnosis{}
	}
	backlog := " with " + prose.Count(waiting) + " waiting, "
	switch {
	case d.DrainSeconds != nil:
		backlog += "which will take " + prose.Seconds(*d.DrainSeconds) + " to drain"
	case d.TrendPerSecond == nil:
		backlog += "and it is too soon to tell how long that will take to drain"
	default:
		backlog += "which is not shrinking"
	}
	wants := fmt.Sprintf("; the %s rule wants %s", wanted.Rule, prose.Count(wanted.Replicas))
	if override := seen.Override; override.ActiveAt(seen.Time) {
		held := "paused at "
		if override.Pin != nil {
			held = "pinned at "
		}
		return Diagnosis{ConstraintOverride, held + prose.Count(*d.Replicas) + backlog + wants + ": resume the pool to let it grow"}
	}
	if i := slices.IndexFunc(d.Steps, func(step Step) bool { return step.Limit == LimitBudget }); i >= 0 {
		return Diagnosis{ConstraintBudget, d.Steps[i].Reason + backlog + wants}
	}
	i := slices.IndexFunc(d.Steps, func(step Step) bool { return step.Limit == LimitMax })
	switch {
	case i < 0:
		return Diagnosis{}
	case seen.Workers.Ready == 0 && seen.Workers.Desired > 0:
		// A higher max would only add to the workers that are not ready.
		return Diagnosis{ConstraintUnknown, "none of the " + prose.Plural(seen.Workers.Desired, "worker") + " asked for is ready yet, with " + prose.Count(waiting) + " waiting"}
	case wanted.Rule == RuleAge && e.Service.Basis != learn.ServiceGuessed:
		wants = fmt.Sprintf("; a max of %s would meet the %s target", prose.Count(max(d.Bounds.Max+1, plan.ToMeetTarget(e))), prose.Duration(s.policy.TargetAge))
	}
	return Diagnosis{ConstraintMax, d.Steps[i].Reason + backlog + wants}
}

// diagnoseBacklog is for a queue with no limit in sight.
func diagnoseBacklog(seen Observation, e *learn.Estimate, d *Decision) Diagnosis {
	w := seen.Workers
	held := slices.IndexFunc(d.Steps, func(step Step) bool {
		return step.Replicas < step.From && step.Limit != LimitMax && step.Limit != LimitBudget
	})
	oldest := max(e.OldestWait, valueOr(seen.Queue.OldestAgeSeconds, 0))
	switch {
	case e.Ceiling.State != learn.NoCeiling:
		return Diagnosis{ConstraintUnknown, "more workers seem to bring no more throughput, but it is too soon to be sure"}
	case held >= 0:
		return Diagnosis{ConstraintUnknown, "more workers are wanted, but the pool is " + d.Steps[held].Reason}
	case *d.Replicas > w.Ready:
		return Diagnosis{ConstraintNone, fmt.Sprintf("nothing has run out: %s of %s are ready", prose.Count(w.Ready), prose.Plural(*d.Replicas, "worker"))}
	case !e.Backlogged && oldest > e.Target:
		return Diagnosis{ConstraintUnknown, "a message has waited " + prose.Seconds(oldest) + " although few are waiting: it may be stuck, or held by a busy worker"}
	case !e.Backlogged:
		return Diagnosis{ConstraintNone, "the workers are keeping up"}
	case !e.HasTotals:
		return Diagnosis{ConstraintUnknown, "there is room for more workers, but without a total of completed messages there is no telling whether they would help"}
	}
	return Diagnosis{ConstraintNone, "nothing has run out: the rules ask for no more workers"}
}
