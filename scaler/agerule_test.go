package scaler_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/simulate"
	"github.com/qscaled/qscaled/scaler"
)

// An ageFeed shows a Scaler an even flow through workers that never change, as in a dry run.
type ageFeed struct {
	scaler   *scaler.Scaler
	interval time.Duration
	now      time.Time
	workers  scaler.Workers

	waiting, arriving, completing, completed float64
	inFlight                                 int64
	// alter may change each observation.
	alter func(*scaler.Observation)
}

// newAgeFeed has 12 full workers of 16 slots, which just keep up with 24 messages a second.
func newAgeFeed(t testing.TB, policy scaler.Policy) *ageFeed {
	t.Helper()
	s, err := scaler.New(policy)
	if err != nil {
		t.Fatal(err)
	}
	return &ageFeed{
		scaler: s, interval: 2 * time.Second, now: time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC),
		workers: scaler.Workers{Desired: 12, Ready: 12}, arriving: 24, completing: 24, inFlight: 192,
	}
}

func agePolicy() scaler.Policy {
	return scaler.Policy{Min: 1, Max: 30, Concurrency: 16, TargetAge: time.Minute}
}

func (f *ageFeed) run(d time.Duration) (last scaler.Decision) {
	for range max(1, d/f.interval) {
		seen := scaler.Observation{Time: f.now, Workers: new(f.workers), Queue: &scaler.Queue{
			Ready: int64(math.Round(f.waiting)), InFlight: new(f.inFlight), CompletedTotal: new(int64(math.Round(f.completed))),
		}}
		if f.alter != nil {
			f.alter(&seen)
		}
		last = f.scaler.Decide(seen)
		f.now = f.now.Add(f.interval)
		f.completed += f.completing * f.interval.Seconds()
		f.waiting = max(0, f.waiting+(f.arriving-f.completing)*f.interval.Seconds())
	}
	return last
}

// startOne lets the Scaler time a worker's start, and leaves the count as it was.
func (f *ageFeed) startOne(takes time.Duration) {
	f.workers.Ready--
	f.workers.Desired--
	f.run(0)
	f.workers.Desired++
	f.run(takes - f.interval)
	f.workers.Ready++
}

func TestAgeRuleExplainsItself(t *testing.T) {
	for _, c := range []struct {
		startup  time.Duration
		waiting  float64
		replicas int
		reason   string
	}{
		{10 * time.Second, 400, 12, "24/s arriving, a worker clears 2/s: 12 to keep up, with 400 waiting to start within 1m"},
		{10 * time.Second, 1250, 23, "24/s arriving, a worker clears 2/s: 12 to keep up, 11 more to clear 1,250 waiting within 1m"},
		{3 * time.Minute, 0, 12, "24/s arriving, a worker clears 2/s: 12 to keep up, with nothing waiting"},
	} {
		f := newAgeFeed(t, agePolicy())
		f.waiting = c.waiting
		f.startOne(c.startup)
		if got := f.run(time.Hour).Proposals[0]; got.Rule != scaler.RuleAge || got.Replicas != c.replicas || got.Reason != c.reason {
			t.Errorf("%+v\nwant %d: %s", got, c.replicas, c.reason)
		}
	}
}

func TestAgeRuleIsSafeBeforeItHasLearnt(t *testing.T) {
	f := newAgeFeed(t, agePolicy())
	f.waiting = 5000
	if d := f.run(0); *d.Replicas != 30 || !strings.Contains(d.Reason, "until its length is learnt") {
		t.Errorf("%d: %s", *d.Replicas, d.Reason)
	}
}

func TestAgeRuleCountsWorkersAlreadyStarting(t *testing.T) {
	f := newAgeFeed(t, agePolicy())
	f.startOne(20 * time.Second)
	f.run(10 * time.Minute)
	f.waiting = 1500
	f.arriving = 0
	asked := *f.run(0).Replicas
	f.workers.Desired = asked
	if later := f.run(18 * time.Second); asked <= 12 || later.Proposals[0].Replicas > asked {
		t.Errorf("asked for %d, and while they started: %s", asked, later.Reason)
	}
}

func TestAStuckMessageAsksForOneWorker(t *testing.T) {
	policy := agePolicy()
	policy.Min, policy.Concurrency = 0, 1
	f := newAgeFeed(t, policy)
	f.inFlight, f.arriving, f.completing = 12, 0.02, 0.02 // ten-minute jobs
	f.startOne(10 * time.Second)
	f.run(time.Hour)
	f.inFlight, f.arriving, f.completing, f.waiting = 0, 0, 0, 1
	f.alter = func(seen *scaler.Observation) { seen.Queue.OldestAgeSeconds = new(86400.0) }
	if d := f.run(2 * time.Hour); *d.Replicas != 1 {
		t.Errorf("%d: %s", *d.Replicas, d.Reason)
	}
}

func TestWhichDownWindowHolds(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*scaler.Policy)
		want   string
	}{
		"the age rule picks a short one":       {func(*scaler.Policy) {}, "by the 30s scale-down window"},
		"one that is set holds everything":     {func(p *scaler.Policy) { p.ScaleDownWindow = new(10 * time.Minute) }, "by the 10m scale-down window"},
		"beside another rule, busy keeps five": {func(p *scaler.Policy) { p.BacklogPerWorker = 30 }, "by the 5m scale-down window"},
	} {
		policy := agePolicy()
		c.change(&policy)
		f := newAgeFeed(t, policy)
		f.completing, f.arriving = 25, 25
		f.startOne(30 * time.Second)
		f.run(20 * time.Minute)
		f.inFlight, f.arriving, f.completing = 0, 0, 0
		if d := f.run(12 * time.Second); *d.Replicas != 12 && *d.Replicas != 13 || !strings.Contains(d.Reason, c.want) {
			t.Errorf("%s: %s", name, d.Reason)
		}
	}
}

func TestAgeRuleKeepsTheFirstCountForFiveMinutes(t *testing.T) {
	f := newAgeFeed(t, agePolicy())
	f.inFlight, f.arriving, f.completing = 0, 0, 0
	if before, after := *f.run(5 * time.Minute).Replicas, *f.run(0).Replicas; before != 12 || after != 1 {
		t.Errorf("%d and then %d", before, after)
	}
}

func TestWhatHappenedUnwatchedIsNotARate(t *testing.T) {
	for name, mark := range map[string]func(*scaler.Observation){
		"resumed":   func(seen *scaler.Observation) { seen.Resumed = true },
		"took over": func(seen *scaler.Observation) { seen.TookOver = true },
		"paused":    func(seen *scaler.Observation) { seen.Queue.Paused = true },
	} {
		f := newAgeFeed(t, agePolicy())
		f.run(10 * time.Minute)
		f.completed, f.waiting, f.alter = f.completed+200, 300, mark
		f.run(0)
		f.alter = nil
		if l := f.run(4 * time.Second).Learnt; *l.ArrivalsPerSecond != 24 || *l.ServiceSeconds != 8 {
			t.Errorf("%s: %g/s of %gs each", name, *l.ArrivalsPerSecond, *l.ServiceSeconds)
		}
	}
}

func TestImplausibleLearningIsForgotten(t *testing.T) {
	f := newAgeFeed(t, agePolicy())
	if err := f.scaler.Restore([]byte(`{"model":{"service":{"all":{"work":-5},"completed":10},"workers":{"holders":-1}}}`)); err != nil {
		t.Fatal(err)
	}
	if l := f.run(time.Minute).Learnt; *l.ServiceSeconds != 8 {
		t.Errorf("%gs", *l.ServiceSeconds)
	}
}

// ageWorstFeed fills every list in the history: late totals, a growing backlog and workers that never start.
func ageWorstFeed(t testing.TB, interval time.Duration) *ageFeed {
	f := newAgeFeed(t, agePolicy())
	f.interval, f.arriving = interval, 25.3
	f.alter = func(seen *scaler.Observation) {
		seen.Queue.StatsLagSeconds = 180
		seen.Workers.Desired += seen.Time.Minute()
	}
	return f
}

func TestHistoryIsBoundedAtAnyPollInterval(t *testing.T) {
	for _, interval := range []time.Duration{100 * time.Millisecond, 2 * time.Second, time.Minute} {
		f := ageWorstFeed(t, interval)
		f.run(30 * time.Minute)
		saved, err := f.scaler.SaveRecent()
		if t.Logf("%d bytes at a poll every %s", len(saved), interval); err != nil || len(saved) > 5000 {
			t.Errorf("%v: %s", err, saved)
		}
	}
}

func BenchmarkAgeRule(b *testing.B) {
	steady := newAgeFeed(b, agePolicy())
	steady.waiting = 400
	for name, f := range map[string]*ageFeed{"steady": steady, "at max with late totals": ageWorstFeed(b, 2*time.Second)} {
		b.Run(name, func(b *testing.B) {
			f.run(30 * time.Minute)
			b.ReportAllocs()
			for b.Loop() {
				f.run(0)
			}
		})
	}
}

func TestAgeRulePlansForABatch(t *testing.T) {
	policy := agePolicy()
	policy.TargetAge = 2 * time.Minute
	f := newAgeFeed(t, policy)
	f.workers, f.inFlight, f.arriving, f.completing = scaler.Workers{Desired: 4, Ready: 4}, 64, 8, 8
	f.startOne(20 * time.Second)
	f.run(10 * time.Minute)
	// With their margins, the 4 start about 800 in the time left, and each new worker about 160.
	f.waiting = 3000
	if d := f.run(0); *d.Replicas != 18 {
		t.Errorf("%d: %s", *d.Replicas, d.Reason)
	}
}

func TestATimeThatRepeatsOrGoesBackIsNotARate(t *testing.T) {
	for name, step := range map[string]time.Duration{"repeated": 0, "backward": -time.Minute} {
		f := newAgeFeed(t, agePolicy())
		f.run(10 * time.Minute)
		stopped := f.now
		f.alter = func(seen *scaler.Observation) { stopped = stopped.Add(step); seen.Time = stopped }
		f.run(10 * time.Minute)
		f.alter, f.now = nil, stopped.Add(f.interval)
		if l := f.run(10 * time.Second).Learnt; math.Abs(*l.ArrivalsPerSecond-24) > 1 || math.Abs(*l.ServiceSeconds-8) > 0.1 {
			t.Errorf("%s: %g/s of %gs each", name, *l.ArrivalsPerSecond, *l.ServiceSeconds)
		}
	}
}

func TestWorkersThatAreStartingStayWhileMessagesAreLate(t *testing.T) {
	l := loop{simulate.Scenario{
		WorkerModel: simulate.WorkerModel{Service: time.Second, Spread: 0.3, Concurrency: 1, Startup: 25 * time.Second},
		Load:        simulate.Phases(phase(10*time.Minute, 0.2), phase(time.Second, 120), phase(10*time.Minute, 0.2), phase(time.Second, 120), phase(2*time.Minute, 0.2)),
	}, scaler.Policy{Min: 1, Max: 20, Concurrency: 1, TargetAge: 15 * time.Second}}
	l.Watch = func(_ time.Duration, seen scaler.Observation, d scaler.Decision) {
		if seen.Queue.Ready > 80 && *seen.Queue.OldestAgeSeconds > 20 && *d.Replicas < min(seen.Workers.Desired, 18) {
			t.Errorf("from %d to %d: %s", seen.Workers.Desired, *d.Replicas, d.Reason)
		}
	}
	eachSeed(t, func() loop { return l })
}
