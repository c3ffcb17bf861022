package compose

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docker/docker/api/types/container"
	"golang.org/x/sync/errgroup"

	"github.com/qscaled/qscaled/internal/adapter/cpumean"
)

const (
	sampleEvery   = 5 * time.Second
	samplesAtOnce = 32
	roundTimeout  = 20 * time.Second
	// roundWait is how long Read waits for fresh samples. Later ones serve the next Read.
	roundWait        = 250 * time.Millisecond
	defaultCPUPeriod = 100_000 // microseconds
)

// A cpuMeter takes samples in the background, as the Engine can need a second for each.
type cpuMeter struct {
	began    time.Time
	sampling atomic.Bool

	mu      sync.Mutex
	tracker cpumean.Tracker
}

func (t *target) measureCPU(ctx context.Context, docker *session, ready []replica) (percent *float64, lagSeconds float64) {
	meter := &t.cpu
	if now := t.now(); len(ready) > 0 && now.Sub(meter.began) >= sampleEvery && meter.sampling.CompareAndSwap(false, true) {
		meter.began = now
		waiting, sampled := context.WithTimeout(ctx, roundWait)
		t.work.running.Go(func() {
			defer sampled()
			defer meter.sampling.Store(false)
			t.sampleAll(docker, ready)
		})
		<-waiting.Done()
	}
	isReady := make(map[string]bool, len(ready))
	for _, r := range ready {
		isReady[r.id] = true
	}
	meter.mu.Lock()
	defer meter.mu.Unlock()
	meter.tracker.Retain(func(id string) bool { return isReady[id] })
	return meter.tracker.Mean(t.now())
}

func (t *target) sampleAll(docker *session, workers []replica) {
	ctx, cancel := context.WithTimeout(t.work.ctx, roundTimeout)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(samplesAtOnce)
	for _, worker := range workers {
		group.Go(func() error { return t.sample(ctx, docker, worker) })
	}
	// A worker that cannot be read is left out of the mean.
	_ = group.Wait()
}

func (t *target) sample(ctx context.Context, docker *session, worker replica) error {
	details, err := docker.slow.ContainerInspect(ctx, worker.id)
	if err != nil || details.ContainerJSONBase == nil || details.HostConfig == nil {
		return err
	}
	reply, err := docker.slow.ContainerStatsOneShot(ctx, worker.id)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	var stats container.StatsResponse
	// Zero is what the Engine says of a container that has stopped or that it cannot measure.
	if err := json.NewDecoder(reply.Body).Decode(&stats); err != nil || stats.CPUStats.CPUUsage.TotalUsage == 0 {
		return err
	}
	used := time.Duration(stats.CPUStats.CPUUsage.TotalUsage).Seconds() / t.coreLimit(details.HostConfig.Resources)
	t.cpu.mu.Lock()
	defer t.cpu.mu.Unlock()
	t.cpu.tracker.AddTotal(worker.id, t.now(), used)
	return nil
}

// coreLimit is the number of cores that count as 100%.
func (t *target) coreLimit(limits container.Resources) float64 {
	switch {
	case limits.NanoCPUs > 0:
		return float64(limits.NanoCPUs) / 1e9
	case limits.CPUQuota > 0:
		return float64(limits.CPUQuota) / float64(cmp.Or(limits.CPUPeriod, defaultCPUPeriod))
	}
	return cmp.Or(t.cfg.CPUs, 1)
}
