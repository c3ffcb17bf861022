package simulate

import (
	"context"
	"sync"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

// A Live is the simulator's queue and workers on the real clock, for a daemon to scale.
type Live struct {
	began     time.Time
	perSecond float64

	mu      sync.Mutex
	world   *world
	elapsed time.Duration
}

// NewLive starts with the given workers ready, and messages arriving at a steady rate.
func NewLive(model WorkerModel, workers int, perSecond float64) *Live {
	return &Live{began: time.Now(), perSecond: perSecond, world: newWorld(Scenario{WorkerModel: model}, workers)}
}

// now brings the world up to the present, and then uses it.
func (l *Live) now(use func(*world)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	from := l.elapsed
	l.elapsed = time.Since(l.began)
	l.world.expect(Span{from, l.elapsed, l.perSecond * (l.elapsed - from).Seconds()})
	l.world.runUntil(l.elapsed.Seconds())
	use(l.world)
}

// Add makes a batch of messages arrive now.
func (l *Live) Add(count float64) {
	l.now(func(w *world) { w.expect(Span{l.elapsed, l.elapsed, count}) })
}

// Source reads the queue.
func (l *Live) Source() scaler.Source { return liveSource{l} }

// Target reads and scales the workers.
func (l *Live) Target() scaler.Target { return liveTarget{l} }

// Close does nothing, since nothing runs between readings.
func (*Live) Close() error { return nil }

type (
	liveSource struct{ *Live }
	liveTarget struct{ *Live }
)

func (l liveSource) Read(context.Context) (q scaler.Queue, _ error) {
	l.now(func(w *world) { q = *new(observer).queue(w, l.elapsed) })
	return q, nil
}

// Read gives the CPU of this moment, because a demo is over before a mean would settle.
func (l liveTarget) Read(context.Context) (seen scaler.Workers, _ error) {
	l.now(func(w *world) {
		if seen.Desired, seen.Ready = w.fleet.desired(), len(w.fleet.ready); seen.Ready > 0 {
			seen.CPUPercent = new(w.cpu(w.speed()) / float64(w.fleet.running()))
		}
	})
	return seen, nil
}

func (l liveTarget) Scale(_ context.Context, replicas int, _ string) error {
	l.now(func(w *world) { w.resize(replicas) })
	return nil
}
