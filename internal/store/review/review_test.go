package review

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/store/figure"
	"github.com/qscaled/qscaled/internal/store/history"
	"github.com/qscaled/qscaled/scaler"
)

const day = 24 * 60 // in minutes

var (
	start = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)
	mail  = Pool{Name: "mail", Policy: scaler.Policy{Min: 4, Max: 10, TargetAge: time.Minute}, AlertAge: 2 * time.Minute, WorkerCost: 0.5}
)

func noStates(func(string, []byte) bool) {}

func minute(n int) time.Time { return start.Add(time.Duration(n) * time.Minute) }

// calm is a minute on time, with five workers that each finish one message a second.
func calm(n int) figure.Figure {
	return figure.Figure{
		Start: minute(n), Length: time.Minute,
		Sums:    figure.Sums{CoveredSeconds: 60, CountedSeconds: 60, WorkerSeconds: 300, Arrivals: 240, ArrivalSeconds: 60},
		Peaks:   figure.Peaks{Workers: 5, ReadyWorkers: 5, AgeSeconds: 3, Backlog: 10, InFlight: 20, CPUPercent: 50},
		Context: figure.Context{Min: 4, Max: 10, TargetAgeSeconds: 60, ServiceSeconds: 4, Concurrency: 4, StartupSeconds: 20},
	}
}

func late(f *figure.Figure, age float64) { f.OverTargetSeconds, f.AgeSeconds = 60, age }

func atMax(f *figure.Figure) {
	f.Workers, f.ReadyWorkers, f.WorkerSeconds, f.AtMaxSeconds = 10, 10, 600, 60
}

// reportOn stores calm minutes as change leaves them, and drops those with nothing counted.
func reportOn(t *testing.T, pool Pool, minutes int, change func(n int, f *figure.Figure)) api.Report {
	t.Helper()
	store := history.NewStore(t.TempDir(), 35*24*time.Hour)
	defer store.Release()
	for n := range minutes {
		f := calm(n)
		if change(n, &f); f.CountedSeconds > 0 {
			store.AddFigure(pool.Name, &f)
		}
	}
	if err := store.WriteAll(minute(minutes), noStates); err != nil {
		t.Fatal(err)
	}
	return Report(store, pool, api.Range{Since: start, Until: minute(minutes)})
}

func TestTimeThatWasNotSeenIsNotCovered(t *testing.T) {
	r := reportOn(t, mail, 600, func(n int, f *figure.Figure) {
		switch {
		case n < 60:
			f.CountedSeconds = 0
		case n < 120: // The queue could not be read, and the workers were still paid for.
			f.CoveredSeconds, f.AgeSeconds = 0, math.NaN()
		case n < 180:
			late(f, 200)
			atMax(f)
			f.AgeEstimated = true
		}
	})
	got := fmt.Sprint(r.CoveredSeconds/3600, r.OverTargetSeconds, r.AtMaxSeconds, r.WorkerHours, r.FixedWorkerHours, *r.Cost, *r.FixedCost, *r.PeakAgeSeconds, r.AgeEstimated, r.TargetChanged)
	if want := "8 3600 3600 50 90 25 45 200 true false"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAPoolWithNoHistoryHasNoFigures(t *testing.T) {
	r := reportOn(t, mail, day, func(_ int, f *figure.Figure) { f.CountedSeconds = 0 })
	if r.CoveredSeconds != 0 || r.PeakAgeSeconds != nil || r.PeakWorkers != nil || r.Cost != nil || r.Episodes == nil || r.Advice == nil || r.NoAdvice == "" {
		t.Errorf("got %+v", r)
	}
}

type failing struct{}

func (failing) Figures(string, time.Time, time.Time, time.Duration) ([]figure.Figure, error) {
	return []figure.Figure{calm(0)}, errors.New("a record is damaged")
}

func TestWhatCouldBeReadIsReportedWithTheError(t *testing.T) {
	if r := Report(failing{}, mail, api.Range{Since: start, Until: minute(day)}); r.CoveredSeconds != 60 || r.Error != "a record is damaged" {
		t.Errorf("got %+v", r)
	}
}

func TestTheWorstEpisodesAndTheirCauses(t *testing.T) {
	r := reportOn(t, mail, day, func(n int, f *figure.Figure) {
		switch {
		case n >= 50 && n < 200: // It spans whole hours, and ends after the pool has left its max.
			if late(f, 500); n < 120 {
				atMax(f)
			}
		case n == 201 || n == 202: // One minute on time parts it from the first.
			late(f, 900)
			f.Limit = scaler.LimitPause
		case n == 719 || n == 720:
			late(f, 300)
			f.Workers = 8
		case n%100 == 0 && n != 200:
			late(f, 70)
		}
	})
	var got []string
	for _, e := range r.Episodes {
		got = append(got, fmt.Sprint(e.Start.Sub(start).Minutes(), "-", e.End.Sub(start).Minutes(), " ", e.OverTargetSeconds, " ", e.PeakAgeSeconds, " ", e.Cause))
	}
	if want := "201-203 120 900 override, 50-200 9000 500 max, 719-721 120 300 startup"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestABudgetIsNamedAsTheCauseAndBringsNoAdvice(t *testing.T) {
	r := reportOn(t, mail, day, func(n int, f *figure.Figure) {
		if n >= 60 && n < 180 {
			late(f, 600)
			f.Limit, f.Constraint = scaler.LimitBudget, scaler.ConstraintBudget
		}
	})
	if len(r.Episodes) != 1 || r.Episodes[0].Cause != api.CauseBudget || r.Episodes[0].Message != "a budget held the pool at 5" || len(r.Advice) > 0 {
		t.Errorf("%+v, %+v", r.Episodes, r.Advice)
	}
}

func TestAdvice(t *testing.T) {
	// For an hour, 20 messages a second arrive.
	rush := func(n int, f *figure.Figure) {
		if n >= 60 && n < 120 {
			late(f, 600)
			atMax(f)
			f.Arrivals = 1200
		}
	}
	inRush := func(change func(*figure.Figure)) func(int, *figure.Figure) {
		return func(n int, f *figure.Figure) {
			if rush(n, f); isLate(f) {
				change(f)
			}
		}
	}
	idle := func(n int, f *figure.Figure) {
		if n%day < day/2 {
			f.IdleAtMinSeconds = 60
		}
	}
	for name, c := range map[string]struct {
		minutes int
		pool    func(*Pool)
		change  func(int, *figure.Figure)
		want    string
	}{
		"all is well":         {day, nil, func(int, *figure.Figure) {}, ""},
		"max":                 {day, nil, rush, "max 22"},
		"too little data":     {300, nil, rush, ""},
		"max was raised":      {day, func(p *Pool) { p.Max = 22 }, rush, ""},
		"arrivals unknown":    {day, nil, inRush(func(f *figure.Figure) { f.Arrivals, f.ArrivalSeconds = 0, 0 }), "max"},
		"a slow dependency":   {day, nil, inRush(func(f *figure.Figure) { f.Constraint = scaler.ConstraintDependency }), ""},
		"pinned":              {day, nil, inRush(func(f *figure.Figure) { f.Limit = scaler.LimitPin }), ""},
		"another scaler":      {day, nil, inRush(func(f *figure.Figure) { f.DryRun = true }), ""},
		"full with low CPU":   {day, nil, inRush(func(f *figure.Figure) { f.Constraint, f.CPUPercent = scaler.ConstraintConcurrency, 11 }), "max 22, concurrency 8"},
		"idle":                {2 * day, nil, idle, "min 1"},
		"idle for one night":  {day / 2, nil, idle, ""},
		"idle, slow to start": {2 * day, nil, func(n int, f *figure.Figure) { idle(n, f); f.StartupSeconds = 50 }, ""},
		"never needs min":     {day, nil, func(_ int, f *figure.Figure) { f.Workers, f.ReadyWorkers, f.InFlight = 4, 4, 6 }, "min 2"},
		"slow to start": {day, nil, func(n int, f *figure.Figure) {
			if f.StartupSeconds = 90; n%30 == 0 {
				late(f, 120)
			}
		}, "min, target_age 180"},
		"no target": {day, func(p *Pool) { p.TargetAge, p.AlertAge = 0, time.Minute }, func(int, *figure.Figure) {}, "target_age"},
	} {
		pool := mail
		if c.pool != nil {
			c.pool(&pool)
		}
		var got []string
		for _, a := range reportOn(t, pool, c.minutes, c.change).Advice {
			if strings.Contains(a.Message+a.Evidence, "NaN") || a.Evidence == "" {
				t.Errorf("%s: %+v", name, a)
			}
			if a.Suggested != nil {
				a.Setting += fmt.Sprint(" ", *a.Suggested)
			}
			got = append(got, a.Setting)
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// benchmarkReport stores pools that are late at their max for 20 minutes twice a day, and briefly in every third hour.
func benchmarkReport(b *testing.B, pools, days int) {
	b.Helper()
	store := history.NewStore(b.TempDir(), 35*24*time.Hour)
	for n := range days * day {
		for p := range pools {
			f, noise := calm(n), float64((n*31+p*17)%97)
			f.Backlog, f.Arrivals, f.AgeSeconds = noise, 200+noise, noise/10
			if (n+p)%(day/2) < 20 {
				late(&f, 200+noise)
				atMax(&f)
			} else if (n+p)%180 == 0 {
				late(&f, 61+noise)
			}
			store.AddFigure(fmt.Sprint("pool-", p), &f)
		}
		if n%60 == 59 {
			if err := store.WriteAll(minute(n+1), noStates); err != nil {
				b.Fatal(err)
			}
		}
	}
	for b.Loop() {
		for p := range pools {
			pool := mail
			pool.Name = fmt.Sprint("pool-", p)
			r := Report(store, pool, api.Range{Since: start, Until: minute(days * day)})
			if r.CoveredSeconds != float64(days*day*60) || len(r.Episodes) != maxEpisodes || len(r.Advice) == 0 {
				b.Fatalf("got %+v", r)
			}
		}
		store.Release()
	}
}

func BenchmarkAWeekOf1000Pools(b *testing.B) { benchmarkReport(b, 1000, 7) }
func BenchmarkAMonthOfOnePool(b *testing.B)  { benchmarkReport(b, 1, 30) }
