package scaler_test

import (
	"os"
	"testing"
	"time"

	"github.com/qscaled/qscaled/scaler"
)

// Each fixture is the history of a pool in which 20 messages a second take about 2 s each, on workers with 4 slots.
// The first release saved format 1, with its learner under "learnt". Format 2 has it under "model".
func TestEachSavedFormatKeepsWhatWasLearnt(t *testing.T) {
	for _, name := range []string{"format-1.json", "format-2.json"} {
		saved, err := os.ReadFile("testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		r := newRig(t, scaler.Policy{Min: 1, Max: 30, TargetAge: 30 * time.Second}, 10)
		if err := r.scaler.Restore(saved); err != nil {
			t.Fatal(err)
		}
		r.seen.Resumed = true
		learnt := r.reading(scaler.Queue{InFlight: new(int64(39)), CompletedTotal: new(int64(1728))}).decides(10).last.Learnt
		for figure, off := range map[string]float64{
			"arrivals": relativeError(learnt.ArrivalsPerSecond, 20), "completions": relativeError(learnt.CompletionsPerSecond, 20),
			"service time": relativeError(learnt.ServiceSeconds, 1.925), "start-up": relativeError(learnt.StartupSeconds, 8.626),
			"concurrency": relativeError(learnt.Concurrency, 4),
		} {
			if off > 0.005 {
				t.Errorf("%s: the %s is %.1f%% off", name, figure, 100*off)
			}
		}
	}
}

func TestAFormat1BottleneckStillHolds(t *testing.T) {
	r := newRig(t, scaler.Policy{Min: 1, Max: 30, TargetAge: time.Minute}, 9)
	const saved = `{"clock":900000000000,"learnt":{"now":900,"interval":5,"bottleneck":{"ceiling":` +
		`{"useful":9,"throughput":16,"tried":{"workers":30,"throughput":16},"base":{"workers":4,"throughput":8},"sure":true,"wait":200,"pause":300}}}}`
	if err := r.scaler.Restore([]byte(saved)); err != nil {
		t.Fatal(err)
	}
	r.queue(50_000, 9).decides(9).diagnoses(scaler.ConstraintDependency, "30 busy workers finished 16/s")
}
