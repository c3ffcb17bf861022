package scaler_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/simulate"
	"github.com/qscaled/qscaled/scaler"
)

// stale repeats each reading of the queue for a while, as RabbitMQ does.
func stale(period time.Duration) func(time.Duration, *scaler.Observation) {
	var held *scaler.Queue
	var takenAt time.Duration
	return func(elapsed time.Duration, seen *scaler.Observation) {
		if held == nil || elapsed-takenAt >= period {
			held, takenAt = seen.Queue, elapsed
		}
		seen.Queue = held
	}
}

func stuckMessage(elapsed time.Duration, seen *scaler.Observation) {
	seen.Queue.Ready++
	seen.Queue.OldestAgeSeconds = new(86400 + elapsed.Seconds())
}

func TestAgeRuleIsOnTimeWhateverItIsShown(t *testing.T) {
	alter := func(change func(time.Duration, *scaler.Observation)) func(*loop) {
		return func(l *loop) { l.Alter = change }
	}
	for name, c := range map[string]struct {
		change func(*loop)
		// cost is the most worker-hours allowed, over the least possible. Zero means 1.2.
		cost float64
	}{
		"everything":                      {change: func(*loop) {}},
		"late totals":                     {change: func(l *loop) { l.Visibility = lateTotals }},
		"no totals":                       {func(l *loop) { l.NoTotals = true }, 1.3},
		"counts alone":                    {func(l *loop) { l.Visibility = countsAlone }, 1.3},
		"no in flight":                    {func(l *loop) { l.NoInFlight = true }, 1.6},
		"depth alone":                     {func(l *loop) { l.Visibility = depthAlone }, 1.7},
		"polls every 500ms":               {change: func(l *loop) { l.Interval = 500 * time.Millisecond }},
		"polls every 30 s":                {func(l *loop) { l.Interval = 30 * time.Second }, 1.4},
		"concurrency unset":               {change: func(l *loop) { l.Concurrency = 0 }},
		"concurrency set far too high":    {func(l *loop) { l.Concurrency = 32 }, 1.3},
		"no health check":                 {change: func(l *loop) { l.ReadyAfter = time.Second }},
		"no health check, on depth alone": {func(l *loop) { l.Visibility, l.ReadyAfter = depthAlone, time.Second }, 1.7},
		"stale counts":                    {change: func(l *loop) { l.Interval, l.Alter = 2*time.Second, stale(5*time.Second) }},
		"arrivals in small batches, on counts alone": {func(l *loop) { l.Visibility, l.Load.Batch, l.Load.Poisson = countsAlone, 20, true }, 1.5},
		"only an enqueued total":                     {change: alter(func(_ time.Duration, seen *scaler.Observation) { seen.Queue.CompletedTotal = nil })},
		"a stuck message":                            {change: alter(stuckMessage)},
		"a stuck message and no totals":              {func(l *loop) { l.NoTotals, l.Alter = true, stuckMessage }, 1.3},
		"a stuck message, on depth alone": {func(l *loop) {
			l.Visibility, l.Alter = depthAlone, func(_ time.Duration, seen *scaler.Observation) { seen.Queue.Ready++ }
		}, 2.2},
		"counters that reset": {change: alter(func(_ time.Duration, seen *scaler.Observation) {
			seen.Queue.EnqueuedTotal, seen.Queue.CompletedTotal = new(*seen.Queue.EnqueuedTotal%3000), new(*seen.Queue.CompletedTotal%3000)
		})},
		"a counter that jumps": {change: alter(func(elapsed time.Duration, seen *scaler.Observation) {
			seen.Queue.CompletedTotal = new(*seen.Queue.CompletedTotal + int64(elapsed/(7*time.Minute))*1e9)
		})},
		"every third poll lost": {change: alter(func(elapsed time.Duration, seen *scaler.Observation) {
			if elapsed%(15*time.Second) == 0 {
				seen.Queue, seen.QueueError = nil, "timeout"
			}
		})},
		"restarts": {change: alter(func(elapsed time.Duration, seen *scaler.Observation) { seen.Resumed = elapsed%(7*time.Minute) == 0 })},
		"lag that includes what is running": {alter(func(_ time.Duration, seen *scaler.Observation) {
			seen.Queue.Ready, seen.Queue.InFlight = seen.Queue.Ready+*seen.Queue.InFlight, nil
		}), 1.6},
		"messages acknowledged as they are taken": {alter(func(_ time.Duration, seen *scaler.Observation) { seen.Queue.InFlight = new(int64(0)) }), 1.7},
		"only the prefetched in flight": {func(l *loop) {
			l.Prefetch, l.Visibility = 16, simulate.Visibility{Interval: l.Interval, Prefetched: true, NoTotals: true}
			l.Alter = func(_ time.Duration, seen *scaler.Observation) {
				seen.Queue.InFlight, seen.Queue.InFlightPartial = seen.Queue.Prefetched, true
			}
		}, 1.8},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := eachSeed(t, func() loop {
				l := stepLoop()
				c.change(&l)
				return l
			})
			all.onTime(t)
			all.costsAtMost(t, cmp.Or(c.cost, 1.2))
			all.mostly(t, "far from max, uncapped and never called stalled", func(r run) bool {
				// On depth alone, one message that never moves looks the same as a stall.
				return r.PeakWorkers <= 40 && r.capped == 0 && (r.stalled == 0 || name == "a stuck message, on depth alone")
			})
		})
	}
}

func TestAgeRuleLearnsTheWorkers(t *testing.T) {
	for name, change := range map[string]func(*loop){
		"fresh totals":    func(*loop) {},
		"late totals":     func(l *loop) { l.Visibility = lateTotals },
		"no health check": func(l *loop) { l.ReadyAfter = time.Second },
		"prefetch shown":  func(l *loop) { l.Prefetch, l.Prefetched = 24, true },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := eachSeed(t, func() loop {
				l := stepLoop()
				l.Duration, l.Concurrency = 29*time.Minute, 0
				change(&l)
				return l
			})
			for figure, c := range map[string]struct {
				of   func(*scaler.Learnt) *float64
				want float64
			}{
				"arrivals":    {func(l *scaler.Learnt) *float64 { return l.ArrivalsPerSecond }, 20},
				"completions": {func(l *scaler.Learnt) *float64 { return l.CompletionsPerSecond }, 20},
				"service":     {func(l *scaler.Learnt) *float64 { return l.ServiceSeconds }, 4},
				"start-up":    {func(l *scaler.Learnt) *float64 { return l.StartupSeconds }, 20},
				"concurrency": {func(l *scaler.Learnt) *float64 { return l.Concurrency }, 8},
			} {
				all.atMost(t, "error in "+figure, 0.8, 0.15, func(r run) float64 { return relativeError(c.of(r.last.Learnt), c.want) })
			}
		})
	}
}

// relativeError is 1 for a figure that is unknown.
func relativeError(got *float64, want float64) float64 {
	if got == nil {
		return 1
	}
	return max(*got/want-1, 1-*got/want)
}
