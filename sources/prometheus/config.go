package prometheus

import (
	"slices"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/adapter/fetch"
	"github.com/qscaled/qscaled/internal/adapter/signals"
)

const defaultMaxStaleness = 2 * time.Minute

// Config is a source of type "prometheus".
type Config struct {
	// URL is the server's address, up to but without /api/v1.
	URL     string `koanf:"url"`
	URLFile string `koanf:"url_file"`

	// Each query gives one series or a scalar. Only Ready is required.
	Ready            string `koanf:"ready"`
	InFlight         string `koanf:"in_flight"`
	Delayed          string `koanf:"delayed"`
	OldestAgeSeconds string `koanf:"oldest_age_seconds"`
	EnqueuedTotal    string `koanf:"enqueued_total"`
	CompletedTotal   string `koanf:"completed_total"`
	MaxWorkers       string `koanf:"max_workers"`
	Paused           string `koanf:"paused"`
	// StatsLagSeconds is a query for the age of the samples. Beyond MaxStaleness the queue is unreadable.
	StatsLagSeconds string        `koanf:"stats_lag_seconds"`
	MaxStaleness    time.Duration `koanf:"max_staleness"`
	// InFlightPartial says that running jobs may be missing from InFlight.
	InFlightPartial bool `koanf:"in_flight_partial"`
	// EmptyIsZero reads a count with no series as 0, for exporters that leave out empty queues.
	EmptyIsZero bool `koanf:"empty_is_zero"`

	// Token is sent as a bearer token.
	Token        string `koanf:"token"`
	TokenFile    string `koanf:"token_file"`
	Username     string `koanf:"username"`
	Password     string `koanf:"password"`
	PasswordFile string `koanf:"password_file"`
	// Headers are lines such as "X-Scope-OrgID: tenant". HeadersFile holds more of them.
	Headers     []string `koanf:"headers"`
	HeadersFile string   `koanf:"headers_file"`
	TLS         TLS      `koanf:"tls"`
}

// TLS is the type of Config.TLS.
type TLS = connect.TLS

// Validate reports every mistake in the configuration.
func (c Config) Validate() error {
	problems := c.endpoint().Check()
	problems.Require("ready", c.Ready, `a query for the messages waiting, such as sum(queue_ready{queue="documents"})`)
	switch {
	case c.MaxStaleness < 0:
		problems.Add("max_staleness", "must be positive")
	case c.MaxStaleness > 0 && c.StatsLagSeconds == "":
		problems.Add("stats_lag_seconds", "is required with max_staleness: a query such as max(time() - timestamp(queue_ready))")
	}
	return problems.Err()
}

func (c Config) endpoint() fetch.Settings {
	return fetch.Settings{
		URL: c.URL, URLFile: c.URLFile, Token: c.Token, TokenFile: c.TokenFile,
		Username: c.Username, Password: c.Password, PasswordFile: c.PasswordFile,
		Headers: c.Headers, HeadersFile: c.HeadersFile, TLS: c.TLS,
	}
}

type query struct {
	signal, promQL string
	// required marks a signal without which the pool could scale down wrongly. If it is missing, the read fails.
	required bool
	// emptyIsZero says that a result with no series reads as 0.
	emptyIsZero bool
}

// queries lists those that are set, Ready first.
func (c Config) queries() []query {
	return slices.Clone(slices.DeleteFunc([]query{
		{signal: signals.Ready, promQL: c.Ready, required: true, emptyIsZero: c.EmptyIsZero},
		{signal: signals.InFlight, promQL: c.InFlight, required: true, emptyIsZero: c.EmptyIsZero},
		{signal: signals.StatsLag, promQL: c.StatsLagSeconds, required: true},
		{signal: signals.Delayed, promQL: c.Delayed, emptyIsZero: c.EmptyIsZero},
		{signal: signals.OldestAge, promQL: c.OldestAgeSeconds},
		{signal: signals.EnqueuedTotal, promQL: c.EnqueuedTotal},
		{signal: signals.CompletedTotal, promQL: c.CompletedTotal},
		{signal: signals.MaxWorkers, promQL: c.MaxWorkers},
		// A false comparison, such as queue_paused == 1, has no series.
		{signal: signals.Paused, promQL: c.Paused, emptyIsZero: true},
	}, func(q query) bool { return strings.TrimSpace(q.promQL) == "" }))
}
