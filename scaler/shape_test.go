package scaler_test

import (
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

const opening = 8 * time.Hour

// office has load from eight to eleven on weekdays, but for the days off. Day 0 is a Monday.
func office(daysOff ...int) rate {
	return func(at time.Duration) float64 {
		if n := int(at / day); n%7 >= 5 || slices.Contains(daysOff, n) || at%day < opening || at%day >= opening+3*time.Hour {
			return 0
		}
		return 0.4
	}
}

// daysLoop has workers that clear one message in 30 s each, and take five minutes to start. The office keeps 12 busy.
func daysLoop(days int, rates ...rate) loop {
	l := timerLoop(time.Duration(days)*day, rates...)
	l.Service, l.WorkerModel.Concurrency, l.Concurrency, l.Startup, l.Interval = 30*time.Second, 1, 1, 5*time.Minute, 30*time.Second
	return l
}

// readyOn is the most workers that the forecast wanted in the minutes before a day's opening.
func (s story) readyOn(n int) int {
	opens := time.Duration(n)*day + opening
	return s.mostForecast(opens-5*time.Minute, opens-4*time.Minute)
}

func TestOfficeHoursAreLearntWithTheirWeekend(t *testing.T) {
	t.Parallel()
	const holiday, oneOff = 9, 8*day + 20*time.Hour
	l := daysLoop(17, office(holiday), timer(oneOff, day, oneOff+time.Hour, 900))
	s := l.tell(t, 1)
	// The first Monday follows two idle days, and the last Wednesday is a week after the holiday.
	for _, n := range []int{3, 4, 7, 8, 10, 11, 14, 15, 16} {
		if got := s.readyOn(n); got < 11 || got > 20 {
			t.Errorf("day %d: %d workers", n, got)
		}
	}
	for _, n := range []int{0, 1, 12, 13} {
		if got := s.readyOn(n); got > 0 {
			t.Errorf("day %d: %d workers", n, got)
		}
	}
	if got := s.meanWorkers(holiday*day+opening+20*time.Minute, holiday*day+opening+3*time.Hour); got > 0.1 {
		t.Errorf("%.1f workers on the holiday", got)
	}
	for _, later := range []time.Duration{day, 7 * day} {
		if got := s.mostForecast(oneOff+later-time.Hour, oneOff+later+time.Hour); got > 0 {
			t.Errorf("%d workers %s after the one-off", got, later)
		}
	}
	reason := s.between(14*day+opening-time.Minute, 15*day)[0].Reason
	if !regexp.MustCompile(`^about 0\.[34]\d?/s expected from 08:0[05] UTC, as on 9 of the last 14 days: 1\d workers by 08:0[05]$`).MatchString(reason) {
		t.Error(reason)
	}
}

func TestLoadThatComesOnceAWeek(t *testing.T) {
	t.Parallel()
	l := daysLoop(23, func(at time.Duration) float64 {
		if at%(7*day) >= opening && at%(7*day) < opening+20*time.Minute {
			return 0.4
		}
		return 0
	})
	l.Interval = time.Minute
	if s := l.tell(t, 1); s.readyOn(21) < 11 || s.readyOn(22) > 0 {
		t.Errorf("%d workers on the fourth Monday, and %d on the Tuesday", s.readyOn(21), s.readyOn(22))
	}
}

func TestADailyLoadThatStopsIsGivenUpWithinTwoDays(t *testing.T) {
	t.Parallel()
	s := daysLoop(13, func(at time.Duration) float64 {
		if at > 10*day {
			return 0
		}
		return office()(at % day)
	}).tell(t, 1)
	if got := []int{s.readyOn(9), s.readyOn(12)}; got[0] == 0 || got[1] > 0 {
		t.Errorf("workers before it stopped, and on the third day after: %v", got)
	}
}

func TestDaysThatNobodyWatchedAreNotIdleOnes(t *testing.T) {
	t.Parallel()
	l := daysLoop(7, func(at time.Duration) float64 { return office()(at % day) })
	l.Alter = func(elapsed time.Duration, seen *scaler.Observation) {
		if elapsed >= 4*day && elapsed < 6*day {
			seen.Queue, seen.QueueError = nil, "timeout"
		}
	}
	l.Fallback = 15
	if got := l.tell(t, 1).readyOn(6); got < 11 {
		t.Errorf("%d workers", got)
	}
}

func TestAWeeknightBatchRestsAtTheWeekend(t *testing.T) {
	t.Parallel()
	// It is at midnight, where a poll more or less puts it on another day.
	const at = day
	nightly := timer(at, day, 20*day, 600)
	l := timerLoop(16*day, func(t time.Duration) float64 {
		if (t-at)/day%7 >= 5 {
			return 0
		}
		return nightly(t)
	})
	l.Interval = 30 * time.Second
	s := l.tell(t, 1)
	for n, comes := range map[int]bool{3: true, 4: true, 8: true, 11: true, 12: false, 13: false, 14: true} {
		due := time.Duration(n)*day + at
		if got := s.mostForecast(due-2*time.Minute, due); (got >= 10) != comes {
			t.Errorf("night %d: %d workers", n, got)
		}
	}
}

func TestATimerThatRunsOnlyInOfficeHours(t *testing.T) {
	t.Parallel()
	everyHalfHour, open := timer(0, 30*time.Minute, 6*day, 700), office()
	l := timerLoop(5*day, func(at time.Duration) float64 { return 0.01 + min(100*open(at), everyHalfHour(at)) })
	l.Min = 1
	s := l.tell(t, 1)
	s.isOnTime(t, 4*day, 5*day)
	if got := s.mostForecast(3*day+opening+4*time.Hour, 4*day+opening-10*time.Minute); got > 1 {
		t.Errorf("%d workers overnight", got)
	}
}

// The fixture has four days of office hours, and a batch every hour.
func TestFormat3KeepsTheForecast(t *testing.T) {
	saved, err := os.ReadFile("testdata/format-3.json")
	if err != nil {
		t.Fatal(err)
	}
	r := newRig(t, scaler.Policy{Max: 60, Concurrency: 1, TargetAge: time.Minute}, 0)
	if err := r.scaler.Restore(saved); err != nil {
		t.Fatal(err)
	}
	r.now, r.seen.Resumed = dawn.Add(4*day+opening-3*time.Minute), true
	if r.queue(0, 0).poll(); r.last.Rule != scaler.RuleForecast || *r.last.Replicas < 11 {
		t.Error(r.last.Reason)
	}
	if p := r.scaler.Outlook(0).Patterns; len(p) < 2 || p[0].PeriodSeconds != 3600 || p[0].Came != 8 || !p[1].Trusted {
		t.Errorf("%+v", p)
	}
}

func BenchmarkForecast(b *testing.B) {
	l := daysLoop(15, office(), trickle, timer(30*time.Minute, time.Hour, 15*day, 100), timer(0, 25*time.Minute, 15*day, 50))
	s := l.tell(b, 1)
	const from = 14*day + opening - time.Hour
	for _, l.Forecast = range []scaler.ForecastMode{scaler.ForecastOff, scaler.ForecastAuto} {
		learnt, polls := s.replayTo(b, l.Policy, from), s.seen[from/l.Interval:][:4*time.Hour/l.Interval]
		b.Run(string(l.Forecast), func(b *testing.B) {
			b.ReportAllocs()
			decider, i := learnt, 0
			for b.Loop() {
				if i == len(polls) {
					decider, i = learnt, 0
				}
				decider = decider.Clone()
				decider.Decide(polls[i])
				i++
			}
		})
	}
}
