package simulate

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler"
)

// Run plays a scenario under a policy. It fails only on input that it cannot simulate, or when ctx ends.
func Run(ctx context.Context, s Scenario, policy scaler.Policy) (*Result, error) {
	r, err := newRun(s, policy)
	if err != nil {
		return nil, err
	}
	if err := r.play(ctx); err != nil {
		return nil, err
	}
	return r.recorder.finish(r.world), nil
}

func newRun(s Scenario, policy scaler.Policy) (*run, error) {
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
	return &run{
		Scenario: s, decider: decider, world: newWorld(s, workers),
		observer: observer{visibility: s.Visibility, start: s.Load.Start},
		recorder: recorder{slice: s.Interval},
	}, nil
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
	// elapsed is how far the world has run.
	elapsed, nextPoll time.Duration
}

// play runs to the planned end, and then from poll to poll while messages wait and overtime lasts.
func (r *run) play(ctx context.Context) error {
	err := r.playUntil(ctx, r.Duration)
	for err == nil && r.world.waiting() > 0 && r.elapsed-r.Duration < r.Overtime {
		err = r.playUntil(ctx, r.elapsed.Truncate(r.Interval)+r.Interval)
	}
	return err
}

// playUntil makes every poll that is due before a time, and runs the world up to it.
func (r *run) playUntil(ctx context.Context, end time.Duration) error {
	for ; r.nextPoll < end; r.nextPoll += r.Interval {
		if err := cmp.Or(ctx.Err(), r.advance(r.nextPoll)); err != nil {
			return err
		}
		if err := r.poll(r.nextPoll); err != nil {
			return err
		}
	}
	r.elapsed = end
	return r.advance(end)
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
