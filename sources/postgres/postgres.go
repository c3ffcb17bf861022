// Package postgres reads a job table: that of River, pg-boss, Graphile Worker, Laravel, Solid Queue or GoodJob, or any other through a query.
package postgres

import (
	"github.com/qscaled/qscaled/internal/adapter/sqlqueue"
	"github.com/qscaled/qscaled/scaler"
)

var driver = &sqlqueue.Driver{
	Dialect: dialect, Layouts: layoutNames, NewServer: newServer,
	CheckURL: func(url string) error {
		_, err := libpqURL(url)
		return err
	},
}

// A Connector opens sources that share connections. The zero value is ready.
type Connector struct{ shared sqlqueue.Connector }

// Open returns a source, without contacting the server.
func (c *Connector) Open(cfg Config) (scaler.Source, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	settings := sqlqueue.Settings(cfg)
	return c.shared.Open(driver, settings, newLayout(settings)), nil
}
