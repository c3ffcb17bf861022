package sourcetest

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/qscaled/qscaled/internal/testkit/faultproxy"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

// brief is the deadline of a call that is bound to fail, and may retry until then.
const brief = 50 * time.Millisecond

func survivesDownAtOpen(t *testing.T, f Fixture) {
	f.Proxy.Set(faultproxy.Refused)
	source := f.open(t, f.Loaded.Queue)
	_ = f.mustFail(t, source, brief)
	f.expectRecovery(t, source)
}

func endsAtDeadline(t *testing.T, f Fixture) {
	source := f.open(t, f.Loaded.Queue)
	Expect(t, source, f.Loaded)
	// One late return could be the machine's doing; a client's own timeout is late every time.
	const tries, lateness = 3, time.Second
	var took time.Duration
	for range tries {
		f.Proxy.Set(faultproxy.Hanging)
		began := time.Now()
		// The first read hangs on a connection that worked, the second on a new one.
		_ = f.mustFail(t, source, brief)
		_ = f.mustFail(t, source, brief)
		took = time.Since(began)
		f.expectRecovery(t, source)
		if took < 2*brief+lateness {
			return
		}
	}
	t.Errorf("two reads with a deadline of %s took %s", brief, took)
}

func rejectsBadReplies(t *testing.T, f Fixture) {
	source := f.open(t, f.Loaded.Queue)
	for _, fault := range []faultproxy.Fault{faultproxy.TooManyRequests, faultproxy.ServerError, faultproxy.Garbage} {
		f.expectRecovery(t, source)
		f.Proxy.Set(fault)
		t.Logf("%s: %v", fault, f.mustFail(t, source, 4*brief))
	}

	f.expectRecovery(t, source)
	f.Proxy.Set(faultproxy.Endless)
	began := time.Now()
	t.Logf("%s: %v", faultproxy.Endless, f.mustFail(t, source, patience))
	if time.Since(began) >= patience {
		t.Error("an endless reply was read until the deadline, not up to a size limit")
	}
	f.expectRecovery(t, source)
}

func leaksNothing(t *testing.T, f Fixture) {
	others := goleak.IgnoreCurrent()
	source := f.open(t, f.Loaded.Queue)
	Expect(t, source, f.Loaded)
	healthy := runtime.NumGoroutine()

	for _, spell := range []struct {
		fault faultproxy.Fault
		polls int
	}{{faultproxy.Garbage, 300}, {faultproxy.ServerError, 200}, {faultproxy.Refused, 400}, {faultproxy.Hanging, 100}} {
		f.Proxy.Set(spell.fault)
		for range spell.polls {
			_ = f.mustFail(t, source, 2*time.Millisecond)
		}
		f.expectConnections(t, maxConnections)
	}
	f.expectRecovery(t, source)

	// Each connection takes a few goroutines in the client, the proxy and a server in this process.
	const allowance = 6 * maxConnections
	testserver.Eventually(t, func() error {
		if now := runtime.NumGoroutine(); now > healthy+allowance {
			return fmt.Errorf("%d goroutines, up from %d", now, healthy)
		}
		return nil
	})
	mustClose(t, source)
	f.expectConnections(t, 0)
	// Having refused, the proxy listens from a new goroutine. Refusing again ends that one.
	f.Proxy.Set(faultproxy.Refused)
	testserver.Eventually(t, func() error { return goleak.Find(others) })
}

// expectRecovery lifts the fault and polls as the daemon does, giving up on a connection that stays silent.
func (f Fixture) expectRecovery(t *testing.T, source scaler.Source) {
	t.Helper()
	f.Proxy.Set(faultproxy.None)
	timeout := brief
	testserver.Eventually(t, func() error {
		timeout = min(2*timeout, 4*time.Second)
		_, err := readWithin(t, source, timeout)
		return err
	})
	Expect(t, source, f.Loaded)
}
