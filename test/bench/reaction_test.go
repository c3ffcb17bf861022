package bench_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

// BenchmarkReaction times the scale call after a burst, with default settings.
// Each burst has a pool of its own, since the last one's stays at max for five minutes.
func BenchmarkReaction(b *testing.B) {
	const bursts = 201
	f := newRealFarm(b, bursts, "backlog_per_worker = 30")
	testserver.StartDaemon(b, testserver.DaemonOptions{Config: f.config}).WaitPolled(b)

	random, landed := rand.New(rand.NewPCG(1, 1)), map[string]time.Time{}
	for _, i := range random.Perm(bursts) {
		time.Sleep(time.Duration(random.Int64N(int64(300 * time.Millisecond))))
		landed[poolName(i)] = f.burst(b, poolName(i))
	}
	seconds := f.reactions(b, landed)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(percentile(seconds, 50), "median-s")
	b.ReportMetric(percentile(seconds, 100), "worst-s")
}
