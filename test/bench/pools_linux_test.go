package bench_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/store/history"
	"github.com/qscaled/qscaled/internal/store/state"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

const (
	warmUp      = 20 * time.Second
	measuredFor = 90 * time.Second
	burstEvery  = 3 * time.Second
	scrapeEvery = 15 * time.Second
)

const backlog, age = "backlog_per_worker = 30", `target_age = "60s"`

// BenchmarkPools measures the daemon's cost at a 5 s interval, with 4 allocations a job on a fake Nomad, the journal on,
// /metrics scraped every 15 s and a burst on another pool every 3 s.
func BenchmarkPools(b *testing.B) {
	for _, c := range []struct {
		name, rules string
		pools       int
		mayList     bool
	}{
		{"100-backlog-watching", backlog, 100, true},
		{"1000-backlog-watching", backlog, 1000, true},
		{"1000-age-watching", age, 1000, true},
		{"1000-age-polling", age, 1000, false},
		{"10000-backlog-watching", backlog, 10_000, true},
	} {
		b.Run(c.name, func(b *testing.B) { measurePools(b, c.pools, c.rules, c.mayList) })
	}
}

func measurePools(b *testing.B, pools int, rules string, mayList bool) {
	agent := startFakeNomad(b, pools, mayList)
	f := newFarm(b, agent.URL, pools, rules)
	daemon := testserver.StartDaemon(b, testserver.DaemonOptions{Config: "interval = \"5s\"\n" + f.config})
	daemon.WaitPolled(b)
	if rules == age {
		restartWithFullForecasts(b, daemon, pools)
	}
	time.Sleep(warmUp)

	process := procfs{b, fmt.Sprintf("/proc/%d", daemon.PID())}
	began, cpuBefore, requestsBefore := time.Now(), process.cpuSeconds(), agent.requests.Load()
	order, landed, connections := rand.New(rand.NewPCG(1, 1)).Perm(pools), map[string]time.Time{}, 0
	var anonymous float64
	for elapsed := time.Duration(0); elapsed < measuredFor; elapsed += time.Second {
		if elapsed%burstEvery == 0 {
			pool := poolName(order[len(landed)])
			landed[pool] = f.burst(b, pool)
		}
		if elapsed%scrapeEvery == 0 {
			if _, err := daemon.Get("/metrics"); err != nil {
				b.Fatal(err)
			}
		}
		anonymous = max(anonymous, process.statusMiB("RssAnon"))
		connections = max(connections, process.connectionsTo(agent.Listener.Addr().String()))
		time.Sleep(time.Until(began.Add(elapsed + time.Second)))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric((process.cpuSeconds()-cpuBefore)/time.Since(began).Minutes(), "cpu-s/min")
	b.ReportMetric(float64(agent.requests.Load()-requestsBefore)/time.Since(began).Seconds(), "nomad-req/s")
	b.ReportMetric(process.statusMiB("VmHWM"), "peak-MiB")
	b.ReportMetric(anonymous, "anonymous-MiB")
	b.ReportMetric(float64(connections), "nomad-conns")
	b.ReportMetric(percentile(f.reactions(b, landed), 100), "worst-reaction-s")

	var missed, withoutCPU int64
	for _, pool := range daemon.Pools(b) {
		missed += pool.Counters.MissedPolls
		if pool.Workers == nil || pool.Workers.CPUPercent == nil {
			withoutCPU++
		}
	}
	b.ReportMetric(float64(withoutCPU), "pools-without-cpu")
	b.ReportMetric(float64(missed), "missed-polls")
	b.ReportMetric(float64(strings.Count(daemon.Log(), "cannot read")), "failed-reads") // start-up included
	if first := regexp.MustCompile(`.*cannot read.*`).FindString(daemon.Log()); first != "" {
		b.Log(first)
	}
}

// restartWithFullForecasts gives every pool what two busy weeks would have taught it.
func restartWithFullForecasts(b *testing.B, daemon *testserver.Daemon, pools int) {
	daemon.Stop()
	learnt, records := afterTwoWeeks(b, time.Now().UTC()), map[string][]byte{}
	store := history.NewStore(daemon.StateDir, 35*day)
	err := store.Forecasts(func(pool string, record []byte) {
		forecast := state.ForecastOf(record)
		forecast.History = learnt
		records[pool] = forecast.Record()
	})
	if err := errors.Join(err, store.WriteForecasts(maps.All(records), nil)); err != nil || len(records) != pools {
		b.Fatalf("%d forecasts: %v", len(records), err)
	}
	store.Release()
	daemon.Start(b)
	daemon.WaitPolled(b)
	if outlook := daemon.Pool(b, poolName(0)).Outlook; outlook == nil || len(outlook.Patterns) == 0 {
		b.Fatal("the forecast was not restored")
	}
}

type procfs struct {
	b   *testing.B
	dir string
}

func (p procfs) read(name string) string {
	text, err := os.ReadFile(filepath.Join(p.dir, name))
	if err != nil {
		p.b.Fatal(err)
	}
	return string(text)
}

func (p procfs) number(text string) float64 {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		p.b.Fatal(err)
	}
	return number
}

func (p procfs) cpuSeconds() float64 {
	const userField, systemField, ticksPerSecond = 13, 14, 100
	fields := strings.Fields(p.read("stat"))
	return (p.number(fields[userField]) + p.number(fields[systemField])) / ticksPerSecond
}

func (p procfs) statusMiB(field string) float64 {
	return p.number(regexp.MustCompile(field + `:\s*(\d+) kB`).FindStringSubmatch(p.read("status"))[1]) / 1024
}

// connectionsTo counts the process's own sockets to a loopback address.
func (p procfs) connectionsTo(address string) (count int) {
	own := map[string]bool{}
	descriptors, _ := filepath.Glob(p.dir + "/fd/*")
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		own[target] = true
	}
	const remoteField, inodeField = 2, 9
	port := fmt.Sprintf(":%04X", netip.MustParseAddrPort(address).Port())
	for line := range strings.Lines(p.read("net/tcp")) {
		if fields := strings.Fields(line); strings.HasSuffix(fields[remoteField], port) && own["socket:["+fields[inodeField]+"]"] {
			count++
		}
	}
	return count
}
