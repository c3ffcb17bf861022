package mysql

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/fair"
	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/scaler"
)

// This table keeps the server's own time, far from UTC. The reader may write to it, so only the session stops that.
const ownTable = `
CREATE TABLE jobs (id serial, queue text, running boolean, run_at datetime);
INSERT INTO jobs (queue, running, run_at)
	WITH RECURSIVE numbers (n) AS (SELECT 1 UNION SELECT n + 1 FROM numbers WHERE n < 10)
	SELECT 'documents', n <= 2, FROM_UNIXTIME(%d) + INTERVAL (n > 7) DAY FROM numbers;
CREATE FUNCTION tidy() RETURNS integer MODIFIES SQL DATA BEGIN DELETE FROM jobs; RETURN 0; END;
GRANT ALL ON app.* TO reader`

const ownCounts = `
SELECT count(CASE WHEN NOT running AND run_at <= NOW() THEN 1 END) AS ready,
	count(CASE WHEN running THEN 1 END) AS in_flight,
	count(CASE WHEN run_at > NOW() THEN 1 END) AS ` + "`delayed`" + `,
	TIMESTAMPDIFF(SECOND, min(CASE WHEN NOT running AND run_at <= NOW() THEN run_at END), NOW()) AS oldest_age_seconds
FROM jobs WHERE queue = ? HAVING ? IN ('idle', 'documents');`

const countWaiting = "SELECT count(*) FROM information_schema.PROCESSLIST WHERE state LIKE 'Waiting for table%'"

func counts(ready, inFlight, delayed int64, age *float64) scaler.Queue {
	return scaler.Queue{Ready: ready, InFlight: &inFlight, Delayed: &delayed, OldestAgeSeconds: age}
}

// open reads the database app as the reader.
func (s testServer) open(t *testing.T, connector *Connector, query string, timeout time.Duration) scaler.Source {
	t.Helper()
	return testkit.Open(t, connector.Open, Config{URL: readerURL(s.Addr, password, "app"), Query: query, Timeout: timeout})
}

// lock keeps every other session from reading the jobs until the test ends.
func (s testServer) lock(t *testing.T) {
	session := s.Session("app")
	t.Cleanup(func() { _ = session.Close() })
	if _, err := session.ExecContext(t.Context(), "LOCK TABLES jobs WRITE"); err != nil {
		t.Fatal(err)
	}
}

func testOwnQuery(t *testing.T, s testServer) {
	oldest := time.Now().Add(-time.Hour).Truncate(time.Second)
	s.SQL(t, "app", fmt.Sprintf(ownTable, oldest.Unix()))
	open := func(t *testing.T, query string) scaler.Source { return s.open(t, new(Connector), query, time.Minute) }
	ten := sourcetest.Case{Want: scaler.Queue{Ready: 10}}

	sourcetest.Run(t, sourcetest.Fixture{
		Addr: s.Addr, EndlessStart: endlessPacket, Password: password,
		Connect: func(addr, password string) sourcetest.Opener {
			connector := new(Connector)
			return func(queue string) (scaler.Source, error) {
				return connector.Open(Config{URL: readerURL(addr, password, "app"), Query: ownCounts, Queue: queue, Timeout: time.Minute})
			}
		},
		Empty:    sourcetest.Case{Queue: "idle", Want: counts(0, 0, 0, new(0.0))},
		Loaded:   sourcetest.Case{Queue: "documents", Want: counts(5, 2, 3, nil), Oldest: sourcetest.At(oldest)},
		Missing:  "typo",
		Snapshot: func(t *testing.T) string { return s.SQL(t, "app", "SELECT * FROM jobs ORDER BY id") },
		// testHangingQueries has the server itself hang.
		SkipNeighbours: true,
	})

	t.Run("the time zone is the session's", func(t *testing.T) {
		in := func(parameters string) scaler.Source {
			return testkit.Open(t, new(Connector).Open, Config{URL: readerURL(s.Addr, password, "app") + parameters, Query: ownCounts, Queue: "documents"})
		}
		sourcetest.Expect(t, in("&time_zone=UTC"), sourcetest.Case{Want: counts(0, 2, 10, new(0.0))})
		sourcetest.Expect(t, in("&time_zone=+09:00"), sourcetest.Case{Want: counts(5, 2, 3, nil), Oldest: sourcetest.At(oldest)})
		sourcetest.ExpectError(t, in("&time_zone=Mars/Olympus"), "Mars/Olympus", "as an offset")
		sourcetest.ExpectAdvice(t, in(""), "?time_zone=UTC")
		sourcetest.ExpectAdvice(t, in("&time_zone=+09:00"))
		sourcetest.ExpectAdvice(t, open(t, "SELECT count(*) FROM jobs WHERE run_at < UTC_TIMESTAMP() AND UNIX_TIMESTAMP() > 0"))
	})

	t.Run("rows are read as meant", func(t *testing.T) {
		sourcetest.Expect(t, open(t, "-- Is it every job?\n/* Yes. */ WITH every AS (SELECT id FROM jobs) SELECT count(*) FROM every"), ten)
		sourcetest.Expect(t, open(t, "SELECT 10 AS READY, NULL AS oldest_age_seconds, false AS paused"), ten)
		sourcetest.Expect(t, open(t, "SELECT 1.5 AS ready, -0.2e0 AS oldest_age_seconds, CAST(9 AS UNSIGNED) AS enqueued_total, '4' AS max_workers, true AS paused"),
			sourcetest.Case{Want: scaler.Queue{Ready: 2, OldestAgeSeconds: new(0.0), EnqueuedTotal: new(int64(9)), MaxWorkers: new(4), Paused: true}})
	})

	t.Run("a bad query is a named error and changes nothing", func(t *testing.T) {
		connector := new(Connector)
		healthy := s.open(t, connector, "SELECT count(*) FROM jobs", time.Minute)
		for query, want := range map[string]string{
			"SELECT 1 FROM jobs WHERE false":                                  "no row",
			"SELECT 1 INTO @count":                                            "no row",
			"SELECT a.id FROM jobs a, jobs b, jobs c, jobs d, jobs e, jobs f": "several rows",
			"SELECT sum(id) FROM jobs WHERE false":                            "ready is NULL",
			"SELECT 1 AS ready, 2 AS delayed":                                 "backticks",
			"SELECT 1 AS ready, TIMEDIFF(NOW(), NOW()) AS oldest_age_seconds": "TIMESTAMPDIFF",
			"SELECT repeat('1', 2000000)":                                     "over 1 MiB",
			"SELECT count(*) FROM jobs WHERE queue = ?":                       "queue is not set",
			"SELECT count(*) FROM absent":                                     "migrations",
			"SELECT count(*) FROM mysql.user":                                 "grant the account",
			"SELECT tidy()":                                                   "must only read",
			"SELECT id FROM jobs LIMIT 1 FOR UPDATE":                          "must only read",
			"SELECT 1; DROP TABLE jobs":                                       "one statement",
		} {
			sourcetest.ExpectError(t, s.open(t, connector, query, time.Minute), want)
			if queue, err := healthy.Read(t.Context()); err != nil || queue.Ready != 10 {
				t.Fatalf("after %q, got %d and %v", query, queue.Ready, err)
			}
		}
	})

	t.Run("the server ends a slow query, and the connection is kept", func(t *testing.T) {
		connector := new(Connector)
		connection := s.open(t, connector, "SELECT CONNECTION_ID()", time.Minute)
		before, err := connection.Read(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		const endless = "SELECT sum(a.id * j.id) FROM jobs a, jobs b, jobs c, jobs d, jobs e, jobs f, jobs g, jobs h, jobs i, jobs j"
		sourcetest.ExpectError(t, s.open(t, connector, endless, 50*time.Millisecond), "raise timeout")
		sourcetest.ExpectError(t, s.open(t, connector, "SELECT SLEEP(600)", 50*time.Millisecond), "raise timeout")
		s.lock(t)
		sourcetest.ExpectError(t, s.open(t, connector, "SELECT count(*) FROM jobs", 50*time.Millisecond), "raise timeout")
		sourcetest.Expect(t, connection, sourcetest.Case{Want: before})
	})

	t.Run("the server ends a wait behind a migration", func(t *testing.T) {
		transaction, migration := s.Session("app"), s.Session("app")
		if _, err := transaction.ExecContext(t.Context(), "BEGIN; SELECT * FROM jobs"); err != nil {
			t.Fatal(err)
		}
		var altering sync.WaitGroup
		altering.Go(func() { _, _ = migration.Exec("ALTER TABLE jobs ADD note text") })
		defer func() {
			_ = transaction.Close()
			altering.Wait()
			_ = migration.Close()
		}()
		sourcetest.Expect(t, testkit.Open(t, new(Connector).Open, Config{URL: s.URL("app"), Query: countWaiting}), sourcetest.Case{Want: scaler.Queue{Ready: 1}})
		sourcetest.ExpectError(t, s.open(t, new(Connector), "SELECT count(*) FROM jobs", 50*time.Millisecond), "raise timeout")
	})

	t.Run("new jobs are seen on a server that does not commit by itself", func(t *testing.T) {
		s.SQL(t, "app", "SET GLOBAL autocommit = 0")
		defer s.SQL(t, "app", "SET GLOBAL autocommit = 1")
		source := open(t, "SELECT count(*) FROM jobs")
		sourcetest.Expect(t, source, ten)
		s.SQL(t, "app", "INSERT INTO jobs (queue) VALUES ('other'); COMMIT")
		sourcetest.Expect(t, source, sourcetest.Case{Want: scaler.Queue{Ready: 11}})
	})

	t.Run("a connection that died while idle costs no poll", func(t *testing.T) {
		source := open(t, "SELECT CONNECTION_ID()")
		connection, err := source.Read(t.Context())
		if err == nil {
			s.SQL(t, "", fmt.Sprint("KILL ", connection.Ready))
			_, err = source.Read(t.Context())
		}
		if err != nil {
			t.Error(err)
		}
	})
}

// testHangingQueries also counts the server's threads, which outlive a connection that is merely closed.
func testHangingQueries(t *testing.T, s testServer) {
	s.lock(t)
	most := 0
	sourcetest.ExpectUnhindered(t, func() (sourcetest.Poll, func(int) sourcetest.Poll) {
		connector := new(Connector)
		healthy := s.open(t, connector, countWaiting, time.Minute)
		most = 0
		count := func(ctx context.Context) error {
			waiting, err := healthy.Read(ctx)
			most = max(most, int(waiting.Ready))
			return err
		}
		return count, func(i int) sourcetest.Poll {
			return sourcetest.PollOf(s.open(t, connector, fmt.Sprintf("SELECT count(*) + %d FROM jobs", i), time.Minute).Read)
		}
	})
	// A connection that has been ended takes a moment to go.
	if most == 0 || most > 3*fair.MaxConns {
		t.Errorf("%d statements hung at once", most)
	}
}
