package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/qscaled/qscaled/internal/adapter/sqlqueue"
)

// The settings last for one transaction, so that they are safe behind PgBouncer. None of these changes an
// answer. Compiling a plan or starting parallel workers would cost a busy database more than it saves.
const prepareTransaction = `SELECT set_config('statement_timeout', $1, true),
	set_config('jit', 'off', true), set_config('max_parallel_workers_per_gather', '0', true)`

// codeDenied is the error for a missing grant, and for a row-level policy while those are turned off.
const codeDenied = "42501"

// With rowSecurity off, a policy that would hide jobs raises an error instead.
const rowSecurity = "row_security"

// onIndex keeps a statement on its indexes. After a burst the planner still
// believes the table is tiny, and would read or sort all of it.
var onIndex = []string{"enable_seqscan", "enable_bitmapscan", "enable_sort"}

// Query runs the statements in one read-only transaction, in one round trip. They see the same data and the same now().
func (c conn) Query(ctx context.Context, limit time.Duration, statements []sqlqueue.Statement) ([]sqlqueue.Row, error) {
	rows, err := readRows(c.pg.ExecBatch(ctx, transaction(limit, statements)), len(statements))
	if _, refused := errors.AsType[*pgconn.PgError](err); refused && !c.pg.IsClosed() {
		// If this fails too, the pool drops the connection.
		_ = c.pg.Exec(ctx, "ROLLBACK").Close()
	}
	return rows, explain(err)
}

func transaction(limit time.Duration, statements []sqlqueue.Statement) *pgconn.Batch {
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
		for _, name := range s.TurnOff {
			prepare += ", set_config('" + name + "', 'off', true)"
		}
		if s.InUTC {
			prepare += ", set_config('TimeZone', 'UTC', true)"
		}
		add(prepare, strconv.FormatInt(limit.Milliseconds(), 10))
		add(s.SQL, s.Parameters...)
	}
	add("ROLLBACK")
	return &batch
}

// readRows stops at a statement's second row without reading the rest, and the pool then drops the connection.
func readRows(results *pgconn.MultiResultReader, statements int) ([]sqlqueue.Row, error) {
	rows := make([]sqlqueue.Row, statements)
	for step := 0; results.NextResult(); step++ {
		result := results.ResultReader()
		// After BEGIN, each statement follows its own settings.
		n := step/2 - 1
		for step%2 == 0 && n >= 0 && n < statements && result.NextRow() {
			if rows[n] != nil {
				return nil, sqlqueue.ErrSeveralRows
			}
			rows[n] = sqlqueue.Row{}
			for i, value := range result.Values() {
				if fields := result.FieldDescriptions(); i < len(fields) {
					rows[n] = append(rows[n], sqlqueue.Column{Name: fields[i].Name, Text: string(value), Null: value == nil})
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
		next = "check the database in url, layout, schema and table (or the query), and that the job library's migrations have run"
	case codeDenied:
		next = "grant the role USAGE on the schema and SELECT on the table; under row-level security, read through a view"
	case "25006":
		next = "the query must only read"
	case "57014":
		return fmt.Errorf("%w: %w", err, sqlqueue.ErrTimeLimit)
	case "08P01":
		next = "the query's only parameter is $1, which takes the value of queue"
	default:
		return err
	}
	return fmt.Errorf("%w: %s", err, next)
}
