package notify

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/prose"
	"github.com/qscaled/qscaled/internal/setting/label"
	"github.com/qscaled/qscaled/scaler"
)

type webhookAlert struct {
	Time    time.Time     `json:"time"`
	Pool    string        `json:"pool"`
	Labels  label.Set     `json:"labels,omitempty"`
	Alert   api.AlertName `json:"alert"`
	Status  string        `json:"status"`
	Message string        `json:"message"`
	DryRun  bool          `json:"dry_run,omitempty"`
}

type webhookScaleEvent struct {
	Time    time.Time `json:"time"`
	Pool    string    `json:"pool"`
	Labels  label.Set `json:"labels,omitempty"`
	Event   string    `json:"event"`
	From    int       `json:"from"`
	To      int       `json:"to"`
	Outside bool      `json:"outside,omitempty"`
	Message string    `json:"message"`
}

type webhookOverride struct {
	Time     time.Time        `json:"time"`
	Pool     string           `json:"pool"`
	Labels   label.Set        `json:"labels,omitempty"`
	Event    string           `json:"event"`
	Action   string           `json:"action"`
	Override *scaler.Override `json:"override,omitempty"`
	api.Author
	Message string `json:"message"`
	DryRun  bool   `json:"dry_run,omitempty"`
}

func encodeWebhook(events []event) ([]byte, error) {
	e := events[0]
	if c := e.change; c != nil {
		return json.Marshal(webhookScaleEvent{e.Time.UTC(), e.Pool, e.Labels, "scaled", c.From, c.To, c.Outside, describeChange(c)})
	}
	if o := e.override; o != nil {
		return json.Marshal(webhookOverride{e.Time.UTC(), e.Pool, e.Labels, "override", o.Action, o.Override, o.Author, e.mark() + o.Message, e.DryRun})
	}
	status := "resolved"
	if e.Firing {
		status = "firing"
	}
	return json.Marshal(webhookAlert{e.Time.UTC(), e.Pool, e.Labels, e.Name, status, e.mark() + e.Message, e.DryRun})
}

// mark begins the text of a dry run's alert, since the text is often all that a reader is shown.
func (e event) mark() string {
	if e.DryRun {
		return "[dry run] "
	}
	return ""
}

func describeChange(c *api.Change) string {
	text := fmt.Sprintf("scaled from %s to %s", prose.Count(c.From), prose.Plural(c.To, "worker"))
	if c.Outside {
		text += " by something other than qscaled"
	}
	if c.Reason != "" {
		text += ": " + c.Reason
	}
	return text
}
