package notify

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Slack takes about one message a second and cuts one off at 40,000 characters,
// so events that have piled up share a message.
const (
	slackBatch     = 20
	slackLineRunes = 1500
)

// slackEscaper keeps a pool's name or a server's error from becoming a link or a mention.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\n", " ", "\r", " ")

type slackMessage struct {
	Text        string `json:"text"`
	Markdown    bool   `json:"mrkdwn"`
	UnfurlLinks bool   `json:"unfurl_links"`
}

func encodeSlack(events []event) ([]byte, error) {
	lines := make([]string, len(events))
	for i, e := range events {
		line := []rune(e.mark() + slackLine(e))
		if len(line) > slackLineRunes {
			line = append(line[:slackLineRunes], '…')
		}
		lines[i] = slackEscaper.Replace(string(line))
	}
	return json.Marshal(slackMessage{Text: strings.Join(lines, "\n")})
}

func slackLine(e event) string {
	pool := e.Pool
	if len(e.Labels) > 0 {
		pool += " (" + strings.Join(e.Labels.Pairs(), ", ") + ")"
	}
	switch {
	case e.change != nil:
		return pool + " " + describeChange(e.change)
	case e.override != nil:
		return pool + ": " + e.override.Message
	case e.Firing:
		return fmt.Sprintf("🔴 %s: %s is firing: %s", pool, e.Name, e.Message)
	default:
		return fmt.Sprintf("✅ %s: %s resolved: %s", pool, e.Name, e.Message)
	}
}
