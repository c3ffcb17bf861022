package mysql

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/sqlqueue"
	"github.com/qscaled/qscaled/internal/testkit/sqltest"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

const (
	password = sqltest.Password
	// endlessPacket is the header of a packet that is as long as any can be, and is to be continued.
	endlessPacket = "\xff\xff\xff\x01"
)

type testServer struct{ *testserver.MySQL }

func startServer(t testing.TB) testServer {
	s := testServer{testserver.StartMySQL(t)}
	s.SQL(t, "", "CREATE USER reader IDENTIFIED BY '"+password+"'")
	return s
}

func readerURL(addr, password, database string) string {
	return "mysql://reader:" + password + "@" + addr + "/" + database + "?ssl-mode=DISABLED"
}

func (s testServer) create(t testing.TB, name string) sqltest.Database {
	s.SQL(t, "", "CREATE DATABASE "+name)
	t.Cleanup(func() { s.SQL(t, "", "DROP DATABASE "+name) })
	return sqltest.Database{
		Addr: s.Addr, AdminURL: s.URL(name), Manual: "../../docs/sources/mysql.md", EndlessStart: endlessPacket,
		SQL:      func(t testing.TB, script string) string { return s.SQL(t, name, script) },
		RowsRead: s.rowsRead,
		Connect: func(addr, password string) func(sqlqueue.Settings) (scaler.Source, error) {
			connector := new(Connector)
			return func(s sqlqueue.Settings) (scaler.Source, error) {
				return connector.Open(Config{
					URL: readerURL(addr, password, name), Timeout: time.Minute,
					Layout: s.Layout, Queue: s.Queue, Table: s.Table, RetryAfter: s.RetryAfter, JobTimeout: s.JobTimeout, CountLimit: s.CountLimit,
				})
			}
		},
		KeyType: "bigint AUTO_INCREMENT PRIMARY KEY", TimeType: "datetime(6)", AnalyzeFormat: "ANALYZE TABLE %s",
	}
}

// rowsRead includes the rows of the temporary tables that hold a subquery's result.
func (s testServer) rowsRead(t testing.TB) (rows int) {
	for line := range strings.Lines(s.SQL(t, "", `SHOW GLOBAL STATUS LIKE 'Handler\_read\_%'`)) {
		count, _ := strconv.Atoi(strings.Fields(line)[1])
		rows += count
	}
	return rows
}

func TestSource(t *testing.T) {
	s := startServer(t)
	t.Run("laravel", func(t *testing.T) { sqltest.Laravel(t, s.create(t, "laravel")) })
	t.Run("solid_queue", func(t *testing.T) { sqltest.SolidQueue(t, s.create(t, "solid_queue")) })
	s.create(t, "app")
	t.Run("query", func(t *testing.T) { testOwnQuery(t, s) })
	t.Run("laravel changes its plan", func(t *testing.T) { testLaravelScan(t, s) })
	t.Run("logins", func(t *testing.T) { testLogins(t, s) })
	t.Run("queries that hang", func(t *testing.T) { testHangingQueries(t, s) })
}

func BenchmarkMillionInFrameworks(b *testing.B) {
	s := startServer(b)
	b.Run("laravel", func(b *testing.B) { sqltest.BenchmarkLaravel(b, s.create(b, "laravel")) })
	b.Run("solid_queue", func(b *testing.B) { sqltest.BenchmarkSolidQueue(b, s.create(b, "solid_queue")) })
}
