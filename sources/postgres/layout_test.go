package postgres

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/sourcetest"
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
			sourcetest.ExpectAdvice(t, open(t, Config{Queue: "documents"}))

			t.Run("names are not SQL", func(t *testing.T) {
				if queue, _ := open(t, Config{Queue: "x' OR 'a' = 'a"}).Read(t.Context()); queue.Ready != 0 {
					t.Errorf("a quote in the queue's name matched %d jobs", queue.Ready)
				}
				sourcetest.ExpectError(t, open(t, Config{Queue: "documents", Schema: `no"such`}), `no"such`, "migrations")
			})

			if l.database == riverLibrary.database || l.database == pgBoss12Library.database {
				t.Run("paused", func(t *testing.T) {
					want := counts(0, 0, 0)
					want.Paused = true
					sourcetest.Expect(t, open(t, Config{Queue: "paused"}), sourcetest.Case{Want: want})
				})
			}
			if l.layout == layoutGraphile {
				testGraphile(t, s, since)
				return
			}
			t.Run("counting stops at the limit", func(t *testing.T) {
				source := open(t, Config{Queue: "documents", CountLimit: 2})
				sourcetest.Expect(t, source, sourcetest.Case{Want: counts(2, 2, 2), Oldest: sourcetest.At(s.oldest)})
				sourcetest.ExpectAdvice(t, source, "count_limit")
			})
			if l.database != pgBoss10Library.database {
				t.Run("a long queue is not read through", func(t *testing.T) { testRowsRead(t, s, l) })
			}
		})
	}

	t.Run("an overdue River job is ready in any waiting state", func(t *testing.T) {
		for _, state := range []string{"scheduled", "retryable"} {
			s.SQL(t, "river", "UPDATE river_job SET state = '"+state+"' WHERE queue = 'other'")
			sourcetest.Expect(t, s.open(t, "river", Config{Layout: layoutRiver, Queue: "other", Schema: "public"}), sourcetest.Case{Want: counts(7, 0, 0), Oldest: since})
		}
	})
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
	t.Run("row-level security is not zero", func(t *testing.T) {
		s.SQL(t, "graphile", "GRANT SELECT ON graphile_worker._private_jobs TO reader")
		sourcetest.ExpectError(t, s.open(t, "graphile", Config{Query: "SELECT count(*) FROM graphile_worker._private_jobs"}), "row-level security", "view")
	})
}

var planRows = regexp.MustCompile(`actual rows=(\d+) loops=(\d+)|Rows Removed by [\w ]+: (\d+)`)

// testRowsRead requires that no step of the plan handles much more than count_limit rows.
func testRowsRead(t *testing.T, s server, l library) {
	const waiting, limit = 20_000, 100
	s.SQL(t, l.database, strings.Replace(l.flood, "1000000", strconv.Itoa(waiting), 1)+"ANALYZE;")
	template, jobs := riverCounts, jobTables{countLimit: limit}
	if l.layout == layoutPgBoss {
		template, jobs = pgBossBlockingCounts, jobs.in("pgboss")
	}
	plan := s.SQL(t, l.database, fmt.Sprintf("PREPARE poll(text) AS %s; EXPLAIN (ANALYZE, TIMING OFF) EXECUTE poll('documents');", jobs.statement(template).sql))
	most := 0
	for _, step := range planRows.FindAllStringSubmatch(plan, -1) {
		rows, _ := strconv.Atoi(step[1])
		loops, _ := strconv.Atoi(step[2])
		removed, _ := strconv.Atoi(step[3])
		most = max(most, rows*loops, removed)
	}
	if most < limit || most > 2*limit {
		t.Errorf("the busiest step handled %d rows, want about %d:\n%s", most, limit, plan)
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
