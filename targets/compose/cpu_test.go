package compose

import (
	"net/http"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"

	"github.com/qscaled/qscaled/internal/adapter/cpumean"
)

func TestCPUIsAShareOfTheAllowance(t *testing.T) {
	for name, c := range map[string]struct {
		limits container.Resources
		cpus   float64
		want   float64
	}{
		"one core by default": {want: 25},
		"cpus key":            {cpus: 2, want: 12.5},
		"limit":               {limits: container.Resources{NanoCPUs: 5e8}, cpus: 2, want: 50},
		"quota":               {limits: container.Resources{CPUQuota: 50_000, CPUPeriod: 200_000}, want: 100},
		"default period":      {limits: container.Resources{CPUQuota: 50_000}, want: 50},
	} {
		t.Run(name, func(t *testing.T) {
			// The second worker reports zeros, which must not halve the mean.
			f := newFake(t, 2)
			worker, cfg := f.containers[0], f.config()
			worker.host.Resources, worker.cpu, cfg.CPUs = c.limits, time.Second, c.cpus
			pool := open(t, cfg)
			advance := stopClock(pool)
			if early := read(t, pool).CPUPercent; early != nil {
				t.Errorf("CPU is %v after one sample", *early)
			}
			pool.cpu.Wait()

			advance(cpumean.Span)
			f.locked(func() { worker.cpu += cpumean.Span / 4 })
			read(t, pool)
			pool.cpu.Wait()
			workers := read(t, pool)
			if workers.CPUPercent == nil {
				t.Fatal("CPU is unknown")
			}
			if *workers.CPUPercent != c.want || workers.CPULagSeconds != cpumean.Span.Seconds() {
				t.Errorf("CPU is %v%% over %vs, want %v%%", *workers.CPUPercent, workers.CPULagSeconds, c.want)
			}
		})
	}
}

func TestCountsDoNotDependOnStats(t *testing.T) {
	f := newFake(t, 2)
	f.hold(t, "/stats")
	wantCounts(t, open(t, f.config()), 2, 2)
	f.on("/stats", failWith(http.StatusInternalServerError, "no cgroup"))
	wantCounts(t, open(t, f.config()), 2, 2)
}

func TestFewWorkersAreSampledForDisplay(t *testing.T) {
	f := newFake(t, 10)
	pool := open(t, f.config())
	advance := stopClock(pool)
	var percent *float64
	// Samples this far apart would not make a mean for a rule.
	for range 2 {
		const gap = 10 * time.Minute
		advance(gap)
		f.locked(func() {
			for _, worker := range f.containers {
				worker.cpu += gap / 4
			}
		})
		for range 2 {
			workers, err := pool.Read(cpumean.WithNeed(t.Context(), cpumean.ForDisplay))
			if err != nil {
				t.Fatal(err)
			}
			pool.cpu.Wait()
			percent = workers.CPUPercent
		}
	}
	if samples := f.seen("/stats"); percent == nil || *percent != 25 || samples != 4 {
		t.Errorf("CPU is %v after %d samples, want 25%% after 4", percent, samples)
	}
}
