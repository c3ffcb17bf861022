package cpumean_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/cpumean"
)

const readEvery = 15 * time.Second

// A pool has 30 workers that each use percent of their CPU, or do not answer if that is negative.
type pool struct {
	cpumean.Tracker
	percent float64
	samples int
}

func (p *pool) read(need cpumean.Need, now time.Time) (percent *float64, lagSeconds float64) {
	const workers = 30
	p.Sample(cpumean.WithNeed(context.Background(), need), now, workers, time.Minute, func(_ context.Context, limit int) {
		for i := range min(limit, workers) {
			if p.samples++; p.percent >= 0 {
				p.AddPercent(fmt.Sprint(i), now, p.percent)
			}
		}
	})
	p.Wait()
	return p.Mean(now)
}

func TestAFleetSharesItsSamplesAndEveryPoolKeepsAFigure(t *testing.T) {
	for _, c := range []struct {
		need            cpumean.Need
		pools           int
		mostPerSecond   float64
		oldestInSeconds float64
	}{
		{cpumean.ForRule, 10, 21, 30},
		{cpumean.ForDiagnosis, 1, 0.3, 30},
		{cpumean.ForDiagnosis, 30, 1.7, 180},
		{cpumean.ForDiagnosis, 300, 14, 180},
		{cpumean.ForDisplay, 10, 0.4, 90},
		{cpumean.ForDisplay, 1000, 1.7, 1260},
	} {
		const warmUp, measuredFor = 2 * time.Minute, time.Hour
		var budget cpumean.Budget
		pools, samples, oldest := make([]pool, c.pools), 0, 0.0
		for elapsed := time.Duration(0); elapsed < warmUp+measuredFor; elapsed += readEvery {
			for i := range pools {
				p := &pools[i]
				p.Budget, p.samples = &budget, 0
				percent, lag := p.read(c.need, time.Unix(0, 0).Add(elapsed))
				if elapsed < warmUp {
					continue
				}
				if percent == nil {
					t.Fatalf("%+v: pool %d has no figure after %s", c, i, elapsed)
				}
				samples, oldest = samples+p.samples, max(oldest, lag)
			}
		}
		if rate := float64(samples) / measuredFor.Seconds(); rate > c.mostPerSecond || oldest > c.oldestInSeconds {
			t.Errorf("%+v: %.2f samples a second, and a figure began %gs ago", c, rate, oldest)
		}
	}
}

func TestAFigureForDisplayIsReplacedAndNeverBlendedIn(t *testing.T) {
	p, now := &pool{percent: 2}, time.Unix(0, 0)
	want := func(need cpumean.Need, after time.Duration, want string) {
		t.Helper()
		got := "unknown"
		for end := now.Add(after); now.Before(end); {
			now, got = now.Add(readEvery), "unknown"
			if percent, lag := p.read(need, now); percent != nil {
				got = fmt.Sprintf("%g%% from %gs ago", *percent, lag)
			}
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	want(cpumean.ForDisplay, readEvery, "2% from 30s ago")
	p.percent = 90
	want(cpumean.ForDiagnosis, 2*readEvery, "2% from 60s ago")
	want(cpumean.ForDiagnosis, readEvery, "90% from 30s ago")
	p.percent = -1
	want(cpumean.ForDisplay, 6*time.Minute, "unknown")
	p.percent = 5
	want(cpumean.ForDisplay, 30*time.Second, "5% from 45s ago")
	want(cpumean.ForRule, readEvery, "unknown")
	p.percent = -1
	p.Forget()
	want(cpumean.ForDisplay, readEvery, "unknown")
}

func TestAPoolWithNoFigureTriesAFewTimesBeforeItsTurn(t *testing.T) {
	var budget cpumean.Budget
	pools, start := make([]pool, 1000), time.Unix(0, 0)
	recovers, silent := &pools[998], &pools[999]
	recovers.percent, silent.percent = -1, -1
	for i := range pools {
		pools[i].Budget = &budget
		pools[i].read(cpumean.ForDisplay, start)
	}
	recovers.percent = 5
	if percent, _ := recovers.read(cpumean.ForDisplay, start.Add(cpumean.Span)); percent == nil {
		t.Error("a pool whose first round failed has no figure after 30s")
	}
	for elapsed := readEvery; elapsed < 19*time.Minute; elapsed += readEvery {
		silent.read(cpumean.ForDisplay, start.Add(elapsed))
	}
	if silent.samples != 10 {
		t.Errorf("workers that never answer were asked %d times, want 5 rounds of 2", silent.samples)
	}
}

func TestRoundsForDisplayTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var budget cpumean.Budget
		trackers, began := make([]cpumean.Tracker, 40), time.Now()
		for i := range trackers {
			trackers[i].Budget = &budget
			trackers[i].Sample(cpumean.WithNeed(t.Context(), cpumean.ForDisplay), began, 4, time.Second, func(ctx context.Context, _ int) { <-ctx.Done() })
		}
		for i := range trackers {
			trackers[i].Wait()
		}
		if took := time.Since(began); took != 5*time.Second {
			t.Errorf("40 rounds with a timeout of 1s took %s, want 8 at a time", took)
		}
	})
}
