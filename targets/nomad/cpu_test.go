package nomad

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/cpumean"
)

// cpuAfter moves the clock on, lets a whole round of samples finish, and returns the mean.
func (s *subject) cpuAfter(d time.Duration) *float64 {
	s.skip(d)
	s.read()
	s.cpu.tracker.Wait()
	return s.read().CPUPercent
}

func wantCPU(t *testing.T, got *float64, want float64) {
	t.Helper()
	if got == nil {
		t.Fatalf("CPU is unknown, want %v", want)
	}
	if math.Abs(*got-want) > 0.01 {
		t.Errorf("CPU is %v, want %v", *got, want)
	}
}

func countStats(requests []string) int {
	return len(slices.DeleteFunc(requests, func(path string) bool { return !strings.HasSuffix(path, "/stats") }))
}

func TestCPUIsTheMeanOfWorkersThatAnswer(t *testing.T) {
	f := newFakeAgent(t)
	f.setWorkers(4, fakeWorker{stats: usingMHz(100)}, fakeWorker{stats: usingMHz(400)}, fakeWorker{stats: `{}`}, fakeWorker{stats: `<html>`})
	s := open(t, new(Connector), f.config())
	if cpu := s.cpuAfter(0); cpu != nil {
		t.Errorf("one sample gave a mean of %v", *cpu)
	}
	f.takeRequests()
	wantCPU(t, s.cpuAfter(30*time.Second), 50)
	if slices.Contains(f.takeRequests(), allocationsPath) {
		t.Error("listed allocations that had not changed")
	}

	f.setWorkers(1, fakeWorker{stats: usingMHz(100)})
	wantCPU(t, s.cpuAfter(cpumean.SampleEvery), 20)
	f.set("/v1/client/allocation/0/stats", `{}`)
	if cpu := s.cpuAfter(5 * time.Minute); cpu != nil {
		t.Errorf("CPU is %v long after the last sample", *cpu)
	}
	wantText(t, fmt.Sprint(s.Advise(t.Context())), "CPU may stay unknown")
}

func TestYoungWorkersAreNotSampled(t *testing.T) {
	for name, started := range map[string]time.Time{"just started": time.Now(), "node's clock ahead": time.Now().Add(time.Hour)} {
		t.Run(name, func(t *testing.T) {
			f := newFakeAgent(t)
			f.setWorkers(1, fakeWorker{started: started, stats: usingMHz(0)})
			s := open(t, new(Connector), f.config())
			if s.cpuAfter(0) != nil || countStats(f.takeRequests()) > 0 {
				t.Error("sampled a worker that had just started")
			}
			f.setWorkers(1, fakeWorker{started: started, stats: usingMHz(450)})
			wantCPU(t, s.cpuAfter(30*time.Second), 90)
		})
	}
}

func TestALargePoolIsSampled(t *testing.T) {
	f := newFakeAgent(t)
	f.setWorkers(200, slices.Repeat([]fakeWorker{{stats: usingMHz(250)}}, 200)...)
	s := open(t, new(Connector), f.config())
	s.cpuAfter(0)
	f.takeRequests()
	wantCPU(t, s.cpuAfter(30*time.Second), 50)
	if n := countStats(f.takeRequests()); n != maxSampled {
		t.Errorf("a round made %d calls, want %d", n, maxSampled)
	}
}

func TestHangingStatsDoNotHoldUpRead(t *testing.T) {
	f := newFakeAgent(t)
	f.setWorkers(maxSampled, slices.Repeat([]fakeWorker{{stats: hang}}, maxSampled)...)
	s := open(t, new(Connector), f.config())
	if w := s.read(); w.Ready != maxSampled || w.CPUPercent != nil {
		t.Errorf("read %+v", w)
	}
	if countStats(f.takeRequests()) > samplesAtOnce {
		t.Error("Read waited for more than the first samples")
	}
}
