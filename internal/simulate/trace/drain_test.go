package trace

import (
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/simulate"
	"github.com/qscaled/qscaled/scaler"
)

func TestServiceTimeShowsOnlyInABacklogThatDrains(t *testing.T) {
	batch := simulate.Load{Spans: []simulate.Span{{From: time.Minute, To: time.Minute, Count: 2000}}, Length: time.Hour}
	for name, c := range map[string]struct {
		load          simulate.Load
		service, want time.Duration
		noInFlight    bool
	}{
		"short jobs":     {batch, time.Second, time.Second, true},
		"long jobs":      {batch, 30 * time.Second, 30 * time.Second, true},
		"with in flight": {batch, 8 * time.Second, 8 * time.Second, false},
		"only growing":   {simulate.Phases(simulate.Phase{For: 5 * time.Minute, PerSecond: 60}), time.Second, 0, true},
	} {
		var readings []reading
		s := simulate.Scenario{
			Load: c.load, WorkerModel: simulate.WorkerModel{Service: c.service, Spread: 0.5, Concurrency: 2}, Visibility: simulate.Visibility{NoTotals: true, NoInFlight: c.noInFlight},
			Watch: func(_ time.Duration, seen scaler.Observation, _ scaler.Decision) {
				readings = append(readings, readingOf(seen, 0))
			},
		}
		if _, err := simulate.Run(t.Context(), s, scaler.Policy{Min: 10, Max: 10, BacklogPerWorker: 1}); err != nil {
			t.Fatal(err)
		}
		near(t, name, serviceFromDrain(readings, 2).Seconds(), c.want.Seconds(), 0.1)
	}
}
