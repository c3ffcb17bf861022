package daemon

import (
	"maps"
	"sync"
	"time"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon/pool"
	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/setting/label"
)

const (
	// Polls are bunched into slots, because waking the process costs more than a poll does.
	// Within these lengths, a slot is meant for pollsPerSlot, and leaves the interval leastSlots.
	// Much longer ones would leave the shared allowance for advice unused between them.
	shortestSlot, longestSlot = 100 * time.Millisecond, 500 * time.Millisecond
	pollsPerSlot, leastSlots  = 100, 10
	// firstPollSpacing spreads the first polls of many pools without keeping a few waiting.
	firstPollSpacing = 2 * time.Millisecond

	// The more pools there are, the coarser their finest figures, which wait in memory until they are saved.
	figureStepPerPool = 10 * time.Millisecond
)

// A poolSet is never changed once it is in use.
type poolSet struct {
	sorted []*pool.Runner
	byName map[string]*pool.Runner
	// relabelled holds the new labels of the runners that carry on from the set before.
	relabelled map[string]label.Set
}

func newPoolSet() *poolSet {
	return &poolSet{byName: map[string]*pool.Runner{}, relabelled: map[string]label.Set{}}
}

func (s *poolSet) add(runner *pool.Runner, labels label.Set) {
	s.sorted, s.byName[runner.Name()] = append(s.sorted, runner), runner
	if !maps.Equal(runner.Labels(), labels) {
		s.relabelled[runner.Name()] = labels
	}
}

func (s *poolSet) configs() []config.Pool {
	configs := make([]config.Pool, len(s.sorted))
	for i, runner := range s.sorted {
		configs[i] = runner.Config()
	}
	return configs
}

// without returns the runners that other does not have.
func (s *poolSet) without(other *poolSet) []*pool.Runner {
	var only []*pool.Runner
	for _, runner := range s.sorted {
		if other.byName[runner.Name()] != runner {
			only = append(only, runner)
		}
	}
	return only
}

// openPools makes the set that c's files describe.
func (d *Daemon) openPools(c *config.Config, old *poolSet) (*poolSet, error) {
	set := newPoolSet()
	var problems setting.Problems
	for _, poolConfig := range c.Pools {
		runner, err := d.reuseOrOpen(poolConfig, old, len(c.Pools))
		if err != nil && poolConfig.File != "" {
			var own setting.Problems
			own.Nest("pools."+poolConfig.Name, err)
			d.closeAll(set.without(old))
			return nil, config.FileError{File: poolConfig.File, Err: own}
		}
		if err != nil {
			problems.Nest("pools."+poolConfig.Name, err)
			continue
		}
		set.add(runner, poolConfig.Labels)
	}
	if err := problems.Err(); err != nil {
		d.closeAll(set.without(old))
		return nil, err
	}
	return set, nil
}

// reuseOrOpen returns the runner in old if its configuration is unchanged and its adapters answer. Otherwise it opens one, for a set of so many pools.
func (d *Daemon) reuseOrOpen(c config.Pool, old *poolSet, pools int) (*pool.Runner, error) {
	if runner := old.byName[c.Name]; runner != nil && !runner.HasStuckAdapter() && runner.Runs(c) {
		return runner, nil
	}
	return d.openPool(c, time.Duration(pools)*figureStepPerPool)
}

func (d *Daemon) openPool(c config.Pool, leastStep time.Duration) (*pool.Runner, error) {
	adapters, err := d.options.Open(c)
	if err != nil {
		return nil, err
	}
	runner, err := pool.New(pool.Options{Config: c, Adapters: adapters, Host: host{d}, Log: d.log, LeastFigureStep: leastStep, AdviceLimiter: d.adviceLimiter, Ledger: &d.ledger})
	if err != nil {
		_ = adapters.Close()
	}
	return runner, err
}

// startSpread starts the runners with their polls spread evenly over each one's interval.
func startSpread(runners []*pool.Runner) {
	now := time.Now()
	for i, runner := range runners {
		first, phase := turn(i, len(runners), runner.Config().Interval)
		runner.Start(first, now.Add(phase))
	}
}

// turn returns how long the i-th of so many pools waits for its first poll, and for its place in the interval.
// A first poll costs several calls, so a very large fleet takes a few intervals over them.
func turn(i, pools int, interval time.Duration) (first, phase time.Duration) {
	rounds := int((time.Duration(pools)*firstPollSpacing + interval - 1) / interval)
	spacing := interval / time.Duration(pools)
	slot := max(shortestSlot, min(pollsPerSlot*spacing, interval/leastSlots, longestSlot))
	phase = (spacing * time.Duration(i)).Truncate(slot) + time.Duration(i%rounds)*interval
	if rounds > 1 {
		return phase, phase
	}
	return (time.Duration(i) * firstPollSpacing).Truncate(shortestSlot), phase
}

// wakeAll has the pools poll as they would at a start, without waiting for their places.
func (d *Daemon) wakeAll() {
	d.notifier.Wake()
	runners := d.pools.Load().sorted
	for i, runner := range runners {
		first, _ := turn(i, len(runners), runner.Config().Interval)
		runner.Wake(first)
	}
}

func stopAll(runners []*pool.Runner) {
	for _, runner := range runners {
		runner.Interrupt()
	}
	for _, runner := range runners {
		runner.Stop()
	}
}

// closeAll closes the pools side by side, so that the waits for stuck adapters do not add up.
func (d *Daemon) closeAll(runners []*pool.Runner) {
	var closing sync.WaitGroup
	for _, runner := range runners {
		closing.Go(func() {
			if err := runner.Close(); err != nil {
				d.log.Debug("closing a connection failed", "pool", runner.Name(), "error", err)
			}
		})
	}
	closing.Wait()
}
