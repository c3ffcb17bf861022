package postgres

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

// This table keeps the database's own time, far from UTC, in a zoneless column.
const ownTable = `
CREATE TABLE jobs (id serial, queue text, running boolean, run_at timestamp);
INSERT INTO jobs (queue, running, run_at)
	SELECT 'documents', n <= 2, ('%s'::timestamptz AT TIME ZONE 'Asia/Tokyo') + CASE WHEN n > 7 THEN interval '1 day' ELSE interval '0' END FROM generate_series(1, 10) n;
GRANT ALL ON jobs TO reader;
ALTER DATABASE postgres SET TimeZone = 'Asia/Tokyo';`

const ownCounts = `
SELECT count(*) FILTER (WHERE NOT running AND run_at <= now()) AS ready,
	count(*) FILTER (WHERE running) AS in_flight,
	count(*) FILTER (WHERE run_at > now()) AS delayed,
	extract(epoch FROM now() - min(run_at) FILTER (WHERE NOT running AND run_at <= now())) AS oldest_age_seconds
FROM jobs WHERE queue = $1 HAVING $1 IN ('idle', 'documents');`

func TestOwnQuery(t *testing.T) {
	s := startServer(t)
	s.SQL(t, "postgres", fmt.Sprintf(ownTable, s.oldest.Format(time.RFC3339)))
	open := func(t *testing.T, query string) scaler.Source { return s.open(t, "postgres", Config{Query: query}) }
	ten := sourcetest.Case{Want: scaler.Queue{Ready: 10}}

	t.Run("queries that hang", func(t *testing.T) { testHangingQueries(t, s) })
	t.Run("contract", func(t *testing.T) { s.contract(t, "postgres", "jobs", Config{Query: ownCounts}, false) })

	t.Run("the time zone is the session's", func(t *testing.T) {
		in := func(parameters string) scaler.Source {
			return testkit.Open(t, new(Connector).Open, Config{URL: "postgres://reader@" + s.Addr + "/postgres" + parameters, Password: password, Query: ownCounts, Queue: "documents"})
		}
		sourcetest.Expect(t, in("?timezone=UTC"), sourcetest.Case{Want: counts(0, 2, 10)})
		sourcetest.ExpectAdvice(t, in(""), "another answer in UTC", "?timezone=")
		sourcetest.ExpectAdvice(t, in("?timezone=Asia/Tokyo"))
		sourcetest.ExpectAdvice(t, open(t, "SELECT count(*) FROM jobs"))
	})

	t.Run("a row-level policy applies as it does in psql", func(t *testing.T) {
		s.SQL(t, "postgres", `CREATE TABLE tenants AS SELECT generate_series(1, 10) id; GRANT SELECT ON tenants TO reader;
			ALTER TABLE tenants ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON tenants USING (id <= 4)`)
		sourcetest.Expect(t, open(t, "SELECT count(*) FROM tenants"), sourcetest.Case{Want: scaler.Queue{Ready: 4}})
	})

	t.Run("rows are read as meant", func(t *testing.T) {
		sourcetest.Expect(t, open(t, "SELECT count(*) FROM jobs -- every job"), ten)
		sourcetest.Expect(t, open(t, "SELECT 10 AS ready, NULL AS oldest_age_seconds, NULL AS max_workers, false AS paused"), ten)
		sourcetest.Expect(t, open(t, "SELECT 1 AS ready, 5 AS in_flight, 3 AS prefetched, true AS in_flight_partial"),
			sourcetest.Case{Want: scaler.Queue{Ready: 1, InFlight: new(int64(5)), Prefetched: new(int64(3)), InFlightPartial: true}})
		sourcetest.Expect(t, open(t, "SELECT 1.5 AS ready, -0.2 AS oldest_age_seconds, 9 AS enqueued_total, 7::float AS completed_total, 4 AS max_workers, true AS paused"),
			sourcetest.Case{Want: scaler.Queue{
				Ready: 2, OldestAgeSeconds: new(0.0), EnqueuedTotal: new(int64(9)), CompletedTotal: new(int64(7)), MaxWorkers: new(4), Paused: true,
			}})
	})

	t.Run("a bad query is a named error and changes nothing", func(t *testing.T) {
		for query, want := range map[string]string{
			"SELECT 1 WHERE false":                                    "no row",
			"SELECT generate_series(1, 1000000000)":                   "several rows",
			"SELECT sum(id) FROM jobs WHERE false":                    "ready is NULL",
			"SELECT 1 AS ready, NULL AS in_flight":                    "in_flight is NULL",
			"SELECT 1 AS in_flight":                                   `no column named "ready"`,
			"SELECT":                                                  `no column named "ready"`,
			"SELECT 1 AS ready, 2 AS inflight":                        `did you mean "in_flight"`,
			"SELECT 1 AS ready, 2 AS ready":                           "two columns",
			"SELECT -1":                                               "ready is -1",
			"SELECT 'NaN'::float":                                     "ready is NaN",
			"SELECT 1 AS ready, now() - now() AS oldest_age_seconds":  "extract(epoch",
			"SELECT repeat('1', 2000000)":                             "body length",
			"SELECT count(*) FROM jobs WHERE queue = $1":              "value of queue",
			"SELECT count(*) FROM absent":                             `"absent" does not exist`,
			"SELECT count(*) FROM pg_authid":                          "grant the role",
			"DELETE FROM jobs RETURNING id":                           "must only read",
			"SELECT id FROM jobs LIMIT 1 FOR UPDATE":                  "must only read",
			"COMMIT; DELETE FROM jobs":                                "multiple commands",
			"SELECT set_config('transaction_read_only', 'off', true)": "read-write mode",
		} {
			sourcetest.ExpectError(t, open(t, query), want)
		}
		sourcetest.Expect(t, open(t, "SELECT count(*) FROM jobs"), ten)
	})

	t.Run("the server ends a slow query, and the connection is kept", func(t *testing.T) {
		connector := new(Connector)
		open := func(query string, timeout time.Duration) scaler.Source {
			return testkit.Open(t, connector.Open, Config{URL: s.URL("postgres"), Query: query, Timeout: timeout})
		}
		backend := open("SELECT pg_backend_pid()", time.Minute)
		before, err := backend.Read(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		sourcetest.ExpectError(t, open("SELECT 1 FROM pg_sleep(600)", 50*time.Millisecond), "statement timeout")
		sourcetest.Expect(t, backend, sourcetest.Case{Want: before})
	})

	t.Run("a connection that died while idle costs no poll", func(t *testing.T) {
		source := open(t, "SELECT count(*) FROM jobs")
		sourcetest.Expect(t, source, ten)
		s.SQL(t, "postgres", "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = 'qscaled'")
		if _, err := source.Read(t.Context()); err != nil {
			t.Error(err)
		}
	})

	t.Run("URLs as other tools write them", func(t *testing.T) { testOtherURLs(t, s) })
	t.Run("logins", func(t *testing.T) { testLogins(t, s) })
}

func testOtherURLs(t *testing.T, s server) {
	s.SQL(t, "postgres", "CREATE SCHEMA app; CREATE TABLE app.jobs AS SELECT 1; GRANT USAGE ON SCHEMA app TO reader; GRANT SELECT ON app.jobs TO reader")
	open := func(form string) scaler.Source {
		return testkit.Open(t, new(Connector).Open, Config{URL: strings.Replace(form, "DB", "reader@"+s.Addr+"/postgres", 1), Password: password, Query: "SELECT count(*) FROM jobs"})
	}
	for form, want := range map[string]int64{
		"postgresql+psycopg2://DB":                                            10,
		"postgresql+asyncpg://DB?prepared_statement_cache_size=0":             10,
		"postgresql://DB?pgbouncer=true&connection_limit=1&schema=public":     10,
		"postgresql://DB?schema=app":                                          1,
		"jdbc:postgresql://DB?currentSchema=app&prepareThreshold=0":           1,
		"postgres://DB?pool=5&encoding=unicode&keepalives=1&pool_max_conns=4": 10,
		"ecto://DB?pool_size=10":                                              10,
	} {
		if queue, err := open(form).Read(t.Context()); err != nil || queue.Ready != want {
			t.Errorf("%s: got %d and %v, want %d", form, queue.Ready, err, want)
		}
	}
	sourcetest.ExpectError(t, open("postgres://DB?sslaccept=strict"), `"sslaccept"`, "remove this parameter")
	sourcetest.ExpectError(t, open("postgres://DB?ssl=require"), `"ssl"`, "sslmode")

	// A login's error code can be the same as a query's, but the query's hint would mislead.
	s.SQL(t, "postgres", "CREATE DATABASE closed; REVOKE CONNECT ON DATABASE closed FROM PUBLIC")
	if _, err := s.open(t, "closed", Config{Query: "SELECT 1"}).Read(t.Context()); err == nil || strings.Contains(err.Error(), "SELECT on the table") {
		t.Errorf("got %v, want the refusal of a login", err)
	}
}

func testLogins(t *testing.T, s server) {
	one := sourcetest.Case{Want: scaler.Queue{Ready: 1}}
	open := func(cfg Config) scaler.Source {
		cfg.Query = "SELECT 1"
		return testkit.Open(t, new(Connector).Open, cfg)
	}
	s.SQL(t, "postgres", "CREATE ROLE certified LOGIN PASSWORD '"+password+"';")
	certified := "postgresql://certified@" + s.Addr + "/postgres"
	sourcetest.Expect(t, open(Config{URL: certified, Password: password, TLS: s.Certificates.Client()}), one)
	sourcetest.ExpectError(t, open(Config{URL: certified, Password: password}), "log in")
	// The reader may log in without TLS, which a failed check must not fall back to.
	reader := "postgres://reader@" + s.Addr + "/postgres"
	sourcetest.ExpectError(t, open(Config{URL: reader, Password: password, TLS: connect.TLS{CAFile: testserver.NewCertificates(t).CAFile}}), "unknown authority")

	_, port, _ := strings.Cut(s.Addr, ":")
	sourcetest.Expect(t, open(Config{URL: "postgres://reader@/postgres?host=" + s.SocketDir + "&port=" + port, Password: password}), one)
	sourcetest.Expect(t, open(Config{URL: "postgres://reader@127.0.0.1:" + testserver.Port(t) + "," + s.Addr + "/postgres", Password: password}), one)

	dir := t.TempDir()
	rotating := open(Config{URL: reader, PasswordFile: dir + "/password"})
	sourcetest.ExpectError(t, rotating, "no such file")
	testserver.WriteFile(t, dir, "password", "expired")
	sourcetest.ExpectError(t, rotating, "password authentication failed")
	testserver.WriteFile(t, dir, "password", password)
	sourcetest.Expect(t, rotating, one)
}

func TestUnusableURLKeepsItsPassword(t *testing.T) {
	for _, url := range []string{"postgres://u:" + password + "@127.0.0.1:1/db?sslmode=always", "postgres://127.0.0.1:1/db?sslmode=always&password=" + password} {
		_, err := testkit.Open(t, new(Connector).Open, Config{URL: url, Query: "SELECT 1"}).Read(t.Context())
		if err == nil || !strings.Contains(err.Error(), "sslmode is invalid") || strings.Contains(err.Error(), password) {
			t.Errorf("got %v, want the mistake without the password", err)
		}
	}
}

func TestValidate(t *testing.T) {
	const url = "postgres://db/jobs"
	sourcetest.ExpectProblems(t, Config{}.Validate(), "url", "layout")
	sourcetest.ExpectProblems(t, Config{URL: "host=db", Layout: "pgboss", CountLimit: -1, Timeout: -1}.Validate(), "url", "layout", "queue", "count_limit", "timeout")
	sourcetest.ExpectProblems(t, Config{URL: "postgres://u:12#ab@host/app", Query: "SELECT 1", JobTimeout: 1}.Validate(), "url", "job_timeout")
	sourcetest.ExpectProblems(t, Config{URL: url, Layout: layoutRiver, Query: "SELECT 1"}.Validate(), "query")
	sourcetest.ExpectProblems(t, Config{URL: url, Query: "SELECT 1", Queue: "q", Schema: "s", CountLimit: 1}.Validate(), "queue", "schema", "count_limit")
}
