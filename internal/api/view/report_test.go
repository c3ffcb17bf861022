package view_test

import (
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/api/view"
)

func TestAReportInTheTerminal(t *testing.T) {
	until := time.Date(2026, 1, 12, 9, 0, 0, 0, time.UTC)
	reports := []api.Report{
		{
			Pool: "mail", TargetSeconds: 900, TargetSetting: "alert_age", CoveredSeconds: 36000, CountedSeconds: 36000, OverTargetSeconds: 1, AgeEstimated: true,
			PeakAgeSeconds: new(901.0), WorkerHours: 20, FixedWorkerHours: 40, Cost: new(1234.5), FixedCost: new(2469.0),
			Verdict: &api.Verdict{ComparedSeconds: 3600, Measured: &api.Outcome{WorkerHours: 2, OverTargetSeconds: 90}, Simulated: &api.Outcome{WorkerHours: 1.5}},
		},
		{Pool: "new\x1b[2J", TargetSeconds: 60, TargetSetting: "target_age"},
	}
	for i := range reports {
		reports[i].Since, reports[i].Until = until.Add(-10*time.Hour), until
	}
	words := view.ReportOf(reports)
	got := strings.Join(strings.Fields(view.Terminal{}.Report(words, until)), " ")
	for _, want := range []string{
		"Covered 50% 5h of 10h, on average", "for the 1 pool with a worker_cost",
		"[2J 1m ? ? ? 0% ? ? ? ? - mail 15m* ~99.9% ~1s ~15m1s 100% 20 40 0% 0% 1,234.50 (total)",
		"measured 2 worker-hours, and 1m30s over target. qscaled, simulated 1.5 worker-hours",
		"judged by its alert_age", "qscaled estimated it",
	} {
		if !strings.Contains(got, want) || strings.Contains(got, "\x1b") {
			t.Errorf("want %q in %q", want, got)
		}
	}
	if tone := words.Pools[0].Tone; tone == view.Fine {
		t.Error("a pool with no figures looks fine")
	}
}

func TestOnTimeIsFineOnlyIfTheRangeIsCovered(t *testing.T) {
	for covered, want := range map[float64]view.Tone{60: view.Plain, 3600: view.Fine} {
		words := view.ReportOf([]api.Report{{Since: now.Add(-time.Hour), Until: now, CoveredSeconds: covered, CountedSeconds: covered}})
		if total, pool := words.Totals[0].Tone, words.Pools[0].Tone; total != want || pool != want {
			t.Errorf("%v seconds: the total is %q and the pool %q, want %q", covered, total, pool, want)
		}
	}
}
