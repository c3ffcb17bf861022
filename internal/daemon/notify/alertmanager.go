package notify

import (
	"encoding/json"
	"maps"
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/api"
)

const (
	alertmanagerRoute = "/api/v2/alerts"
	alertmanagerBatch = 200
	// alertLifetime outlasts a restart or a change of lease holder, so that neither resolves an alert.
	alertLifetime = 5 * time.Minute
)

var identifyingLabels = []string{"alertname", "alert", "pool"}

type alertmanagerAlert struct {
	Labels      map[string]string `json:"labels"`
	Annotations struct {
		Summary     string `json:"summary"`
		Description string `json:"description"`
	} `json:"annotations"`
	StartsAt time.Time `json:"startsAt"`
	EndsAt   time.Time `json:"endsAt"`
}

func (c AlertmanagerConfig) encode(events []event) ([]byte, error) {
	alerts := make([]alertmanagerAlert, len(events))
	for i, e := range events {
		a := alertmanagerAlert{Labels: c.labels(e), StartsAt: e.Since.UTC(), EndsAt: e.Time.UTC()}
		if e.Firing {
			a.EndsAt = time.Now().Add(alertLifetime).UTC()
		}
		// Alertmanager refuses an alert that ends before it starts, as one can when the clock is set back.
		if a.StartsAt.IsZero() || a.StartsAt.After(e.Time) {
			a.StartsAt = e.Time.UTC()
		}
		a.Annotations.Summary = e.mark() + e.Pool + ": " + string(e.Name)
		a.Annotations.Description = e.Message
		alerts[i] = a
	}
	return json.Marshal(alerts)
}

func (c AlertmanagerConfig) labels(e event) map[string]string {
	labels := map[string]string{
		"alertname": alertname(e.Name), "alert": string(e.Name), "pool": e.Pool,
		"service": "qscaled", "severity": "warning",
	}
	if e.Name == api.AlertOldMessage || e.Name == api.AlertBlind || e.Name == api.AlertStalled {
		labels["severity"] = "critical"
	}
	maps.Copy(labels, e.Labels)
	for _, label := range c.Labels {
		name, value := splitLabel(label)
		labels[name] = value
	}
	if e.DryRun {
		labels["dry_run"], labels["severity"] = "true", "info"
	}
	return labels
}

// alertname turns old_message into QscaledOldMessage, as the Prometheus rules name it.
func alertname(name api.AlertName) string {
	if name == api.AlertStalled {
		return "QscaledWorkersStalled" // QscaledStalled is the rule for a daemon that has stopped polling.
	}
	var joined strings.Builder
	for word := range strings.FieldsFuncSeq("qscaled_"+string(name), func(r rune) bool { return r == '_' }) {
		joined.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return joined.String()
}
