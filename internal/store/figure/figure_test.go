package figure_test

import (
	"math"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/qscaled/qscaled/internal/store/figure"
	"github.com/qscaled/qscaled/scaler"
)

var (
	start = time.Date(2026, 1, 5, 3, 0, 0, 0, time.UTC)
	alike = cmp.Options{cmpopts.EquateNaNs(), cmpopts.EquateApprox(0, 1e-6)}
)

func poll(second float64, workers int, age float64, edit ...func(*figure.Poll)) figure.Poll {
	p := figure.Poll{
		Seen: &scaler.Observation{
			Time:    start.Add(time.Duration(second * float64(time.Second))),
			Queue:   &scaler.Queue{Ready: int64(age), OldestAgeSeconds: &age},
			Workers: &scaler.Workers{Desired: workers, Ready: workers},
		},
		Decision: &scaler.Decision{Bounds: scaler.Bounds{Min: 2, Max: 10}},
	}
	for _, e := range edit {
		e(&p)
	}
	return p
}

func record(step time.Duration, polls ...figure.Poll) (figures []figure.Figure, total figure.Sums) {
	recorder := figure.Recorder{Step: step, TargetAge: time.Minute}
	for _, p := range polls {
		total.Add(recorder.Record(p, func(f *figure.Figure) { figures = figure.Append(figures, f, 0) }))
	}
	return figures, total
}

func TestSumsAreExactAtAnyStep(t *testing.T) {
	for _, step := range []time.Duration{time.Second, 5 * time.Second, time.Minute} {
		figures, total := record(step,
			poll(1.5, 2, 0), // idle at min for 20 s
			poll(21.5, 2, 30, func(p *figure.Poll) { p.ScaledTo = new(10) }), // at max for 50 s
			poll(51.5, 10, 61), // over target for 20 s of those
			poll(71.5, 10, 900, func(p *figure.Poll) { p.Seen.QueueError = "one of two is down" }),
			poll(81.5, 4, 70, func(p *figure.Poll) { p.Seen.Workers = nil }),
			poll(91.5, 4, 70), // and then nobody watched
			poll(600, 4, 5, func(p *figure.Poll) { p.Seen.Resumed = true }),
			poll(607, 4, 5),
		)
		want := figure.Sums{
			CoveredSeconds: 77, OverTargetSeconds: 20, AtMaxSeconds: 50, IdleAtMinSeconds: 20,
			CountedSeconds: 87, WorkerSeconds: 2*20 + 10*60 + 4*7,
		}
		hour := figure.Thin(figures, time.Hour)
		if diff := cmp.Diff(want, total, alike) + cmp.Diff(want, hour[0].Sums, alike); diff != "" || len(hour) != 1 {
			t.Errorf("step %s: %s", step, diff)
		}
		if hour[0].AgeSeconds != 70 || hour[0].Workers != 10 || !math.IsNaN(hour[0].CPUPercent) {
			t.Errorf("step %s: peaks %+v", step, hour[0].Peaks)
		}
	}
}

func TestThinningKeepsTheConstraintAtThePeak(t *testing.T) {
	because := func(c scaler.Constraint) func(*figure.Poll) {
		return func(p *figure.Poll) { p.Decision.Diagnosis = &scaler.Diagnosis{Constraint: c} }
	}
	figures, _ := record(time.Second, poll(0, 2, 1, because("none")), poll(1, 2, 500, because("max")), poll(2, 2, 1, because("none")))
	if minute := figure.Thin(figures, time.Minute)[0]; minute.AgeSeconds != 500 || minute.Constraint != "max" {
		t.Errorf("%+v", minute)
	}
}

func TestArrivals(t *testing.T) {
	enqueued := func(n int64) func(*figure.Poll) { return func(p *figure.Poll) { p.Seen.Queue.EnqueuedTotal = &n } }
	completed := func(n int64) func(*figure.Poll) { return func(p *figure.Poll) { p.Seen.Queue.CompletedTotal = &n } }
	learnt := func(p *figure.Poll) { p.Decision.Learnt = &scaler.Learnt{ArrivalsPerSecond: new(2.5)} }
	for name, c := range map[string]struct {
		polls          []figure.Poll
		count, seconds float64
	}{
		"a total that resets": {[]figure.Poll{poll(0, 2, 0, enqueued(100)), poll(10, 2, 0, enqueued(130)), poll(20, 2, 0, enqueued(5)), poll(30, 2, 0, enqueued(9))}, 34, 20},
		"late completions":    {[]figure.Poll{poll(0, 2, 50, completed(0)), poll(10, 2, 20, completed(0)), poll(20, 2, 20, completed(37))}, 7, 20},
		"a learnt rate":       {[]figure.Poll{poll(0, 2, 0), poll(10, 2, 0, learnt)}, 25, 10},
		"only a depth":        {[]figure.Poll{poll(0, 2, 0), poll(10, 2, 40)}, 0, 0},
	} {
		if _, total := record(time.Minute, c.polls...); total.Arrivals != c.count || total.ArrivalSeconds != c.seconds {
			t.Errorf("%s: %v in %v s", name, total.Arrivals, total.ArrivalSeconds)
		}
	}
}

func TestForecastFigures(t *testing.T) {
	forecast := func(arrived float64, rule scaler.Rule, limit scaler.Limit, replicas int) func(*figure.Poll) {
		return func(p *figure.Poll) {
			p.Decision.Forecast = &scaler.Forecast{Workers: 8, ExpectedPerSecond: new(2.0), ArrivedPerSecond: &arrived}
			p.Decision.Rule, p.Decision.Limit, p.Decision.Replicas = rule, limit, &replicas
		}
	}
	figures, total := record(time.Second,
		poll(0, 2, 0),
		poll(10, 2, 0, forecast(-1, "forecast", "", 8)),
		poll(20, 2, 0, forecast(9, "forecast", "max", 6)),
		poll(30, 2, 0, forecast(1, "forecast", "window", 10)),
		poll(40, 2, 0, forecast(1, "forecast", "pin", 2)),
		poll(50, 2, 0, forecast(2, "age", "", 9)),
		poll(60, 2, 0),
	)
	if _, arrived := figures[0].Forecast.Rates(); *arrived != 0 || !math.IsNaN(figures[0].ForecastWorkers) {
		t.Errorf("%+v", figures[0])
	}
	want, hour := figure.ForecastSums{TrustedSeconds: 50, Expected: 100, Arrived: 120, SetCountSeconds: 20}, figure.Thin(figures, time.Hour)[0]
	if diff := cmp.Diff(want, total.Forecast, alike) + cmp.Diff(want, hour.Forecast, alike); diff != "" || hour.ForecastWorkers != 8 {
		t.Error(diff, hour.Peaks)
	}
}

func TestEveryFieldSurvivesEncoding(t *testing.T) {
	want := []figure.Figure{{
		Start: start, Length: time.Minute,
		Sums:         figure.Sums{1.01, 2.02, 3.03, 4.04, 5.05, 6.06, 7.07, 8.08, figure.ForecastSums{20.2, 21.21, -22.22, 23.23}},
		Peaks:        figure.Peaks{9, 10, 11.3, 5e9, 13, 14.4, 24},
		Context:      figure.Context{"stalled", "busy", "pin", 15, 16, 0.25, 0.018, 19, 2},
		AgeEstimated: true, DryRun: true,
	}, figure.Empty(start.Add(-time.Hour), time.Second)}
	var got []figure.Figure
	err := figure.Decode(figure.Encode(want), func(f *figure.Figure) { got = append(got, *f) })
	if diff := cmp.Diff(want, got, alike); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

func TestColumnsOfALaterReleaseArePassedOver(t *testing.T) {
	block := figure.Encode([]figure.Figure{figure.Empty(start.Add(-time.Minute), time.Minute), figure.Empty(start, time.Minute)})
	block = append(block, 0x81, 0x80, 0x80, 0x80, 0x80, 0x01, 2, 99) // the age becomes 0, and column 35 is new
	var last figure.Figure
	if err := figure.Decode(block, func(f *figure.Figure) { last = *f }); err != nil || last.AgeSeconds != 0 || !last.Start.Equal(start.Add(time.Minute)) {
		t.Errorf("%v: %+v", err, last)
	}
}

func TestAnyBytesCanBeDecodedOrRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		block := rapid.SliceOf(rapid.Byte()).Draw(t, "block")
		_ = figure.Decode(append([]byte{1}, block...), func(*figure.Figure) {})
		if figure.Decode(append([]byte{2}, block...), func(*figure.Figure) {}) == nil {
			t.Fatal("a later version was read")
		}
	})
}
