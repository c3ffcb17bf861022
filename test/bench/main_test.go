// Package bench_test measures the real binary on loopback servers. Run it with `make bench`.
package bench_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/redis/go-redis/v9"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

func TestMain(m *testing.M) { os.Exit(testserver.Isolated(m)) }

// A farm is pools that each have a Redis list and a Nomad job.
type farm struct {
	redis *redis.Client
	nomad *api.Client
	// config is the pools' tables.
	config string
}

const farmMin = 4

func poolName(i int) string { return fmt.Sprintf("pool-%05d", i) }

// newFarm is for an agent that has the jobs.
func newFarm(b *testing.B, nomadURL string, pools int, rules string) *farm {
	server := testserver.StartRedis(b)
	nomad, err := api.NewClient(&api.Config{Address: nomadURL})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(nomad.Close)
	var config strings.Builder
	for i := range pools {
		name := poolName(i)
		fmt.Fprintf(&config, "[pools.%s]\nmin = %d\nmax = 30\n%s\n", name, farmMin, rules)
		fmt.Fprintf(&config, "source = {type = \"redis\", url = %q, queue = %q}\n", server.URL, name)
		fmt.Fprintf(&config, "target = {type = \"nomad\", address = %q, job = %q, group = %q}\n", nomadURL, name, testserver.NomadGroup)
	}
	return &farm{redis: server.Client(b), nomad: nomad, config: config.String()}
}

// newRealFarm starts a real agent, whose jobs have no allocations.
func newRealFarm(b *testing.B, pools int, rules string) *farm {
	nomad := testserver.StartNomad(b, testserver.NomadOptions{})
	for i := range pools {
		nomad.Register(b, nomad.UnplacedJob(poolName(i), farmMin))
	}
	return newFarm(b, nomad.URL, pools, rules)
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
			status, _, err := f.nomad.Jobs().ScaleStatus(pool, nil)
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
