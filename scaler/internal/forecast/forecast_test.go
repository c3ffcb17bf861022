package forecast

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

const epoch = 1_767_571_200.0

func TestTheFullestMemoryIsUnder16KiB(t *testing.T) {
	const long = 1234567.8901234567
	batch := Batch{epoch, Part{3599, 9_999_999}, Part{359.9, 9_999_999}, 99_999_999}
	rush := Rush{Batch{epoch + 0.123, Part{long, long}, Part{long, long}, long}, true, long, long, Part{long, long}, long, long}
	timer := Timer{long, epoch, slices.Repeat([]Batch{batch}, keptBatches), Record{255, 8}, [week]int{1}}
	score := Score{long, long, long, long}
	saved, err := json.Marshal(Memory{
		epoch + 0.123, epoch + 0.123, Detector{long, long, long, long, rush, rush, rush},
		slices.Repeat([]Timer{timer}, mostTimers), slices.Repeat([]Batch{batch}, mostStrays),
		Shape{make([]byte, keptBins), binAt(epoch), long, long, score, score}, Jobs{long, long},
	})
	if t.Log(len(saved), "bytes"); err != nil || len(saved) > 16<<10 {
		t.Error(err, "too large")
	}
}

// The steps have many timers, and readings and clocks that are as wrong as they can be.
func TestAnyStepsLeaveAMemoryThatCanBeRestored(t *testing.T) {
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 1))
		pick := func(values ...float64) float64 { return values[random.IntN(len(values))] }
		var m Memory
		now, timers := epoch, 0
		for i := range 20_000 {
			s := Step{Seconds: 30, Each: 2, Interval: 30, Grace: 60, OnlyBacklog: seed%4 == 3}
			for _, period := range []int{20, 47, 61, 83, 120, 151, 240, 311, 360} {
				if i%period == 7 {
					s.Arrived += float64(period * period)
				}
			}
			s.Done = s.Arrived * s.Each
			if random.IntN(500) == 0 {
				s.Arrived, s.Growth, s.Each = pick(0, -9e18, 9e18), pick(0, -9e18, 9e18), pick(1e-15, 2, 1e9)
			}
			if random.IntN(2000) == 0 {
				s.Seconds = pick(0, 0.001, 3000, 400*day)
				now += pick(0, 0, 0, -hour, -2*day, 3*day)
			}
			now += s.Seconds
			m.Observe(now, s, 120)
			timers = max(timers, len(m.Timers))
			rate := m.Load(now, now, s.Each) + m.BatchRate(now-30, now, 30) + m.Outlook(now, 120, 30, s.Each).Rise.Load
			if math.IsNaN(rate) || math.IsInf(rate, 0) || rate < 0 || !m.Plausible() {
				t.Fatalf("seed %d, step %d: a rate of %g from %+v", seed, i, rate, m)
			}
			if i%50 == 0 {
				if _, err := json.Marshal(m); err != nil {
					t.Fatalf("seed %d, step %d: %v", seed, i, err)
				}
			}
		}
		if timers < 3 {
			t.Errorf("seed %d: only %d timers were found", seed, timers)
		}
	}
}

func TestABinKeepsItsLoadToWithinThreePercent(t *testing.T) {
	for load := smallestLoad; load < 10_000; load *= 1.013 {
		if got := loads[encode(load)]; math.Abs(got/load-1) > 0.03 {
			t.Fatalf("%g became %g", load, got)
		}
	}
	for _, load := range []float64{0, -5, math.NaN()} {
		if got := encode(load); got != idle {
			t.Errorf("%g became bin %d", load, got)
		}
	}
}

func TestARecordTrustsOnlyWhatBeatsExpectingNothing(t *testing.T) {
	for outcomes, want := range map[string]bool{
		"111": true, "1110": true, "11100": false, "111001": true, "11100000000001": true,
		"11100100100": false, "111001001001": false, "1110101010": false, "111010101": true,
	} {
		var r Record
		for _, outcome := range outcomes {
			r.add(outcome == '1')
		}
		if r.Trusted() != want {
			t.Errorf("after %s, trusted is %t", outcomes, !want)
		}
	}
}
