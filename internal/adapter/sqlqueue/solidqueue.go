package sqlqueue

import (
	"context"
	"strings"

	"github.com/qscaled/qscaled/scaler"
)

// A scheduled job that is due counts as ready, since only a running dispatcher would promote it.
// A worker claims only as many jobs as it has idle threads, so none is prefetched.
//
// A claim is held while its process has a heartbeat, which Solid Queue's default gives up on after five minutes.
// Other claims count as one job in flight, to keep a worker whose supervisor will clear them. So does a
// blocked job whose lock has expired while nothing else is left, because only a dispatcher will release it.
//
// No index finds one queue's claims, or its scheduled or blocked jobs. The claims are few, and each looks up its job.
// The future jobs are read up to the limit whatever their queue, and their count is unknown if that could have hidden some.
const solidQueueCounts = `
SELECT
	least(waiting.jobs + due.jobs, {limit}) AS ready,
	CASE WHEN claims.jobs > 0 THEN greatest(claims.held, 1)
		WHEN waiting.jobs + due.jobs > 0 THEN 0
		WHEN EXISTS (SELECT 1 FROM (
			SELECT queue_name FROM {schema}.solid_queue_blocked_executions WHERE expires_at < {now} ORDER BY expires_at LIMIT {limit}
		) expired WHERE queue_name {is_queue} {unpaused}) THEN 1
		ELSE 0 END AS in_flight,
	0 AS prefetched,
	CASE WHEN later.seen < {limit} OR later.jobs = later.seen THEN later.jobs END AS "delayed",
	greatest(coalesce(waiting.age, 0), coalesce(due.age, 0)) AS oldest_age_seconds,
	{paused} AS paused
FROM (
	SELECT count(*) AS jobs, {age} AS age FROM (
		SELECT created_at AS since FROM {schema}.solid_queue_ready_executions WHERE queue_name {is_queue} {unpaused} LIMIT {limit}
	) executions
) waiting, (
	SELECT count(*) AS jobs, {age} AS age FROM (
		SELECT scheduled_at AS since FROM {schema}.solid_queue_scheduled_executions
		WHERE scheduled_at <= {now} AND queue_name {is_queue} {unpaused} ORDER BY scheduled_at LIMIT {limit}
	) executions
) due, (
	SELECT count(*) AS seen, count(CASE WHEN queue_name {is_queue} THEN 1 END) AS jobs FROM (
		SELECT queue_name FROM {schema}.solid_queue_scheduled_executions WHERE scheduled_at > {now} ORDER BY scheduled_at LIMIT {limit}
	) executions
) later, (
	SELECT count(*) AS jobs,
		count(CASE WHEN claim.created_at >= {started_after} AND worker.last_heartbeat_at > {now} - INTERVAL '5' MINUTE THEN 1 END) AS held
	FROM {schema}.solid_queue_claimed_executions claim LEFT JOIN {schema}.solid_queue_processes worker ON worker.id = claim.process_id
	WHERE (SELECT queue_name FROM {schema}.solid_queue_jobs job WHERE job.id = claim.job_id) {is_queue}
) claims`

// A task that names no queue uses its job class's, which is in the application's code.
const solidQueueSchedule = `SELECT EXISTS (SELECT 1 FROM {schema}.solid_queue_recurring_tasks WHERE queue_name IS NULL OR queue_name {is_queue})`

type solidQueue struct {
	RailsTables
	counts Statement
}

// NewSolidQueue returns the layout of Solid Queue.
func NewSolidQueue(d *Dialect, s Settings) Layout {
	tables := RailsTables{d.Tables(s, "")}
	paused, unpaused := "EXISTS (SELECT 1 FROM {schema}.solid_queue_pauses WHERE queue_name {is_queue})", ""
	if tables.IsWildcard() {
		// The workers skip the paused queues, and go on with the rest.
		paused, unpaused = "false", "AND queue_name NOT IN (SELECT queue_name FROM {schema}.solid_queue_pauses)"
	}
	template := strings.NewReplacer("{paused}", paused, "{unpaused}", unpaused, "{age}", d.age("min(since)")).Replace(solidQueueCounts)
	return solidQueue{tables, tables.Statement(template, d.OnIndex...)}
}

func (q solidQueue) Read(ctx context.Context, db Database) (scaler.Queue, error) {
	queue, err := db.Queue(ctx, q.counts)
	// The index is in order of priority, so an older job may lie beyond the limit.
	queue.OldestAgeEstimated = q.AtLimit(queue)
	return queue, err
}

// Advise looks for the queue's name among all jobs, since finished ones are kept for a day.
func (q solidQueue) Advise(ctx context.Context, db Database, last scaler.Queue) []string {
	if last.Ready > 0 || q.Queue == "*" {
		return q.AdviseOnLimit(last)
	}
	return q.AdviseOnName(ctx, db, "queue", q.Statement(q.NamesIn("{schema}.solid_queue_jobs", "queue_name", "{is_queue}")))
}

func (q solidQueue) AdviseOnSchedule(ctx context.Context, db Database) []string {
	return WarnOfSchedule(ctx, db, "Solid Queue", q.Statement(solidQueueSchedule))
}
