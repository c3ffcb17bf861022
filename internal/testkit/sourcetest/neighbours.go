package sourcetest

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

// HangingPools is how many neighbours a healthy pool must put up with.
const HangingPools = 200

// The daemon's defaults.
const pollInterval, pollTimeout = 2 * time.Second, 4 * time.Second

// A Poll reads one pool's source or target.
type Poll func(context.Context) error

// PollOf makes a Poll of a Read method.
func PollOf[Reading any](read func(context.Context) (Reading, error)) Poll {
	return func(ctx context.Context) error {
		_, err := read(ctx)
		return err
	}
}

// ExpectUnhindered polls HangingPools neighbours as the daemon would, and requires every read of the healthy
// pool meanwhile to succeed within a second. Open returns new pools that share connections with no earlier ones.
func ExpectUnhindered(t *testing.T, open func() (healthy Poll, neighbour func(i int) Poll)) {
	t.Helper()
	// One late read could be the machine's doing. Queueing behind the neighbours is late every time.
	const tries = 3
	var err error
	for range tries {
		healthy, neighbour := open()
		if err = pollBeside(t, healthy, neighbour); err == nil {
			return
		}
		t.Log(err)
	}
	t.Errorf("beside %d pools that hang: %v", HangingPools, err)
}

func pollBeside(t *testing.T, healthy Poll, neighbour func(i int) Poll) error {
	ctx, cancel := context.WithCancel(t.Context())
	var neighbours sync.WaitGroup
	defer neighbours.Wait()
	defer cancel()
	within := func(poll Poll, timeout time.Duration) error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return poll(ctx)
	}
	testserver.Eventually(t, func() error { return within(healthy, patience) })

	for i := range HangingPools {
		poll := neighbour(i)
		neighbours.Go(func() {
			select {
			case <-time.After(pollInterval * time.Duration(i) / HangingPools):
			case <-ctx.Done():
				return
			}
			began := time.Now()
			if err := within(poll, pollTimeout); err == nil || ctx.Err() == nil && time.Since(began) < pollTimeout/2 {
				t.Errorf("neighbour %d does not hang: %v", i, err)
			}
		})
	}
	var slowest time.Duration
	for end, pace := time.Now().Add(pollInterval*5/4), time.Tick(100*time.Millisecond); time.Now().Before(end); <-pace {
		began := time.Now()
		if err := within(healthy, time.Second); err != nil {
			return err
		}
		slowest = max(slowest, time.Since(began))
	}
	t.Logf("the slowest read took %s", slowest.Round(time.Millisecond))
	return nil
}

func readsBesideHangingPools(t *testing.T, f Fixture) {
	if f.SkipNeighbours {
		t.Skip("the fixture leaves this out")
	}
	const prefix = "hanging"
	f.Proxy.HangOn(prefix)
	defer f.Proxy.HangOn("")
	ExpectUnhindered(t, func() (Poll, func(int) Poll) {
		opener := f.Connect(f.Proxy.Addr, f.Password)
		open := func(queue string) Poll { return PollOf(testkit.Open(t, opener, queue).Read) }
		return open(f.Loaded.Queue), func(i int) Poll { return open(fmt.Sprint(prefix, i)) }
	})
}
