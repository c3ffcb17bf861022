package config

import "github.com/qscaled/qscaled/scaler"

// ForecastMode is the mode in force under a policy, which may leave it unset.
func ForecastMode(p scaler.Policy) scaler.ForecastMode {
	switch {
	case p.Forecast != "":
		return p.Forecast
	case p.TargetAge > 0:
		return scaler.ForecastAuto
	}
	return scaler.ForecastOff
}
