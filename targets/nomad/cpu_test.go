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

func TestFewWorkersAreSampledWhereNoRuleNeedsCPU(t *testing.T) {
	f := newFakeAgent(t)
	f.setWorkers(30, slices.Repeat([]fakeWorker{{stats: usingMHz(250)}}, 30)...)
	s := open(t, new(Connector), f.config())
	if err := s.refresh(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		need           cpumean.Need
		rounds, sample int
	}{{cpumean.ForDisplay, 1, 2}, {cpumean.ForDiagnosis, 6, 4}, {cpumean.ForDisplay, 1, 2}} {
		f.takeRequests()
		for range 6 {
			s.skip(10 * time.Second)
			if _, err := s.Recall(cpumean.WithNeed(t.Context(), c.need)); err != nil {
				t.Fatal(err)
			}
			s.cpu.tracker.Wait()
		}
		percent, _ := s.cpu.tracker.Mean(s.now())
		wantCPU(t, percent, 50)
		if requests := f.takeRequests(); slices.Contains(requests, statusPath) || countStats(slices.Clone(requests)) != c.rounds*c.sample {
			t.Errorf("%+v: a minute took %v", c, requests)
		}
	}
}

func TestTheJobGivesTheReservationWhereItCan(t *testing.T) {
	// The allocation itself, which is of version 0, reserves 500 MHz.
	for job, want := range map[string]float64{
		`"Version":0,"TaskGroups":[{"Name":"g","Tasks":[{"Name":"main","Resources":{"CPU":1000}},{"Name":"init","Resources":{"CPU":1000}}]}]`: 25,
		`"Version":1,"TaskGroups":[{"Name":"g","Tasks":[{"Name":"main","Resources":{"CPU":1000}}]}]`:                                          50,
		`"Version":0,"TaskGroups":[{"Name":"g","Tasks":[{"Name":"main","Resources":{"Cores":1}}]}]`:                                           50,
	} {
		f := newFakeAgent(t)
		f.set(jobPath, `{"Type":"service",`+job+`}`)
		f.setWorkers(1, fakeWorker{stats: usingMHz(250)})
		s := open(t, new(Connector), f.config())
		s.cpuAfter(0)
		wantCPU(t, s.cpuAfter(30*time.Second), want)
	}
}
