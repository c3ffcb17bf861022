package postgres

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/preflight"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/scaler"
)

func TestLayouts(t *testing.T) {
	s := startServer(t)
	since := sourcetest.Span{From: time.Now(), To: time.Now().Add(time.Hour)}
	for _, l := range libraries {
		t.Run(l.database, func(t *testing.T) {
			s.fill(t, l)
			open := func(t *testing.T, cfg Config) scaler.Source {
				cfg.Layout = l.layout
				return s.open(t, l.database, cfg)
			}
			s.contract(t, l.database, l.table, Config{Layout: l.layout}, l.layout != layoutPgBoss)
			t.Run("no advice", func(t *testing.T) { sourcetest.ExpectAdvice(t, open(t, Config{Queue: "documents"})) })

			t.Run("names are not SQL", func(t *testing.T) {
				if queue, _ := open(t, Config{Queue: "x' OR 'a' = 'a"}).Read(t.Context()); queue.Ready != 0 {
					t.Errorf("a quote in the queue's name matched %d jobs", queue.Ready)
				}
				sourcetest.ExpectError(t, open(t, Config{Queue: "documents", Schema: `no"such`}), `no"such`, "migrations")
			})

			if l.database == riverLibrary.database || l.database == pgBoss12Library.database {
				t.Run("paused", func(t *testing.T) {
					want := countsOf(l.layout, 0, 0, 0)
					want.Paused = true
					sourcetest.Expect(t, open(t, Config{Queue: "paused"}), sourcetest.Case{Want: want})
				})
			}
			if l.layout == layoutGraphile {
				testGraphile(t, s, since)
			} else {
				t.Run("counting stops at the limit", func(t *testing.T) {
					source := open(t, Config{Queue: "documents", CountLimit: 2})
					sourcetest.Expect(t, source, sourcetest.Case{Want: countsOf(l.layout, 2, 2, 2), Oldest: sourcetest.At(s.oldest)})
					sourcetest.ExpectAdvice(t, source, "count_limit")
				})
			}
			t.Run("periodic jobs are seen", func(t *testing.T) {
				advice := open(t, Config{Queue: "periodic"}).(preflight.Source).AdviseOnZero(t.Context())
				if len(advice) != 1 || !strings.Contains(advice[0], "min = 1") {
					t.Errorf("got advice %q", advice)
				}
				if l.layout == layoutGraphile {
					// Its crontab does not say which task each line is for.
					s.SQL(t, l.database, "TRUNCATE graphile_worker._private_known_crontabs")
				}
				if advice := open(t, Config{Queue: "documents"}).(preflight.Source).AdviseOnZero(t.Context()); advice != nil {
					t.Errorf("with no schedule, got advice %q", advice)
				}
			})
			if l.layout == layoutPgBoss {
				t.Run("a singleton queue feeds one worker for each key", func(t *testing.T) {
					want := counts(6, 0, 0)
					want.MaxWorkers = new(2)
					sourcetest.Expect(t, open(t, Config{Queue: "singleton"}), sourcetest.Case{Want: want, Oldest: since})
				})
			}
			t.Run("jobs that lost their workers count as one", func(t *testing.T) { testAbandoned(t, s, l) })
			t.Run("a long queue is not read through", func(t *testing.T) { testRowsRead(t, s, l) })
			if l.layout == layoutRiver {
				t.Run("an overdue River job is ready in any waiting state", func(t *testing.T) {
					for _, state := range []string{"scheduled", "retryable"} {
						s.SQL(t, "river", "UPDATE river_job SET state = '"+state+"' WHERE queue = 'other'")
						sourcetest.Expect(t, s.open(t, "river", Config{Layout: layoutRiver, Queue: "other", Schema: "public"}), sourcetest.Case{Want: countsOf(layoutRiver, 7, 0, 0), Oldest: since})
					}
				})
			}
		})
	}
}

func testAbandoned(t *testing.T, s server, l library) {
	expect := func(inFlight int64, jobTimeout time.Duration) {
		t.Helper()
		queue, err := s.open(t, l.database, Config{Layout: l.layout, Queue: "documents", JobTimeout: jobTimeout}).Read(t.Context())
		if err != nil || *queue.InFlight != inFlight {
			t.Fatalf("with job_timeout %s, got %+v and %v, want %d in flight", jobTimeout, queue, err, inFlight)
		}
	}
	s.SQL(t, l.database, fmt.Sprintf("UPDATE %s SET %s = now() - interval '10 minutes' WHERE %[2]s IS NOT NULL", l.table, l.startedAt))
	expect(2, 0)
	expect(2, time.Hour)
	expect(1, 5*time.Minute)

	if l.database == pgBoss12Library.database {
		s.SQL(t, l.database, "UPDATE pgboss.job SET heartbeat_seconds = 60, heartbeat_on = now() - interval '2 minutes' WHERE state = 'active'")
		expect(1, 0)
		s.SQL(t, l.database, "UPDATE pgboss.job SET heartbeat_on = now(), heartbeat_seconds = 3600 WHERE state = 'active'")
		expect(2, 0)
	}
	s.SQL(t, l.database, l.abandon)
	expect(1, 0)
}

func testGraphile(t *testing.T, s server, since sourcetest.Span) {
	t.Run("a named queue feeds one worker", func(t *testing.T) {
		want := counts(7, 0, 0)
		want.MaxWorkers = new(3)
		sourcetest.Expect(t, s.open(t, "graphile", Config{Layout: layoutGraphile, Queue: "serial"}), sourcetest.Case{Want: want, Oldest: since})
	})
	t.Run("every task", func(t *testing.T) {
		want := counts(12, 2, 3)
		want.MaxWorkers = new(10)
		sourcetest.Expect(t, s.open(t, "graphile", Config{Layout: layoutGraphile, Queue: "*"}), sourcetest.Case{Want: want, Oldest: sourcetest.At(s.oldest)})
	})
	t.Run("counting stops at the limit until the queue is short again", func(t *testing.T) {
		source := s.open(t, "graphile", Config{Layout: layoutGraphile, Queue: "burst", CountLimit: 3})
		for range 2 {
			sourcetest.Expect(t, source, sourcetest.Case{Want: counts(0, 0, 0)})
			s.SQL(t, "graphile", "SELECT graphile_worker.add_job('burst') FROM generate_series(1, 5)")
			sourcetest.Expect(t, source, sourcetest.Case{Want: scaler.Queue{Ready: 3, OldestAgeEstimated: true}, Oldest: since})
			sourcetest.ExpectAdvice(t, source, "count_limit")
			s.SQL(t, "graphile", "SELECT graphile_worker.complete_jobs(array_agg(id)) FROM graphile_worker.jobs WHERE task_identifier = 'burst'")
		}
	})
	t.Run("a query under row-level security is warned of", func(t *testing.T) {
		s.SQL(t, "graphile", "GRANT SELECT ON graphile_worker._private_jobs TO reader")
		sourcetest.ExpectAdvice(t, s.open(t, "graphile", Config{Query: "SELECT count(*) FROM graphile_worker._private_jobs"}), "Row-level security", "view")
	})
}

// testRowsRead has the server count the rows that a poll reads, before and after the planner learns of a burst.
func testRowsRead(t *testing.T, s server, l library) {
	const waiting, limit = 10_000, 100
	// pg-boss 10 indexes no active job, so counting them takes one pass.
	most := 3 * limit
	if l.database == pgBoss10Library.database {
		most += waiting
	}
	for _, change := range []string{"ANALYZE;" + strings.Replace(l.flood, "1000000", strconv.Itoa(waiting), 1), "ANALYZE"} {
		s.SQL(t, l.database, change)
		before := s.rowsRead(t, l.database)
		source := s.open(t, l.database, Config{Layout: l.layout, Queue: "documents", CountLimit: limit})
		queue, err := source.Read(t.Context())
		_ = source.Close()
		if read := s.rowsRead(t, l.database) - before; err != nil || queue.Ready != limit || read < limit || read > most {
			t.Errorf("read %d rows, want %d to %d, and got %d ready and error %v", read, limit, most, queue.Ready, err)
		}
	}
}

func BenchmarkMillionWaiting(b *testing.B) {
	s := startServer(b)
	for _, l := range libraries {
		b.Run(l.database, func(b *testing.B) {
			s.fill(b, l)
			source := s.open(b, l.database, Config{Layout: l.layout, Queue: "documents"})
			// A burst arrives before the planner has heard of it.
			s.SQL(b, l.database, "ANALYZE;"+l.flood)
			b.Run("burst", func(b *testing.B) { sourcetest.Benchmark(b, source) })
			s.SQL(b, l.database, "VACUUM ANALYZE;")
			b.Run("vacuumed", func(b *testing.B) { sourcetest.Benchmark(b, source) })
			s.SQL(b, "postgres", "DROP DATABASE "+l.database+" WITH (FORCE)")
		})
	}
}
