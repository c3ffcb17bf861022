package figure

import "github.com/qscaled/qscaled/scaler"

// ForecastSums are zero for any time in which no pattern was trusted.
type ForecastSums struct {
	// Expected is how many messages were forecast for TrustedSeconds, and Arrived how many came.
	// Without fresh totals Arrived is an estimate, which may be negative for a few polls.
	TrustedSeconds, Expected, Arrived float64
	// SetCountSeconds is the time for which the forecast set the count.
	SetCountSeconds float64
}

func (s *ForecastSums) addShare(other ForecastSums, share float64) {
	s.TrustedSeconds += share * other.TrustedSeconds
	s.Expected += share * other.Expected
	s.Arrived += share * other.Arrived
	s.SetCountSeconds += share * other.SetCountSeconds
}

// Rates returns the mean arrivals a second, unless no pattern was trusted.
func (s *ForecastSums) Rates() (expected, arrived *float64) {
	if s.TrustedSeconds <= 0 {
		return nil, nil
	}
	return new(s.Expected / s.TrustedSeconds), new(max(0, s.Arrived) / s.TrustedSeconds)
}

// forecastSums is for the time between two polls. The count was set by the first, and the arrivals are known at the second.
func (r *Recorder) forecastSums(before, after *scaler.Decision, seconds float64) (s ForecastSums) {
	if f := after.Forecast; f != nil && f.ExpectedPerSecond != nil && f.ArrivedPerSecond != nil {
		s.TrustedSeconds, s.Expected, s.Arrived = seconds, *f.ExpectedPerSecond*seconds, *f.ArrivedPerSecond*seconds
	}
	if !r.DryRun && wasSetByForecast(before) {
		s.SetCountSeconds = seconds
	}
	return s
}

// wasSetByForecast is false if a limit kept more workers than the forecast asked for, or an override took its place.
func wasSetByForecast(d *scaler.Decision) bool {
	return d.Rule == scaler.RuleForecast && d.Limit != scaler.LimitPause && d.Limit != scaler.LimitPin && *d.Replicas <= d.Forecast.Workers
}
