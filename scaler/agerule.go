package scaler

import (
	"fmt"
	"math"
	"time"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler/internal/learn"
)

const busyShares = 1

// learnSettings gives a pool with no target_age a minute's memory.
func (s *Scaler) learnSettings() learn.Settings {
	set := learn.Settings{Target: 60, Concurrency: float64(s.policy.Concurrency), Max: s.policy.Max}
	if s.policy.TargetAge > 0 {
		set.Target, set.Capped = s.policy.TargetAge.Seconds(), true
	}
	return set
}

// learnFrom shows the observation to the estimators, and calls decide at the right point in that.
func (s *Scaler) learnFrom(seen Observation, decide func()) {
	pool, q := &s.memory.Learnt, seen.Queue
	if seen.Resumed || seen.TookOver || q != nil && q.Paused {
		pool.Interrupt()
	}
	if !readsWhole(seen) {
		decide()
		return
	}
	reading := learn.Reading{
		At: s.memory.Clock.Seconds(), Waiting: float64(q.Ready), InFlight: q.InFlight,
		Desired: seen.Workers.Desired, Ready: seen.Workers.Ready,
		Enqueued: q.EnqueuedTotal, Completed: q.CompletedTotal, Lag: q.StatsLagSeconds,
	}
	if !q.OldestAgeEstimated {
		reading.Age = q.OldestAgeSeconds
	}
	pool.Observe(reading, s.learnSettings(), decide)
}

// readsWhole reports whether an observation has the whole of a running queue, and its workers.
func readsWhole(seen Observation) bool {
	return seen.Queue != nil && !seen.Queue.Paused && seen.QueueError == "" && seen.Workers != nil
}

func (s *Scaler) plan(seen Observation) plan {
	pool, set := &s.memory.Learnt, s.learnSettings()
	service, slots := pool.ServiceTime(set), pool.Concurrency(set)
	return plan{
		now: s.memory.Clock.Seconds(), target: set.Target,
		interval: pool.Interval, startup: pool.StartupTime(set), service: service, slots: slots,
		recent: pool.Recent.Slots(service) / slots, sustained: pool.Sustained.Slots(min(service, pool.Reaction(set))) / slots, burst: float64(pool.Burst) * service / slots,
		sudden:  pool.Sudden.Slots(service) / slots,
		cohorts: pool.Cohorts, starting: pool.Startup.Starting,
	}
}

func (s *Scaler) ageRule(seen Observation) Proposal {
	q, w := seen.Queue, seen.Workers
	if q.Paused {
		return Proposal{RuleAge, 0, "the queue is paused"}
	}
	p := s.plan(seen)
	p.waiting, p.ready = float64(q.Ready), min(w.Ready, w.Desired)
	p.most = float64(s.boundsAt(seen.Time).max)
	if !s.memory.Learnt.Known() {
		p.sudden = 0
	}
	if seen.QueueError != "" {
		p.cohorts, p.starting = learn.Cohorts{{Since: p.now - p.target/2, Through: p.waiting}}, nil
	}
	need := p.forDeadlines()
	if q.Ready == 0 {
		need -= keepSlack
	}
	reserve := p.reserve()
	keep := max(p.recent*keepRecent, min(p.sustained, keepSustained*p.recent), reserve*(1+deadband))
	if keep >= (1-tol)*float64(w.Desired) {
		keep = max(keep, float64(w.Desired))
	}
	replicas := max(wholeWorkers(need), wholeWorkers(reserve-keepSlack), min(w.Desired, wholeWorkers(keep-keepSlack)))
	if q.Ready > 0 {
		replicas = max(1, replicas)
	}
	return Proposal{RuleAge, replicas, fmt.Sprintf("%s/s arriving, a worker clears %s/s: %s to keep up, %s waiting to start within %s",
		prose.Number(p.recent*p.pace()), prose.Number(p.pace()), prose.Number(p.recent), prose.Count(q.Ready), prose.Duration(s.policy.TargetAge))}
}

func wholeWorkers(x float64) int {
	if x > 0 {
		return int(math.Ceil(min(x, mostWorkers)))
	}
	return 0
}

// ageWindow is the down window that the age rule picks for its own proposals.
func (s *Scaler) ageWindow(seen Observation) time.Duration {
	if q := seen.Queue; q == nil || q.InFlight == nil {
		return defaultDownWindow
	}
	p := s.plan(seen)
	return time.Duration(min(p.hold(), defaultDownWindow.Seconds()) * float64(time.Second))
}
