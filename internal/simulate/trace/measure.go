package trace

import (
	"math"
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/prose"
)

// minCompletions is how many messages it takes for their mean length to mean something.
const minCompletions = 10

// measureVisibility gives the simulated policy the same view as the recorded one had.
func (t *Trace) measureVisibility(readings []reading) {
	s := &t.Scenario
	s.Interval = max(median(gaps(readings)).Round(100*time.Millisecond), 100*time.Millisecond)
	s.NoInFlight = !slices.ContainsFunc(readings, func(r reading) bool { return r.inFlight != unknown })
	s.NoAge = !slices.ContainsFunc(readings, func(r reading) bool { return r.hasAge })
	s.Prefetched = slices.ContainsFunc(readings, func(r reading) bool { return r.prefetched != unknown })
	var lags []time.Duration
	for _, r := range readings {
		lags = append(lags, r.lag)
	}
	// Statistics published each minute are on average half a minute older than when they arrived.
	s.StatsDelay = max(0, median(lags)-30*time.Second).Round(10 * time.Second)
}

func (t *Trace) measureModel(readings []reading) {
	s := &t.Scenario
	var slotSeconds, workerSeconds, cpu, cpuSlots float64
	var slots, buffers []float64
	for i, gap := range gaps(readings) {
		r := readings[i]
		slotSeconds += max(r.inFlight, 0) * gap.Seconds()
		workerSeconds += max(r.desired, 0) * gap.Seconds()
		if r.serving < 1 || r.inFlight < 1 {
			continue
		}
		// Only while messages are left in the queue is every worker full.
		if ahead := max(r.prefetched, 0); r.ready > ahead && r.serving == r.desired {
			slots, buffers = append(slots, r.inFlight/r.serving), append(buffers, ahead/r.serving)
		}
		if r.cpu != unknown {
			cpu, cpuSlots = cpu+r.cpu, cpuSlots+r.inFlight/r.serving
		}
	}
	// Little's law. Without totals the arrivals were derived from a service time, so they cannot show it.
	completed := s.Load.Before(s.Load.Length) - readings[len(readings)-1].held()
	if !s.NoTotals && completed >= minCompletions {
		s.Service = time.Duration(min(slotSeconds/completed, 1e9) * float64(time.Second))
	}
	s.Concurrency = int(math.Round(min(median(slots), 1e9)))
	s.Prefetch = int(math.Round(min(median(buffers), 1e9)))
	s.Startup = median(startups(readings))
	if cpuSlots > 0 {
		s.MessageCPU = min(cpu/cpuSlots, 100)
	}
	if first := readings[0]; first.desired != unknown {
		s.InitialWorkers = new(int(min(first.desired, 1e9)))
		t.note("The pool really asked for %s worker-hours.", prose.Number(workerSeconds/3600))
	}
}

// startups times each rise from a settled count until the first new worker is ready.
func startups(readings []reading) (taken []time.Duration) {
	var asked *reading
	for i, r := range readings[1:] {
		before := &readings[i]
		if r.desired == unknown {
			continue
		}
		// The count is raised straight after the poll before the one that shows it.
		if before.desired != unknown && before.serving == before.desired && r.desired > before.desired {
			asked = before
		}
		switch {
		case asked == nil:
		case r.serving > asked.serving:
			taken, asked = append(taken, r.time.Sub(asked.time)), nil
		case r.desired <= asked.desired:
			asked = nil
		}
	}
	return taken
}
