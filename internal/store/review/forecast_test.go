package review

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/store/figure"
	"github.com/qscaled/qscaled/scaler"
)

func TestForecastInTheReport(t *testing.T) {
	if r := reportOn(t, mail, 600, func(int, *figure.Figure) {}); r.Forecast != nil {
		t.Errorf("with no pattern: %+v", r.Forecast)
	}
	r := reportOn(t, mail, 600, func(n int, f *figure.Figure) {
		if n >= 500 {
			f.Forecast = figure.ForecastSums{TrustedSeconds: 60, SetCountSeconds: 6, Expected: 200, Arrived: 240}
		}
	})
	if want := (api.ForecastReport{Mode: "auto", TrustedSeconds: 6000, SetCountSeconds: 600, Expected: 20_000, Arrived: 24_000}); *r.Forecast != want {
		t.Errorf("%+v", r.Forecast)
	}
}

func TestAdviceToTurnTheForecastOn(t *testing.T) {
	for _, c := range []struct {
		mode scaler.ForecastMode
		// The forecast wants workers in the minute before each rush.
		workers float64
		rushes  int
		want    string
	}{
		{"observe", 9, 1, "would have asked for 9 workers"},
		{"observe", 0, 3, ""},
		{"observe", math.NaN(), 3, ""},
		{"off", math.NaN(), 2, "In 2 of the worst episodes"},
		{"off", math.NaN(), 1, ""},
		{"auto", 9, 3, ""},
	} {
		pool := mail
		pool.Forecast = c.mode
		advice := reportOn(t, pool, 600, func(n int, f *figure.Figure) {
			switch {
			case n/60 >= c.rushes:
			case n%60 == 29:
				f.ForecastWorkers = c.workers
			case n%60 == 30:
				late(f, 100)
				f.Workers = 9
			}
		}).Advice
		i := slices.IndexFunc(advice, func(a api.Advice) bool { return a.Setting == "forecast" })
		if (i >= 0) != (c.want != "") || i >= 0 && !strings.Contains(advice[i].Evidence, c.want) {
			t.Errorf("%+v: %+v", c, advice)
		}
	}
}
