package postgres

import (
	"context"

	"github.com/qscaled/qscaled/internal/adapter/sqlqueue"
	"github.com/qscaled/qscaled/scaler"
)

// The table itself shows a plain role no rows, so this reads the public view.
// No index serves the view, so one pass gathers everything.
// Jobs that share a queue_name run one at a time, which caps the useful workers.
// Graphile breaks a lock after four hours. Jobs with older locks count as one, as in countHeld.
const graphileCounts = `
SELECT
	coalesce(sum(ready), 0) AS ready,
	greatest(sum(in_flight), least(coalesce(sum(locked), 0), 1)) AS in_flight,
	coalesce(sum(delayed), 0) AS delayed,
	extract(epoch FROM now() - min(oldest)) AS oldest_age_seconds,
	CASE WHEN bool_or(queue_name IS NOT NULL AND ready + in_flight > 1) THEN
		sum(CASE WHEN queue_name IS NULL THEN ready + in_flight ELSE least(ready + in_flight, 1) END)
	END AS max_workers
FROM (
	SELECT queue_name,
		count(*) FILTER (WHERE locked_at IS NULL AND run_at <= now()) AS ready,
		count(locked_at) AS locked,
		count(*) FILTER (WHERE locked_at >= greatest({started_after}, now() - interval '4 hours')) AS in_flight,
		count(*) FILTER (WHERE locked_at IS NULL AND run_at > now()) AS delayed,
		min(run_at) FILTER (WHERE locked_at IS NULL AND run_at <= now()) AS oldest
	FROM {schema}.jobs
	WHERE (task_identifier = $1 OR $1 = '*') AND (locked_at IS NOT NULL OR attempts < max_attempts)
	GROUP BY queue_name
) lanes`

const graphileFront = `
SELECT count(*) AS ready, extract(epoch FROM now() - min(run_at)) AS oldest_age_seconds
FROM (
	SELECT run_at FROM {schema}.jobs
	WHERE (task_identifier = $1 OR $1 = '*') AND locked_at IS NULL AND attempts < max_attempts AND run_at <= now()
	LIMIT {limit}
) jobs`

const graphileNames = `
SELECT
	$1 = '*' OR EXISTS (SELECT FROM {schema}.jobs WHERE task_identifier = $1),
	(SELECT string_agg(DISTINCT task_identifier, ', ') FROM (SELECT task_identifier FROM {schema}.jobs LIMIT 1000) jobs)`

// Row-level security hides the crontab's rows too, but any role can see whether the table has ever had one.
const graphileSchedule = `SELECT pg_relation_size($1::regclass) > 0`

type graphile struct {
	sqlqueue.Tables
	// short says that the last poll found the queue under count_limit.
	short bool
}

// Read stops early in a long queue, and then leaves out the signals that need a scan of the whole table.
func (g *graphile) Read(ctx context.Context, db sqlqueue.Database) (queue scaler.Queue, err error) {
	if !g.short {
		// Scanning from the table's start meets the older jobs first.
		queue, err = db.Queue(ctx, g.Statement(graphileFront, "synchronize_seqscans"))
		if err != nil || g.AtLimit(queue) {
			queue.OldestAgeEstimated = true
			return queue, err
		}
	}
	queue, err = db.Queue(ctx, g.Statement(graphileCounts))
	g.short = err == nil && !g.AtLimit(queue)
	queue.Ready = min(queue.Ready, int64(g.CountLimit))
	return queue, err
}

func (g *graphile) Advise(ctx context.Context, db sqlqueue.Database, last scaler.Queue) []string {
	return append(g.AdviseOnLimit(last), g.AdviseOnName(ctx, db, "task", g.Statement(graphileNames))...)
}

func (g *graphile) AdviseOnSchedule(ctx context.Context, db sqlqueue.Database) []string {
	crontab := g.Qualifier + "_private_known_crontabs"
	return sqlqueue.WarnOfSchedule(ctx, db, "Graphile Worker", sqlqueue.Statement{SQL: graphileSchedule, Parameters: []string{crontab}})
}
