// Package mysql reads a job table in MySQL or MariaDB: that of Laravel or Solid Queue, or any other through a query.
package mysql

import (
	"github.com/qscaled/qscaled/internal/adapter/sqlqueue"
	"github.com/qscaled/qscaled/scaler"
)

var database = &sqlqueue.Driver{
	Dialect: &sqlqueue.Dialect{
		Parameter: "?", Quote: "`",
		// Neither depends on the session's time zone.
		Now: "UTC_TIMESTAMP(6)", UnixNow: "UNIX_TIMESTAMP()",
		AgeFormat: "TIMESTAMPDIFF(MICROSECOND, %s, UTC_TIMESTAMP(6)) / 1e6", ListFormat: "GROUP_CONCAT(%s SEPARATOR ', ')",
		IndexFollowsID: true, UnindexedFormat: "CONCAT(%s)",
	},
	Layouts:   []string{sqlqueue.Laravel, sqlqueue.SolidQueue},
	NewServer: newServer,
	CheckURL: func(url string) error {
		_, err := parseURL(url)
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
	return c.shared.Open(database, cfg.settings(), newLayout(cfg.settings())), nil
}

func newLayout(s sqlqueue.Settings) sqlqueue.Layout {
	switch s.Layout {
	case sqlqueue.Laravel:
		return sqlqueue.NewLaravel(database.Dialect, s)
	case sqlqueue.SolidQueue:
		return sqlqueue.NewSolidQueue(database.Dialect, s)
	}
	return ownQuery{sqlqueue.NewOwnQuery(s)}
}
