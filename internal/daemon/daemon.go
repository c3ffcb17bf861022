// Package daemon runs every pool's loop, with the state, journal, lease, notifiers and HTTP routes around them.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/qscaled/qscaled/internal/adapter/workload"
	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/api/metrics"
	"github.com/qscaled/qscaled/internal/api/web"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon/budget"
	"github.com/qscaled/qscaled/internal/daemon/lease"
	"github.com/qscaled/qscaled/internal/daemon/notify"
	"github.com/qscaled/qscaled/internal/daemon/pool"
	"github.com/qscaled/qscaled/internal/daemon/wallclock"
	"github.com/qscaled/qscaled/internal/setting/secret"
	"github.com/qscaled/qscaled/internal/store/state"
)

// stepTimeout bounds each step of stopping, so that a dead disk or server cannot keep the process alive.
const stepTimeout = 3 * time.Second

// Options configures a Daemon.
type Options struct {
	Config *config.Config
	// Open connects a pool's adapters, with no network I/O.
	Open func(config.Pool) (pool.Adapters, error)
	// Discover opens the lister of a [[discover]] table, with no network I/O.
	Discover func(config.Adapter) (workload.Lister, error)
	// Lease is nil if only one copy runs. It should be lease.Guarded.
	Lease   lease.Store
	Log     *slog.Logger
	Version string
	// Verdict judges a dry run. If it is nil, reports have no verdicts.
	Verdict VerdictFunc
}

// A Daemon is one running copy of qscaled.
type Daemon struct {
	options  Options
	log      *slog.Logger
	started  time.Time
	disk     *disk
	elector  *lease.Elector
	notifier *notify.Dispatcher
	audience audience
	ledger   budget.Ledger
	// adviceLimiter is shared by all the pools.
	adviceLimiter *rate.Limiter
	// reporting has room for the one request for reports that is being worked on.
	reporting chan struct{}

	pools         atomic.Pointer[poolSet]
	token         atomic.Pointer[secret.Value]
	namedTokens   atomic.Pointer[[]web.NamedToken]
	reloadError   atomic.Pointer[string]
	restartNeeded atomic.Pointer[[]string]
	leaseTerm     atomic.Int64
	configAlarm   atomic.Pointer[api.Alert]
	leaseAlarm    atomic.Pointer[api.Alert]
	awaited       atomic.Pointer[lease.Handovers]

	// changing is held to start, reload or stop, and guards config, running and discovery.
	changing  sync.Mutex
	config    *config.Config
	running   bool
	discovery discovery
	// overriding keeps changes of override in order.
	overriding sync.Mutex
	// adopting keeps a reload and a takeover from both setting a pool's handover at once, and guards the rest.
	adopting sync.Mutex
	// unconfiguredOverrides holds the overrides of pools that are not in the configuration.
	unconfiguredOverrides lease.Handovers
	pending               pendingOverrides
	// skipped holds what pools that are not running had learnt, for as long as a failed included file, a missing listing or a refused declaration may be the reason.
	skipped  map[string]state.Pool
	departed map[string]departed
	// awaitingListing says that discovery may yet bring back pools that are not running.
	awaitingListing bool
	// awaitingFiles says that mending an included file may do so.
	awaitingFiles bool
	// followsAnotherCopy says that the last takeover was from another copy.
	followsAnotherCopy bool
	// beforeLease is what the state file held, until this copy first wins the lease.
	beforeLease *lease.Inheritance
}

// New opens the pools. Nothing is polled before Run.
func New(options Options) (*Daemon, error) {
	c := options.Config
	d := &Daemon{options: options, adviceLimiter: pool.NewAdviceLimiter(), log: options.Log, started: wallclock.Now(), unconfiguredOverrides: lease.Handovers{}}
	c, pools, err := d.openConfig(c, &config.Config{}, &poolSet{})
	if err != nil {
		return nil, err
	}
	d.config = c
	d.pools.Store(pools)
	d.audience.setPools(c.Pools)
	d.reporting = make(chan struct{}, 1)
	d.disk = newDisk(c.Daemon, options.Lease != nil, d.log)
	d.disk.forecasts.d = d
	d.notifier = notify.New(host{d}, d.log)
	d.setToken(c.Daemon)
	d.setNamedTokens(c.Tokens)
	if options.Lease != nil {
		d.elector = lease.New(lease.Options{
			Store: options.Lease, TTL: c.Lease.TTL, Log: d.log,
			Inheritance: d.inheritance, Adopt: d.adopt, Seen: d.disk.keepSeenLease, Acting: d.wakeAll,
		})
	}
	return d, nil
}

// Run scales the pools and serves HTTP until ctx ends. It calls started once both are under way,
// and leaves the workers as they are when it returns.
func (d *Daemon) Run(ctx context.Context, listener net.Listener, started func()) error {
	background, stopBackground := context.WithCancel(context.WithoutCancel(ctx))
	defer stopBackground()
	d.changing.Lock()
	d.configureNotifiers(d.config)
	d.restore(d.disk.load(d.config.IsDryRun()))
	d.disk.forecasts.restore()
	d.recordStart(d.disk.loss)
	d.reportIncluded()
	startSpread(d.pools.Load().sorted)
	d.startDiscovery()
	d.running = true
	d.changing.Unlock()

	discovering, stopDiscovering := context.WithCancel(background)
	defer stopDiscovering()
	var following sync.WaitGroup
	following.Go(func() { d.followDiscovery(discovering) })
	electing, stopElecting := context.WithCancel(background)
	defer stopElecting()
	var election sync.WaitGroup
	if d.elector != nil {
		election.Go(func() { d.elector.Run(electing, state.SeenLease(d.disk.dir)) })
		election.Go(func() { d.watchLease(electing) })
	}
	written := make(chan struct{})
	go func() {
		d.disk.keepWriting(background, d.snapshot, func() int { return len(d.pools.Load().sorted) })
		close(written)
	}()
	server := d.newServer()
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	started()

	var err error
	select {
	case <-ctx.Done():
	case err = <-served:
		err = fmt.Errorf("serve HTTP: %w", err)
	}

	stopDiscovering()
	following.Wait()
	d.changing.Lock()
	defer d.changing.Unlock()
	d.running = false
	d.watchPlaces(nil)
	stopAll(d.pools.Load().sorted)
	withStepTimeout(func(ctx context.Context) {
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	})
	// The notifiers stop first, so that the lease and the state file get just what is left undelivered.
	withStepTimeout(d.notifier.Close)
	stopElecting()
	election.Wait()
	d.finish(stopBackground, written)
	return err
}

// finish hands everything on once nothing more can change.
func (d *Daemon) finish(stopWriting func(), written <-chan struct{}) {
	if d.elector != nil {
		withStepTimeout(func(ctx context.Context) {
			if err := d.elector.Release(ctx); err != nil && !errors.Is(err, lease.ErrNotHolder) {
				d.log.Warn("cannot release the lease, so a standby will wait for it to run out", "error", err)
			}
		})
	}
	stopWriting()
	withStepTimeout(func(ctx context.Context) {
		select {
		case <-written:
		case <-ctx.Done():
			d.log.Warn("gave up waiting for the disk")
		}
	})
	d.closeAll(d.pools.Load().sorted)
}

func withStepTimeout(step func(context.Context)) {
	ctx, cancel := context.WithTimeout(context.Background(), stepTimeout)
	defer cancel()
	step(ctx)
}

func (d *Daemon) newServer() *http.Server {
	return &http.Server{
		Handler: web.Handler(web.Options{
			Backend:     d,
			Metrics:     metrics.Handler(d),
			Token:       func() (string, error) { return d.token.Load().Get() },
			NamedTokens: func() []web.NamedToken { return *d.namedTokens.Load() },
		}),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(d.log.Handler(), slog.LevelDebug),
	}
}
