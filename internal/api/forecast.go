package api

import (
	"time"

	"github.com/qscaled/qscaled/scaler"
)

// LongestOutlook is the furthest ahead that a forecast goes.
const LongestOutlook = 23 * time.Hour

// A ForecastReport is how the forecast did in the time for which it trusted a pattern.
type ForecastReport struct {
	// Mode is the one in force now.
	Mode            scaler.ForecastMode `json:"mode"`
	TrustedSeconds  float64             `json:"trusted_seconds"`
	SetCountSeconds float64             `json:"set_count_seconds"`
	// Expected and Arrived count messages.
	Expected float64 `json:"expected"`
	Arrived  float64 `json:"arrived"`
}
