package metrics

import "github.com/qscaled/qscaled/internal/api"

var (
	forecastWorkers  = gauge("forecast_workers", "The workers that the forecast wants now, whether or not it is acted on.", "pool")
	forecastExpected = gauge("forecast_expected_arrivals_per_second", "The arrivals that were forecast for the last poll.", "pool")
)

func collectForecast(out output, p *api.Pool) {
	if p.Decision != nil && p.Decision.Forecast != nil {
		out.put(forecastWorkers, float64(p.Decision.Forecast.Workers), p.Pool)
		putKnown(out, forecastExpected, p.Decision.Forecast.ExpectedPerSecond, p.Pool)
	}
}
