package webtest

import (
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/scaler"
)

// Timed is a pool that expects a batch on the hour, as it is now.
func Timed(name string, mode scaler.ForecastMode) *api.Pool {
	const next = "about 1,200 expected at 09:00 UTC, as in 5 of the last 5 hours: 8 workers by 08:59"
	pool := Quiet(name)
	pool.Settings.Forecast = mode
	pool.Decision.Forecast = &scaler.Forecast{Mode: mode, Workers: 8, Reason: next}
	pool.Outlook = &scaler.Outlook{Mode: mode, Patterns: []scaler.Pattern{
		{PeriodSeconds: 3600, Trusted: true, Came: 5, Of: 5, Summary: "a batch of about 1,200 every 1h, which came 5 of the last 5 times", Next: next},
		{Came: 1, Of: 4, Summary: "the load by time of day and weekday: 1 of about 4 recent rises came"},
	}}
	return pool
}

// Outlook expects a batch in the first minute of each hour, if the pool has an outlook at all.
func (b *Backend) Outlook(name string, span time.Duration) *scaler.Outlook {
	pool, err := b.Pool(name)
	if err != nil || pool.Outlook == nil {
		return nil
	}
	outlook := *pool.Outlook
	outlook.StepSeconds = time.Minute.Seconds()
	for at := Now; at.Before(Now.Add(span)); at = at.Add(time.Minute) {
		point := scaler.Expectation{Time: at, ArrivalsPerSecond: 0.5, Workers: 1}
		if at.Minute() == 0 {
			point.ArrivalsPerSecond = 20
		}
		if at.Minute() == 0 || at.Minute() == 59 {
			point.Workers = 8
		}
		outlook.Ahead = append(outlook.Ahead, point)
	}
	return &outlook
}
