package check

import (
	"fmt"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/daemon/queues"
	"github.com/qscaled/qscaled/scaler"
)

// sourceWarnings says what a source did not give, and what follows from that.
func sourceWarnings(q scaler.Queue, c config.Pool, hints queues.Hints) []string {
	var warnings []string
	if q.InFlight == nil {
		warnings = append(warnings, withHint("gives no in_flight count, so busy workers cannot be told from idle ones: scale_down_window must outlast the longest job", hints.InFlight))
	}
	if q.OldestAgeSeconds == nil {
		warnings = append(warnings, withHint("gave no oldest age; while it gives none, the age is estimated from the history of counts", hints.Age))
	}
	if c.TargetAge > 0 && q.EnqueuedTotal == nil && q.CompletedTotal == nil {
		warnings = append(warnings, "gave no totals; while it gives none, target_age learns from the counts alone, which is slower and costs more workers")
	}
	if q.MaxWorkers != nil && *q.MaxWorkers < c.Max {
		warnings = append(warnings, fmt.Sprintf("can feed only %d workers, so max %d will not be reached for this queue alone", *q.MaxWorkers, c.Max))
	}
	return warnings
}

func withHint(warning, hint string) string {
	if hint == "" {
		return warning
	}
	return warning + ". " + hint
}

func targetWarnings(w *scaler.Workers, c config.Pool) []string {
	if w == nil {
		return nil
	}
	var warnings []string
	if c.CPUPercent > 0 && w.Ready > 0 && w.CPUPercent == nil {
		warnings = append(warnings, "one reading gives no CPU figure, which is a mean over 30s or more; the daemon does not scale down until it has one")
	}
	if w.Max != nil && *w.Max < c.Max {
		warnings = append(warnings, fmt.Sprintf("has its own max of %d, which overrides the pool's %d", *w.Max, c.Max))
	}
	if w.Min != nil && *w.Min > c.Min {
		warnings = append(warnings, fmt.Sprintf("has its own min of %d, which overrides the pool's %d", *w.Min, c.Min))
	}
	return warnings
}
