package scaler

import (
	"fmt"
	"math"
	"math/big"

	"github.com/qscaled/qscaled/internal/prose"
)

// propose asks each rule that is on and has what it needs.
func (s *Scaler) propose(seen Observation) []Proposal {
	proposals := make([]Proposal, 0, 2)
	q, w := seen.Queue, seen.Workers
	if q != nil && s.policy.TargetAge > 0 {
		proposals = append(proposals, s.ageRule(seen))
	}
	if q != nil && s.policy.BacklogPerWorker > 0 {
		proposals = append(proposals, s.backlogRule(q, w))
	}
	if q != nil && q.InFlight != nil {
		proposals = append(proposals, s.busyRule(*q.InFlight, w.Desired))
	}
	if s.policy.CPUPercent > 0 && w.Ready > 0 && w.CPUPercent != nil {
		proposals = append(proposals, s.cpuRule(seen))
	}
	return proposals
}

func (s *Scaler) backlogRule(q *Queue, w *Workers) Proposal {
	switch {
	case q.Paused:
		return Proposal{RuleBacklog, 0, "the queue is paused"}
	case q.Ready == 0:
		return Proposal{RuleBacklog, 0, "nothing is waiting"}
	}
	need := new(big.Rat).Quo(whole(q.Ready), s.backlogPerWorker)
	replicas, target := ceilWorkers(need), "target "+prose.Number(s.policy.BacklogPerWorker)
	if replicas != w.Desired && nearCount(need, w.Desired, s.tolerance) {
		replicas, target = w.Desired, target+", within tolerance"
	}
	if w.Ready == 0 {
		return Proposal{RuleBacklog, replicas, fmt.Sprintf("%s waiting with no worker ready (%s)", prose.Count(q.Ready), target)}
	}
	each := prose.Number(float64(q.Ready) / float64(w.Ready))
	return Proposal{RuleBacklog, replicas, fmt.Sprintf("%s waiting is %s per worker (%s)", prose.Count(q.Ready), each, target)}
}

// busyRule holds the workers that have messages in hand. Without it, an empty
// queue would remove the very workers that keep it empty.
func (s *Scaler) busyRule(inFlight int64, current int) Proposal {
	if inFlight == 0 {
		return Proposal{RuleBusy, 0, "nothing is in flight"}
	}
	concurrency, origin := s.concurrency()
	each, _ := concurrency.Float64()
	replicas := max(1, min(current, ceilWorkers(new(big.Rat).Quo(whole(inFlight), concurrency))))
	return Proposal{RuleBusy, replicas, fmt.Sprintf("%s in flight at %s per worker%s", prose.Count(inFlight), prose.Number(each), origin)}
}

// concurrency is the messages one worker holds, and a remark if that was not configured.
func (s *Scaler) concurrency() (each *big.Rat, remark string) {
	switch load := s.memory.FullLoad; {
	case s.policy.Concurrency > 0:
		return whole(s.policy.Concurrency), ""
	case s.policy.TargetAge > 0 && s.memory.Learnt.Slots.Full:
		// The age rule may never leave the count steady while messages wait, so its own figure is used.
		return decimal(math.Round(max(1, s.memory.Learnt.Slots.Each)*10) / 10), " (learnt)"
	case load != nil:
		return big.NewRat(load.InFlight, int64(load.Workers)), " (learnt)"
	case s.policy.TargetAge > 0 && s.memory.Learnt.Slots.Each >= 2:
		return decimal(math.Floor(s.memory.Learnt.Slots.Each)), " (the most seen: concurrency is unset and not yet learnt)"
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
	case q.InFlight == nil:
		return new(big.Rat).Mul(decimal(cpu), whole(5)).Cmp(s.cpuPercent) < 0
	}
	return *q.InFlight == 0 && cpu < s.policy.CPUPercent
}
