// Package bench_test measures the real binary on real servers. Run it with `make bench`.
package bench_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

func TestMain(m *testing.M) { os.Exit(testserver.Isolated(m)) }

// A farm is pools that each have a Redis list and a Nomad job with no allocations.
type farm struct {
	redis *redis.Client
	nomad *testserver.Nomad
	// config is the pools' tables.
	config string
}

func poolName(i int) string { return fmt.Sprintf("pool-%05d", i) }

func newFarm(b *testing.B, pools int, rules string) *farm {
	server := testserver.StartRedis(b)
	f := &farm{redis: server.Client(b), nomad: testserver.StartNomad(b, testserver.NomadOptions{SlowTelemetry: pools >= 1000})}
	var (
		config strings.Builder
		jobs   errgroup.Group
	)
	jobs.SetLimit(4)
	for i := range pools {
		name := poolName(i)
		fmt.Fprintf(&config, "[pools.%s]\nmin = 4\nmax = 30\n%s\n", name, rules)
		fmt.Fprintf(&config, "source = {type = \"redis\", url = %q, queue = %q}\n", server.URL, name)
		fmt.Fprintf(&config, "target = {type = \"nomad\", address = %q, job = %q, group = %q}\n", f.nomad.URL, name, testserver.NomadGroup)
		jobs.Go(func() error {
			_, _, err := f.nomad.API.Jobs().Register(f.nomad.UnplacedJob(name, 4), nil)
			return err
		})
	}
	if err := jobs.Wait(); err != nil {
		b.Fatal(err)
	}
	f.config = config.String()
	return f
}

// burst lands 50,000 messages on a pool's list in one instant, and returns that instant.
func (f *farm) burst(b *testing.B, pool string) time.Time {
	if err := f.redis.RPush(b.Context(), "staged", slices.Repeat([]string{"m"}, 50_000)).Err(); err != nil {
		b.Fatal(err)
	}
	landed := time.Now()
	if err := f.redis.Rename(b.Context(), "staged", pool).Err(); err != nil {
		b.Fatal(err)
	}
	return landed
}

// reactions returns, in order, the seconds from each burst to the first scale call that Nomad recorded after it.
func (f *farm) reactions(b *testing.B, bursts map[string]time.Time) []float64 {
	var seconds []float64
	for pool, landed := range bursts {
		testserver.Eventually(b, func() error {
			status, _, err := f.nomad.API.Jobs().ScaleStatus(pool, nil)
			if err != nil {
				return err
			}
			for _, event := range slices.Backward(status.TaskGroups[testserver.NomadGroup].Events) {
				if after := time.Unix(0, int64(event.Time)).Sub(landed); after > 0 {
					seconds = append(seconds, after.Seconds())
					return nil
				}
			}
			return fmt.Errorf("%s was not scaled", pool)
		})
	}
	slices.Sort(seconds)
	return seconds
}

func percentile(sorted []float64, percent int) float64 { return sorted[(len(sorted)-1)*percent/100] }
