// Package pool runs the loop of one pool: read, decide, write, report.
package pool

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon/alert"
	"github.com/qscaled/qscaled/internal/daemon/budget"
	"github.com/qscaled/qscaled/internal/daemon/queues"
	"github.com/qscaled/qscaled/internal/setting/label"
	"github.com/qscaled/qscaled/internal/store/figure"
	"github.com/qscaled/qscaled/internal/store/state"
	"github.com/qscaled/qscaled/scaler"
)

// A Host is the daemon around the pools. None of its methods may wait on I/O.
type Host interface {
	// MayActUntil says whether this copy may poll and write now and, unless zero, when a write must have ended.
	MayActUntil() (deadline time.Time, may bool)
	Decided(seen *scaler.Observation, decision *scaler.Decision)
	Changed(pool string, change api.Change)
	// Alerted is called with the Runner locked, so that no saved state shows an alert before it is in the outbox.
	Alerted(state.Transition)
	// SaveSoon says that a crash now would lose something of the pool's scaler that matters.
	SaveSoon(pool string)
	// Happened and Measured add to the history.
	Happened(api.Event)
	Measured(pool string, f *figure.Figure)
}

// Options configures a Runner.
type Options struct {
	Config   config.Pool
	Adapters Adapters
	Host     Host
	Log      *slog.Logger
	// LeastFigureStep makes the finest figures coarser than the interval.
	LeastFigureStep time.Duration
	// AdviceLimiter is shared with the other pools. Nil is no limit.
	AdviceLimiter *rate.Limiter
	// Ledger is shared too. With none, the pool's budgets are left out.
	Ledger *budget.Ledger
}

// A Runner is one pool's loop. It holds a goroutine only while it polls.
type Runner struct {
	config   config.Pool
	adapters Adapters
	host     Host
	log      *slog.Logger
	settings api.Settings
	// account is nil for a pool in no budget.
	account *budget.Account
	// The configuration's fingerprints.
	adaptersFingerprint, policyFingerprint string
	targetID, targetName                   string

	// labels replaces those in config, since they alone can change.
	labels atomic.Pointer[label.Set]

	// recalled is a saved forecast that waits for the end of a poll.
	recalled atomic.Pointer[state.Forecast]

	// pollingSince is nil between polls.
	pollingSince atomic.Pointer[time.Time]
	timer        *time.Timer
	cancel       context.CancelFunc

	// polling is held for a whole poll, and guards what only polls use.
	// It is a channel because a wait for a mutex would stop the tests' virtual time.
	polling chan struct{}
	due     time.Time
	// polledLastTime is false at a start and on a standby, which have no turn to miss.
	polledLastTime bool
	clock          watchClock
	sources        *queues.Set
	target         targetCache
	cpu            cpuInterest
	logged         logged
	recorder       figure.Recorder
	warnings       warnings
	budgeting      budgeting

	// mu guards what others read. It is never held during I/O.
	mu       sync.Mutex
	scaler   *scaler.Scaler
	alerts   *alert.Tracker
	override *scaler.Override
	// resetWindows says that the windows hold nothing that the next decision can rely on.
	resetWindows bool
	last         *outcome
	counters     api.Counters
}

// outcome is what a poll found and did. It is never changed once published.
type outcome struct {
	seen     scaler.Observation
	decision scaler.Decision
	// workers is the target's reading, with any CPU figure that seen leaves out.
	workers       *scaler.Workers
	workersReadAt time.Time
	blocked       string
	// scaledTo is the count that the target accepted, if the poll changed it.
	scaledTo *int
	// refused says that a write failed.
	refused bool
	// inherited says that it was decided under the configuration before a reload.
	inherited bool
}

// New returns a Runner that has not started. It takes charge of the adapters unless it fails.
func New(options Options) (*Runner, error) {
	c, adapters := options.Config, options.Adapters.Guarded()
	decider, err := scaler.New(c.Policy)
	if err != nil {
		return nil, err
	}
	r := &Runner{
		config: c, adapters: adapters, host: options.Host, log: options.Log,
		sources: queues.NewSet(adapters.Sources),
		account: options.Ledger.NewAccount(c),
		polling: make(chan struct{}, 1),
		scaler:  decider,
		alerts:  alert.NewTracker(c.AlertAge),
		recorder: figure.Recorder{
			Step: figure.Step(min(max(c.Interval, options.LeastFigureStep), time.Minute)), TargetAge: cmp.Or(c.TargetAge, c.AlertAge), DryRun: c.DryRun,
		},
	}
	r.SetLabels(c.Labels)
	r.adaptersFingerprint, r.policyFingerprint = c.Fingerprints()
	r.targetID, r.targetName = digest(c.TargetID()), digest(adapters.TargetLabel)
	r.warnings.init(options.AdviceLimiter, r.newAdvisors())
	r.settings = api.Settings{
		Min: c.Min, Max: c.Max,
		BacklogPerWorker: c.BacklogPerWorker, TargetAgeSeconds: c.TargetAge.Seconds(), CPUPercent: c.CPUPercent,
		AlertAgeSeconds: c.AlertAge.Seconds(), IntervalSeconds: c.Interval.Seconds(), DryRun: c.DryRun,
		DiscoveredIn: c.DiscoveredIn, Source: r.sources.Label(), Target: options.Adapters.TargetLabel, Forecast: c.ForecastMode(),
	}
	return r, nil
}

// Name returns the pool's name.
func (r *Runner) Name() string { return r.config.Name }

// Config returns the pool's configuration.
func (r *Runner) Config() config.Pool {
	c := r.config
	c.Labels = r.Labels()
	return c
}

// Close closes the pool's connections and leaves its workers as they are. Call Stop first.
func (r *Runner) Close() error { return r.adapters.Close() }

func (r *Runner) logAt(level slog.Level, message string, args ...any) {
	r.log.Log(context.Background(), level, message, append([]any{"pool", r.config.Name}, args...)...)
}
