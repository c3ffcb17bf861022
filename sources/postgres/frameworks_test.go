package postgres

import (
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/sqlqueue"
	"github.com/qscaled/qscaled/internal/testkit/sqltest"
	"github.com/qscaled/qscaled/scaler"
)

// create makes a database whose time zone is far from the UTC that Rails stores.
func (s server) create(t testing.TB, name string) sqltest.Database {
	s.SQL(t, "postgres", "CREATE DATABASE "+name+"; ALTER DATABASE "+name+" SET TimeZone = 'Asia/Tokyo'")
	t.Cleanup(func() { s.SQL(t, "postgres", "DROP DATABASE "+name+" WITH (FORCE)") })
	return sqltest.Database{
		Addr: s.Addr, AdminURL: s.URL(name), Manual: "../../docs/sources/postgres.md", EndlessStart: endlessRow,
		SQL:      func(t testing.TB, script string) string { return s.SQL(t, name, script) },
		RowsRead: func(t testing.TB) int { return s.rowsRead(t, name) },
		Connect: func(addr, password string) func(sqlqueue.Settings) (scaler.Source, error) {
			connector := new(Connector)
			return func(settings sqlqueue.Settings) (scaler.Source, error) {
				settings.URL, settings.Timeout = "postgres://reader:"+password+"@"+addr+"/"+name+"?sslmode=disable", time.Minute
				return connector.Open(Config(settings))
			}
		},
		KeyType: "bigserial PRIMARY KEY", TimeType: "timestamp(6)", AnalyzeFormat: "VACUUM ANALYZE %s",
	}
}

func TestFrameworks(t *testing.T) {
	s := startServer(t)
	t.Run("laravel", func(t *testing.T) { sqltest.Laravel(t, s.create(t, "laravel")) })
	t.Run("solid_queue", func(t *testing.T) { sqltest.SolidQueue(t, s.create(t, "solid_queue")) })
	t.Run("good_job", func(t *testing.T) { testGoodJob(t, s.create(t, "good_job")) })
}

func BenchmarkMillionInFrameworks(b *testing.B) {
	s := startServer(b)
	b.Run("laravel", func(b *testing.B) { sqltest.BenchmarkLaravel(b, s.create(b, "laravel")) })
	b.Run("solid_queue", func(b *testing.B) { sqltest.BenchmarkSolidQueue(b, s.create(b, "solid_queue")) })
	b.Run("good_job", func(b *testing.B) {
		d := s.create(b, "good_job")
		installGoodJob(b, d, time.Now())
		d.Benchmark(b, goodJobFlood)
	})
}
