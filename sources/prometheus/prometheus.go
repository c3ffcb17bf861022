// Package prometheus reads a queue through PromQL queries.
package prometheus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/fetch"
	"github.com/qscaled/qscaled/internal/adapter/signals"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/scaler"
)

var (
	orVectorZero         = regexp.MustCompile(`(?i)\bor\s+(on\s*\(\s*\)\s*)?vector\s*\(\s*0\s*\)`)
	timestampOfAggregate = regexp.MustCompile(`\btimestamp\s*\(\s*(sum|min|max|avg|count)\b`)
)

// A Connector opens sources that share connections. The zero value is ready.
type Connector struct {
	clients fetch.Clients
}

// Open returns a source, without contacting the server.
func (c *Connector) Open(cfg Config) (scaler.Source, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	return &source{
		endpoint:     c.clients.Open(cfg.endpoint()),
		queries:      cfg.queries(),
		partial:      cfg.InFlightPartial,
		maxStaleness: cmp.Or(cfg.MaxStaleness, defaultMaxStaleness),
	}, nil
}

type source struct {
	endpoint     *fetch.Endpoint
	queries      []query
	maxStaleness time.Duration
	partial      bool
	// unknown holds the reason for each signal that the last reading lacked.
	unknown []error
}

var _ scaler.Advisor = (*source)(nil)

func (s *source) Read(ctx context.Context) (scaler.Queue, error) {
	queue := scaler.Queue{InFlightPartial: s.partial}
	s.unknown = nil
	for _, q := range s.queries {
		if err := s.readSignal(ctx, q, &queue); err != nil {
			return scaler.Queue{}, s.endpoint.Scrub(q.explain(err))
		}
	}
	if queue.StatsLagSeconds > s.maxStaleness.Seconds() {
		return scaler.Queue{}, fmt.Errorf("the samples are %s old, beyond max_staleness (%s): check that the exporter is up and scraped",
			prose.Seconds(queue.StatsLagSeconds), prose.Duration(s.maxStaleness))
	}
	return queue, nil
}

// readSignal leaves an optional signal unknown if its query works but gives no usable figure.
func (s *source) readSignal(ctx context.Context, q query, queue *scaler.Queue) error {
	value, err := evaluate(ctx, s.endpoint, q.promQL)
	empty := errors.Is(err, errNoSeries)
	switch {
	case err == nil:
		err = signals.Set(queue, q.signal, value)
	case !empty:
		return err
	case q.emptyIsZero, q.signal == signals.OldestAge && queue.Ready == 0:
		err = signals.Set(queue, q.signal, 0)
	}
	if err != nil && !q.required {
		s.unknown = append(s.unknown, q.explain(err))
		return nil
	}
	return err
}

func (q query) explain(err error) error {
	return fmt.Errorf("%s query `%s`: %w", q.signal, q.promQL, err)
}

func (s *source) Advise(context.Context) (advice []string) {
	watchesFreshness := false
	for _, q := range s.queries {
		watchesFreshness = watchesFreshness || q.signal == signals.StatsLag
		if q.signal == signals.StatsLag && timestampOfAggregate.MatchString(q.promQL) {
			advice = append(advice, "The stats_lag_seconds query takes timestamp() of an aggregate, which is always now: write max(time() - timestamp(METRIC)).")
		}
	}
	for _, q := range s.queries {
		if q.required && !watchesFreshness && (q.emptyIsZero || orVectorZero.MatchString(q.promQL)) {
			advice = append(advice, fmt.Sprintf("The %s query reads as 0 when its exporter is down, and the pool would shrink: "+
				"drop `or vector(0)` and empty_is_zero, or add a stats_lag_seconds query on a metric that the exporter always gives.", q.signal))
		}
	}
	for _, err := range s.unknown {
		advice = append(advice, fmt.Sprintf("A signal is left unknown because of the %v.", s.endpoint.Scrub(err)))
	}
	return advice
}

func (s *source) Close() error { return s.endpoint.Close() }
