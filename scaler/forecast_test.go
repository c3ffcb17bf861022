package scaler_test

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/qscaled/qscaled/internal/simulate"
	"github.com/qscaled/qscaled/scaler"
)

const (
	day = 24 * time.Hour
	// grain is the step in which these tests lay out their load.
	grain = 30 * time.Second
	// forecastSeeds is few, since each run is days long.
	forecastSeeds = 2
)

// A rate gives the arrivals a second at each moment of a run.
type rate func(at time.Duration) float64

// timer sends so many messages in the minute after first, and again every period until end.
func timer(first, period, end time.Duration, messages float64) rate {
	return func(at time.Duration) float64 {
		if at >= first && at < end && (at-first)%period < time.Minute {
			return messages / 60
		}
		return 0
	}
}

func trickle(time.Duration) float64 { return 0.1 }

// timerLoop has workers that clear 0.4 messages a second each, and take twice the target to start.
func timerLoop(length time.Duration, rates ...rate) loop {
	var phases []simulate.Phase
	for at := time.Duration(0); at < length; at += grain {
		sum := 0.0
		for _, r := range rates {
			sum += r(at)
		}
		phases = append(phases, phase(grain, sum))
	}
	return loop{simulate.Scenario{
		WorkerModel: simulate.WorkerModel{Service: 10 * time.Second, Spread: 0.5, Concurrency: 4, Startup: 2 * time.Minute},
		Load:        simulate.Phases(phases...),
		Visibility:  simulate.Visibility{Interval: 15 * time.Second},
	}, scaler.Policy{Max: 60, Concurrency: 4, TargetAge: time.Minute}}
}

func hourlyLoop(length time.Duration) loop {
	return timerLoop(length, trickle, timer(time.Hour, time.Hour, length, 1200))
}

// A story is a run with all its observations and decisions.
type story struct {
	run
	seen      []scaler.Observation
	decisions []scaler.Decision
	interval  time.Duration
}

func (l loop) tell(t testing.TB, seed uint64) story {
	t.Helper()
	s := story{interval: l.Interval}
	l.Watch = func(_ time.Duration, seen scaler.Observation, d scaler.Decision) {
		s.seen, s.decisions = append(s.seen, seen), append(s.decisions, d)
	}
	s.run = l.run(t, seed)
	return s
}

func (s story) between(from, until time.Duration) []scaler.Decision {
	return s.decisions[from/s.interval : min(int(until/s.interval), len(s.decisions))]
}

// longestWait is the true age of the oldest message, whatever the pool was shown.
func (s story) longestWait(from, until time.Duration) (seconds float64) {
	for _, sample := range s.Samples {
		if sample.At >= from && sample.At < until {
			seconds = max(seconds, sample.OldestAgeSeconds)
		}
	}
	return seconds
}

func (s story) isOnTime(t *testing.T, from, until time.Duration) {
	t.Helper()
	if wait := s.longestWait(from, until); wait > 60 {
		t.Errorf("a message waited %.0f s between %s and %s", wait, from, until)
	}
}

func (s story) meanWorkers(from, until time.Duration) (mean float64) {
	decisions := s.between(from, until)
	for _, d := range decisions {
		mean += float64(*d.Replicas) / float64(len(decisions))
	}
	return mean
}

// mostForecast is the most workers that the forecast wanted.
func (s story) mostForecast(from, until time.Duration) (most int) {
	for _, d := range s.between(from, until) {
		if d.Forecast != nil {
			most = max(most, d.Forecast.Workers)
		}
	}
	return most
}

// replayTo returns a Scaler that has seen the story up to a time.
func (s story) replayTo(t testing.TB, policy scaler.Policy, until time.Duration) *scaler.Scaler {
	t.Helper()
	decider := newRig(t, policy, 0).scaler
	for _, seen := range s.seen[:until/s.interval] {
		decider.Decide(seen)
	}
	return decider
}

func TestAnHourlyBatchIsOnTimeWithNoStandingReserve(t *testing.T) {
	const learnt, end = 7 * time.Hour, 12 * time.Hour
	for name, c := range map[string]struct {
		change func(*loop)
		// workers is the most allowed on average. The work itself takes 1.1.
		workers float64
	}{
		"everything":                          {func(*loop) {}, 4.5},
		"late totals":                         {func(l *loop) { l.StatsDelay = 3 * time.Minute }, 5},
		"counts alone":                        {func(l *loop) { l.NoTotals, l.NoAge = true, true }, 5.5},
		"depth alone":                         {func(l *loop) { l.NoTotals, l.NoAge, l.NoInFlight = true, true, true }, 14},
		"concurrency unset":                   {func(l *loop) { l.Concurrency = 0 }, 6},
		"no health check":                     {func(l *loop) { l.ReadyAfter = time.Second }, 5},
		"counts that are refreshed every 5 s": {func(l *loop) { l.Interval, l.Alter = 2*time.Second, stale(5*time.Second) }, 5},
		"a batch sent in chunks": {func(l *loop) {
			var phases []simulate.Phase
			for range end / time.Hour {
				phases = append(phases, phase(time.Hour-100*time.Second, 0.1))
				for range 5 {
					phases = append(phases, phase(time.Second, 240), phase(19*time.Second, 0.1))
				}
			}
			l.Interval, l.Load = 2*time.Second, simulate.Phases(phases...)
		}, 5},
		"a scale-up window": {func(l *loop) { l.ScaleUpWindow = time.Minute }, 5},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for i := range uint64(forecastSeeds) {
				l := hourlyLoop(end)
				l.Min = 1
				c.change(&l)
				s := l.tell(t, *firstSeed+i)
				s.isOnTime(t, learnt, end)
				if got := s.meanWorkers(learnt, end); got > c.workers {
					t.Errorf("%.1f workers on average, want at most %g", got, c.workers)
				}
			}
		})
	}
}

func TestTheForecastActsAfterThreeBatchesAndSaysWhy(t *testing.T) {
	t.Parallel()
	l := hourlyLoop(7 * time.Hour)
	s := l.tell(t, 1)
	if early := s.mostForecast(0, 3*time.Hour+30*time.Minute); early > 0 {
		t.Errorf("%d workers were forecast before three batches had come", early)
	}
	if s.mostForecast(3*time.Hour+50*time.Minute, 4*time.Hour) < 20 {
		t.Error("the fourth batch was not foreseen")
	}
	d := s.between(5*time.Hour+59*time.Minute, 6*time.Hour)[0]
	reason := regexp.MustCompile(`^about 1,[123]00 expected at 06:00 UTC, as in 5 of the last 5 hours: [23]\d workers by 0(5:59|6:00)$`)
	if d.Rule != scaler.RuleForecast || !reason.MatchString(d.Reason) {
		t.Errorf("%s: %s", d.Rule, d.Reason)
	}

	outlook := s.replayTo(t, l.Policy, 5*time.Hour+30*time.Minute).Outlook(time.Hour)
	if p := outlook.Patterns; len(p) != 1 || p[0].PeriodSeconds != 3600 || !p[0].Trusted || !reason.MatchString(p[0].Next) ||
		!strings.HasSuffix(p[0].Summary, "00 every 1h, which came 5 of the last 5 times") {
		t.Errorf("%+v", p)
	}
	messages := 0.0
	for _, point := range outlook.Ahead {
		messages += point.ArrivalsPerSecond * outlook.StepSeconds
		if until := dawn.Add(6 * time.Hour).Sub(point.Time); (point.Workers > 20) != (until < 2*time.Minute && until > -time.Minute) && until.Abs() > 3*time.Minute {
			t.Errorf("%d workers %s before the batch", point.Workers, until)
		}
	}
	if want := 1200.0 + 360; messages < 0.8*want || messages > 1.2*want {
		t.Errorf("%.0f messages are expected in the hour, want about %g", messages, want)
	}

	var expected, arrived float64
	for _, d := range s.between(5*time.Hour+50*time.Minute, 6*time.Hour+10*time.Minute) {
		expected, arrived = expected+*d.Forecast.ExpectedPerSecond*15, arrived+*d.Forecast.ArrivedPerSecond*15
	}
	if relativeError(&expected, 1320) > 0.2 || relativeError(&arrived, 1320) > 0.1 {
		t.Errorf("%.0f were expected and %.0f arrived, want about 1,320", expected, arrived)
	}
}

func TestSeveralTimersAtOnce(t *testing.T) {
	const learnt, end = 10 * time.Hour, 15 * time.Hour
	hourly := timer(time.Hour, time.Hour, end, 1500)
	for name, others := range map[string][]rate{
		"on the same minute": {timer(time.Hour, 15*time.Minute, end, 400)},
		"drifting through":   {timer(7*time.Minute, 25*time.Minute, end, 500)},
		"of the same size":   {timer(20*time.Minute, 90*time.Minute, end, 1300)},
		"just before it":     {timer(27*time.Minute+30*time.Second, 30*time.Minute, end, 900)},
		"inside a long one": {func(at time.Duration) float64 {
			if (at+5*time.Minute)%(2*time.Hour) < 10*time.Minute && at > time.Hour {
				return 4
			}
			return 0
		}},
		"three": {timer(5*time.Minute, 10*time.Minute, end, 250), timer(40*time.Minute, 2*time.Hour, end, 700)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := timerLoop(end, append(others, trickle, hourly)...)
			l.Min = 1
			for i := range uint64(forecastSeeds) {
				s := l.tell(t, *firstSeed+i)
				s.isOnTime(t, learnt, end)
				if got := s.meanWorkers(learnt, end); got > 10 {
					t.Errorf("%.1f workers on average", got)
				}
			}
		})
	}
}

func TestATimerThatStopsOrMovesIsGivenUpWithinTwoPeriods(t *testing.T) {
	t.Parallel()
	const stops, end = 6*time.Hour + 30*time.Minute, 13 * time.Hour
	before := timer(time.Hour, time.Hour, stops, 1200)
	stopped := timerLoop(end, trickle, before)
	for _, depthAlone := range []bool{false, true} {
		stopped.NoInFlight, stopped.NoTotals = depthAlone, depthAlone
		s := stopped.tell(t, 1)
		if s.mostForecast(stops, 7*time.Hour) == 0 || s.mostForecast(8*time.Hour+5*time.Minute, end) > 0 {
			t.Errorf("on depth alone (%t), the batch was not expected once more and then given up", depthAlone)
		}
		if got := s.meanWorkers(9*time.Hour, end); got > 2.5 {
			t.Errorf("on depth alone (%t), %.1f workers are kept for it", depthAlone, got)
		}
	}

	s := timerLoop(end, trickle, before, timer(7*time.Hour+20*time.Minute, time.Hour, end, 1200)).tell(t, 1)
	if got := s.mostForecast(8*time.Hour+45*time.Minute, 9*time.Hour+10*time.Minute); got > 0 {
		t.Errorf("%d workers for the old time", got)
	}
	if s.mostForecast(10*time.Hour+15*time.Minute, 10*time.Hour+20*time.Minute) < 20 {
		t.Error("the new time was not learnt")
	}
}

func TestAOneOffIsNotRepeated(t *testing.T) {
	t.Parallel()
	const end = 9 * time.Hour
	// It comes on top of the timer's batch, where it is the easiest to take for the timer's own.
	s := timerLoop(end, trickle, timer(time.Hour, time.Hour, end, 400), timer(6*time.Hour, day, end, 4000)).tell(t, 1)
	if before, after := s.mostForecast(5*time.Hour+30*time.Minute, 6*time.Hour), s.mostForecast(6*time.Hour+30*time.Minute, end); after > 2*before || before == 0 {
		t.Errorf("%d workers were forecast before it, and %d after", before, after)
	}
	if d := s.between(6*time.Hour+time.Minute, end)[0]; *d.Replicas != 60 {
		t.Errorf("the larger batch got %d workers: %s", *d.Replicas, d.Reason)
	}
}

func TestBatchesAtRandomAreNotForecast(t *testing.T) {
	t.Parallel()
	const end = 2 * day
	for seed := range uint64(forecastSeeds) {
		random := rand.New(rand.NewPCG(seed, 7))
		s := timerLoop(end, trickle, func(time.Duration) float64 {
			if random.IntN(60) == 0 {
				return 5 + 5*random.Float64()
			}
			return 0
		}).tell(t, seed)
		if got := s.mostForecast(0, end); got > 0 {
			t.Errorf("seed %d: %d workers were forecast", seed, got)
		}
	}
}

func TestBatchesThatNobodyWatchedAreNotMisses(t *testing.T) {
	t.Parallel()
	l := hourlyLoop(10 * time.Hour)
	l.Alter = func(elapsed time.Duration, seen *scaler.Observation) {
		if elapsed > 5*time.Hour+30*time.Minute && elapsed < 8*time.Hour+30*time.Minute {
			seen.Queue, seen.QueueError = nil, "timeout"
		}
	}
	s := l.tell(t, 1)
	if got := s.mostForecast(5*time.Hour+31*time.Minute, 8*time.Hour+30*time.Minute); got > 0 {
		t.Errorf("%d workers were forecast for a queue that could not be read", got)
	}
	if f := s.between(8*time.Hour+59*time.Minute, day)[0].Forecast; f == nil || !strings.Contains(f.Reason, "5 of the last 5 hours") {
		t.Errorf("%+v", f)
	}
}

func TestObserveShowsTheForecastAndChangesNothing(t *testing.T) {
	t.Parallel()
	l := hourlyLoop(6 * time.Hour)
	l.Forecast = scaler.ForecastOff
	off := l.tell(t, 1)
	l.Forecast = scaler.ForecastObserve
	observed := l.tell(t, 1)
	if observed.mostForecast(0, day) < 20 || off.mostForecast(0, day) > 0 {
		t.Error("only observe should show a forecast")
	}
	for i, d := range observed.decisions {
		if d.Forecast = nil; !cmp.Equal(d, off.decisions[i]) {
			t.Fatal(cmp.Diff(off.decisions[i], d))
		}
	}
	if off.longestWait(5*time.Hour, day) <= 60 {
		t.Error("this load is on time with no forecast, so it tests nothing")
	}
}

func TestEveryLimitAppliesToTheForecast(t *testing.T) {
	t.Parallel()
	const due = 4*time.Hour + 59*time.Minute
	l := hourlyLoop(5 * time.Hour)
	s := l.tell(t, 1)
	learnt := s.replayTo(t, l.Policy, due)
	for name, c := range map[string]struct {
		change func(*scaler.Observation)
		want   int
	}{
		"the target's max":   {func(o *scaler.Observation) { o.Workers.Max = new(12) }, 12},
		"a budget":           {func(o *scaler.Observation) { o.Allowance = new(7) }, 7},
		"a pin":              {func(o *scaler.Observation) { o.Override = &scaler.Override{Pin: new(3)} }, 3},
		"the queue's own":    {func(o *scaler.Observation) { o.Queue.MaxWorkers, o.Workers.Desired, o.Workers.Ready = new(5), 5, 5 }, 5},
		"a backlog above it": {func(o *scaler.Observation) { o.Queue.Ready = 50_000 }, 60},
	} {
		seen := s.seen[due/l.Interval]
		seen.Queue, seen.Workers = new(*seen.Queue), new(*seen.Workers)
		c.change(&seen)
		if d := learnt.Clone().Decide(seen); *d.Replicas != c.want || d.Forecast.Workers < 20 {
			t.Errorf("%s: %d, want %d: %s", name, *d.Replicas, c.want, d.Reason)
		}
	}
	seen := s.seen[due/l.Interval]
	seen.Queue = &scaler.Queue{Paused: true}
	if d := learnt.Decide(seen); d.Forecast != nil {
		t.Errorf("a paused queue: %+v", d.Forecast)
	}
}

func TestTheForecastSurvivesSavingAndCloning(t *testing.T) {
	t.Parallel()
	const end = 6 * time.Hour
	l := timerLoop(end, trickle, timer(0, 20*time.Minute, 5*time.Hour, 500), timer(30*time.Minute, time.Hour, end, 1500))
	s := l.tell(t, 1)
	decider := newRig(t, l.Policy, 0).scaler
	for i, seen := range s.seen {
		before, err := decider.Save()
		if err != nil {
			t.Fatal(err)
		}
		decider.Clone().Decide(seen)
		if after, _ := decider.Save(); !slices.Equal(before, after) {
			t.Fatalf("poll %d on a clone changed the original", i)
		}
		recent, _ := decider.SaveRecent()
		decider = newRig(t, l.Policy, 0).scaler
		for _, saved := range [][]byte{before, recent} {
			if err := decider.Restore(saved); err != nil {
				t.Fatal(err)
			}
		}
		if d := decider.Decide(seen); !cmp.Equal(d, s.decisions[i]) {
			t.Fatalf("poll %d: %s", i, cmp.Diff(s.decisions[i], d))
		}
	}
}

func TestForecastModes(t *testing.T) {
	policy := backlogPolicy(0, 10, 30)
	policy.Forecast = "on"
	if err := policy.Validate(); err == nil || err.Error() != `forecast: must be "auto", "observe" or "off", not "on"` {
		t.Error(err)
	}
	l := hourlyLoop(5 * time.Hour)
	l.TargetAge, l.BacklogPerWorker = 0, 30
	if got := l.tell(t, 1).mostForecast(0, day); got > 0 {
		t.Errorf("without target_age, %d workers were forecast by default", got)
	}
	// At 30 each, 1,200 messages take 40 workers if they come at once, and fewer over a minute.
	l.Forecast = scaler.ForecastAuto
	if got := l.tell(t, 1).mostForecast(0, day); got < 15 || got > 40 {
		t.Errorf("for backlog_per_worker, %d workers were forecast", got)
	}
}
