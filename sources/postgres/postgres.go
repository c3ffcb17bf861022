// Package postgres reads a job table: River's, pg-boss's, Graphile Worker's, or any other through a query.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/adapter/preflight"
	"github.com/qscaled/qscaled/internal/adapter/rotation"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/setting/secret"
	"github.com/qscaled/qscaled/scaler"
)

// A Connector opens sources that share connections. The zero value is ready.
type Connector struct {
	pools connect.Shared[login, *pool]
}

// Open returns a source, without contacting the server.
func (c *Connector) Open(cfg Config) (scaler.Source, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	return &source{
		connector: c, url: secret.New("url", cfg.URL, cfg.URLFile), password: secret.New("password", cfg.Password, cfg.PasswordFile), tls: cfg.TLS,
		layout: newLayout(cfg), timeout: cmp.Or(cfg.Timeout, defaultTimeout),
	}, nil
}

type source struct {
	connector     *Connector
	url, password *secret.Value
	tls           connect.TLS
	held          rotation.Holder[login, *pool]

	layout  layout
	timeout time.Duration

	last     scaler.Queue
	lastTook time.Duration
}

var (
	_ scaler.Advisor   = (*source)(nil)
	_ preflight.Source = (*source)(nil)
)

func (s *source) Read(ctx context.Context) (scaler.Queue, error) {
	db, err := s.database()
	if err != nil {
		return scaler.Queue{}, secret.Scrub(err)
	}
	began := time.Now()
	queue, err := s.layout.read(ctx, db)
	if err != nil {
		return scaler.Queue{}, secret.Scrub(err, db.pool.config.Password)
	}
	s.last, s.lastTook = queue, time.Since(began)
	return queue, nil
}

func (s *source) database() (database, error) {
	url, urlErr := s.url.Get()
	password, passwordErr := s.password.Get()
	if err := errors.Join(urlErr, passwordErr); err != nil {
		return database{}, err
	}
	shared, err := s.held.Get(&s.connector.pools, login{url, password, s.tls}, newPool)
	return database{shared, s.timeout}, err
}

func (s *source) Advise(ctx context.Context) []string {
	db, err := s.database()
	if err != nil {
		return nil
	}
	advice := s.layout.advise(ctx, db, s.last)
	if s.lastTook > s.timeout/2 {
		advice = append(advice, fmt.Sprintf("Reading took %s, over half of timeout (%s), and a longer queue could make it fail: look for a missing index, or raise timeout and interval.",
			prose.Duration(s.lastTook), prose.Duration(s.timeout)))
	}
	return advice
}

func (s *source) AdviseOnZero(ctx context.Context) []string {
	db, err := s.database()
	if err != nil {
		return nil
	}
	return s.layout.adviseOnSchedule(ctx, db)
}

func (s *source) Close() error { return s.held.Close() }
