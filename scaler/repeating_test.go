package scaler_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

// timedPool draws a pool with one to three timers, whose workers take one to five targets to start.
func timedPool(seed uint64, length time.Duration) loop {
	random := rand.New(rand.NewPCG(seed, 14))
	between := func(low, high float64) float64 { return low * math.Pow(high/low, random.Float64()) }
	service, target, slots := between(10, 90), between(30, 120), 1<<random.IntN(3)
	pace := float64(slots) / service
	background := between(0.3, 3) * pace
	rates := []rate{func(time.Duration) float64 { return background }}
	for range 1 + random.IntN(3) {
		period := time.Duration([]int{10, 15, 20, 30, 45, 60, 120}[random.IntN(7)]) * time.Minute
		first := time.Duration(random.Int64N(int64(period))).Truncate(time.Minute)
		sizes := map[time.Duration]float64{}
		usual := timer(first, period, length, between(6, 25)*pace*(60+target))
		rates = append(rates, func(at time.Duration) float64 {
			turn := (at - first) / period
			if sizes[turn] == 0 {
				sizes[turn] = 0.8 + 0.4*random.Float64()
			}
			return sizes[turn] * usual(at)
		})
	}
	l := timerLoop(length, rates...)
	seconds := func(x float64) time.Duration { return time.Duration(x) * time.Second }
	l.Service, l.Spread, l.Startup, l.WorkerModel.Concurrency = seconds(service), between(0.3, 1), seconds(target*between(1, 5)), slots
	l.Policy = scaler.Policy{Min: 1, Max: 100, Concurrency: slots, TargetAge: seconds(target)}
	switch seed % 3 {
	case 1:
		l.StatsDelay = 3 * time.Minute
	case 2:
		l.NoTotals, l.NoAge = true, true
	}
	return l
}

// after returns the percentage of messages that are late, and the worker-hours, once a time has passed.
func (l loop) after(t *testing.T, seed uint64, learning time.Duration) (late, hours float64) {
	t.Helper()
	whole := l.run(t, seed)
	l.Duration = learning
	first := l.run(t, seed)
	return 100 * float64(whole.Late-first.Late) / float64(whole.Messages-first.Messages), whole.WorkerHours - first.WorkerHours
}

func TestForecastOnTimedPools(t *testing.T) {
	t.Parallel()
	const pools = 30
	onTime, logHours := map[scaler.ForecastMode]int{}, map[scaler.ForecastMode]float64{}
	for seed := *firstSeed; seed < *firstSeed+pools; seed++ {
		l := timedPool(seed, 18*time.Hour)
		for _, l.Forecast = range []scaler.ForecastMode{scaler.ForecastOff, scaler.ForecastAuto} {
			late, hours := l.after(t, seed, 12*time.Hour)
			if logHours[l.Forecast] += math.Log(hours); late <= 1 {
				onTime[l.Forecast]++
			}
		}
	}
	share := math.Exp((logHours[scaler.ForecastAuto] - logHours[scaler.ForecastOff]) / pools)
	t.Logf("on time of %d: %v; the forecast uses %.0f%% of the worker-hours", pools, onTime, 100*share)
	if onTime[scaler.ForecastAuto] < 0.8*pools || share > 0.7 {
		t.Error("want four in five on time, with at most 70% of the worker-hours")
	}
}

func TestForecastOnOfficeHours(t *testing.T) {
	t.Parallel()
	l := daysLoop(12, office())
	l.Forecast = scaler.ForecastOff
	lateWithout, hoursWithout := l.after(t, *firstSeed, 7*day)
	l.Forecast = scaler.ForecastAuto
	late, hours := l.after(t, *firstSeed, 7*day)
	t.Logf("%.1f%% late on %.0f worker-hours, against %.1f%% on %.0f with no forecast", late, hours, lateWithout, hoursWithout)
	if late > 1.5 || hours > hoursWithout {
		t.Error("want at most 1.5% late, and no more worker-hours")
	}
}
