package postgres

import (
	"context"

	"github.com/qscaled/qscaled/internal/adapter/sqlqueue"
	"github.com/qscaled/qscaled/scaler"
)

// A client touches its queue's row when it starts and every ten minutes after. When two of those
// are missed, no client is left. River records nothing else that tells a dead client's job from a long one.
const riverHeld = `(attempted_at < {started_after}) IS NOT TRUE AND NOT EXISTS (
	SELECT FROM {schema}.river_queue WHERE name = $1 AND updated_at < now() - interval '25 minutes')`

// River's index is on (state, queue, priority, scheduled_at), so each state and
// priority is one ordered lane of it. Asking for each lane in order keeps the
// planner on the index, and so bounds the rows read however many wait.
// A scheduled or retryable job that is due counts as ready: only a running client would promote it.
// A client takes only as many jobs as it has free workers, so none is prefetched.
var riverCounts = `
WITH lane AS (
	SELECT state, priority::smallint
	FROM unnest('{available,scheduled,retryable}'::{schema}.river_job_state[]) state, generate_series(1, 4) priority
)
SELECT
	(SELECT count(*) FROM (SELECT FROM lane, LATERAL (
		SELECT FROM {schema}.river_job job
		WHERE job.state = lane.state AND job.queue = $1 AND job.priority = lane.priority AND scheduled_at <= now()
		ORDER BY scheduled_at LIMIT {limit}) due LIMIT {limit}) jobs) AS ready,
	(SELECT count(*) FROM (SELECT FROM lane, LATERAL (
		SELECT FROM {schema}.river_job job
		WHERE job.state = lane.state AND job.queue = $1 AND job.priority = lane.priority AND scheduled_at > now()
		ORDER BY scheduled_at LIMIT {limit}) later LIMIT {limit}) jobs) AS delayed,
	(SELECT ` + countHeld(riverHeld) + ` FROM {schema}.river_job WHERE state = 'running' AND queue = $1) AS in_flight,
	0 AS prefetched,
	(SELECT extract(epoch FROM now() - min(scheduled_at)) FROM lane, LATERAL (
		SELECT scheduled_at FROM {schema}.river_job job
		WHERE job.state = lane.state AND job.queue = $1 AND job.priority = lane.priority AND scheduled_at <= now()
		ORDER BY scheduled_at LIMIT 1) head) AS oldest_age_seconds,
	EXISTS (SELECT FROM {schema}.river_queue WHERE name = $1 AND paused_at IS NOT NULL) AS paused`

// A queue is in river_queue only while clients work it, and for a day after.
const riverNames = `
SELECT
	EXISTS (SELECT FROM {schema}.river_queue WHERE name = $1) OR EXISTS (
		SELECT FROM {schema}.river_job WHERE state = ANY (enum_range(NULL::{schema}.river_job_state)) AND queue = $1),
	(SELECT string_agg(name, ', ') FROM (SELECT name FROM {schema}.river_queue ORDER BY name LIMIT 10) queues)`

// The schedule itself is in the workers' code, but its jobs are marked, and are kept for a day.
const riverSchedule = `SELECT EXISTS (SELECT FROM {schema}.river_job WHERE queue = $1 AND metadata @> '{"periodic": true}')`

type river struct{ sqlqueue.Tables }

func (r river) Read(ctx context.Context, db sqlqueue.Database) (scaler.Queue, error) {
	return db.Queue(ctx, r.Statement(riverCounts, onIndex...))
}

func (r river) Advise(ctx context.Context, db sqlqueue.Database, last scaler.Queue) []string {
	return append(r.AdviseOnLimit(last), r.AdviseOnName(ctx, db, "queue", r.Statement(riverNames))...)
}

func (r river) AdviseOnSchedule(ctx context.Context, db sqlqueue.Database) []string {
	return sqlqueue.WarnOfSchedule(ctx, db, "River", r.Statement(riverSchedule))
}
