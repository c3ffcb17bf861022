package postgres

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/fair"
	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
)

// testHangingQueries also counts the server's processes, which outlive a connection that is merely closed.
func testHangingQueries(t *testing.T, s server) {
	most := 0
	sourcetest.ExpectUnhindered(t, func() (sourcetest.Poll, func(int) sourcetest.Poll) {
		connector := new(Connector)
		config := func(query string) Config { return Config{URL: s.URL("postgres"), Query: query, Timeout: time.Minute} }
		healthy := testkit.Open(t, connector.Open, config("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
		count := func(ctx context.Context) error {
			sleeping, err := healthy.Read(ctx)
			most = max(most, int(sleeping.Ready))
			return err
		}
		most = 0
		return count, func(i int) sourcetest.Poll {
			return sourcetest.PollOf(testkit.Open(t, connector.Open, config(fmt.Sprintf("SELECT %d FROM pg_sleep(60)", i))).Read)
		}
	})
	// A statement that has been cancelled takes a moment to end.
	if most == 0 || most > 3*fair.MaxConns {
		t.Errorf("%d statements hung at once", most)
	}
}
