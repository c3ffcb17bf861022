package sqlqueue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/preflight"
	"github.com/qscaled/qscaled/scaler"
)

const (
	// laravelRetryAfter is the value in a new application's config/queue.php.
	laravelRetryAfter = 90 * time.Second
	// laravelRunning is how many rows are read beyond count_limit, so that running jobs do not take the place of ready ones.
	laravelRunning = 1000
)

// Only the queue's name is indexed, so one pass reads the due and reserved jobs, until it has {window} of them.
// A reservation that has expired is ready, since any worker may take it. A worker reserves one job at a time.
const laravelCounts = `
SELECT
	least(count(ready_since), {limit}) AS ready,
	count(*) - count(ready_since) AS in_flight,
	0 AS prefetched,
	count(*) = {window} AS in_flight_partial,
	CASE WHEN count(*) < {window} THEN {delayed} END AS "delayed",
	{unix_now} - min(ready_since) AS oldest_age_seconds
FROM (
	SELECT CASE WHEN reserved_at IS NULL THEN available_at
		WHEN reserved_at <= {unix_now} - {retry_after} THEN reserved_at + {retry_after} END AS ready_since
	FROM {rows} WHERE {queue_column} = {queue} AND (reserved_at IS NOT NULL OR available_at <= {unix_now}) LIMIT {window}
) due`

// The delayed jobs are the rest of the queue, which the index can count by itself.
const laravelDelayed = `least((SELECT count(*) FROM (SELECT 1 FROM {table} WHERE queue = {queue} LIMIT {window_and_limit}) jobs) - count(*), {limit})`

// Workers take jobs in order of id, so the oldest jobs and the running ones come first.
const laravelFront = `(SELECT queue, reserved_at, available_at FROM {table} ORDER BY id LIMIT {window}) front`

type laravel struct {
	Tables
	counts, scan, front, names Statement
	// scanning says that scan stands in for counts. No index finds the due jobs among the delayed ones, and MySQL looks each up
	// by itself. Reading the table in order is three times as fast, but passes over every other queue's jobs too.
	scanning bool
}

// NewLaravel returns the layout of Laravel's database queue.
func NewLaravel(d *Dialect, s Settings) Layout {
	l := &laravel{Tables: d.Tables(s, "")}
	table, window := "{schema}."+d.quote(cmp.Or(s.Table, "jobs")), l.CountLimit+laravelRunning
	words := strings.NewReplacer("{table}", table, "{queue}", d.Parameter, "{unix_now}", d.UnixNow,
		"{window}", strconv.Itoa(window), "{window_and_limit}", strconv.Itoa(window+l.CountLimit),
		"{retry_after}", fmt.Sprintf("%.0f", cmp.Or(s.RetryAfter, laravelRetryAfter).Seconds()))
	count := func(rows, queueColumn, delayed string) Statement {
		parts := strings.NewReplacer("{rows}", rows, "{queue_column}", queueColumn, "{delayed}", delayed)
		return l.Statement(words.Replace(parts.Replace(laravelCounts)), d.OnIndex...)
	}
	l.counts, l.front = count("{table}", "queue", laravelDelayed), count(laravelFront, "queue", "NULL")
	if l.scan = l.counts; d.UnindexedFormat != "" {
		l.scan = count("{table}", fmt.Sprintf(d.UnindexedFormat, "queue"), laravelDelayed)
	}
	l.names = l.Statement(l.NamesIn(table, "queue", "= "+d.Parameter))
	return l
}

// count changes its statement when one runs out of time, and goes back to the index once few jobs are delayed.
func (l *laravel) count(ctx context.Context, db Database) (scaler.Queue, error) {
	statement := l.counts
	if l.scanning {
		statement = l.scan
	}
	queue, err := db.Queue(ctx, statement)
	switch {
	case errors.Is(err, ErrTimeLimit):
		l.scanning = !l.scanning
		err = fmt.Errorf("%w; if many jobs are delayed, add an index on (queue, reserved_at, available_at)", err)
	case queue.Delayed != nil && *queue.Delayed < int64(l.CountLimit):
		l.scanning = false
	}
	return queue, err
}

func (l *laravel) Read(ctx context.Context, db Database) (scaler.Queue, error) {
	queue, err := l.count(ctx, db)
	queue.OldestAgeEstimated = queue.InFlightPartial
	if err != nil || !queue.InFlightPartial || l.dialect.IndexFollowsID {
		return queue, err
	}
	// The pass was cut short, and may have met only new jobs, stored where finished ones had been.
	front, err := db.Queue(ctx, l.front)
	if err != nil {
		return scaler.Queue{}, err
	}
	queue.InFlight = new(max(*queue.InFlight, *front.InFlight))
	queue.OldestAgeSeconds = new(max(*queue.OldestAgeSeconds, *front.OldestAgeSeconds))
	return queue, nil
}

// Advise doubts the name only when asked by a person: Laravel deletes finished jobs, so every idle queue looks misspelt.
func (l *laravel) Advise(ctx context.Context, db Database, last scaler.Queue) []string {
	if last.Ready > 0 || preflight.IsRoutine(ctx) {
		return l.AdviseOnLimit(last)
	}
	advice := l.AdviseOnName(ctx, db, "queue", l.names)
	if advice != nil {
		advice[0] += " An idle queue looks the same, and so does an application whose QUEUE_CONNECTION is not database."
	}
	return advice
}

// AdviseOnSchedule has nothing to say, because Laravel's scheduler runs apart from its workers.
func (*laravel) AdviseOnSchedule(context.Context, Database) []string { return nil }
