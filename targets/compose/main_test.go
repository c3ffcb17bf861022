package compose

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

func TestMain(m *testing.M) { os.Exit(testserver.Isolated(m)) }

// callTime is the deadline that the daemon gives a call.
const callTime = 4 * time.Second

func open(t testing.TB, cfg Config) *target {
	t.Helper()
	return testkit.Open(t, new(Connector).Open, cfg).(*target)
}

// stopClock makes the pool's time move only when the test says so.
func stopClock(pool *target) (advance func(time.Duration)) {
	start, elapsed := time.Now(), new(atomic.Int64)
	pool.now = func() time.Time { return start.Add(time.Duration(elapsed.Load())) }
	return func(d time.Duration) { elapsed.Add(int64(d)) }
}

func read(t testing.TB, pool *target) scaler.Workers {
	t.Helper()
	workers, err := pool.Read(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return workers
}

func scale(t testing.TB, pool *target, replicas int) {
	t.Helper()
	if err := pool.Scale(t.Context(), replicas, "test"); err != nil {
		t.Fatal(err)
	}
}

// poll does what the daemon does once, and returns what it read.
func poll(ctx context.Context, pool *target, replicas int) (scaler.Workers, error) {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	workers, err := pool.Read(ctx)
	switch {
	case err != nil:
	case workers.Desired != replicas:
		err = pool.Scale(ctx, replicas, "test")
	default:
		_, err = pool.Maintain(ctx)
	}
	return workers, err
}

// settle polls until the pool has that many ready workers and nothing left to
// do. The count must never move away from the goal, nor past it.
func settle(t testing.TB, pool *target, replicas int) {
	t.Helper()
	previous := read(t, pool).Desired
	testserver.Eventually(t, func() error {
		workers, err := poll(t.Context(), pool, replicas)
		if errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		if err != nil && !errors.Is(err, scaler.ErrBlocked) {
			t.Fatal(err)
		}
		if workers.Desired < min(previous, replicas) || workers.Desired > max(previous, replicas) {
			t.Fatalf("on the way to %d, desired went from %d to %d", replicas, previous, workers.Desired)
		}
		previous = workers.Desired
		if err != nil || workers.Desired != replicas || workers.Ready != replicas || len(pool.leftovers(pool.last)) > 0 ||
			len(pool.last.in(phaseCreating, phaseStarting, phaseStopping, phaseRemoving)) > 0 {
			return errors.Join(err, fmt.Errorf("workers are %+v, want %d", workers, replicas))
		}
		return nil
	})
}

func wantCounts(t testing.TB, pool *target, desired, ready int) {
	t.Helper()
	if workers := read(t, pool); workers.Desired != desired || workers.Ready != ready {
		t.Fatalf("desired %d and ready %d, want %d and %d", workers.Desired, workers.Ready, desired, ready)
	}
}

func wantError(t testing.TB, err error, phrases ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", phrases)
	}
	wantText(t, err.Error(), phrases...)
}

func wantText(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q lacks %q", text, phrase)
		}
	}
}

func wantSet(t testing.TB, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Fatalf("got %q, want %q", got, want)
	}
}
