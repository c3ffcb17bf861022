package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/preflight"
	"github.com/qscaled/qscaled/internal/adapter/sqlqueue"
	"github.com/qscaled/qscaled/scaler"
)

// A job is running while the process that locked it is alive. A process touches its row every 30 seconds, and GoodJob
// gives up on it after five minutes. Any worker takes up a dead one's jobs at once, so those are ready.
// A thread locks a job only to run it, so none is prefetched.
// OFFSET keeps the running jobs on the index of locked_by_id, and off the queue's, which holds the whole backlog.
const goodJobCounts = `
WITH running AS (
	SELECT id FROM (
		SELECT id, queue_name, performed_at, finished_at FROM {schema}.good_jobs
		WHERE locked_by_id = ANY (ARRAY(SELECT id FROM {schema}.good_job_processes WHERE updated_at > now() - interval '5 minutes')) OFFSET 0
	) locked
	WHERE queue_name {is_queue} AND finished_at IS NULL AND (performed_at < {started_after}) IS NOT TRUE
)
SELECT
	count(*) AS ready,
	(SELECT count(*) FROM running) AS in_flight,
	0 AS prefetched,
	(SELECT count(*) FROM (
		SELECT FROM {schema}.good_jobs WHERE queue_name {is_queue} AND finished_at IS NULL AND scheduled_at > now()
		ORDER BY scheduled_at LIMIT {limit}) later) AS delayed,
	extract(epoch FROM now() - min(scheduled_at)) AS oldest_age_seconds,
	{paused} AS paused
FROM (
	SELECT scheduled_at FROM {schema}.good_jobs
	WHERE queue_name {is_queue} AND finished_at IS NULL AND scheduled_at <= now() AND id NOT IN (SELECT id FROM running) {unpaused}
	ORDER BY scheduled_at LIMIT {limit}
) due`

const goodJobSchedule = `
SELECT EXISTS (SELECT FROM (SELECT queue_name FROM {schema}.good_jobs WHERE cron_key IS NOT NULL LIMIT {limit}) cron WHERE queue_name {is_queue})`

var goodJobQueuePaused = "EXISTS (SELECT FROM unnest(" + goodJobPauses("queues") + ") name WHERE name {is_queue})"

// goodJobPauses is SQL for an array of the queues, job_classes or labels that are paused.
func goodJobPauses(kind string) string {
	return "ARRAY(SELECT jsonb_array_elements_text(value -> '" + kind + "') FROM {schema}.good_job_settings WHERE key = 'pauses')"
}

type goodJob struct {
	sqlqueue.RailsTables
	counts       sqlqueue.Statement
	enablePauses bool
}

func newGoodJob(s sqlqueue.Settings) goodJob {
	tables := sqlqueue.RailsTables{Tables: dialect.Tables(s, "")}
	paused, unpaused := "false", ""
	if s.EnablePauses {
		isPaused := "job_class = ANY (" + goodJobPauses("job_classes") + ") OR labels && " + goodJobPauses("labels")
		if tables.IsWildcard() {
			isPaused += " OR queue_name = ANY (" + goodJobPauses("queues") + ")"
		} else {
			paused = goodJobQueuePaused
		}
		unpaused = "AND (" + isPaused + ") IS NOT TRUE"
	}
	template := strings.NewReplacer("{paused}", paused, "{unpaused}", unpaused).Replace(goodJobCounts)
	return goodJob{tables, tables.Statement(template, onIndex...), s.EnablePauses}
}

func (g goodJob) Read(ctx context.Context, db sqlqueue.Database) (scaler.Queue, error) {
	return db.Queue(ctx, g.counts)
}

func (g goodJob) Advise(ctx context.Context, db sqlqueue.Database, last scaler.Queue) []string {
	advice := append(g.AdviseOnLimit(last), g.adviseOnPauses(ctx, db)...)
	// Finished jobs are kept for two weeks, but no index finds them by queue.
	if last.Ready > 0 || g.Queue == "*" || preflight.IsRoutine(ctx) {
		return advice
	}
	return append(advice, g.AdviseOnName(ctx, db, "queue", g.Statement(g.NamesIn("{schema}.good_jobs", "queue_name", "{is_queue}")))...)
}

// adviseOnPauses exists because GoodJob records a pause whether or not its workers are set to obey it.
func (g goodJob) adviseOnPauses(ctx context.Context, db sqlqueue.Database) []string {
	if g.enablePauses {
		return nil
	}
	anyPause := fmt.Sprintf("SELECT %s OR cardinality(%s || %s) > 0", goodJobQueuePaused, goodJobPauses("job_classes"), goodJobPauses("labels"))
	if row, err := db.Row(ctx, g.Statement(anyPause)); err != nil || !row.IsTrue(0) {
		return nil
	}
	return []string{"GoodJob has a pause on record, but paused jobs count as waiting: if the application sets enable_pauses, set it here too."}
}

func (g goodJob) AdviseOnSchedule(ctx context.Context, db sqlqueue.Database) []string {
	return sqlqueue.WarnOfSchedule(ctx, db, "GoodJob", g.Statement(goodJobSchedule, onIndex...))
}
