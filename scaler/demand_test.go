package scaler_test

import (
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/simulate"
	"github.com/qscaled/qscaled/scaler"
)

func TestAgeRuleScalesToZeroAndBack(t *testing.T) {
	for name, visibility := range map[string]simulate.Visibility{"everything": {}, "late totals": lateTotals, "counts alone": countsAlone, "depth alone": depthAlone} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := eachSeed(t, func() loop {
				l, work, quiet := stepLoop(), phase(10*time.Minute, 10), phase(30*time.Minute, 0)
				l.Visibility, l.Load, l.Min = visibility, simulate.Phases(phase(time.Minute, 0), work, quiet, work, quiet), 0
				return l
			})
			all.onTime(t)
			all.mostly(t, "at zero in the end", func(r run) bool { return *r.last.Replicas == 0 })
		})
	}
}

func TestSteadyLoadStartsFewWorkers(t *testing.T) {
	for name, c := range map[string]struct {
		change       func(*loop)
		starts, cost float64
	}{
		"everything":  {func(*loop) {}, 8, 1.12},
		"depth alone": {func(l *loop) { l.Visibility = depthAlone }, 20, 1.3},
		"slow start":  {func(l *loop) { l.Startup, l.TargetAge = time.Minute, time.Minute }, 15, 1.3},
		"long jobs": {func(l *loop) {
			l.Service, l.WorkerModel.Concurrency, l.Concurrency, l.TargetAge = 2*time.Minute, 1, 1, 2*time.Minute
			l.Load = simulate.Phases(phase(2*time.Hour, 0.1))
		}, 60, 1.45},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := eachSeed(t, func() loop {
				l := stepLoop()
				l.Load = simulate.Phases(phase(time.Hour, 15))
				c.change(&l)
				l.Load.Poisson = true
				return l
			})
			all.onTime(t)
			all.costsAtMost(t, c.cost)
			all.atMost(t, "starts", 0.5, c.starts, func(r run) float64 { return float64(r.Starts) })
		})
	}
}

// lateFrom counts the polls after a time at which the oldest message is late.
func lateFrom(from time.Duration, l *loop, polls *int) {
	target := l.TargetAge.Seconds()
	l.Watch = func(elapsed time.Duration, seen scaler.Observation, _ scaler.Decision) {
		if elapsed >= from && *seen.Queue.OldestAgeSeconds > target {
			*polls++
		}
	}
}

func TestAReserveIsKeptOnceABurstHasBeenLate(t *testing.T) {
	t.Parallel()
	first, later := 0, 0
	for _, count := range []*int{&first, &later} {
		eachSeed(t, func() loop {
			l, quiet, burst := stepLoop(), phase(10*time.Minute, 4), phase(time.Minute, 24)
			l.Startup, l.TargetAge = 90*time.Second, 30*time.Second
			l.Load = simulate.Phases(quiet, burst, quiet, burst, quiet, burst, quiet)
			if count == &first {
				l.Duration = 20 * time.Minute
				lateFrom(0, &l, count)
			} else {
				lateFrom(20*time.Minute, &l, count)
			}
			return l
		})
	}
	if first == 0 || later > first/4 {
		t.Errorf("messages were late at %d polls in the first burst, and at %d in the next two", first, later)
	}
}

func TestARiseIsMetBeforeItsMessagesAreDue(t *testing.T) {
	t.Parallel()
	all := eachSeed(t, func() loop {
		l := stepLoop()
		l.Startup, l.TargetAge = 40*time.Second, 55*time.Second
		return l
	})
	all.onTime(t)
	all.costsAtMost(t, 1.35)
}

func TestAgeRuleTellsAFloodFromAFamiliarBatch(t *testing.T) {
	t.Parallel()
	eachSeed(t, func() loop {
		l := stepLoop()
		l.Max, l.TargetAge = 30, 5*time.Minute
		quiet, batch, flood := phase(15*time.Minute, 2), phase(15*time.Second, 200), phase(3*time.Minute, 200)
		l.Load = simulate.Phases(quiet, batch, quiet, batch, quiet, batch, quiet, flood)
		floodAt := l.Load.Length - flood.For
		l.Watch = func(elapsed time.Duration, _ scaler.Observation, d scaler.Decision) {
			familiar := elapsed > 2*quiet.For && elapsed < floodAt
			if familiar && *d.Replicas > 12 || elapsed > floodAt+30*time.Second && *d.Replicas < 30 {
				t.Fatalf("after %s: %s", elapsed, d.Reason)
			}
		}
		return l
	})
}

func TestTheMarginWidensAfterWaitsThatWereNotForeseenAndThenNarrows(t *testing.T) {
	// Messages are said to have waited half as long again as they have, as when some are passed over.
	t.Parallel()
	const mended = 30 * time.Minute
	var widest float64
	all := eachSeed(t, func() loop {
		l := stepLoop()
		l.Load = simulate.Phases(phase(5*time.Minute, 4), simulate.Phase{For: mended, PerSecond: 40, Ramp: true}, phase(4*time.Hour, 1))
		l.Alter = func(elapsed time.Duration, seen *scaler.Observation) {
			if elapsed < mended {
				*seen.Queue.OldestAgeSeconds *= 1.5
			}
		}
		l.Watch = func(elapsed time.Duration, seen scaler.Observation, d scaler.Decision) {
			if elapsed == mended-5*time.Second && d.Learnt.Margin != nil {
				widest += *d.Learnt.Margin / float64(*seedCount)
			}
		}
		return l
	})
	if widest < 1.1 {
		t.Errorf("the margin was only %.2f on average", widest)
	}
	all.mostly(t, "back to no margin", func(r run) bool { return r.last.Learnt.Margin == nil })
}
