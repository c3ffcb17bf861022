package nomad

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qscaled/qscaled/internal/adapter/cpumean"
	"github.com/qscaled/qscaled/internal/adapter/fair"
)

const (
	// maxSampled bounds the calls in a round. Workers on one queue are alike, so a sample stands for all.
	maxSampled = 32
	// warmUp covers the first seconds of a task, in which a driver may report no use at all.
	warmUp = 15 * time.Second

	roundTimeout  = 10 * time.Second
	sampleTimeout = 2 * time.Second
	samplesAtOnce = 2
)

// A cpuSampler samples a group's allocations in rounds. A Read starts one, and leaves it running if it is slow.
type cpuSampler struct {
	api jobAPI
	now func() time.Time

	tracker cpumean.Tracker

	// Only the running round uses these.
	listedAt    status
	listedLimit int
	sampled     []*sampledWorker
}

// A sampledWorker is one run of an allocation: a restart makes another.
type sampledWorker struct {
	key, allocID string
	tasks        []string
	warmAt       time.Time
	reservedMHz  map[string]float64
}

func (s *cpuSampler) read(ctx context.Context, j job, current status) (percent *float64, lagSeconds float64) {
	if current.running == 0 {
		s.tracker.Forget()
		s.listedAt, s.sampled = status{}, nil
		return nil, 0
	}
	s.tracker.Sample(ctx, s.now(), current.running, roundTimeout, func(ctx context.Context, limit int) {
		s.round(ctx, j, current, min(limit, maxSampled))
	})
	return s.tracker.Mean(s.now())
}

// round drops its errors: what cannot be sampled stays unknown, and Advise says why.
func (s *cpuSampler) round(ctx context.Context, j job, current status, limit int) {
	ctx = fair.WithCall(ctx, fair.Call{Kind: fair.Optional})
	if current != s.listedAt || limit != s.listedLimit {
		_ = s.relist(ctx, j, current, limit)
	}
	var group errgroup.Group
	group.SetLimit(samplesAtOnce)
	for _, worker := range s.sampled {
		if !s.now().Before(worker.warmAt) {
			group.Go(func() error { return s.sample(ctx, worker) })
		}
	}
	_ = group.Wait()
	// The order changes each time, so that allocations on a dead node cannot use up every round.
	rand.Shuffle(len(s.sampled), func(i, j int) { s.sampled[i], s.sampled[j] = s.sampled[j], s.sampled[i] })
}

// relist keeps the workers that are still running, and fills the sample up from the rest.
func (s *cpuSampler) relist(ctx context.Context, j job, current status, limit int) error {
	allocations, err := s.api.allocations(ctx)
	if err != nil {
		return err
	}
	// IDs are random, so this order favours no node and no age.
	slices.SortFunc(allocations, func(a, b allocation) int { return strings.Compare(a.ID, b.ID) })
	previous := make(map[string]*sampledWorker, len(s.sampled))
	for _, worker := range s.sampled {
		previous[worker.key] = worker
	}
	var kept, fresh []*sampledWorker
	now, specified := s.now(), j.group(current.group).reservedMHz()
	for _, alloc := range allocations {
		if alloc.TaskGroup != current.group || !alloc.running() {
			continue
		}
		started := alloc.startedAt()
		key := alloc.ID + started.String()
		if worker := previous[key]; worker != nil && len(kept) < limit {
			kept = append(kept, worker)
			delete(previous, key)
			continue
		}
		if started.After(now) {
			started = now // the node's clock is ahead
		}
		worker := &sampledWorker{key: key, allocID: alloc.ID, tasks: alloc.runningTasks(), warmAt: started.Add(warmUp)}
		if alloc.JobVersion == j.Version {
			worker.reservedMHz = specified // which saves fetching the allocation
		}
		fresh = append(fresh, worker)
	}
	fresh = fresh[:min(len(fresh), limit-len(kept))]
	s.sampled, s.listedAt, s.listedLimit = slices.Concat(kept, fresh), current, limit

	s.tracker.Retain(func(key string) bool { return previous[key] == nil })
	for _, worker := range fresh {
		if now.Before(worker.warmAt) {
			// A first sample only marks where the mean begins, so a young worker needs no call for it.
			s.tracker.AddTotal(worker.key, now, 0)
		}
	}
	return nil
}

func (s *cpuSampler) sample(ctx context.Context, worker *sampledWorker) error {
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	if len(worker.reservedMHz) == 0 {
		placed, err := s.api.placement(ctx, worker.allocID)
		if err != nil {
			return err
		}
		worker.reservedMHz = placed.reservedMHz()
	}
	percent, err := s.api.cpuPercent(ctx, worker.allocID, worker.tasks, worker.reservedMHz)
	if err != nil {
		return err
	}
	s.tracker.AddPercent(worker.key, s.now(), percent)
	return nil
}
