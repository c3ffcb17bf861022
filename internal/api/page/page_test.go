package page

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/api/view"
)

func TestUnknownIsDrawnAsAGap(t *testing.T) {
	s := Series{Times: []time.Duration{0, 10, 20, 30, 40}, Values: []float64{5, 5, 10, math.NaN(), 0}}
	if got, want := s.path(linearAxis(10, 1), 100), "M0.00 50.0H20.00V0.0H30.00M40.00 100.0H100"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAReportEscapesNamesAndBreaksItsLineWhereNobodyWatched(t *testing.T) {
	const name = `<script>alert("mail")</script>`
	start := time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)
	words := view.ReportOf([]api.Report{{Pool: name, Since: start, Until: start.Add(4 * time.Minute), TargetSeconds: 60, Error: name}})
	history := api.History{StepSeconds: 60, Points: []api.Point{{Time: start, WorkersDesired: new(1.0)}, {Time: start.Add(2 * time.Minute), WorkersDesired: new(1.0)}}}
	got := Report(words, map[string]Charted{name: {history, 60}}, time.UTC)
	if strings.Contains(got, "<script") || !strings.Contains(got, "&lt;script") || !strings.Contains(got, `d="M0.00 0.0H25.00M50.00 0.0H75.00"`) {
		t.Error(got)
	}
}
