package sqlqueue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

// ErrTimeLimit ends a Conn's error when the server has ended a statement for taking too long. Its text is the next step.
var ErrTimeLimit = errors.New("look for a lock or a missing index, or raise timeout")

// A Dialect is the SQL in which the databases differ.
type Dialect struct {
	// Parameter stands for the queue's name, and Quote goes around a table's.
	Parameter, Quote string
	// Now can be compared with a column that holds UTC. UnixNow is in whole seconds.
	Now, UnixNow string
	// AgeFormat gives the seconds since the UTC time %s, and ListFormat joins the values of the column %s.
	AgeFormat, ListFormat string
	// AllRows and OnIndex are values for Statement.TurnOff. The first keeps the server from
	// hiding rows without an error, and the second keeps it from scanning a whole table.
	AllRows, OnIndex []string
	// IndexFollowsID says that rows with equal keys come out of an index in the order of their primary key.
	IndexFollowsID bool
	// UnindexedFormat is the text column %s, written so that no index is searched for it. It is empty if a scan is not worth trying.
	UnindexedFormat string
}

func (d *Dialect) age(moment string) string { return fmt.Sprintf(d.AgeFormat, moment) }

// A Statement is SQL and the values of its parameters.
type Statement struct {
	SQL        string
	Parameters []string
	// TurnOff names the PostgreSQL settings to turn off for this statement.
	TurnOff []string
	// InUTC replaces PostgreSQL's time zone for this statement.
	InUTC bool
}

// A Database runs statements for one poll.
type Database struct {
	pool    *pool
	dialect *Dialect
	timeout time.Duration
}

// NamesTimeZone reports whether the URL sets the session's time zone.
func (d Database) NamesTimeZone() bool { return d.pool.server.NamesTimeZone }

// Rows runs statements on one connection, and returns the row of each.
func (d Database) Rows(ctx context.Context, statements ...Statement) (rows []Row, err error) {
	err = d.pool.with(ctx, statements[0], func(ctx context.Context, conn Conn) error {
		limit := d.timeout
		if deadline, ok := ctx.Deadline(); ok {
			// The server should give up first, since that keeps the connection.
			limit = min(limit, time.Until(deadline)*9/10/time.Duration(len(statements)))
		}
		// To the server, a limit of zero is none.
		rows, err = conn.Query(ctx, max(limit, time.Millisecond), statements)
		return err
	})
	return rows, err
}

// Row is Rows for one statement.
func (d Database) Row(ctx context.Context, s Statement) (Row, error) {
	rows, err := d.Rows(ctx, s)
	if err != nil {
		return nil, err
	}
	return rows[0], nil
}

// Queue runs a statement whose columns are named after signals.
func (d Database) Queue(ctx context.Context, s Statement) (scaler.Queue, error) {
	row, err := d.Row(ctx, s)
	if err != nil {
		return scaler.Queue{}, err
	}
	if row == nil {
		subject := ""
		if len(s.Parameters) > 0 {
			subject = fmt.Sprintf(" for queue %q", s.Parameters[0])
		}
		return scaler.Queue{}, fmt.Errorf("the query returned no row%s: if that means none, use an aggregate such as count(*) with no GROUP BY", subject)
	}
	return d.dialect.Decode(row)
}
