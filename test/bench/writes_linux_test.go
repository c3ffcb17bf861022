package bench_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/store/history"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
	"github.com/qscaled/qscaled/scaler"
)

// BenchmarkWrites measures what 200 busy pools write to the disk, with the journal off.
// Each pool's backlog takes a new length twice a minute, and its count follows.
func BenchmarkWrites(b *testing.B) {
	const pools, changeEvery, warmUp, measuredFor = 200, 30, 60, 120 // in seconds
	f := newRealFarm(b, pools, "backlog_per_worker = 30\ntarget_age = \"60s\"\nscale_down_window = \"30s\"")
	daemon := testserver.StartDaemon(b, testserver.DaemonOptions{Config: "journal_mib = 0\n" + f.config})
	daemon.WaitPolled(b)

	process, random := procfs{b, fmt.Sprintf("/proc/%d", daemon.PID())}, rand.New(rand.NewPCG(1, 1))
	totals := func() (bytes, changes float64) {
		for _, pool := range daemon.Pools(b) {
			changes += float64(pool.Counters.ScaleUps + pool.Counters.ScaleDowns)
		}
		return process.bytesWritten(), changes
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

// BenchmarkWritesOfTheFourthHour saves as the daemon does for 200 pools, in simulated time.
// It shows the cost of thinning and of the list of free pages, which a young daemon does not have yet.
func BenchmarkWritesOfTheFourthHour(b *testing.B) {
	const pools, forecastGap, hour = 200, 1800, 3600 // in seconds
	urgentGap, saveGap := int(history.GapAfterUrgent(pools).Seconds()), int(history.GapAfterAll(pools).Seconds())
	store, process := history.NewStore(b.TempDir(), 35*day), procfs{b, "/proc/self"}
	var all, changed []int
	var fleet []*busyPool
	learnt := afterTwoWeeks(b, historyStart)
	for i := range pools {
		all, fleet = append(all, i), append(fleet, newBusyPool(b, uint64(i)))
		if err := fleet[i].scaler.Restore(learnt); err != nil {
			b.Fatal(err)
		}
	}
	states := func(of []int, save func(*scaler.Scaler) ([]byte, error)) history.States {
		return func(yield func(string, []byte) bool) {
			for _, i := range of {
				if state, err := save(fleet[i].scaler); err != nil || !yield(poolName(i), state) {
					return
				}
			}
		}
	}
	var before, forForecasts float64
	for second := range 4 * hour {
		if second == 3*hour {
			before, forForecasts = process.bytesWritten(), 0
		}
		now, interval := historyStart.Add(time.Duration(second)*time.Second), int(busyInterval.Seconds())
		for i := second % interval; i < pools; i += interval {
			if fleet[i].poll(now, store, []string{poolName(i)}) {
				changed = append(changed, i)
			}
		}
		var err error
		if second%saveGap == 0 {
			changed, err = nil, store.WriteAll(now, states(all, (*scaler.Scaler).SaveRecent))
			// Each forecast has its turn in one of the saves.
			turn, turns := second/saveGap%(forecastGap/saveGap), forecastGap/saveGap
			start := process.bytesWritten()
			err = errors.Join(err, store.WriteForecasts(states(all[turn*pools/turns:(turn+1)*pools/turns], (*scaler.Scaler).Save), nil))
			forForecasts += process.bytesWritten() - start
		} else if second%urgentGap == 0 && changed != nil {
			changed, err = nil, store.WriteUrgent(states(changed, (*scaler.Scaler).SaveRecent))
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric((process.bytesWritten()-before)/1e6, "MB/h")
	b.ReportMetric(forForecasts/1e6, "forecast-MB/h")
	b.ReportMetric(float64(len(learnt)), "bytes/forecast")
}

// afterTwoWeeks is the whole history of a busy pool whose forecast has grown to its full size by a time.
func afterTwoWeeks(b *testing.B, until time.Time) []byte {
	pool := newBusyPool(b, 1)
	for now := until.Add(-15 * day); now.Before(until); now = now.Add(busyInterval) {
		pool.poll(now, nil, nil)
	}
	saved, err := pool.scaler.Save()
	if err != nil {
		b.Fatal(err)
	}
	return saved
}

func (p procfs) bytesWritten() float64 {
	return p.number(regexp.MustCompile(`\nwrite_bytes: (\d+)`).FindStringSubmatch(p.read("io"))[1])
}
