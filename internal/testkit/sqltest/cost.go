package sqltest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/adapter/sqlqueue"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
)

// A Flood adds many waiting jobs with SQL.
type Flood struct {
	Layout string
	Tables []string
	// Script adds a job to the queue {queue} for each row of {numbers}.
	Script string
}

func (d Database) flood(t testing.TB, f Flood, queue string, digits int) {
	d.SQL(t, strings.NewReplacer("{queue}", "'"+queue+"'", "{numbers}", numbers(digits)).Replace(f.Script))
}

func (d Database) analyze(t testing.TB, f Flood) {
	for _, table := range f.Tables {
		d.SQL(t, fmt.Sprintf(d.AnalyzeFormat, table))
	}
}

// ExpectBoundedCost has the server count the rows that a poll reads, with count_limit at 100, of 10,000 jobs that
// lie behind as many of another queue's. It does so before and after the planner learns of them. MySQL adds some 500 of its own.
func (d Database) ExpectBoundedCost(t *testing.T, f Flood, most int) {
	const digits, limit = 4, 100
	expect := func(when, name string) {
		before := d.RowsRead(t)
		source := d.Open(t, sqlqueue.Settings{Layout: f.Layout, Queue: name, CountLimit: limit})
		queue, err := source.Read(t.Context())
		_ = source.Close()
		if read := d.RowsRead(t) - before; err != nil || queue.Ready != limit || read < limit || read > most {
			t.Errorf("%s %s: read %d rows, want %d to %d, and got %d ready and error %v", name, when, read, limit, most, queue.Ready, err)
		}
	}
	d.analyze(t, f)
	d.flood(t, f, "ahead", digits)
	d.flood(t, f, "burst", digits)
	for _, when := range []string{"after a burst", "after ANALYZE"} {
		expect(when, "burst")
		if f.Layout != sqlqueue.Laravel {
			expect(when, "*")
		}
		d.analyze(t, f)
	}
}

// Benchmark measures a poll of a million waiting jobs, before and after the planner learns of them.
func (d Database) Benchmark(b *testing.B, f Flood) {
	source := d.Open(b, sqlqueue.Settings{Layout: f.Layout, Queue: "burst"})
	d.analyze(b, f)
	d.flood(b, f, "burst", 6)
	b.Run("burst", func(b *testing.B) { sourcetest.Benchmark(b, source) })
	d.analyze(b, f)
	b.Run("analyzed", func(b *testing.B) { sourcetest.Benchmark(b, source) })
}
