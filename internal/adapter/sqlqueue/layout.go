package sqlqueue

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

// A Layout knows where one job library keeps its queues.
type Layout interface {
	Read(ctx context.Context, db Database) (scaler.Queue, error)
	// Advise is given the last reading.
	Advise(ctx context.Context, db Database, last scaler.Queue) []string
	// AdviseOnSchedule warns if the tables show periodic jobs.
	AdviseOnSchedule(ctx context.Context, db Database) []string
}

// OwnQuery is the user's own SQL. It gets the session's settings, so that it answers as it does in the database's client.
// Each source adds the advice that suits its database.
type OwnQuery struct{ Statement }

// NewOwnQuery passes the queue's name, if there is one, as the parameter.
func NewOwnQuery(s Settings) OwnQuery {
	if s.Queue == "" {
		return OwnQuery{Statement{SQL: s.Query}}
	}
	return OwnQuery{Statement{SQL: s.Query, Parameters: []string{s.Queue}}}
}

// Read runs the query.
func (q OwnQuery) Read(ctx context.Context, db Database) (scaler.Queue, error) {
	return db.Queue(ctx, q.Statement)
}

// AdviseOnSchedule knows of no schedule.
func (OwnQuery) AdviseOnSchedule(context.Context, Database) []string { return nil }

// Tables is one queue in a library's tables.
type Tables struct {
	// Qualifier is the quoted schema and a dot, or empty to follow the search path.
	Qualifier  string
	Queue      string
	CountLimit int

	dialect *Dialect
	// jobTimeout is zero if it is not known.
	jobTimeout time.Duration
}

// Tables returns the tables that the settings name, which are in defaultSchema unless they say otherwise.
func (d *Dialect) Tables(s Settings, defaultSchema string) Tables {
	tables := Tables{Queue: s.Queue, CountLimit: cmp.Or(s.CountLimit, defaultCountLimit), dialect: d, jobTimeout: s.JobTimeout}
	if schema := cmp.Or(s.Schema, defaultSchema); schema != "" {
		tables.Qualifier = d.quote(schema) + "."
	}
	return tables
}

func (d *Dialect) quote(name string) string {
	return d.Quote + strings.ReplaceAll(name, d.Quote, d.Quote+d.Quote) + d.Quote
}

// Statement fills in the template's {schema}, {limit}, {now} and {started_after}. The queue's name is the parameter.
func (t Tables) Statement(template string, turnOff ...string) Statement {
	startedAfter := "'1970-01-01'"
	if t.jobTimeout > 0 {
		startedAfter = fmt.Sprintf("%s - INTERVAL '%.3f' SECOND", t.dialect.Now, t.jobTimeout.Seconds())
	}
	sql := strings.NewReplacer("{schema}.", t.Qualifier, "{limit}", strconv.Itoa(t.CountLimit), "{now}", t.dialect.Now, "{started_after}", startedAfter).Replace(template)
	return Statement{SQL: sql, Parameters: []string{t.Queue}, TurnOff: slices.Concat(t.dialect.AllRows, turnOff)}
}

// AtLimit reports that the count of ready jobs was cut short.
func (t Tables) AtLimit(queue scaler.Queue) bool { return queue.Ready >= int64(t.CountLimit) }

// AdviseOnLimit warns of a count that was cut short.
func (t Tables) AdviseOnLimit(last scaler.Queue) []string {
	if !t.AtLimit(last) {
		return nil
	}
	return []string{fmt.Sprintf("Counting stopped at count_limit (%d), so more jobs may be waiting: keep it above max times backlog_per_worker.", t.CountLimit)}
}

// AdviseOnName is for the libraries in which a misspelt name looks like an idle queue.
// The statement's row says whether the name is known, and lists some names that are.
func (t Tables) AdviseOnName(ctx context.Context, db Database, noun string, names Statement) []string {
	row, err := db.Row(ctx, names)
	if err != nil || len(row) != 2 || row.IsTrue(0) {
		return nil
	}
	advice := fmt.Sprintf("The database shows no sign of a %s named %q, so it reads as empty: check the spelling", noun, t.Queue)
	if !row[1].Null {
		advice += fmt.Sprintf(" (it has %.300s)", row[1].Text)
	}
	return []string{advice + "."}
}

// NamesIn is a template for AdviseOnName. It looks in a table for a row whose column passes the test.
func (t Tables) NamesIn(table, column, test string) string {
	return fmt.Sprintf(`
SELECT EXISTS (SELECT 1 FROM %[1]s WHERE %[2]s %[3]s),
	(SELECT %[4]s FROM (SELECT DISTINCT %[2]s FROM (SELECT %[2]s FROM %[1]s LIMIT 1000) jobs) queues)`,
		table, column, test, fmt.Sprintf(t.dialect.ListFormat, column))
}

// WarnOfSchedule warns if the statement's row is true. A role that may not read the schedule gets no warning.
func WarnOfSchedule(ctx context.Context, db Database, library string, hasSchedule Statement) []string {
	if row, err := db.Row(ctx, hasSchedule); err != nil || !row.IsTrue(0) {
		return nil
	}
	return []string{library + " has periodic jobs, which only a running worker enqueues, so they stop while the pool has none: " +
		"set min = 1, unless another process runs the schedule."}
}
