package mysql

import (
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit"
)

// Ten jobs of the queue are delayed and the next two are due, behind 10,000 of another queue's.
const delayedJobs = `
CREATE TABLE jobs (id serial PRIMARY KEY, queue varchar(255), reserved_at int unsigned, available_at int unsigned, INDEX (queue));
CREATE TABLE ten AS WITH RECURSIVE numbers (n) AS (SELECT 1 UNION SELECT n + 1 FROM numbers WHERE n < 10) SELECT n FROM numbers;
INSERT INTO jobs (queue, available_at) SELECT 'other', 1 FROM ten a, ten b, ten c, ten d;
INSERT INTO jobs (queue, available_at) SELECT 'mail', UNIX_TIMESTAMP() + 3600 FROM ten;
INSERT INTO jobs (queue, available_at) VALUES ('mail', 1), ('mail', 1)`

// testLaravelScan has a lock stand in for the million delayed jobs that would use up the time limit.
func testLaravelScan(t *testing.T, s testServer) {
	s.create(t, "delays").SQL(t, delayedJobs)
	source := testkit.Open(t, new(Connector).Open, Config{
		URL: s.URL("delays"), Layout: "laravel", Queue: "mail", CountLimit: 5, Timeout: time.Second,
	})
	expect := func(delayed int64, scans bool) {
		t.Helper()
		before := s.rowsRead(t)
		queue, err := source.Read(t.Context())
		if read := s.rowsRead(t) - before; err != nil || queue.Ready != 2 || *queue.Delayed != delayed || read > 10_000 != scans {
			t.Fatalf("read %d rows, and got %+v and error %v", read, queue, err)
		}
	}
	expect(5, false)

	session := s.Session("delays")
	if _, err := session.ExecContext(t.Context(), "LOCK TABLES jobs WRITE"); err != nil {
		t.Fatal(err)
	}
	_, err := source.Read(t.Context())
	_ = session.Close()
	if err == nil || !strings.Contains(err.Error(), "add an index on (queue, reserved_at, available_at)") {
		t.Fatalf("got %v, want the index named", err)
	}
	expect(5, true)
	s.SQL(t, "delays", "DELETE FROM jobs WHERE available_at > 1")
	expect(0, true)
	expect(0, false)
}
