// Package config reads the configuration from a TOML file and the environment,
// and reports every mistake in it at once.
package config

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/setting/label"
	"github.com/qscaled/qscaled/scaler"
)

// Defaults for keys that are not set.
const (
	DefaultPath        = "/etc/qscaled/config.toml"
	DefaultListen      = "127.0.0.1:9712"
	defaultInterval    = 2 * time.Second
	defaultTimeout     = 4 * time.Second
	defaultAlertAge    = 15 * time.Minute
	defaultLeaseTTL    = 15 * time.Second
	defaultJournalMiB  = 64
	defaultHistoryDays = 35
	mostHistoryDays    = 3660
)

// Config is a whole, valid configuration with its defaults filled in.
type Config struct {
	Daemon
	// Pools is sorted by name.
	Pools  []Pool
	Notify []Notifier
	Tokens []Token
	// Budgets is by name.
	Budgets map[string]Budget
	// Discover holds the [[discover]] tables. The pools that they find are not in Pools.
	Discover []Discover
	// Lease is nil if only one copy runs.
	Lease *Lease
	// Failed lists the included files that cannot be used.
	Failed []FileError
	// Unmatched says which of the `include` patterns found no file, a sentence for each.
	Unmatched []string
}

// Daemon holds the top-level keys.
type Daemon struct {
	Listen    string        `koanf:"listen"`
	StateDir  string        `koanf:"state_dir"`
	Interval  time.Duration `koanf:"interval,positive"`
	Token     string        `koanf:"token"`
	TokenFile string        `koanf:"token_file"`
	LogLevel  string        `koanf:"log_level,lower"`
	LogFormat string        `koanf:"log_format,lower"`
	// JournalMiB caps the journal's files together. Zero turns the journal off.
	JournalMiB int `koanf:"journal_mib"`
	// HistoryDays is how long figures and events are kept. Zero turns history off.
	HistoryDays int `koanf:"history_days"`
	// StateDirIsDefault says that neither the configuration nor the environment chose StateDir.
	StateDirIsDefault bool
}

// A Pool is one set of workers and the queues that feed it.
type Pool struct {
	Name string
	scaler.Policy
	Interval time.Duration `koanf:"interval,positive"`
	// TargetInterval is how often the target is read while its count is steady.
	TargetInterval time.Duration `koanf:"target_interval,positive"`
	// Timeout is the deadline of each call to a source or the target.
	Timeout  time.Duration `koanf:"timeout,positive"`
	AlertAge time.Duration `koanf:"alert_age,positive"`
	DryRun   bool          `koanf:"dry_run"`
	// WorkerCost is the price of one worker for an hour, or zero if it is not known.
	WorkerCost float64 `koanf:"worker_cost,positive"`
	// Labels say whose pool it is. They play no part in a decision.
	Labels label.Set `koanf:"labels,trim"`
	// Budgets gives the units of each budget that one worker uses.
	Budgets map[string]int `koanf:"budgets"`
	// Priority orders the pools that share a budget. The highest is served first.
	Priority int `koanf:"priority"`
	// File is the included file that holds the pool, or "" for the main one.
	File string
	// DiscoveredIn is the Place of the [[discover]] table that found the pool, or "" for a pool in a file.
	DiscoveredIn string

	Sources []Adapter
	// Target is the zero Adapter only where Options.PolicyOnly is set.
	Target Adapter
}

// Lease is the [lease] table.
type Lease struct {
	TTL   time.Duration `koanf:"ttl,positive"`
	Store Adapter
}

// An Adapter is the configuration of a source, target, notifier or lease store. Its `type` key selects the Settings struct.
type Adapter struct {
	Type     string
	Settings Settings
}

// Settings is a pointer to an adapter's own typed configuration.
type Settings interface {
	Validate() error
}

// Kinds maps each `type` to a function that makes its empty Settings.
type Kinds map[string]func() Settings

// A Catalog lists the adapters that the program has.
type Catalog struct {
	Sources, Targets, Notifiers, Leases Kinds
	// Alerts names the alerts that a notifier may ask for.
	Alerts []string
	// Places has each type of target that can discover pools. Its function checks a [[discover]] table's settings, and says where they look.
	Places map[string]func(Settings) (string, error)
	// QueueKeys is by the type of source.
	QueueKeys map[string]QueueKeys
}

// TargetID identifies the workers that a pool scales. Two pools with the same ID would scale the same workers.
func (p Pool) TargetID() string {
	if target, ok := p.Target.Settings.(interface{ ID() string }); ok {
		return target.ID()
	}
	return ""
}

// FillDefaults sets the defaults that depend on other keys. Its argument is the top-level interval.
func (p *Pool) FillDefaults(interval time.Duration) {
	p.Interval = cmp.Or(p.Interval, interval)
	p.TargetInterval = cmp.Or(p.TargetInterval, max(p.Interval, min(3*p.Interval, 15*time.Second)))
	p.Timeout = cmp.Or(p.Timeout, defaultTimeout)
	p.AlertAge = cmp.Or(p.AlertAge, 2*p.TargetAge, defaultAlertAge)
}

func defaultDaemon() Daemon {
	return Daemon{Listen: DefaultListen, Interval: defaultInterval, LogLevel: "info", LogFormat: "text", JournalMiB: defaultJournalMiB, HistoryDays: defaultHistoryDays}
}

func (d *Daemon) fillStateDir(env environment) {
	// systemd lists several directories with colons.
	fromSystemd, _, _ := strings.Cut(env["STATE_DIRECTORY"], ":")
	if d.StateDir = cmp.Or(d.StateDir, fromSystemd); d.StateDir != "" {
		return
	}
	d.StateDirIsDefault = true
	switch {
	case env["XDG_STATE_HOME"] != "":
		d.StateDir = filepath.Join(env["XDG_STATE_HOME"], "qscaled")
	case env["HOME"] != "":
		d.StateDir = filepath.Join(env["HOME"], ".local", "state", "qscaled")
	default:
		d.StateDir = filepath.Join(os.TempDir(), "qscaled-state")
	}
}
