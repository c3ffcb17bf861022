// Package sqlqueue is what the postgres and mysql sources share: their settings, a pool of connections,
// the reading of a row, and the layouts of the job libraries that run on both databases.
package sqlqueue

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

// A Driver is one kind of database.
type Driver struct {
	Dialect *Dialect
	// Layouts are the names that the layout key may have.
	Layouts []string
	// CheckURL's error does not quote the URL.
	CheckURL func(url string) error
	// NewServer does not use the network.
	NewServer func(Login) (Server, error)
}

// A Connector opens sources that share connections, all with one Driver. The zero value is ready.
type Connector struct {
	pools connect.Shared[Login, *pool]
}

// Open returns a source for valid settings, without contacting the server.
func (c *Connector) Open(driver *Driver, s Settings, layout Layout) scaler.Source {
	return &source{
		connector: c, driver: driver, layout: layout, timeout: cmp.Or(s.Timeout, defaultTimeout),
		url: secret.New("url", s.URL, s.URLFile), password: secret.New("password", s.Password, s.PasswordFile), tls: s.TLS,
	}
}

type source struct {
	connector     *Connector
	driver        *Driver
	url, password *secret.Value
	tls           connect.TLS
	held          rotation.Holder[Login, *pool]

	layout  Layout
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
	queue, err := s.layout.Read(ctx, db)
	if err != nil {
		return scaler.Queue{}, secret.Scrub(err, db.pool.server.Password)
	}
	s.last, s.lastTook = queue, time.Since(began)
	return queue, nil
}

func (s *source) database() (Database, error) {
	url, urlErr := s.url.Get()
	password, passwordErr := s.password.Get()
	if err := errors.Join(urlErr, passwordErr); err != nil {
		return Database{}, err
	}
	shared, err := s.held.Get(&s.connector.pools, Login{url, password, s.tls}, s.driver.newPool)
	return Database{shared, s.driver.Dialect, s.timeout}, err
}

func (s *source) Advise(ctx context.Context) []string {
	db, err := s.database()
	if err != nil {
		return nil
	}
	advice := s.layout.Advise(ctx, db, s.last)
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
	return s.layout.AdviseOnSchedule(ctx, db)
}

func (s *source) Close() error { return s.held.Close() }
