package postgres

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

const (
	layoutRiver    = "river"
	layoutPgBoss   = "pg_boss"
	layoutGraphile = "graphile"
)

var layoutNames = []string{layoutRiver, layoutPgBoss, layoutGraphile}

// A layout knows where one job library keeps its queues.
type layout interface {
	read(ctx context.Context, db database) (scaler.Queue, error)
	// advise is given the last reading.
	advise(ctx context.Context, db database, last scaler.Queue) []string
	// adviseOnSchedule warns if the tables show periodic jobs.
	adviseOnSchedule(ctx context.Context, db database) []string
}

func newLayout(cfg Config) layout {
	jobs := jobTables{queue: cfg.Queue, countLimit: cmp.Or(cfg.CountLimit, defaultCountLimit), jobTimeout: cfg.JobTimeout}
	switch cfg.Layout {
	case layoutRiver:
		return river{jobs.in(cfg.Schema)}
	case layoutPgBoss:
		return &pgBoss{jobTables: jobs.in(cmp.Or(cfg.Schema, "pgboss"))}
	case layoutGraphile:
		return &graphile{jobTables: jobs.in(cmp.Or(cfg.Schema, "graphile_worker"))}
	}
	if cfg.Queue == "" {
		return ownQuery{sql: cfg.Query}
	}
	return ownQuery{sql: cfg.Query, parameters: []string{cfg.Queue}}
}

// jobTables is one queue in a library's tables.
type jobTables struct {
	// qualifier is the quoted schema and a dot, or empty to follow the search path.
	qualifier  string
	queue      string
	countLimit int
	// jobTimeout is zero if it is not known.
	jobTimeout time.Duration
}

func (j jobTables) in(schema string) jobTables {
	if schema != "" {
		j.qualifier = `"` + strings.ReplaceAll(schema, `"`, `""`) + `".`
	}
	return j
}

// countHeld is SQL that counts the running jobs for which held is true. The others have lost
// their workers. If there are only those, they count as one, since one worker can recover them.
func countHeld(held string) string {
	return "greatest(count(*) FILTER (WHERE " + held + "), least(count(*), 1))"
}

// statement fills in the template's {schema}, {limit} and {started_after}. The queue's name goes as $1.
func (j jobTables) statement(template string, turnOff ...string) statement {
	startedAfter := "'-infinity'"
	if j.jobTimeout > 0 {
		startedAfter = fmt.Sprintf("now() - interval '%d milliseconds'", j.jobTimeout.Milliseconds())
	}
	sql := strings.NewReplacer("{schema}.", j.qualifier, "{limit}", strconv.Itoa(j.countLimit), "{started_after}", startedAfter).Replace(template)
	return statement{sql: sql, parameters: []string{j.queue}, turnOff: append([]string{rowSecurity}, turnOff...)}
}

// atLimit reports that the count of ready jobs was cut short.
func (j jobTables) atLimit(queue scaler.Queue) bool { return queue.Ready >= int64(j.countLimit) }

func (j jobTables) adviseOnLimit(last scaler.Queue) []string {
	if !j.atLimit(last) {
		return nil
	}
	return []string{fmt.Sprintf("Counting stopped at count_limit (%d), so more jobs may be waiting: keep it above max times backlog_per_worker.", j.countLimit)}
}

// adviseOnName is for the libraries in which a misspelt name looks like an idle queue.
// The template's row says whether $1 is known, and lists some names that are.
func (j jobTables) adviseOnName(ctx context.Context, db database, noun, template string) []string {
	row, err := db.queryRow(ctx, j.statement(template))
	if err != nil || len(row) != 2 || isTrue(row, 0) {
		return nil
	}
	advice := fmt.Sprintf("The database shows no sign of a %s named %q, so it reads as empty: check the spelling", noun, j.queue)
	if !row[1].null {
		advice += fmt.Sprintf(" (it has %.300s)", row[1].text)
	}
	return []string{advice + "."}
}

// warnOfSchedule warns if the statement's row is true. A role that may not read the schedule gets no warning.
func warnOfSchedule(ctx context.Context, db database, library string, hasSchedule statement) []string {
	if row, err := db.queryRow(ctx, hasSchedule); err != nil || !isTrue(row, 0) {
		return nil
	}
	return []string{library + " has periodic jobs, which only a running worker enqueues, so they stop while the pool has none: " +
		"set min = 1, unless another process runs the schedule."}
}

func (d database) queryQueue(ctx context.Context, s statement) (scaler.Queue, error) {
	row, err := d.queryRow(ctx, s)
	if err != nil {
		return scaler.Queue{}, err
	}
	if row == nil {
		subject := ""
		if len(s.parameters) > 0 {
			subject = fmt.Sprintf(" for queue %q", s.parameters[0])
		}
		return scaler.Queue{}, fmt.Errorf("the query returned no row%s: if that means none, use an aggregate such as count(*) with no GROUP BY", subject)
	}
	return decode(row)
}
