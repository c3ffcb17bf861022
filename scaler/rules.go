package scaler

import (
	"fmt"
	"math"
	"math/big"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler/internal/learn"
)

// propose asks each rule that is on and has what it needs.
func (s *Scaler) propose(seen Observation, e *learn.Estimate) []Proposal {
	proposals := make([]Proposal, 0, 2)
	q, w := seen.Queue, seen.Workers
	if q != nil && s.policy.TargetAge > 0 {
		proposals = append(proposals, s.ageRule(seen, e))
	}
	if q != nil && s.policy.BacklogPerWorker > 0 {
		proposals = append(proposals, s.backlogRule(q, w))
	}
	if q != nil && q.InFlight != nil {
		proposals = append(proposals, s.busyRule(*q.InFlight, w.Desired, e))
	}
	if s.policy.CPUPercent > 0 && w.Ready > 0 && w.CPUPercent != nil {
		proposals = append(proposals, s.cpuRule(seen))
	}
	return proposals
}

func (s *Scaler) backlogRule(q *Queue, w *Workers) Proposal {
	waiting := q.Ready + min(valueOr(q.Prefetched, 0), math.MaxInt64-q.Ready)
	switch {
	case q.Paused:
		return Proposal{RuleBacklog, 0, "the queue is paused"}
	case waiting == 0:
		return Proposal{RuleBacklog, 0, "nothing is waiting"}
	}
	need := new(big.Rat).Quo(whole(waiting), s.backlogPerWorker)
	replicas, target := ceilWorkers(need), "target "+prose.Number(s.policy.BacklogPerWorker)
	if replicas != w.Desired && nearCount(need, w.Desired, s.tolerance) {
		replicas, target = w.Desired, target+", within tolerance"
	}
	if w.Ready == 0 {
		return Proposal{RuleBacklog, replicas, fmt.Sprintf("%s waiting with no worker ready (%s)", prose.Count(waiting), target)}
	}
	each := prose.Number(float64(waiting) / float64(w.Ready))
	return Proposal{RuleBacklog, replicas, fmt.Sprintf("%s waiting is %s per worker (%s)", prose.Count(waiting), each, target)}
}

// busyRule holds the workers that have messages in hand. Without it, an empty
// queue would remove the very workers that keep it empty.
func (s *Scaler) busyRule(inFlight int64, current int, e *learn.Estimate) Proposal {
	if inFlight == 0 {
		return Proposal{RuleBusy, 0, "nothing is in flight"}
	}
	concurrency, origin := s.concurrency(e.Slots)
	each, _ := concurrency.Float64()
	replicas := max(1, min(current, ceilWorkers(new(big.Rat).Quo(whole(inFlight), concurrency))))
	return Proposal{RuleBusy, replicas, fmt.Sprintf("%s in flight at %s per worker%s", prose.Count(inFlight), prose.Number(each), origin)}
}

// concurrency is the messages one worker runs at once, and a remark if that was not configured.
func (s *Scaler) concurrency(slots learn.SlotsEstimate) (each *big.Rat, remark string) {
	switch {
	case s.policy.Concurrency > 0:
		return whole(s.policy.Concurrency), ""
	case slots.Basis == learn.SlotsLearnt:
		return decimal(math.Round(slots.Each*10) / 10), " (learnt)"
	case slots.Basis == learn.SlotsOnTrial:
		return decimal(slots.Each), " (assumed, in case the rest are prefetched)"
	case s.policy.TargetAge > 0 && slots.Hoped > slots.Each:
		return decimal(math.Round(slots.Hoped*10) / 10), " (a little over the most seen, until a worker has been seen full)"
	case s.policy.TargetAge > 0 && slots.Each >= 2:
		return decimal(math.Floor(slots.Each)), " (the most seen: concurrency is unset and not yet learnt)"
	}
	return whole(1), " (assumed: concurrency is unset and not yet learnt)"
}

func (s *Scaler) cpuRule(seen Observation) Proposal {
	w := seen.Workers
	load := new(big.Rat).Quo(decimal(*w.CPUPercent), s.cpuPercent)
	need := new(big.Rat).Mul(load, whole(w.Ready))
	over := *w.CPUPercent > s.policy.CPUPercent

	replicas, remark := w.Desired, ""
	switch changedAt := s.memory.ReadyChangedAt; {
	case changedAt != nil && w.CPULagSeconds > (s.memory.Clock-*changedAt).Seconds():
		remark = ", read before the count last changed"
	case nearCount(load, 1, s.tolerance):
		remark = ", within tolerance"
	case over && w.Ready < w.Desired && (need.Cmp(whole(w.Desired)) <= 0 || nearCount(need, w.Desired, s.tolerance)):
		remark = ", which the workers still starting will cover"
	default:
		replicas = ceilWorkers(need)
	}
	if replicas == 1 && s.onlyIdling(seen) {
		replicas, remark = 0, ", with no work"
	}
	return Proposal{RuleCPU, replicas, fmt.Sprintf("CPU is %s%% on %s (target %s%%%s)",
		prose.Number(*w.CPUPercent), prose.Plural(w.Ready, "worker"), prose.Number(s.policy.CPUPercent), remark)}
}

// onlyIdling reports whether the CPU in use is a worker's overhead, which must not keep a pool from zero.
func (s *Scaler) onlyIdling(seen Observation) bool {
	q, cpu := seen.Queue, *seen.Workers.CPUPercent
	switch {
	case q == nil || q.waiting() > 0:
		return false
	case q.InFlight == nil || q.InFlightPartial && *q.InFlight == 0:
		return new(big.Rat).Mul(decimal(cpu), whole(5)).Cmp(s.cpuPercent) < 0
	}
	return *q.InFlight == 0 && cpu < s.policy.CPUPercent
}
