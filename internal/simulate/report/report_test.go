package report

import (
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/simulate"
	"github.com/qscaled/qscaled/scaler"
)

// batch has 100 ten-second messages arrive at once, for two pools whose waits can be worked out by hand.
func batch(t *testing.T, name string) Report {
	r := Report{Name: name, Notes: []string{name}, Scenario: simulate.Scenario{
		Load:        simulate.Load{Spans: []simulate.Span{{Count: 100}}, Length: 3 * time.Minute},
		WorkerModel: simulate.WorkerModel{Service: 10 * time.Second, Concurrency: 5}, LateAfter: 65 * time.Second,
	}}
	var err error
	r.Outcomes, err = simulate.Compare(t.Context(), r.Scenario, []simulate.Candidate{
		{Name: name, Policy: scaler.Policy{Min: 2, Max: 2, CPUPercent: 70}},
		{Name: "eager", Policy: scaler.Policy{Min: 1, Max: 10, BacklogPerWorker: 1}, Concurrency: 10},
	})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func written(t *testing.T, write func(io.Writer) error) string {
	var text strings.Builder
	if err := write(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestTable(t *testing.T) {
	const want = `Simulated two: 100 messages in 3m

POLICY   LATE  AFTER  WAIT P50    P95    P99  LONGEST  WORKER-HOURS  STARTS  PEAK
two     30.0%   1m5s       40s  1m30s  1m30s    1m30s           0.1       0     2
eager      0%   1m5s        0s     0s     0s       0s           0.5       9    10

"Late" is the share of messages that waited longer than "After" to start. "Starts" and "Peak" count workers.
Worker-hours cover the same 3m for every policy.

two: 2 workers, 5 at once
  at its worst: 90 waiting, at 0:00:00
`
	if got := written(t, batch(t, "two").WriteTable); !strings.HasPrefix(got, want) {
		t.Errorf("got:\n%s", got)
	}
}

func TestARecordingIsShownByItsOwnClock(t *testing.T) {
	r := batch(t, "two")
	r.Began, r.Scenario.Load.Start = "09:59:10", time.Date(2026, 1, 5, 9, 59, 10, 0, time.FixedZone("", 5*3600+1800))
	page := written(t, r.WriteHTML)
	for _, want := range []string{"in 3m from 09:59:10", `x="27.78%" y="100%" dy="18" text-anchor="middle">10:00<`, "09:59:10  1 → 10", "90 waiting, at 09:59:10"} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}

func TestNamesStayText(t *testing.T) {
	r := batch(t, "<script>\x1b[2J")
	if strings.Contains(written(t, r.WriteTable), "\x1b") || strings.Contains(written(t, r.WriteHTML), "<script") {
		t.Error("a name was passed on as it is")
	}
}

func TestThePageIsWholeInItself(t *testing.T) {
	page := written(t, batch(t, "two").WriteHTML)
	if found := regexp.MustCompile(`://|\b(src|href)=|url\(|@import|NaN|Inf|ZgotmplZ`).FindString(page); found != "" {
		t.Errorf("the page holds %q", found)
	}
	for text, count := range map[string]int{`class="plot"`: 5, `<path class="p1" d="M`: 4, "<circle": 1, "late after 1m5s": 1, "0:00:00  1 → 10  90 waiting": 2} {
		if got := strings.Count(page, text); got != count {
			t.Errorf("%q is there %d times, not %d", text, got, count)
		}
	}
}

func TestPercentHidesNeitherAFewLateNorAFewOnTime(t *testing.T) {
	for share, want := range map[float64]string{0: "0%", 0.001: "<0.1%", 12.34: "12.3%", 99.999: ">99.9%", 100: "100%"} {
		if got := percent(share); got != want {
			t.Errorf("%g: got %s, want %s", share, got, want)
		}
	}
}
