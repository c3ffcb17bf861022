package simulate

import (
	"testing"
	"time"
)

func TestTheTimerScenarioShowsTheForecast(t *testing.T) {
	b := builtin(t, "timer")
	b.Scenario.Duration = 12 * time.Hour
	outcomes, err := Compare(t.Context(), b.Scenario, b.Candidates())
	if err != nil || len(outcomes) != 2 {
		t.Fatal(outcomes, err)
	}
	if off, on := outcomes[0], outcomes[1]; on.WorkerHours > off.WorkerHours/2 || on.Late > off.Late {
		t.Errorf("%.0f worker-hours and %d late, against %.0f and %d with the forecast off", on.WorkerHours, on.Late, off.WorkerHours, off.Late)
	}
}
