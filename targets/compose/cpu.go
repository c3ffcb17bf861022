package compose

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/docker/docker/api/types/container"
	"golang.org/x/sync/errgroup"
)

const (
	samplesAtOnce    = 32
	roundTimeout     = 20 * time.Second
	defaultCPUPeriod = 100_000 // microseconds
)

// measureCPU takes samples in the background, as the Engine can need a second for each.
func (t *target) measureCPU(ctx context.Context, docker *session, ready []replica) (percent *float64, lagSeconds float64) {
	if len(ready) == 0 {
		t.cpu.Forget()
		return nil, 0
	}
	// The lowest numbers come first, and are the likeliest to stay.
	t.cpu.Sample(ctx, t.now(), len(ready), roundTimeout, func(ctx context.Context, limit int) {
		t.sampleAll(ctx, docker, ready[:min(limit, len(ready))])
	})
	isReady := make(map[string]bool, len(ready))
	for _, r := range ready {
		isReady[r.id] = true
	}
	t.cpu.Retain(func(id string) bool { return isReady[id] })
	return t.cpu.Mean(t.now())
}

func (t *target) sampleAll(ctx context.Context, docker *session, workers []replica) {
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
	t.cpu.AddTotal(worker.id, t.now(), used)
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
