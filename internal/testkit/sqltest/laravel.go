package sqltest

import (
	"fmt"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/preflight"
	"github.com/qscaled/qscaled/internal/adapter/sqlqueue"
	"github.com/qscaled/qscaled/internal/testkit/laraveltest"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/scaler"
)

// laravelFlood copies a job that the framework wrote, so that the rows have their real size.
var laravelFlood = Flood{sqlqueue.Laravel, []string{"jobs"}, `
INSERT INTO jobs (queue, payload, attempts, available_at, created_at)
SELECT {queue}, payload, 0, available_at, created_at FROM (SELECT * FROM jobs ORDER BY id LIMIT 1) model, {numbers}`}

func (d Database) installLaravel(t testing.TB) *laraveltest.App {
	app := laraveltest.New(t, laraveltest.Connection{URL: d.AdminURL})
	d.Grant(t, sqlqueue.Laravel)
	return app
}

// Laravel has the real framework create the table, and write and work the jobs.
func Laravel(t *testing.T, d Database) {
	app := d.installLaravel(t)
	open := func(t *testing.T, s sqlqueue.Settings) scaler.Source {
		s.Layout = sqlqueue.Laravel
		return d.Open(t, s)
	}
	app.Dispatch(t, 3, laraveltest.Job{Queue: "documents", Delay: time.Hour})
	oldest := sourcetest.During(func() { app.Dispatch(t, 7, laraveltest.Job{Queue: "documents", Length: time.Hour}) })
	for running := 1; running <= 2; running++ {
		worker := app.StartWorker(t, "--queue=documents")
		app.AwaitStarted(t, running)
		// Its job stays reserved, and nothing changes under the suite.
		worker.Kill()
	}
	// A loaded machine could take longer than the default retry_after.
	settings := sqlqueue.Settings{Layout: sqlqueue.Laravel, Queue: "documents", RetryAfter: time.Hour}
	d.Contract(t, settings, oldest, "SELECT * FROM jobs ORDER BY id")

	t.Run("a reservation is ready once Laravel would give it to another worker", func(t *testing.T) {
		expiry := time.Now().Add(-10 * time.Minute).Truncate(time.Second)
		d.SQL(t, fmt.Sprintf("UPDATE jobs SET reserved_at = %d WHERE reserved_at IS NOT NULL", expiry.Unix()-90))
		sourcetest.Expect(t, open(t, sqlqueue.Settings{Queue: "documents"}), sourcetest.Case{Want: Counts(7, 0, 3), Oldest: sourcetest.At(expiry)})
		sourcetest.Expect(t, open(t, settings), sourcetest.Case{Want: Counts(5, 2, 3), Oldest: oldest})

		app.Release(t)
		app.Artisan(t, "queue:work", "--queue=documents", "--tries=2", "--stop-when-empty", "--sleep=0")
		if app.Finished() != 7 {
			t.Errorf("Laravel finished %d jobs, want the 7 that were ready", app.Finished())
		}
		sourcetest.Expect(t, open(t, settings), sourcetest.Case{Want: Counts(0, 0, 3)})
	})

	t.Run("a released job is delayed, and is ready when due with no worker running", func(t *testing.T) {
		app.Dispatch(t, 1, laraveltest.Job{Queue: "retries", RetryIn: time.Hour})
		app.Artisan(t, "queue:work", "--queue=retries", "--tries=2", "--once")
		source, due := open(t, sqlqueue.Settings{Queue: "retries"}), time.Now().Add(-time.Minute).Truncate(time.Second)
		sourcetest.Expect(t, source, sourcetest.Case{Want: Counts(0, 0, 1)})
		d.SQL(t, fmt.Sprintf("UPDATE jobs SET available_at = %d WHERE queue = 'retries'", due.Unix()))
		sourcetest.Expect(t, source, sourcetest.Case{Want: Counts(1, 0, 0), Oldest: sourcetest.At(due)})
	})

	t.Run("names", func(t *testing.T) {
		sourcetest.ExpectAdvice(t, open(t, settings))
		idle := open(t, sqlqueue.Settings{Queue: "x' OR 'a' = 'a"})
		sourcetest.Expect(t, idle, sourcetest.Case{Want: Counts(0, 0, 0)})
		sourcetest.ExpectAdvice(t, idle, "documents", "retries", "QUEUE_CONNECTION")
		if advice := idle.(scaler.Advisor).Advise(preflight.Routine(t.Context())); advice != nil {
			t.Errorf("the daemon warns of an idle queue: %q", advice)
		}
		sourcetest.ExpectError(t, open(t, sqlqueue.Settings{Queue: "documents", Table: "no\"`such"}), "such", "table")
		d.SQL(t, "CREATE TABLE app_jobs AS SELECT * FROM jobs WHERE queue = 'documents'; GRANT SELECT ON app_jobs TO reader; DELETE FROM app_jobs WHERE id = 1")
		sourcetest.Expect(t, open(t, sqlqueue.Settings{Queue: "documents", Table: "app_jobs"}), sourcetest.Case{Want: Counts(0, 0, 2)})
	})

	t.Run("delayed jobs do not hide a ready one behind them", func(t *testing.T) {
		// Every copy is delayed, as the first job is.
		d.flood(t, laravelFlood, "later", 4)
		since := sourcetest.During(func() { app.Dispatch(t, 1, laraveltest.Job{Queue: "later"}) })
		sourcetest.Expect(t, open(t, sqlqueue.Settings{Queue: "later", CountLimit: 100}), sourcetest.Case{Want: Counts(1, 0, 100), Oldest: since})
	})

	t.Run("a long queue is not read through", func(t *testing.T) {
		d.SQL(t, "DELETE FROM jobs WHERE queue <> 'retries'")
		// PostgreSQL takes two passes, each of count_limit and a thousand more.
		d.ExpectBoundedCost(t, laravelFlood, 3000)
	})

	t.Run("a count that is cut short says so, and still finds the front of the queue", func(t *testing.T) {
		// PostgreSQL stores the new versions of these three rows behind all the others.
		first, old := d.SQL(t, "SELECT min(id) FROM jobs WHERE queue = 'ahead'"), time.Now().Add(-time.Hour).Truncate(time.Second)
		d.SQL(t, fmt.Sprintf("UPDATE jobs SET available_at = %d, reserved_at = CASE WHEN id > %[2]s THEN %[3]d END WHERE id BETWEEN %[2]s AND %[2]s + 2", old.Unix(), first, time.Now().Unix()))
		want := Counts(100, 2, 0)
		want.Delayed, want.InFlightPartial, want.OldestAgeEstimated = nil, true, true
		source := open(t, sqlqueue.Settings{Queue: "ahead", CountLimit: 100, RetryAfter: time.Hour})
		sourcetest.Expect(t, source, sourcetest.Case{Want: want, Oldest: sourcetest.At(old)})
		sourcetest.ExpectAdvice(t, source, "count_limit")
	})
}

// BenchmarkLaravel measures a poll of a million waiting jobs, and then of as many delayed ones.
func BenchmarkLaravel(b *testing.B, d Database) {
	d.installLaravel(b).Dispatch(b, 1, laraveltest.Job{})
	d.Benchmark(b, laravelFlood)
	d.SQL(b, "UPDATE jobs SET available_at = available_at + 86400")
	d.analyze(b, laravelFlood)
	source := d.Open(b, sqlqueue.Settings{Layout: sqlqueue.Laravel, Queue: "burst"})
	b.Run("delayed", func(b *testing.B) { sourcetest.Benchmark(b, source) })
	d.SQL(b, "CREATE INDEX jobs_due ON jobs (queue, reserved_at, available_at)")
	d.analyze(b, laravelFlood)
	b.Run("delayed with an index", func(b *testing.B) { sourcetest.Benchmark(b, source) })
}
