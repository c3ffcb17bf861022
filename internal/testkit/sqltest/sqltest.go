// Package sqltest tests the layouts that run on both PostgreSQL and MySQL, and helps to test the others.
package sqltest

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/sqlqueue"
	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/scaler"
)

// Password is that of the account "reader", which the caller creates with no grants.
const Password = "reader-password"

// A Database is an empty database on a running server, and the source that reads it.
type Database struct {
	// Addr is the server's, and AdminURL logs in with every grant.
	Addr, AdminURL string
	// Manual is the path of the source's page, whose grants the reader gets.
	Manual string
	// SQL runs a script with every grant.
	SQL func(t testing.TB, script string) string
	// Connect returns the Open method of a new Connector. It reads the database as the reader, at addr and without TLS.
	Connect func(addr, password string) func(sqlqueue.Settings) (scaler.Source, error)
	// EndlessStart is as in sourcetest.Fixture.
	EndlessStart string
	// RowsRead is the server's count of the rows and index entries that it has read. No source is open when it is called.
	RowsRead func(t testing.TB) int

	// KeyType is an integer that counts up by itself, and TimeType is what Rails stores a time in.
	KeyType, TimeType string
	// AnalyzeFormat updates the statistics of the table %s.
	AnalyzeFormat string
}

// Open opens a source until the test ends.
func (d Database) Open(t testing.TB, s sqlqueue.Settings) scaler.Source {
	t.Helper()
	return testkit.Open(t, d.Connect(d.Addr, Password), s)
}

// Grant gives the reader what the manual says that a layout needs, and no more.
func (d Database) Grant(t testing.TB, layout string) {
	t.Helper()
	manual, err := os.ReadFile(d.Manual)
	if err != nil {
		t.Fatal(err)
	}
	grants := regexp.MustCompile(`(?m)^-- ` + layout + `\b.*\n(GRANT .*\n)+`).Find(manual)
	if grants == nil {
		t.Fatalf("%s has no grants for %s", d.Manual, layout)
	}
	d.SQL(t, strings.NewReplacer("TO qscaled", "TO reader", "ON app.", "ON ").Replace(string(grants)))
}

// Contract runs the suite on the queue "idle", which is empty, and on "documents", which has 5 jobs ready, 2 running and 3 delayed.
func (d Database) Contract(t *testing.T, s sqlqueue.Settings, oldest sourcetest.Span, snapshot string) {
	sourcetest.Run(t, sourcetest.Fixture{
		Addr: d.Addr, EndlessStart: d.EndlessStart, Password: Password,
		Connect: func(addr, password string) sourcetest.Opener {
			open := d.Connect(addr, password)
			return func(queue string) (scaler.Source, error) {
				s.Queue = queue
				return open(s)
			}
		},
		Empty:   sourcetest.Case{Queue: "idle", Want: Counts(0, 0, 0)},
		Loaded:  sourcetest.Case{Queue: "documents", Want: Counts(5, 2, 3), Oldest: oldest},
		Missing: "typo", MissingLooksEmpty: true,
		// Each source's own query is tested beside pools that hang.
		SkipNeighbours: true,
		Snapshot:       func(t *testing.T) string { return d.SQL(t, snapshot) },
	})
}

// Counts is a layout's reading, but for the age of any ready job.
func Counts(ready, inFlight, delayed int64) scaler.Queue {
	queue := scaler.Queue{Ready: ready, InFlight: &inFlight, Prefetched: new(int64(0)), Delayed: &delayed}
	if ready == 0 {
		queue.OldestAgeSeconds = new(0.0)
	}
	return queue
}

// Time is SQL for a moment as Rails stores it.
func Time(moment time.Time) string {
	return "TIMESTAMP '" + moment.UTC().Format("2006-01-02 15:04:05.000000") + "'"
}

// numbers is SQL for a table whose column n counts from 0 to below 10^digits.
func numbers(digits int) string {
	const digit = "(SELECT 0 AS d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
	sum, tables := "d0.d", digit+" d0"
	for i := 1; i < digits; i++ {
		sum, tables = fmt.Sprintf("(%s) * 10 + d%d.d", sum, i), fmt.Sprintf("%s, %s d%d", tables, digit, i)
	}
	return fmt.Sprintf("(SELECT %s AS n FROM %s) numbers", sum, tables)
}
