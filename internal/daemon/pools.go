package daemon

import (
	"reflect"
	"time"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/pool"
	"github.com/qscaled/qscaled/internal/setting"
)

const (
	// Polls are bunched into slots, because waking the process costs more than a poll does.
	pollSlot = 100 * time.Millisecond
	// firstPollSpacing spreads the first polls of many pools without keeping a few waiting.
	firstPollSpacing = 5 * time.Millisecond

	// The charts of all pools share this many points, within limits for each.
	historyBudget                         = 120_000
	leastHistoryPoints, mostHistoryPoints = 60, 720
)

// A poolSet is never changed once it is in use.
type poolSet struct {
	sorted []*pool.Runner
	byName map[string]*pool.Runner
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

// openPools makes the set that c describes, reusing the runners in old whose configuration is unchanged.
func (d *Daemon) openPools(c *config.Config, old *poolSet) (*poolSet, error) {
	set := &poolSet{byName: map[string]*pool.Runner{}}
	points := min(max(historyBudget/max(1, len(c.Pools)), leastHistoryPoints), mostHistoryPoints)
	var problems setting.Problems
	for _, poolConfig := range c.Pools {
		runner := old.byName[poolConfig.Name]
		if runner == nil || !reflect.DeepEqual(runner.Config(), poolConfig) {
			var err error
			if runner, err = d.openPool(poolConfig, points); err != nil {
				problems.Nest("pools."+poolConfig.Name, err)
				continue
			}
		}
		set.sorted = append(set.sorted, runner)
		set.byName[poolConfig.Name] = runner
	}
	if err := problems.Err(); err != nil {
		d.closeAll(set.without(old))
		return nil, err
	}
	return set, nil
}

func (d *Daemon) openPool(c config.Pool, historyPoints int) (*pool.Runner, error) {
	ends, err := d.options.Open(c)
	if err != nil {
		return nil, err
	}
	runner, err := pool.New(pool.Options{Config: c, Ends: ends, Host: host{d}, Log: d.log, HistoryPoints: historyPoints})
	if err != nil {
		_ = ends.Close()
	}
	return runner, err
}

// startSpread starts the runners with their polls spread evenly over each one's interval.
func startSpread(runners []*pool.Runner) {
	now := time.Now()
	for i, runner := range runners {
		interval := runner.Config().Interval
		phase := (interval / time.Duration(len(runners)) * time.Duration(i)).Truncate(pollSlot)
		runner.Start(min(phase, firstPollDelay(i, interval)), now.Add(phase))
	}
}

func firstPollDelay(i int, interval time.Duration) time.Duration {
	return min(time.Duration(i)*firstPollSpacing, interval).Truncate(pollSlot)
}

// wakeAll has the pools poll soon, without waiting for their turns.
func (d *Daemon) wakeAll() {
	for i, runner := range d.pools.Load().sorted {
		runner.Wake(firstPollDelay(i, runner.Config().Interval))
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

func (d *Daemon) closeAll(runners []*pool.Runner) {
	for _, runner := range runners {
		if err := runner.Close(); err != nil {
			d.log.Debug("closing a connection failed", "pool", runner.Name(), "error", err)
		}
	}
}
