package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// The settings last for one transaction, so that they are safe behind PgBouncer.
// In UTC, zoneless columns compare rightly with now(). With row_security off,
// a policy that would hide jobs raises an error instead. Compiling a plan or
// starting parallel workers would cost a busy database more than it saves.
const prepareTransaction = `SELECT set_config('statement_timeout', $1, true), set_config('TimeZone', 'UTC', true),
	set_config('row_security', 'off', true), set_config('jit', 'off', true), set_config('max_parallel_workers_per_gather', '0', true)`

var errSeveralRows = errors.New("the query returned several rows: aggregate them into one, with count(*) or sum()")

// A column is one value of a row, as text.
type column struct {
	name, text string
	null       bool
}

// A statement is SQL and the values of its parameters.
type statement struct {
	sql        string
	parameters []string
	// turnOff names the planner settings to turn off for this statement.
	turnOff []string
}

// onIndex keeps a statement on its indexes. After a burst the planner still
// believes the table is tiny, and would read or sort all of it.
var onIndex = []string{"enable_seqscan", "enable_bitmapscan", "enable_sort"}

// A database runs statements for one poll.
type database struct {
	pool    *pool
	timeout time.Duration
}

// queryRow runs a statement in a read-only transaction, in one round trip. The row is nil if there was none.
func (d database) queryRow(ctx context.Context, s statement) (row []column, err error) {
	err = d.pool.with(ctx, func(conn *pgconn.PgConn) error {
		row, err = readRow(conn.ExecBatch(ctx, d.transaction(ctx, s)))
		if _, refused := errors.AsType[*pgconn.PgError](err); refused && !conn.IsClosed() {
			// If this fails too, the pool drops the connection.
			_ = conn.Exec(ctx, "ROLLBACK").Close()
		}
		return err
	})
	return row, explain(err)
}

func (d database) transaction(ctx context.Context, s statement) *pgconn.Batch {
	timeout := d.timeout
	if deadline, ok := ctx.Deadline(); ok {
		// The server should give up first, since that keeps the connection.
		timeout = min(timeout, time.Until(deadline)*9/10)
	}
	prepare := statement{sql: prepareTransaction, parameters: []string{strconv.FormatInt(max(1, timeout.Milliseconds()), 10)}}
	for _, name := range s.turnOff {
		prepare.sql += ", set_config('" + name + "', 'off', true)"
	}
	var batch pgconn.Batch
	for _, step := range []statement{{sql: "BEGIN READ ONLY"}, prepare, s, {sql: "ROLLBACK"}} {
		var values [][]byte
		for _, parameter := range step.parameters {
			values = append(values, []byte(parameter))
		}
		batch.ExecParams(step.sql, values, nil, nil, nil)
	}
	return &batch
}

// readRow stops at a second row without reading the rest, and the pool then drops the connection.
func readRow(results *pgconn.MultiResultReader) (row []column, err error) {
	const wanted = 2 // the statement's place in its transaction
	for step := 0; results.NextResult(); step++ {
		result := results.ResultReader()
		for step == wanted && result.NextRow() {
			if row != nil {
				return nil, errSeveralRows
			}
			row = []column{}
			for i, value := range result.Values() {
				if fields := result.FieldDescriptions(); i < len(fields) {
					row = append(row, column{fields[i].Name, string(value), value == nil})
				}
			}
		}
		// Closing the results reports the same error.
		_, _ = result.Close()
	}
	return row, results.Close()
}

// explain adds the next step to the errors that a new user meets.
func explain(err error) error {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	var next string
	switch refusal.Code {
	case "42P01", "3F000", "42703":
		next = "check the database in url, layout and schema (or the query), and that the job library's migrations have run"
	case "42501":
		next = "grant the role USAGE on the schema and SELECT on the table; under row-level security, read through a view"
	case "25006":
		next = "the query must only read"
	case "57014":
		next = "look for a lock or a missing index, or raise timeout"
	case "08P01":
		next = "the query's only parameter is $1, which takes the value of queue"
	default:
		return err
	}
	return fmt.Errorf("%w: %s", err, next)
}
