// Package scaler decides how many workers a queue needs. It does no I/O and reads no clock:
// the same observations always give the same decisions.
package scaler

import (
	"cmp"
	"math/big"
	"time"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler/internal/learn"
)

// A Scaler decides for one pool, and remembers what it has seen. It is not safe for concurrent use.
type Scaler struct {
	policy    Policy
	schedules []compiledSchedule
	// The policy's decimals, exactly.
	backlogPerWorker, cpuPercent, tolerance *big.Rat

	// bounds are those of the decision being made, and scheduleEnds is zero unless a schedule is on.
	bounds       Bounds
	scheduleEnds time.Time

	memory memory
	// ahead is what the forecast was last made from.
	ahead ahead
}

// New returns a Scaler with no history.
func New(policy Policy) (*Scaler, error) {
	if err := policy.Validate(); err != nil {
		return nil, err
	}
	s := &Scaler{
		policy:           policy,
		backlogPerWorker: decimal(policy.BacklogPerWorker),
		cpuPercent:       decimal(policy.CPUPercent),
		tolerance:        decimal(policy.tolerance()),
	}
	for _, schedule := range policy.Schedule {
		compiled, err := schedule.compile(policy)
		if err != nil {
			return nil, err
		}
		s.schedules = append(s.schedules, compiled)
	}
	return s, nil
}

// Decide takes the pool's next observation and returns the count it should have.
// A reading that cannot be true, such as a negative count, is taken as unknown.
func (s *Scaler) Decide(seen Observation) Decision {
	seen = withoutImpossibleReadings(seen)
	d := Decision{Time: seen.Time, Pool: seen.Pool, Blind: s.blindness(seen)}
	s.memory.observe(seen, d.Blind != "")
	s.bounds, s.scheduleEnds = s.policyBounds(seen.Time)
	s.bounds = s.bounds.within(s.memory.TargetBounds)
	d.Bounds = s.bounds
	e := s.estimate(seen)
	d.Forecast = s.lookAhead(seen, &e)
	s.decide(seen, &e, &d)
	d.Prefetch, d.Learnt = prefetch(seen, &e), learntFigures(seen, &e)
	s.followTrend(seen, &d)
	d.Learnt.DrainSeconds = d.DrainSeconds
	d.Diagnosis = new(s.diagnose(seen, &e, &d))
	return d
}

func (s *Scaler) decide(seen Observation, e *learn.Estimate, d *Decision) {
	if seen.Workers == nil {
		s.holdThroughBlindSpell()
		d.Reason = "the target cannot be read, so nothing changes"
		return
	}

	d.Proposals = s.propose(seen, e)
	if f := d.Forecast; f != nil && f.Workers > 0 && f.Mode == ForecastAuto {
		d.Proposals = append(d.Proposals, Proposal{RuleForecast, f.Workers, f.Reason})
	}
	w := working{seen: seen, estimate: e, current: seen.Workers.Desired, proposals: d.Proposals}
	winner := highest(d.Proposals)
	w.replicas = winner.Replicas
	s.applyLimits(&w, d.Blind)

	s.memory.Rates.decided(s.memory.Clock, w.current, w.replicas)
	d.Replicas, d.Rule, d.Steps = &w.replicas, winner.Rule, w.steps
	if len(w.steps) > 0 {
		d.Limit = w.steps[len(w.steps)-1].Limit
	}
	d.Reason = readAloud(winner, &w)
}

// blindness names what is unknown that the decision depends on.
func (s *Scaler) blindness(seen Observation) string {
	switch {
	case seen.Workers == nil:
		return "the target cannot be read"
	case seen.Queue == nil:
		return "the queue cannot be read"
	case seen.QueueError != "":
		return "one of the queues cannot be read"
	case s.policy.CPUPercent > 0 && seen.Workers.Ready > 0 && seen.Workers.CPUPercent == nil:
		return "the workers' CPU is unknown"
	}
	return ""
}

// highest returns the first of the highest proposals, or the zero Proposal if there are none.
func highest(proposals []Proposal) Proposal {
	var best Proposal
	for _, p := range proposals {
		if best.Rule == "" || p.Replicas > best.Replicas {
			best = p
		}
	}
	return best
}

func readAloud(winner Proposal, w *working) string {
	reason := ""
	switch winner.Rule {
	case "":
	case RuleForecast:
		reason = winner.Reason // which says how many it wants, and by when
	default:
		reason = winner.Reason + ": wants " + prose.Count(winner.Replicas)
	}
	for _, step := range w.steps {
		reason = appendClause(reason, step.Reason)
	}
	for _, remark := range w.remarks {
		reason = appendClause(reason, remark)
	}
	return cmp.Or(reason, "no rule asks for a worker")
}

func appendClause(sentence, clause string) string {
	if sentence == "" {
		return clause
	}
	return sentence + ", " + clause
}
