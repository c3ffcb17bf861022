package notify

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/prose"
)

type webhookAlert struct {
	Time    time.Time     `json:"time"`
	Pool    string        `json:"pool"`
	Alert   api.AlertName `json:"alert"`
	Status  string        `json:"status"`
	Message string        `json:"message"`
}

type webhookScaleEvent struct {
	Time    time.Time `json:"time"`
	Pool    string    `json:"pool"`
	Event   string    `json:"event"`
	From    int       `json:"from"`
	To      int       `json:"to"`
	Outside bool      `json:"outside,omitempty"`
	Message string    `json:"message"`
}

func encodeWebhook(events []event) ([]byte, error) {
	e := events[0]
	if c := e.change; c != nil {
		return json.Marshal(webhookScaleEvent{e.time.UTC(), e.pool, "scaled", c.From, c.To, c.Outside, describeChange(c)})
	}
	status := "resolved"
	if e.firing {
		status = "firing"
	}
	return json.Marshal(webhookAlert{e.time.UTC(), e.pool, e.alert.Name, status, e.alert.Message})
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
