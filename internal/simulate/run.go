package simulate

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler"
)

// Run plays a scenario under a policy. It fails only on input that it cannot simulate, or when ctx ends.
func Run(ctx context.Context, s Scenario, policy scaler.Policy) (*Result, error) {
	decider, err := scaler.New(policy)
	if err != nil {
		return nil, err
	}
	s = s.withDefaults(policy)
	if err := s.validate(); err != nil {
		return nil, err
	}
	workers := min(max(s.initialWorkers(), policy.Min), policy.Max)
	if err := checkWorkers(workers); err != nil {
		return nil, err
	}
	r := run{
		Scenario: s, decider: decider, world: newWorld(s, workers),
		observer: observer{visibility: s.Visibility, start: s.Load.Start},
		recorder: recorder{slice: s.Interval},
	}
	if err := r.play(ctx); err != nil {
		return nil, err
	}
	return r.recorder.finish(r.world), nil
}

// initialWorkers is by default what the first minutes need, but never so many as to have foreseen an opening burst.
func (s Scenario) initialWorkers() int {
	if s.InitialWorkers != nil {
		return *s.InitialWorkers
	}
	rateUntil := func(t time.Duration) float64 { return (s.Load.Before(t) - s.Load.Before(0)) / t.Seconds() }
	rate := min(rateUntil(min(5*time.Minute, s.Duration)), rateUntil(s.Duration))
	return int(min(math.Ceil(rate*s.Service.Seconds()/float64(s.Concurrency)), math.MaxInt32))
}

func checkWorkers(count int) error {
	if count > maxWorkers {
		return fmt.Errorf("%s workers is over the %s that can be simulated: lower max", prose.Count(count), prose.Count(maxWorkers))
	}
	return nil
}

type run struct {
	Scenario
	decider  *scaler.Scaler
	world    *world
	observer observer
	recorder recorder
}

func (r *run) play(ctx context.Context) error {
	for now := time.Duration(0); ctx.Err() == nil; now += r.Interval {
		// The planned end can fall between two polls.
		if now >= r.Duration && now-r.Interval < r.Duration {
			if err := r.advance(r.Duration); err != nil || r.world.waiting() == 0 || r.Overtime <= 0 {
				return err
			}
		}
		if err := r.advance(now); err != nil {
			return err
		}
		if now >= r.Duration && (r.world.waiting() == 0 || now-r.Duration >= r.Overtime) {
			return nil
		}
		if err := r.poll(now); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r *run) advance(to time.Duration) error {
	for ; len(r.Changes) > 0 && r.Changes[0].At <= to; r.Changes = r.Changes[1:] {
		r.world.runUntil(max(r.Changes[0].At.Seconds(), r.world.now))
		r.Changes[0].Apply(&r.WorkerModel)
		if err := r.WorkerModel.validate(); err != nil {
			return err
		}
		r.world.setModel(r.WorkerModel)
	}
	if r.world.runUntil(to.Seconds()); r.world.overfull() {
		return fmt.Errorf("over %s messages in flight cannot be simulated: lower max, the concurrency or the prefetch, or scale the load down", prose.Count(maxInFlight))
	}
	return nil
}

func (r *run) poll(now time.Duration) error {
	seen := r.observer.observe(r.world, now)
	cpu := seen.Workers.CPUPercent
	if r.Alter != nil {
		r.Alter(now, &seen)
	}
	d := r.decider.Decide(seen)
	if r.Watch != nil {
		r.Watch(now, seen, d)
	}
	if current := r.world.fleet.desired(); d.Replicas != nil && *d.Replicas != current {
		if err := checkWorkers(*d.Replicas); err != nil {
			return err
		}
		r.world.resize(*d.Replicas)
		r.recorder.action(Action{now, current, *d.Replicas, d.Reason})
	}
	r.recorder.sample(r.world, now, cpu, d.Diagnosis)
	return nil
}
