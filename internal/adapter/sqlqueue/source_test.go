package sqlqueue

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
	"github.com/qscaled/qscaled/scaler"
)

// slowConn answers 1 after a while.
type slowConn struct {
	Conn
	takes *time.Duration
}

func (c slowConn) Query(context.Context, time.Duration, []Statement) ([]Row, error) {
	time.Sleep(*c.takes)
	return []Row{{{Name: "ready", Text: "1"}}}, nil
}

func (slowConn) IsIdle() bool { return true }

type plainQuery struct{ OwnQuery }

func (plainQuery) Advise(context.Context, Database, scaler.Queue) []string { return nil }

func TestQueryNearItsTimeoutIsWarnedOf(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		takes := time.Second
		driver := &Driver{Dialect: &Dialect{}, NewServer: func(Login) (Server, error) {
			return Server{Dial: func(context.Context) (Conn, error) { return slowConn{takes: &takes}, nil }}, nil
		}}
		source := new(Connector).Open(driver, Settings{}, plainQuery{})
		sourcetest.ExpectAdvice(t, source)
		takes = 2 * time.Second
		sourcetest.ExpectAdvice(t, source, "took 2s", "timeout (3s)")
	})
}
