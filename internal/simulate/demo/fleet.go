package demo

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

// cpuShare is the part of a job's time that is computing. The rest is waiting for the conversion service.
const cpuShare = 0.11 / concurrency

// A fleet is workers that run as goroutines. Their jobs sleep, so their CPU is modelled from the time spent in jobs.
type fleet struct {
	queue *queue
	pace  pace

	running sync.WaitGroup
	workers []*worker
}

type worker struct {
	stop  context.CancelFunc
	ready atomic.Bool
	busy  atomic.Int64
}

var _ scaler.Target = (*fleet)(nil)

func (f *fleet) Read(context.Context) (scaler.Workers, error) {
	workers := scaler.Workers{Desired: len(f.workers)}
	var busySlots int64
	for _, w := range f.workers {
		if w.ready.Load() {
			workers.Ready++
			busySlots += w.busy.Load()
		}
	}
	if workers.Ready > 0 {
		workers.CPUPercent = new(100 * cpuShare * float64(busySlots) / float64(workers.Ready))
	}
	return workers, nil
}

func (f *fleet) Scale(_ context.Context, replicas int, _ string) error {
	f.resize(replicas, f.pace.of(startupTime))
	return nil
}

func (f *fleet) resize(replicas int, startup time.Duration) {
	for len(f.workers) < replicas {
		ctx, stop := context.WithCancel(context.Background())
		w := &worker{stop: stop}
		w.ready.Store(startup == 0)
		f.workers = append(f.workers, w)
		f.running.Go(func() { f.work(ctx, w, startup) })
	}
	for _, w := range f.workers[replicas:] {
		w.stop()
	}
	f.workers = f.workers[:replicas]
}

// work runs one worker, which finishes the messages it holds when it is stopped.
func (f *fleet) work(ctx context.Context, w *worker, startup time.Duration) {
	select {
	case <-ctx.Done():
		return
	case <-time.After(startup):
	}
	w.ready.Store(true)
	for range concurrency {
		f.running.Go(func() {
			for f.queue.take(ctx) {
				w.busy.Add(1)
				time.Sleep(f.pace.of(jobTime/2 + rand.N(jobTime)))
				w.busy.Add(-1)
				f.queue.acknowledge()
			}
		})
	}
}

// Close stops the workers, because they run inside this process.
func (f *fleet) Close() error {
	f.resize(0, 0)
	f.running.Wait()
	return nil
}
