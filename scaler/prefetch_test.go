package scaler_test

import (
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/simulate"
	"github.com/qscaled/qscaled/scaler"
)

// celeryLoop has workers as Celery runs them with -c 4: tasks of 6 s, and 16 more fetched ahead.
func celeryLoop() loop {
	l := stepLoop()
	l.WorkerModel = simulate.WorkerModel{Service: 6 * time.Second, Spread: 0.3, Concurrency: 4, Prefetch: 16, Startup: 5 * time.Second, ReadyAfter: time.Second}
	l.Load = simulate.Phases(phase(10*time.Minute, 1), phase(20*time.Minute, 5), phase(10*time.Minute, 1))
	l.Interval, l.Policy = 2*time.Second, scaler.Policy{Min: 1, Max: 30, TargetAge: 30 * time.Second}
	return l
}

func TestPrefetchedMessagesStartInTime(t *testing.T) {
	for name, change := range map[string]func(*loop){
		"concurrency set":                func(l *loop) { l.Concurrency = 4 },
		"the queue shows them":           func(l *loop) { l.Prefetched = true },
		"told by totals":                 func(*loop) {},
		"told by late totals":            func(l *loop) { l.StatsDelay = 2 * time.Minute },
		"five slots, not a power of two": func(l *loop) { l.WorkerModel.Concurrency, l.Prefetch = 5, 20 },
		"a prefetch with no limit": func(l *loop) {
			l.Prefetch, l.Load = 100_000, simulate.Phases(phase(time.Minute, 0.5), simulate.Phase{For: 40 * time.Minute, PerSecond: 5, Ramp: true})
		},
		"counts alone, concurrency set": func(l *loop) { l.NoTotals, l.NoAge, l.Concurrency = true, true, 4 },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := eachSeed(t, func() loop {
				l := celeryLoop()
				change(&l)
				return l
			})
			all.onTime(t)
			all.costsAtMost(t, 1.7)
		})
	}
}

func TestSlotsAreToldFromPrefetch(t *testing.T) {
	for name, c := range map[string]struct{ slots, prefetch int }{"prefetch": {4, 16}, "one slot": {1, 4}, "none": {20, 0}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := eachSeed(t, func() loop {
				l := celeryLoop()
				l.WorkerModel.Concurrency, l.Prefetch = c.slots, c.prefetch
				l.Load = simulate.Phases(phase(5*time.Minute, float64(c.slots)/4), phase(15*time.Minute, float64(c.slots)))
				return l
			})
			all.atMost(t, "error in concurrency", 0.8, 0.25, func(r run) float64 { return relativeError(r.last.Learnt.Concurrency, float64(c.slots)) })
			all.atMost(t, "error in service time", 0.8, 0.25, func(r run) float64 { return relativeError(r.last.Learnt.ServiceSeconds, 6) })
		})
	}
}

func TestLongJobsWithNoPrefetchDoNotPayForTheDoubt(t *testing.T) {
	t.Parallel()
	all := eachSeed(t, func() loop {
		l := stepLoop()
		l.Service, l.TargetAge, l.Concurrency = time.Minute, time.Minute, 0
		l.Load = simulate.Phases(phase(time.Minute, 0.2), simulate.Phase{For: 10 * time.Minute, PerSecond: 1, Ramp: true}, phase(3*time.Hour, 1))
		return l
	})
	all.onTime(t)
	all.costsAtMost(t, 1.5)
}

func TestWhatIsInFlightBeyondTheSlotsIsWaiting(t *testing.T) {
	f := newAgeFeed(t, scaler.Policy{Min: 1, Max: 30, Concurrency: 4, TargetAge: 30 * time.Second})
	f.workers, f.inFlight, f.arriving, f.completing = scaler.Workers{Desired: 3, Ready: 3, CPUPercent: new(10.0)}, 12, 2, 2
	if d := f.run(5 * time.Minute); d.Prefetch != nil {
		t.Fatalf("with a slot for each: %+v", d.Prefetch)
	}
	// Twenty slots' worth beyond the twelve, at two a second, is a wait of 40 s.
	f.inFlight = 92
	d := f.run(5 * time.Minute)
	if p := d.Prefetch; p == nil || p.Messages != 80 || p.OldestAgeSeconds < 36 || p.OldestAgeSeconds > 44 {
		t.Errorf("prefetch: %+v", p)
	}
	if *d.Replicas <= 3 || !strings.Contains(d.Reason, "80 waiting (80 prefetched)") || !strings.Contains(d.Diagnosis.Message, "concurrency from 4,") {
		t.Errorf("%s\n%s", d.Reason, d.Diagnosis.Message)
	}
}

func TestWherePrefetchCannotBeToldConcurrencyIsAskedFor(t *testing.T) {
	f := newAgeFeed(t, scaler.Policy{Min: 1, Max: 30, TargetAge: 30 * time.Second})
	f.workers, f.inFlight, f.waiting, f.arriving, f.completing = scaler.Workers{Desired: 2, Ready: 2, CPUPercent: new(10.0)}, 30, 10, 1.3, 1.3
	for range 20 {
		if message := f.run(time.Minute).Diagnosis.Message; !strings.Contains(message, "set concurrency to") || strings.Contains(message, "from 15") {
			t.Fatal(message)
		}
	}
}

func TestBacklogRuleCountsWhatTheQueueSaysIsPrefetched(t *testing.T) {
	newRig(t, backlogPolicy(1, 30, 10), 1).reading(scaler.Queue{Ready: 14, InFlight: new(int64(20)), Prefetched: new(int64(16))}).decides(3)
}
