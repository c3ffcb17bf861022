package pool

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/qscaled/qscaled/internal/store/state"
	"github.com/qscaled/qscaled/scaler"
)

// Forecasts reports whether the pool learns the load that repeats.
func (r *Runner) Forecasts() bool { return r.settings.Forecast != scaler.ForecastOff }

// Outlook is the forecast as of the last poll. No poll waits for it.
func (r *Runner) Outlook(span time.Duration) *scaler.Outlook { return r.cloneScaler().Outlook(span) }

func (r *Runner) cloneScaler() *scaler.Scaler {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.scaler.Clone()
}

// patterns is for state.Forecast. It is unknown until the pool has been read.
func (r *Runner) patterns() (line string, known bool) {
	outlook := r.Outlook(0)
	if outlook == nil {
		return "", false
	}
	for _, p := range outlook.Patterns {
		// A period that is not round is measured anew with each batch.
		line += fmt.Sprintf("%.0f %t;", p.PeriodSeconds/time.Minute.Seconds(), p.Trusted)
	}
	return line, true
}

// HasOutgrown reports whether a saved forecast is of other adapters, or has other patterns or trust than the pool has now.
func (r *Runner) HasOutgrown(saved state.Forecast) bool {
	patterns, known := r.patterns()
	return known && (saved.Adapters != r.adaptersFingerprint || saved.Patterns != patterns)
}

// SaveForecast returns what SaveRecent leaves out.
func (r *Runner) SaveForecast() state.Forecast {
	if recalled := r.recalled.Load(); recalled != nil {
		return *recalled
	}
	saved := state.Forecast{Adapters: r.adaptersFingerprint}
	saved.Patterns, _ = r.patterns()
	saved.History, _ = r.cloneScaler().Save() // One that cannot be encoded is learnt again.
	return saved
}

// RestoreForecast replaces what the forecast has learnt, if the adapters are the same, and leaves the rest.
// It does not wait for a poll that is under way: the next one then makes the change.
func (r *Runner) RestoreForecast(saved state.Forecast) {
	if saved.Adapters != r.adaptersFingerprint || len(saved.History) == 0 {
		return
	}
	r.recalled.Store(&saved)
	select {
	case r.polling <- struct{}{}:
		r.takeRecalled()
		<-r.polling
	default:
	}
}

// takeRecalled finishes RestoreForecast. Hold polling.
func (r *Runner) takeRecalled() {
	saved := r.recalled.Load()
	if saved == nil {
		return
	}
	defer r.recalled.CompareAndSwap(saved, nil)
	next := r.cloneScaler()
	recent, err := next.SaveRecent()
	if err == nil {
		err = next.Restore(saved.History)
	}
	if err == nil {
		err = next.Restore(recent)
	}
	if err != nil {
		r.logAt(slog.LevelWarn, "the pool's saved forecast is corrupt, so it is not used", "error", err)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.scaler = next
}
