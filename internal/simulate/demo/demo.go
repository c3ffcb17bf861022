// Package demo runs the real daemon on a simulated queue and workers, through a shortened version of the incident.
package demo

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/qscaled/qscaled/internal/api/view"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon"
	"github.com/qscaled/qscaled/internal/daemon/pool"
	"github.com/qscaled/qscaled/internal/daemon/queues"
	"github.com/qscaled/qscaled/internal/simulate"
	"github.com/qscaled/qscaled/scaler"
)

const (
	poolName               = "ingest"
	minWorkers, maxWorkers = 4, 100
	concurrency            = 16
	batchSize              = 50_000
	// fullCPU is the percentage that a full worker uses. Its jobs mostly wait for the conversion service.
	fullCPU = 11.0

	// Times are at speed 1.
	jobTime = 400 * time.Millisecond
	// This is a little more than minWorkers can do, so that qscaled sees a worker start before the batch comes.
	arrivalEvery = 5 * time.Millisecond
	startupTime  = 3 * time.Second
	pollEvery    = 500 * time.Millisecond
	calmFor      = 10 * time.Second
	targetAge    = time.Minute
	downWindow   = 5 * time.Second
)

// A pace is how many times faster than usual the demo runs.
type pace float64

func (p pace) of(d time.Duration) time.Duration { return time.Duration(float64(d) / float64(p)) }

// Options configures a demo.
type Options struct {
	Listener net.Listener
	StateDir string
	Out      io.Writer
	Terminal view.Terminal
	Speed    float64
	// Repeat adds batch after batch until the context ends.
	Repeat  bool
	Version string
}

// Run runs the demo and returns when the pool has shrunk again, or ctx ends.
func Run(ctx context.Context, options Options) error {
	p := pace(options.Speed)
	model := simulate.WorkerModel{Service: p.of(jobTime), Spread: 0.3, Concurrency: concurrency, Startup: p.of(startupTime), MessageCPU: fullCPU / concurrency}
	live := simulate.NewLive(model, minWorkers, 1/p.of(arrivalEvery).Seconds())
	d, err := daemon.New(daemon.Options{
		Config: configuration(options.StateDir, p),
		Open: func(config.Pool) (pool.Adapters, error) {
			return pool.Adapters{Sources: []queues.Source{{Source: live.Source(), Label: "simulated queue"}}, Target: live.Target(), TargetLabel: "simulated workers"}, nil
		},
		Log:     slog.New(slog.DiscardHandler),
		Version: options.Version,
	})
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var (
		story    sync.WaitGroup
		storyErr error
	)
	err = d.Run(ctx, options.Listener, func() {
		story.Go(func() {
			defer stop()
			n := &narrator{out: options.Out, terminal: options.Terminal, backend: d, pace: p, began: time.Now()}
			for once := true; ctx.Err() == nil && storyErr == nil && (once || options.Repeat); once = false {
				storyErr = n.narrate(ctx, func() { live.Add(batchSize) }, options.Repeat)
			}
		})
	})
	stop()
	story.Wait()
	return errors.Join(err, storyErr)
}

func configuration(stateDir string, p pace) *config.Config {
	ingest := config.Pool{
		Name: poolName,
		Policy: scaler.Policy{
			Min: minWorkers, Max: maxWorkers, TargetAge: p.of(targetAge), Concurrency: concurrency,
			ScaleDownWindow: new(p.of(downWindow)),
		},
		TargetInterval: p.of(pollEvery),
	}
	ingest.FillDefaults(p.of(pollEvery))
	return &config.Config{Daemon: config.Daemon{StateDir: stateDir, HistoryDays: 1}, Pools: []config.Pool{ingest}}
}
