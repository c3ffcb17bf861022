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
	switch {
	case e.change != nil:
		return e.Pool + " " + describeChange(e.change)
	case e.override != nil:
		return e.Pool + ": " + e.override.Message
	case e.Firing:
		return fmt.Sprintf("🔴 %s: %s is firing: %s", e.Pool, e.Name, e.Message)
	default:
		return fmt.Sprintf("✅ %s: %s resolved: %s", e.Pool, e.Name, e.Message)
	}
}
