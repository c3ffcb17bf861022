package postgres

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/internal/testkit/sqltest"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

const (
	password   = sqltest.Password
	endlessRow = "D\x7f\x00\x00\x00"
)

// A library is a real job library, and a program in testdata that fills a database through it.
// Each leaves the queue "documents" with 5 jobs due, 2 running, 3 in the future, and some that must not count.
type library struct {
	database, layout string
	program          []string
	// grants are the permissions that docs/sources/postgres.md gives.
	grants string
	table  string
	// flood adds a million jobs like those due.
	flood string
	// abandon makes the running jobs look as they do once the library would give up on their workers.
	abandon string
	// startedAt is the column that says when a job was taken.
	startedAt string
}

const (
	pgBossGrants  = "GRANT USAGE ON SCHEMA pgboss TO reader; GRANT SELECT ON pgboss.job, pgboss.queue, pgboss.schedule TO reader;"
	pgBossAbandon = "UPDATE pgboss.job SET started_on = now() - interval '16 minutes' WHERE state = 'active'"
	pgBossFlood   = "INSERT INTO pgboss.job (name, policy) SELECT 'documents', 'standard' FROM generate_series(1, 1000000);"
)

var (
	riverLibrary = library{
		"river", layoutRiver, []string{"river-jobs"},
		"GRANT SELECT ON river_job, river_queue TO reader;", "river_job",
		"INSERT INTO river_job (queue, kind, args, max_attempts) SELECT 'documents', 'convert', '{}', 25 FROM generate_series(1, 1000000);",
		"UPDATE river_queue SET updated_at = now() - interval '30 minutes'", "attempted_at",
	}
	pgBoss10Library = library{"pg_boss_10", layoutPgBoss, []string{"pg-boss.js", "10"}, pgBossGrants, "pgboss.job", pgBossFlood, pgBossAbandon, "started_on"}
	pgBoss12Library = library{"pg_boss_12", layoutPgBoss, []string{"pg-boss.js", "12"}, pgBossGrants, "pgboss.job", pgBossFlood, pgBossAbandon, "started_on"}
	graphileLibrary = library{
		"graphile", layoutGraphile, []string{"graphile.js"},
		"GRANT USAGE ON SCHEMA graphile_worker TO reader; GRANT SELECT ON graphile_worker.jobs TO reader;", "graphile_worker._private_jobs",
		`INSERT INTO graphile_worker._private_jobs (task_id)
			SELECT id FROM graphile_worker._private_tasks, generate_series(1, 1000000) WHERE identifier = 'documents';`,
		"UPDATE graphile_worker._private_jobs SET locked_at = now() - interval '5 hours' WHERE locked_at IS NOT NULL", "locked_at",
	}
	libraries = []library{riverLibrary, pgBoss10Library, pgBoss12Library, graphileLibrary}
)

type server struct {
	*testserver.Postgres
	// oldest is when the oldest job of each library fell due.
	oldest time.Time
}

func startServer(t testing.TB) server {
	s := server{testserver.StartPostgres(t), time.Now().Add(-time.Hour).Truncate(time.Second)}
	s.SQL(t, "postgres", "CREATE ROLE reader LOGIN PASSWORD '"+password+"';")
	return s
}

func (s server) fill(t testing.TB, l library) {
	t.Helper()
	command := []string{testserver.Find(t, "postgres-jobs/"+l.program[0]), s.URL(l.database), s.oldest.Format(time.RFC3339)}
	if filepath.Ext(command[0]) == ".js" {
		command = append([]string{testserver.Find(t, "node")}, command...)
	}
	s.SQL(t, "postgres", "CREATE DATABASE "+l.database)
	writer := exec.CommandContext(t.Context(), command[0], append(command[1:], l.program[1:]...)...)
	if output, err := writer.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
	s.SQL(t, l.database, l.grants)
}

// open reads a database as the reader.
func (s server) open(t testing.TB, database string, cfg Config) scaler.Source {
	t.Helper()
	cfg.URL, cfg.Password, cfg.Timeout = "postgres://reader@"+s.Addr+"/"+database, password, cmp.Or(cfg.Timeout, time.Minute)
	return testkit.Open(t, new(Connector).Open, cfg)
}

// contract runs the suite on the queues "idle" and "documents".
func (s server) contract(t *testing.T, database, table string, cfg Config, missingLooksEmpty bool) {
	sourcetest.Run(t, sourcetest.Fixture{
		Addr:         s.Addr,
		EndlessStart: endlessRow,
		Password:     password,
		Connect: func(addr, password string) sourcetest.Opener {
			connector := new(Connector)
			return func(queue string) (scaler.Source, error) {
				cfg.URL, cfg.Queue, cfg.Timeout = "postgres://reader:"+password+"@"+addr+"/"+database+"?sslmode=disable", queue, time.Minute
				return connector.Open(cfg)
			}
		},
		Empty:             sourcetest.Case{Queue: "idle", Want: countsOf(cfg.Layout, 0, 0, 0)},
		Loaded:            sourcetest.Case{Queue: "documents", Want: countsOf(cfg.Layout, 5, 2, 3), Oldest: sourcetest.At(s.oldest)},
		Missing:           "typo",
		MissingLooksEmpty: missingLooksEmpty,
		// testHangingQueries has the server itself hang.
		SkipNeighbours: true,
		// xmax would show a row lock.
		Snapshot: func(t *testing.T) string {
			return s.SQL(t, database, "SELECT xmin, xmax, * FROM "+table+" ORDER BY id")
		},
	})
}

// rowsRead is the server's count of the rows and index entries that it has read.
func (s server) rowsRead(t testing.TB, database string) int {
	testserver.Eventually(t, func() error {
		// A backend hands in its statistics as it exits.
		if others := s.SQL(t, database, "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"); others != "" {
			return fmt.Errorf("backends %s are still connected", others)
		}
		return nil
	})
	rows, _ := strconv.Atoi(s.SQL(t, database,
		"SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables) + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes)"))
	return rows
}

// counts is a reading, but for the age of any ready job.
func counts(ready, inFlight, delayed int64) scaler.Queue {
	queue := scaler.Queue{Ready: ready, InFlight: &inFlight, Delayed: &delayed}
	if ready == 0 {
		queue.OldestAgeSeconds = new(0.0)
	}
	return queue
}

// countsOf is counts as the layout gives them.
func countsOf(layout string, ready, inFlight, delayed int64) scaler.Queue {
	queue := counts(ready, inFlight, delayed)
	if layout == layoutRiver {
		queue.Prefetched = new(int64(0))
	}
	return queue
}
