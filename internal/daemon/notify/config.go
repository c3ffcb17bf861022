package notify

import (
	"regexp"
	"slices"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

// A Config is one [[notify]] table.
type Config interface {
	Validate() error
	receiver() receiver
}

// WebhookConfig posts one JSON object for each event.
type WebhookConfig struct {
	URL         string      `koanf:"url"`
	URLFile     string      `koanf:"url_file"`
	Token       string      `koanf:"token"`
	TokenFile   string      `koanf:"token_file"`
	TLS         connect.TLS `koanf:"tls"`
	ScaleEvents bool        `koanf:"scale_events"`
}

// Validate reports every mistake.
func (c WebhookConfig) Validate() error { return c.receiver().address.check().Err() }

func (c WebhookConfig) receiver() receiver {
	return receiver{kind: "webhook", address: address{c.URL, c.URLFile, c.Token, c.TokenFile, c.TLS}, scaleEvents: c.ScaleEvents, batch: 1, encode: encodeWebhook}
}

// SlackConfig posts to a Slack incoming webhook, whose URL is its only credential.
type SlackConfig struct {
	URL         string      `koanf:"url"`
	URLFile     string      `koanf:"url_file"`
	TLS         connect.TLS `koanf:"tls"`
	ScaleEvents bool        `koanf:"scale_events"`
}

// Validate reports every mistake.
func (c SlackConfig) Validate() error { return c.receiver().address.check().Err() }

func (c SlackConfig) receiver() receiver {
	return receiver{kind: "slack", address: address{url: c.URL, urlFile: c.URLFile, tls: c.TLS}, scaleEvents: c.ScaleEvents, batch: slackBatch, encode: encodeSlack}
}

// AlertmanagerConfig posts alerts to one Alertmanager.
type AlertmanagerConfig struct {
	URL       string      `koanf:"url"`
	URLFile   string      `koanf:"url_file"`
	Token     string      `koanf:"token"`
	TokenFile string      `koanf:"token_file"`
	TLS       connect.TLS `koanf:"tls"`
	// Labels are added to every alert. Each is name=value.
	Labels []string `koanf:"labels"`
}

var labelName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)

// Validate reports every mistake.
func (c AlertmanagerConfig) Validate() error {
	problems := c.receiver().address.check()
	for i, label := range c.Labels {
		switch name, value := splitLabel(label); {
		case !labelName.MatchString(name) || value == "":
			problems.Add(setting.Index("labels", i), `must be name=value, such as "env=production", with only letters, digits and _ in the name`)
		case slices.Contains(identifyingLabels, name):
			problems.Add(setting.Index("labels", i), "%s tells one alert from another, so it cannot be set: choose another name", name)
		}
	}
	return problems.Err()
}

func splitLabel(label string) (name, value string) {
	name, value, _ = strings.Cut(label, "=")
	return strings.TrimSpace(name), strings.TrimSpace(value)
}

func (c AlertmanagerConfig) receiver() receiver {
	return receiver{
		kind: "alertmanager", address: address{c.URL, c.URLFile, c.Token, c.TokenFile, c.TLS}, route: alertmanagerRoute,
		batch: alertmanagerBatch, forgets: true, keyedByLabels: true, encode: c.encode,
	}
}

// An address is where a receiver is, and how to be let in.
type address struct {
	url, urlFile, token, tokenFile string
	tls                            connect.TLS
}

func (a address) check() setting.Problems {
	var problems setting.Problems
	connect.CheckURL(&problems, a.url, a.urlFile, "https", "http")
	secret.Check(&problems, "token", a.token, a.tokenFile)
	problems.Nest("tls", a.tls.Validate())
	return problems
}
