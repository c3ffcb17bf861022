package bench_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

// BenchmarkWrites measures what 200 busy pools write to the disk, with the journal off.
// Each pool's backlog takes a new length twice a minute, and its count follows.
func BenchmarkWrites(b *testing.B) {
	const pools, changeEvery, warmUp, measuredFor = 200, 30, 60, 120 // in seconds
	f := newFarm(b, pools, "backlog_per_worker = 30\ntarget_age = \"60s\"\nscale_down_window = \"30s\"")
	daemon := testserver.StartDaemon(b, testserver.DaemonOptions{Config: "journal_mib = 0\n" + f.config})
	daemon.WaitPolled(b)

	process, random := procfs{b, fmt.Sprintf("/proc/%d", daemon.PID())}, rand.New(rand.NewPCG(1, 1))
	totals := func() (bytes, changes float64) {
		for _, pool := range daemon.Pools(b) {
			changes += float64(pool.Counters.ScaleUps + pool.Counters.ScaleDowns)
		}
		return process.number(regexp.MustCompile(`\nwrite_bytes: (\d+)`).FindStringSubmatch(process.read("io"))[1]), changes
	}
	var bytesBefore, changesBefore float64
	began := time.Now()
	for second := range warmUp + measuredFor {
		if second == warmUp {
			bytesBefore, changesBefore = totals()
		}
		pipe := f.redis.Pipeline()
		for i := second % changeEvery; i < pools; i += changeEvery {
			pipe.Del(b.Context(), poolName(i))
			if length := random.IntN(1200) - 400; length > 0 {
				pipe.RPush(b.Context(), poolName(i), slices.Repeat([]string{"m"}, length))
			}
		}
		if _, err := pipe.Exec(b.Context()); err != nil {
			b.Fatal(err)
		}
		time.Sleep(time.Until(began.Add(time.Duration(second+1) * time.Second)))
	}
	bytes, changes := totals()
	if bytes == bytesBefore {
		b.Fatal("this file system does not count writes")
	}
	const hours = measuredFor / 3600.0
	b.ReportMetric(0, "ns/op")
	b.ReportMetric((bytes-bytesBefore)/1e6/hours, "MB/h")
	b.ReportMetric((changes-changesBefore)/pools/hours, "changes/pool/h")
}
