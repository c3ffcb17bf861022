package postgres

import (
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/sqlqueue"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/internal/testkit/sqltest"
	"github.com/qscaled/qscaled/scaler"
)

// goodJobTables has the columns that the layout reads, and the indexes that GoodJob 4.0 puts on them.
// The library is not packaged for Debian, so the tests write what it would. The heartbeat stays fresh however long they take.
const goodJobTables = `
SET TimeZone = 'UTC';
CREATE TABLE good_jobs (
	id uuid PRIMARY KEY DEFAULT gen_random_uuid(), queue_name text, job_class text DEFAULT 'Convert', labels text[], priority integer DEFAULT 0, cron_key text, locked_by_id uuid,
	created_at timestamp(6) DEFAULT now(), scheduled_at timestamp(6), performed_at timestamp(6), finished_at timestamp(6));
CREATE INDEX ON good_jobs (scheduled_at) WHERE finished_at IS NULL;
CREATE INDEX ON good_jobs (queue_name, scheduled_at) WHERE finished_at IS NULL;
CREATE INDEX ON good_jobs (priority, created_at) WHERE finished_at IS NULL;
CREATE INDEX ON good_jobs (priority, scheduled_at) WHERE finished_at IS NULL AND locked_by_id IS NULL;
CREATE INDEX ON good_jobs (locked_by_id) WHERE locked_by_id IS NOT NULL;
CREATE INDEX ON good_jobs (cron_key, created_at) WHERE cron_key IS NOT NULL;
CREATE INDEX ON good_jobs USING gin (labels) WHERE labels IS NOT NULL;
CREATE TABLE good_job_processes (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), updated_at timestamp(6) NOT NULL);
CREATE TABLE good_job_settings (key text UNIQUE, value jsonb);

INSERT INTO good_job_processes (updated_at) VALUES (now() + interval '1 hour');
INSERT INTO good_jobs (queue_name, scheduled_at) SELECT 'documents', OLDEST + n * interval '1 second' FROM generate_series(0, 4) n;
INSERT INTO good_jobs (queue_name, scheduled_at) SELECT 'documents', now() + interval '1 hour' FROM generate_series(1, 3);
INSERT INTO good_jobs (queue_name, scheduled_at, performed_at, locked_by_id)
	SELECT 'documents', OLDEST - interval '1 hour', now() - interval '10 minutes', id FROM good_job_processes, generate_series(1, 2);
INSERT INTO good_jobs (queue_name, scheduled_at, performed_at, finished_at, cron_key)
	VALUES ('documents', OLDEST - interval '1 day', now(), now(), NULL), ('reports', OLDEST, now(), now(), 'nightly');
INSERT INTO good_jobs (queue_name, scheduled_at, job_class, labels)
	VALUES ('mail_eu', OLDEST, 'Send', NULL), ('mail_us', OLDEST, 'Send', NULL), ('mail_us', OLDEST, 'Digest', NULL), ('mail_us', OLDEST, 'Send', '{bulk}');`

var goodJobFlood = sqltest.Flood{
	Layout: sqlqueue.GoodJob, Tables: []string{"good_jobs"},
	Script: "INSERT INTO good_jobs (queue_name, scheduled_at) SELECT {queue}, clock_timestamp() AT TIME ZONE 'UTC' FROM {numbers}",
}

func installGoodJob(t testing.TB, d sqltest.Database, oldest time.Time) {
	d.SQL(t, strings.ReplaceAll(goodJobTables, "OLDEST", sqltest.Time(oldest)))
	d.Grant(t, sqlqueue.GoodJob)
}

func testGoodJob(t *testing.T, d sqltest.Database) {
	oldest := time.Now().Add(-time.Hour)
	installGoodJob(t, d, oldest)
	open := func(t *testing.T, s sqlqueue.Settings) scaler.Source {
		s.Layout = sqlqueue.GoodJob
		return d.Open(t, s)
	}
	expect := func(t *testing.T, s sqlqueue.Settings, want scaler.Queue, oldest time.Time) {
		t.Helper()
		sourcetest.Expect(t, open(t, s), sourcetest.Case{Want: want, Oldest: sourcetest.At(oldest)})
	}
	d.Contract(t, sqlqueue.Settings{Layout: sqlqueue.GoodJob}, sourcetest.At(oldest), "SELECT xmin, xmax, * FROM good_jobs ORDER BY id")

	t.Run("names", func(t *testing.T) {
		expect(t, sqlqueue.Settings{Queue: "*"}, sqltest.Counts(9, 2, 3), oldest)
		sourcetest.ExpectAdvice(t, open(t, sqlqueue.Settings{Queue: "reports"}))
		sourcetest.ExpectAdvice(t, open(t, sqlqueue.Settings{Queue: "report"}), `"report"`, "reports")
		sourcetest.ExpectError(t, open(t, sqlqueue.Settings{Queue: "documents", Schema: "other"}), "other.good_jobs", "migrations")
	})

	t.Run("a pause counts only with enable_pauses", func(t *testing.T) {
		expect(t, sqlqueue.Settings{Queue: "mail*", EnablePauses: true}, sqltest.Counts(4, 0, 0), oldest)
		d.SQL(t, `INSERT INTO good_job_settings VALUES ('pauses', '{"queues": ["mail_eu"]}')`)
		paused := sqltest.Counts(1, 0, 0)
		expect(t, sqlqueue.Settings{Queue: "mail_eu"}, paused, oldest)
		sourcetest.ExpectAdvice(t, open(t, sqlqueue.Settings{Queue: "mail_eu"}), "enable_pauses")
		sourcetest.ExpectAdvice(t, open(t, sqlqueue.Settings{Queue: "mail_us"}))
		paused.Paused = true
		expect(t, sqlqueue.Settings{Queue: "mail_eu", EnablePauses: true}, paused, oldest)
		expect(t, sqlqueue.Settings{Queue: "mail*", EnablePauses: true}, sqltest.Counts(3, 0, 0), oldest)

		d.SQL(t, `UPDATE good_job_settings SET value = '{"job_classes": ["Digest"], "labels": ["bulk"]}'`)
		expect(t, sqlqueue.Settings{Queue: "mail_us", EnablePauses: true}, sqltest.Counts(1, 0, 0), oldest)
		sourcetest.ExpectAdvice(t, open(t, sqlqueue.Settings{Queue: "mail_us"}), "enable_pauses")
		sourcetest.ExpectAdvice(t, open(t, sqlqueue.Settings{Queue: "mail_us", EnablePauses: true}))
	})

	t.Run("counting stops at the limit", func(t *testing.T) {
		settings := sqlqueue.Settings{Queue: "documents", CountLimit: 2}
		expect(t, settings, sqltest.Counts(2, 2, 2), oldest)
		sourcetest.ExpectAdvice(t, open(t, settings), "count_limit")
	})

	t.Run("cron jobs are seen", func(t *testing.T) {
		sqltest.ExpectSchedule(t, open(t, sqlqueue.Settings{Queue: "reports"}), true)
		sqltest.ExpectSchedule(t, open(t, sqlqueue.Settings{Queue: "documents"}), false)
	})

	t.Run("a long queue is not read through", func(t *testing.T) { d.ExpectBoundedCost(t, goodJobFlood, 300) })

	t.Run("jobs that lost their workers are ready", func(t *testing.T) {
		recovered, since := sqltest.Counts(7, 0, 3), oldest.Add(-time.Hour)
		expect(t, sqlqueue.Settings{Queue: "documents", JobTimeout: time.Hour}, sqltest.Counts(5, 2, 3), oldest)
		expect(t, sqlqueue.Settings{Queue: "documents", JobTimeout: 5 * time.Minute}, recovered, since)
		for _, death := range []string{"UPDATE good_job_processes SET updated_at = " + sqltest.Time(time.Now().Add(-6*time.Minute)), "UPDATE good_jobs SET locked_by_id = NULL"} {
			d.SQL(t, death)
			expect(t, sqlqueue.Settings{Queue: "documents"}, recovered, since)
		}
	})
}
