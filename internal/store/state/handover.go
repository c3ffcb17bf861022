package state

import (
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/setting/label"
	"github.com/qscaled/qscaled/scaler"
)

// A Handover is a pool's override and alerts: what the next process, or the next holder of the lease, must take over.
type Handover struct {
	Override *scaler.Override `json:"override,omitempty"`
	// TargetID is a digest of the ID of the workers that Override belongs to. If it is empty, the pool's name decides.
	TargetID string `json:"target_id,omitempty"`
	// TargetName is a digest of the workers' name alone, without the address at which this copy reaches them.
	TargetName string `json:"target_name,omitempty"`

	Alerts []api.Alert `json:"alerts,omitempty"`
	// DryRun says that Alerts were announced as a dry run's.
	DryRun bool `json:"dry_run,omitempty"`
	// Labels are those that Alerts were announced with.
	Labels label.Set `json:"labels,omitempty"`
	// Undelivered names the Alerts that some receiver has not taken. It is for releases that know no Outbox.
	Undelivered []api.AlertName `json:"undelivered,omitempty"`
}

// Firing returns the alerts as the transitions that would announce them at now.
func (h Handover) Firing(pool string, now time.Time) (firing []Transition) {
	for _, alert := range h.Alerts {
		firing = append(firing, Transition{Pool: pool, Alert: alert, Firing: true, Time: now, DryRun: h.DryRun, Labels: h.Labels})
	}
	return firing
}

// A Transition is an alert firing or resolving.
type Transition struct {
	Pool string `json:"pool"`
	api.Alert
	Firing bool      `json:"firing,omitempty"`
	Time   time.Time `json:"time"`
	DryRun bool      `json:"dry_run,omitempty"`
	Labels label.Set `json:"labels,omitempty"`
}

// An Outbox lists every receiver by its ID, with the transitions that it has not taken, oldest first.
type Outbox map[string][]Transition
