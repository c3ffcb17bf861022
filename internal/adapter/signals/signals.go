// Package signals fills in a queue reading from named figures, for the sources whose figures the user supplies.
package signals

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/scaler"
)

// The names are those of the queue object's JSON fields.
const (
	Ready           = "ready"
	InFlight        = "in_flight"
	Prefetched      = "prefetched"
	InFlightPartial = "in_flight_partial"
	Delayed         = "delayed"
	OldestAge       = "oldest_age_seconds"
	EnqueuedTotal   = "enqueued_total"
	CompletedTotal  = "completed_total"
	StatsLag        = "stats_lag_seconds"
	MaxWorkers      = "max_workers"
	Paused          = "paused"
)

// Names lists every signal.
var Names = []string{Ready, InFlight, Prefetched, InFlightPartial, Delayed, OldestAge, EnqueuedTotal, CompletedTotal, StatsLag, MaxWorkers, Paused}

// largest is where a float64 stops holding every whole number. It also leaves room to add sources up.
const largest = 1 << 53

// Set records one figure, or says why no queue could have it. Counts are
// rounded up, so that a fraction of a message still asks for a worker.
func Set(queue *scaler.Queue, name string, value float64) error {
	switch {
	case !slices.Contains(Names, name):
		return fmt.Errorf("%q is not a signal%s", name, Suggest(name))
	case math.IsNaN(value) || value < 0 || value > largest:
		return fmt.Errorf("%s is %v, but must be a number from 0 to 2^53", name, value)
	case name == MaxWorkers && value == 0:
		return fmt.Errorf("%s is 0, which would stop every worker: leave it out if there is no limit", name)
	}
	count := int64(math.Ceil(value))
	switch name {
	case Ready:
		queue.Ready = count
	case InFlight:
		queue.InFlight = &count
	case Prefetched:
		queue.Prefetched = &count
	case InFlightPartial:
		queue.InFlightPartial = value != 0
	case Delayed:
		queue.Delayed = &count
	case OldestAge:
		queue.OldestAgeSeconds = &value
	case EnqueuedTotal:
		queue.EnqueuedTotal = &count
	case CompletedTotal:
		queue.CompletedTotal = &count
	case StatsLag:
		queue.StatsLagSeconds = value
	case MaxWorkers:
		queue.MaxWorkers = new(int(min(count, math.MaxInt32)))
	case Paused:
		queue.Paused = value != 0
	}
	return nil
}

// Suggest returns a "did you mean" for a misspelt signal, or "" if no signal is close.
func Suggest(name string) string {
	if near := setting.Nearest(name, Names); near != "" {
		return fmt.Sprintf(" (did you mean %q?)", near)
	}
	return ""
}

// Number also takes a quoted number, which is how many scripts write any number, and many encoders a 64-bit integer.
func Number(value json.RawMessage) (float64, bool) {
	var number json.Number
	decodeErr := json.Unmarshal(value, &number)
	parsed, err := number.Float64()
	return parsed, decodeErr == nil && err == nil
}
