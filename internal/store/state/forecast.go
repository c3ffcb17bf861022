package state

import (
	"bytes"
	"slices"
)

// A Forecast is a scaler's whole history. It is kept for what the forecast has learnt, which a Pool's History leaves out.
type Forecast struct {
	// Adapters is the fingerprint under which it was learnt. Patterns is one line that changes when they, or their trust, do.
	Adapters, Patterns string
	History            []byte
}

// Record returns the Forecast as the store keeps it.
func (f Forecast) Record() []byte {
	return slices.Concat([]byte(f.Adapters+"\n"+f.Patterns+"\n"), f.History)
}

// ForecastOf reverses Record. It returns the zero Forecast for anything else.
func ForecastOf(record []byte) Forecast {
	parts := bytes.SplitN(record, []byte("\n"), 3)
	if len(parts) != 3 {
		return Forecast{}
	}
	return Forecast{string(parts[0]), string(parts[1]), parts[2]}
}
