package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// The settings last for one transaction, so that they are safe behind PgBouncer. None of these changes an
// answer. Compiling a plan or starting parallel workers would cost a busy database more than it saves.
const prepareTransaction = `SELECT set_config('statement_timeout', $1, true),
	set_config('jit', 'off', true), set_config('max_parallel_workers_per_gather', '0', true)`

// codeDenied is the error for a missing grant, and for a row-level policy while those are turned off.
const codeDenied = "42501"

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
	// turnOff names the settings to turn off for this statement.
	turnOff []string
	// inUTC replaces the session's time zone.
	inUTC bool
}

// With rowSecurity off, a policy that would hide jobs raises an error instead.
const rowSecurity = "row_security"

// onIndex keeps a statement on its indexes. After a burst the planner still
// believes the table is tiny, and would read or sort all of it.
var onIndex = []string{"enable_seqscan", "enable_bitmapscan", "enable_sort"}

// A database runs statements for one poll.
type database struct {
	pool    *pool
	timeout time.Duration
}

// queryRow runs a statement in a read-only transaction, in one round trip. The row is nil if there was none.
func (d database) queryRow(ctx context.Context, s statement) ([]column, error) {
	rows, err := d.queryRows(ctx, s)
	if err != nil {
		return nil, err
	}
	return rows[0], nil
}

// queryRows is queryRow for several statements, which see the same data and the same now().
func (d database) queryRows(ctx context.Context, statements ...statement) (rows [][]column, err error) {
	err = d.pool.with(ctx, statements[0], func(ctx context.Context, conn *pgconn.PgConn) error {
		rows, err = readRows(conn.ExecBatch(ctx, d.transaction(ctx, statements)), len(statements))
		if _, refused := errors.AsType[*pgconn.PgError](err); refused && !conn.IsClosed() {
			// If this fails too, the pool drops the connection.
			_ = conn.Exec(ctx, "ROLLBACK").Close()
		}
		return explain(err)
	})
	return rows, err
}

func (d database) transaction(ctx context.Context, statements []statement) *pgconn.Batch {
	timeout := d.timeout
	if deadline, ok := ctx.Deadline(); ok {
		// The server should give up first, since that keeps the connection.
		timeout = min(timeout, time.Until(deadline)*9/10/time.Duration(len(statements)))
	}
	var batch pgconn.Batch
	add := func(sql string, parameters ...string) {
		var values [][]byte
		for _, parameter := range parameters {
			values = append(values, []byte(parameter))
		}
		batch.ExecParams(sql, values, nil, nil, nil)
	}
	add("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
	for _, s := range statements {
		prepare := prepareTransaction
		for _, name := range s.turnOff {
			prepare += ", set_config('" + name + "', 'off', true)"
		}
		if s.inUTC {
			prepare += ", set_config('TimeZone', 'UTC', true)"
		}
		add(prepare, strconv.FormatInt(max(1, timeout.Milliseconds()), 10))
		add(s.sql, s.parameters...)
	}
	add("ROLLBACK")
	return &batch
}

// readRows stops at a statement's second row without reading the rest, and the pool then drops the connection.
func readRows(results *pgconn.MultiResultReader, statements int) ([][]column, error) {
	rows := make([][]column, statements)
	for step := 0; results.NextResult(); step++ {
		result := results.ResultReader()
		// After BEGIN, each statement follows its own settings.
		n := step/2 - 1
		for step%2 == 0 && n >= 0 && n < statements && result.NextRow() {
			if rows[n] != nil {
				return nil, errSeveralRows
			}
			rows[n] = []column{}
			for i, value := range result.Values() {
				if fields := result.FieldDescriptions(); i < len(fields) {
					rows[n] = append(rows[n], column{fields[i].Name, string(value), value == nil})
				}
			}
		}
		// Closing the results reports the same error.
		_, _ = result.Close()
	}
	return rows, results.Close()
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
	case codeDenied:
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
