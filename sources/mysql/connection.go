package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/qscaled/qscaled/internal/adapter/sqlqueue"
)

// interruptTimeout is the time to log in again and end a statement.
const interruptTimeout = 500 * time.Millisecond

// Each server runs only the comment that is meant for it. One that has no time limit finds a syntax error.
// That limit does not cover preparing a statement, which waits for any ALTER TABLE.
const setTimeLimit = "SET SESSION lock_wait_timeout = %.0f, /*M! max_statement_time = %.3f */ /*!50708 max_execution_time = %d */"

var (
	errNoQueue = errors.New("the query has a ?, which takes the value of queue, but queue is not set")
	errLate    = fmt.Errorf("the query ran until its time limit: %w", sqlqueue.ErrTimeLimit)
)

// A session is the driver's connection.
type session interface {
	driver.Conn
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.Validator
}

type conn struct {
	server  *server
	session session
	socket  *socket
	// id names the connection on the server that is called host.
	id   uint64
	host string
	// limit is the time limit that the session has now.
	limit time.Duration
	// dropped says that qscaled, and not the server or the network, ended the connection.
	dropped bool
}

func (c *conn) IsIdle() bool { return !c.dropped && c.session.IsValid() }

func (c *conn) IsLost() bool {
	return !c.dropped && !c.session.IsValid() && !errors.Is(c.socket.failure, errLongReply)
}

func (c *conn) Drop() {
	c.dropped = true
	_ = c.socket.Close()
	c.Close()
}

func (c *conn) Close() {
	_ = c.socket.SetDeadline(time.Now().Add(time.Second))
	_ = c.session.Close()
}

// Interrupt needs no grant, since an account may end its own connections.
func (c *conn) Interrupt() {
	ctx, cancel := context.WithTimeout(context.Background(), interruptTimeout)
	defer cancel()
	other, err := c.server.logIn(ctx)
	if err != nil {
		return
	}
	defer other.Close()
	// Behind a load balancer this may be another server, where the id is someone else's.
	if other.host == c.host {
		_ = other.exec(ctx, fmt.Sprint("KILL CONNECTION ", c.id))
	}
}

func (c *conn) identify(ctx context.Context) error {
	row, err := c.readRow(c.session.QueryContext(ctx, "SELECT CONNECTION_ID(), CONCAT_WS(' ', @@hostname, @@port, @@server_id)", nil))
	if err != nil {
		return err
	}
	if len(row) != 2 {
		return errors.New("the server did not name the connection")
	}
	c.host = row[1].Text
	c.id, err = strconv.ParseUint(row[0].Text, 10, 64)
	return err
}

func (c *conn) exec(ctx context.Context, statement string) error {
	_, err := c.session.ExecContext(ctx, statement, nil)
	return err
}

func (c *conn) Query(ctx context.Context, limit time.Duration, statements []sqlqueue.Statement) (rows []sqlqueue.Row, err error) {
	if limit != c.limit {
		if err := c.exec(ctx, fmt.Sprintf(setTimeLimit, math.Ceil(limit.Seconds()), limit.Seconds(), limit.Milliseconds())); err != nil {
			return nil, fmt.Errorf("set the time limit: %w", c.explain(err))
		}
		c.limit = limit
	}
	for _, s := range statements {
		began := time.Now()
		row, err := c.queryRow(ctx, s)
		if err != nil {
			return nil, c.explain(err)
		}
		// A function such as SLEEP returns a value, and no error, when the server ends it.
		if time.Since(began) >= limit {
			return nil, errLate
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// queryRow has the server prepare the statement, so that the queue's name is never read as SQL. Every ? gets that name.
func (c *conn) queryRow(ctx context.Context, s sqlqueue.Statement) (sqlqueue.Row, error) {
	prepared, err := c.session.PrepareContext(ctx, s.SQL)
	if err != nil {
		return nil, err
	}
	defer func() { _ = prepared.Close() }()
	values := make([]driver.NamedValue, prepared.NumInput())
	for i := range values {
		if len(s.Parameters) == 0 {
			return nil, errNoQueue
		}
		values[i] = driver.NamedValue{Ordinal: i + 1, Value: s.Parameters[0]}
	}
	return c.readRow(prepared.(driver.StmtQueryContext).QueryContext(ctx, values))
}

// readRow drops the connection at a second row, so as not to read the rest.
func (c *conn) readRow(rows driver.Rows, err error) (row sqlqueue.Row, _ error) {
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	names := rows.Columns()
	values := make([]driver.Value, len(names))
	for len(names) > 0 {
		switch err := rows.Next(values); {
		case errors.Is(err, io.EOF):
			return row, nil
		case err != nil:
			return nil, err
		case row != nil:
			c.Drop()
			return nil, sqlqueue.ErrSeveralRows
		}
		for i, value := range values {
			if text, isText := value.([]byte); isText {
				value = string(text)
			}
			// To MySQL, the case of a column's name does not matter.
			row = append(row, sqlqueue.Column{Name: strings.ToLower(names[i]), Text: fmt.Sprint(value), Null: value == nil})
		}
	}
	return nil, nil
}

// explain gives the cause of a broken connection, and adds the next step to the errors that a new user meets.
func (c *conn) explain(err error) error {
	if errors.Is(err, mysql.ErrInvalidConn) && c.socket.failure != nil {
		return c.socket.failure
	}
	refusal, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return err
	}
	const (
		noDatabase, noColumn, syntax, noTable, unknownZone = 1046, 1054, 1064, 1146, 1298
		tableDenied, columnDenied, readOnly                = 1142, 1143, 1792
		lockTimeLimit, mariaDBTimeLimit, mySQLTimeLimit    = 1205, 1969, 3024
	)
	var next string
	switch refusal.Number {
	case noDatabase:
		next = "name the database in url, as in mysql://USER@HOST/DATABASE"
	case noTable, noColumn:
		next = "check the database in url, layout and table (or the query), and that the job library's migrations have run"
	case tableDenied, columnDenied:
		// To an account with grants on single tables, a table that does not exist is one that is denied.
		next = "check that the table has this name and is in the database in url, and grant the account SELECT on it"
	case syntax:
		next = "the query must be one statement, with any column named delayed in backticks"
	case unknownZone:
		next = "give time_zone in url as an offset, such as +09:00, or load the server's time zone tables"
	case readOnly:
		next = "the query must only read"
	case lockTimeLimit, mariaDBTimeLimit, mySQLTimeLimit:
		return fmt.Errorf("%w: %w", err, sqlqueue.ErrTimeLimit)
	default:
		return err
	}
	return fmt.Errorf("%w: %s", err, next)
}
