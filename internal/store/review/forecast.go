package review

import (
	"fmt"
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/store/figure"
	"github.com/qscaled/qscaled/scaler"
)

// forecastOf is nil unless a pattern was trusted for some of the time.
func (r *review) forecastOf(s figure.ForecastSums) *api.ForecastReport {
	if s.TrustedSeconds == 0 {
		return nil
	}
	return &api.ForecastReport{
		Mode: r.ForecastMode(), TrustedSeconds: s.TrustedSeconds, SetCountSeconds: s.SetCountSeconds, Expected: s.Expected, Arrived: max(0, s.Arrived),
	}
}

func (r *review) onForecast(episodes []api.Episode) *api.Advice {
	episodes = slices.DeleteFunc(slices.Clone(episodes), func(e api.Episode) bool { return e.Cause != api.CauseStartup })
	switch mode := r.ForecastMode(); {
	case mode == scaler.ForecastObserve:
		for _, e := range episodes {
			if workers := r.foreseenFor(e); workers > 0 {
				return &api.Advice{
					Setting: "forecast", Message: `Set forecast = "auto", so that workers start ahead of the load that repeats.`,
					Evidence: fmt.Sprintf("The wait reached %s while workers were starting. The forecast expected that load, and would have asked for %s before it.",
						prose.Seconds(e.PeakAgeSeconds), prose.Plural(int(workers), "worker")),
				}
			}
		}
	// One rush is no sign of a pattern.
	case mode == scaler.ForecastOff && len(episodes) > 1:
		return &api.Advice{
			Setting: "forecast", Message: `If the rushes come by the clock, set forecast = "auto", or "observe" to see first what it finds.`,
			Evidence: fmt.Sprintf("In %d of the worst episodes, messages waited for workers to start. With the forecast off, qscaled looks for no pattern.", len(episodes)),
		}
	}
	return nil
}

// foreseenFor is the most workers that the forecast wanted when an episode's first late message arrived. It may be NaN.
func (r *review) foreseenFor(e api.Episode) float64 {
	arrived := e.Start.Add(-r.Target())
	return merged(r.read(arrived.Add(-time.Minute), arrived.Add(time.Minute), time.Minute), func(*figure.Figure) bool { return true }).ForecastWorkers
}
