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

// A cpuWatch samples a group's allocations in rounds. A Read starts one, and leaves it running if it is slow.
type cpuWatch struct {
	api jobAPI
	now func() time.Time

	tracker cpumean.Tracker

	// Only the running round uses these.
	listedAt status
	sampled  []*sampledWorker
}

// A sampledWorker is one run of an allocation: a restart makes another.
type sampledWorker struct {
	key         string
	alloc       allocation
	warmAt      time.Time
	reservedMHz map[string]float64
}

func (w *cpuWatch) read(ctx context.Context, current status) (percent *float64, lagSeconds float64) {
	w.tracker.Sample(ctx, w.now(), roundTimeout, func(ctx context.Context) { w.round(ctx, current) })
	return w.tracker.Mean(w.now())
}

// round drops its errors: what cannot be sampled stays unknown, and Advise says why.
func (w *cpuWatch) round(ctx context.Context, current status) {
	ctx = fair.WithCall(ctx, fair.Call{Kind: fair.Optional})
	if current != w.listedAt {
		_ = w.relist(ctx, current)
	}
	var group errgroup.Group
	group.SetLimit(samplesAtOnce)
	for _, worker := range w.sampled {
		if !w.now().Before(worker.warmAt) {
			group.Go(func() error { return w.sample(ctx, worker) })
		}
	}
	_ = group.Wait()
	// The order changes each time, so that allocations on a dead node cannot use up every round.
	rand.Shuffle(len(w.sampled), func(i, j int) { w.sampled[i], w.sampled[j] = w.sampled[j], w.sampled[i] })
}

// relist keeps the workers that are still running, and fills the sample up from the rest.
func (w *cpuWatch) relist(ctx context.Context, current status) error {
	allocations, err := w.api.allocations(ctx)
	if err != nil {
		return err
	}
	// IDs are random, so this order favours no node and no age.
	slices.SortFunc(allocations, func(a, b allocation) int { return strings.Compare(a.ID, b.ID) })
	previous := make(map[string]*sampledWorker, len(w.sampled))
	for _, worker := range w.sampled {
		previous[worker.key] = worker
	}
	var kept, fresh []*sampledWorker
	now := w.now()
	for _, alloc := range allocations {
		if alloc.TaskGroup != current.group || !alloc.running() {
			continue
		}
		started := alloc.startedAt()
		key := alloc.ID + started.String()
		if worker := previous[key]; worker != nil {
			kept = append(kept, worker)
			delete(previous, key)
			continue
		}
		if started.After(now) {
			started = now // the node's clock is ahead
		}
		fresh = append(fresh, &sampledWorker{key: key, alloc: alloc, warmAt: started.Add(warmUp)})
	}
	fresh = fresh[:min(len(fresh), maxSampled-len(kept))]
	w.sampled, w.listedAt = slices.Concat(kept, fresh), current

	w.tracker.Retain(func(key string) bool { return previous[key] == nil })
	for _, worker := range fresh {
		if now.Before(worker.warmAt) {
			// A first sample only marks where the mean begins, so a young worker needs no call for it.
			w.tracker.AddPercent(worker.key, now, 0)
		}
	}
	return nil
}

func (w *cpuWatch) sample(ctx context.Context, worker *sampledWorker) error {
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	if len(worker.reservedMHz) == 0 {
		placed, err := w.api.placement(ctx, worker.alloc.ID)
		if err != nil {
			return err
		}
		worker.reservedMHz = placed.reservedMHz(worker.alloc)
	}
	percent, err := w.api.cpuPercent(ctx, worker.alloc.ID, worker.reservedMHz)
	if err != nil {
		return err
	}
	w.tracker.AddPercent(worker.key, w.now(), percent)
	return nil
}
