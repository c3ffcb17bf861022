package sqltest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/preflight"
	"github.com/qscaled/qscaled/internal/adapter/sqlqueue"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/scaler"
)

// solidQueueTables has the columns that the layout reads, and the indexes that Solid Queue 1 puts on them.
// The library is not packaged for Debian, so the tests write what it would.
const solidQueueTables = `
CREATE TABLE sq_jobs (id bigint PRIMARY KEY, queue_name varchar(255) NOT NULL, finished_at {time});
CREATE INDEX jobs_by_queue ON sq_jobs (queue_name, finished_at);
CREATE TABLE sq_ready_executions (id {key}, job_id bigint NOT NULL UNIQUE, queue_name varchar(255) NOT NULL, priority integer NOT NULL DEFAULT 0, created_at {time} NOT NULL);
CREATE INDEX ready_by_priority ON sq_ready_executions (priority, job_id);
CREATE INDEX ready_by_queue ON sq_ready_executions (queue_name, priority, job_id);
CREATE TABLE sq_scheduled_executions (id {key}, job_id bigint NOT NULL UNIQUE, queue_name varchar(255) NOT NULL, priority integer NOT NULL DEFAULT 0, scheduled_at {time} NOT NULL);
CREATE INDEX scheduled_by_time ON sq_scheduled_executions (scheduled_at, priority, job_id);
CREATE TABLE sq_blocked_executions (id {key}, job_id bigint NOT NULL UNIQUE, queue_name varchar(255) NOT NULL, concurrency_key varchar(255) NOT NULL DEFAULT 'key', expires_at {time} NOT NULL);
CREATE INDEX blocked_by_expiry ON sq_blocked_executions (expires_at, concurrency_key);
CREATE TABLE sq_claimed_executions (id {key}, job_id bigint NOT NULL UNIQUE, process_id bigint, created_at {time} NOT NULL);
CREATE INDEX claimed_by_process ON sq_claimed_executions (process_id, job_id);
CREATE TABLE sq_processes (id bigint PRIMARY KEY, last_heartbeat_at {time} NOT NULL);
CREATE INDEX processes_by_heartbeat ON sq_processes (last_heartbeat_at);
CREATE TABLE sq_pauses (id {key}, queue_name varchar(255) NOT NULL UNIQUE);
CREATE TABLE sq_recurring_tasks (id {key}, queue_name varchar(255))`

var solidQueueFlood = Flood{sqlqueue.SolidQueue, []string{"solid_queue_jobs", "solid_queue_ready_executions"}, `
INSERT INTO solid_queue_jobs (id, queue_name) SELECT last_id + 1 + n, {queue} FROM (SELECT max(id) AS last_id FROM solid_queue_jobs) jobs, {numbers} ORDER BY n;
INSERT INTO solid_queue_ready_executions (job_id, queue_name, created_at) SELECT id, queue_name, TIMESTAMP '2026-01-01 00:00:00' FROM solid_queue_jobs WHERE queue_name = {queue}`}

// solidQueue writes Solid Queue's rows. Its SQL has sq_ for the tables' prefix.
type solidQueue struct {
	Database
	lastJob int
	oldest  time.Time
}

func (q *solidQueue) run(t testing.TB, format string, values ...any) {
	t.Helper()
	q.SQL(t, strings.NewReplacer("sq_", "solid_queue_", "{key}", q.KeyType, "{time}", q.TimeType).Replace(fmt.Sprintf(format, values...)))
}

// add adds jobs, each with the execution that the format inserts. That is given the job's id, its queue and the moment.
func (q *solidQueue) add(t testing.TB, count int, queue, execution string, moment time.Time) {
	t.Helper()
	var script strings.Builder
	for range count {
		q.lastJob++
		fmt.Fprintf(&script, "INSERT INTO sq_jobs (id, queue_name) VALUES (%[1]d, '%[2]s'); INSERT INTO "+execution+";", q.lastJob, queue, Time(moment))
	}
	q.run(t, "%s", script.String())
}

const (
	ready     = "sq_ready_executions (job_id, queue_name, created_at) VALUES (%[1]d, '%[2]s', %[3]s)"
	scheduled = "sq_scheduled_executions (job_id, queue_name, scheduled_at) VALUES (%[1]d, '%[2]s', %[3]s)"
	blocked   = "sq_blocked_executions (job_id, queue_name, expires_at) VALUES (%[1]d, '%[2]s', %[3]s)"
	claimed   = "sq_claimed_executions (job_id, process_id, created_at) VALUES (%[1]d, 1, %[3]s)"
)

func (d Database) installSolidQueue(t testing.TB) *solidQueue {
	now := time.Now()
	q := &solidQueue{Database: d, oldest: now.Add(-time.Hour)}
	q.run(t, solidQueueTables)
	d.Grant(t, sqlqueue.SolidQueue)
	// The heartbeat stays fresh however long the test takes.
	q.run(t, "INSERT INTO sq_processes VALUES (1, %s)", Time(now.Add(time.Hour)))
	q.add(t, 3, "documents", ready, now.Add(-time.Minute))
	q.add(t, 2, "documents", scheduled, q.oldest)
	q.add(t, 3, "documents", scheduled, now.Add(time.Hour))
	q.add(t, 2, "documents", claimed, now.Add(-10*time.Minute))
	q.add(t, 4, "documents", blocked, now.Add(time.Hour))
	return q
}

// SolidQueue tests the layout on tables that are written from the facts of the library's source.
func SolidQueue(t *testing.T, d Database) {
	q, now := d.installSolidQueue(t), time.Now()
	oldest, older := sourcetest.At(q.oldest), q.oldest.Add(-time.Hour)
	open := func(t *testing.T, s sqlqueue.Settings) scaler.Source {
		s.Layout = sqlqueue.SolidQueue
		return d.Open(t, s)
	}
	expect := func(t *testing.T, queue string, want scaler.Queue, oldest sourcetest.Span) {
		t.Helper()
		sourcetest.Expect(t, open(t, sqlqueue.Settings{Queue: queue}), sourcetest.Case{Want: want, Oldest: oldest})
	}
	q.add(t, 1, "mail_eu", ready, older)
	q.add(t, 2, "mail_us", ready, q.oldest)
	q.add(t, 1, "mail_us", claimed, now)
	q.add(t, 1, "mailer", scheduled, now.Add(time.Hour))
	d.Contract(t, sqlqueue.Settings{Layout: sqlqueue.SolidQueue}, oldest, "SELECT * FROM solid_queue_ready_executions ORDER BY id; SELECT * FROM solid_queue_scheduled_executions ORDER BY id")

	t.Run("a name may end in a wildcard", func(t *testing.T) {
		expect(t, "mail_*", Counts(3, 1, 0), sourcetest.At(older))
		expect(t, "*", Counts(8, 3, 4), sourcetest.At(older))
		expect(t, "%*", Counts(0, 0, 0), sourcetest.Span{})
		sourcetest.ExpectAdvice(t, open(t, sqlqueue.Settings{Queue: "male*"}), `"male*"`, "mail_eu")
		sourcetest.ExpectAdvice(t, open(t, sqlqueue.Settings{Queue: "mailer"}))
	})

	t.Run("a paused queue asks for nothing, and a wildcard goes on without it", func(t *testing.T) {
		q.add(t, 1, "mail_eu", scheduled, older)
		q.run(t, "INSERT INTO sq_pauses (queue_name) VALUES ('mail_eu')")
		want := Counts(2, 0, 0)
		want.Paused = true
		expect(t, "mail_eu", want, sourcetest.At(older))
		expect(t, "mail_*", Counts(2, 1, 0), oldest)
	})

	t.Run("a blocked job keeps a worker only when its lock has expired", func(t *testing.T) {
		q.add(t, 3, "serial", blocked, now.Add(time.Hour))
		expect(t, "serial", Counts(0, 0, 0), sourcetest.Span{})
		q.add(t, 3, "serial", blocked, q.oldest)
		expect(t, "serial", Counts(0, 1, 0), sourcetest.Span{})
		expect(t, "idle", Counts(0, 0, 0), sourcetest.Span{})
	})

	t.Run("a count that is cut short says so", func(t *testing.T) {
		// Other queues' future jobs fill the limit too, so the delayed count is unknown.
		q.add(t, 2, "mailer", scheduled, now.Add(30*time.Minute))
		want := Counts(4, 2, 0)
		want.Delayed, want.OldestAgeEstimated = nil, true
		source := open(t, sqlqueue.Settings{Queue: "documents", CountLimit: 4})
		sourcetest.Expect(t, source, sourcetest.Case{Want: want, Oldest: oldest})
		sourcetest.ExpectAdvice(t, source, "count_limit")
	})

	t.Run("recurring tasks are seen", func(t *testing.T) {
		q.run(t, "INSERT INTO sq_recurring_tasks (queue_name) VALUES ('mailer')")
		ExpectSchedule(t, open(t, sqlqueue.Settings{Queue: "mailer"}), true)
		ExpectSchedule(t, open(t, sqlqueue.Settings{Queue: "documents"}), false)
		q.run(t, "INSERT INTO sq_recurring_tasks (queue_name) VALUES (NULL)")
		ExpectSchedule(t, open(t, sqlqueue.Settings{Queue: "documents"}), true)
	})

	t.Run("claims that lost their workers count as one", func(t *testing.T) {
		for timeout, inFlight := range map[time.Duration]int64{time.Hour: 2, 5 * time.Minute: 1} {
			sourcetest.Expect(t, open(t, sqlqueue.Settings{Queue: "documents", JobTimeout: timeout}), sourcetest.Case{Want: Counts(5, inFlight, 3), Oldest: oldest})
		}
		q.run(t, "UPDATE sq_processes SET last_heartbeat_at = %s", Time(now.Add(-6*time.Minute)))
		expect(t, "documents", Counts(5, 1, 3), oldest)
		q.run(t, "DELETE FROM sq_processes")
		expect(t, "documents", Counts(5, 1, 3), oldest)
	})

	t.Run("a long queue is not read through", func(t *testing.T) { d.ExpectBoundedCost(t, solidQueueFlood, 1000) })

	t.Run("the wrong database is an error", func(t *testing.T) {
		q.run(t, "DROP TABLE sq_ready_executions")
		sourcetest.ExpectError(t, open(t, sqlqueue.Settings{Queue: "documents"}), "solid_queue_ready_executions", "the database in url")
	})
}

// ExpectSchedule requires that a pool with no minimum is warned of periodic jobs, or that it is not.
func ExpectSchedule(t *testing.T, source scaler.Source, want bool) {
	t.Helper()
	advice := source.(preflight.Source).AdviseOnZero(t.Context())
	if warned := strings.Contains(strings.Join(advice, " "), "min = 1"); warned != want {
		t.Errorf("got advice %q", advice)
	}
}

// BenchmarkSolidQueue measures a poll of a million waiting jobs.
func BenchmarkSolidQueue(b *testing.B, d Database) {
	d.installSolidQueue(b).Benchmark(b, solidQueueFlood)
}
