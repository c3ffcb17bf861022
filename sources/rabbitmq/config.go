// Package rabbitmq reads a RabbitMQ queue through the management API. It sends only GET requests.
package rabbitmq

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

var (
	// amqpScheme includes Celery's pyamqp:// and librabbitmq://.
	amqpScheme = regexp.MustCompile(`(?i)^\s*(py)?amqp|^\s*(lib)?rabbitmq://`)
	queuePage  = regexp.MustCompile(`^/queues/([^/]+)/`)
)

// Config is a source of type "rabbitmq".
type Config struct {
	// URL is the management API's, such as http://HOST:15672.
	URL     string `koanf:"url"`
	URLFile string `koanf:"url_file"`
	// Username and Password replace those in the URL.
	Username     string `koanf:"username"`
	Password     string `koanf:"password"`
	PasswordFile string `koanf:"password_file"`
	TLS          TLS    `koanf:"tls"`

	// VHost defaults to "/".
	VHost string `koanf:"vhost"`
	Queue string `koanf:"queue"`
	// InFlightPartial says whether workers acknowledge a message before they have processed it.
	// Unset, that is inferred from the queue's consumers.
	InFlightPartial *bool `koanf:"in_flight_partial"`
}

// TLS is the type of Config.TLS.
type TLS = connect.TLS

// Validate reports every mistake that can be found without I/O.
func (c Config) Validate() error {
	var problems setting.Problems
	secret.Check(&problems, "url", c.URL, c.URLFile)
	secret.Check(&problems, "password", c.Password, c.PasswordFile)
	problems.Nest("tls", c.TLS.Validate())
	problems.Require("queue", c.Queue, "the queue's name")
	switch {
	case c.URL != "":
		parsed, err := c.parseURL(c.URL)
		problems.Nest("url", err)
		if err == nil && parsed.User.Username() == "" && c.Password+c.PasswordFile != "" {
			problems.Require("username", c.Username, "the user that the password belongs to")
		}
	case c.URLFile == "":
		problems.Add("url", "is required: the management API, such as http://HOST:15672")
	}
	return problems.Err()
}

// parseURL returns the URL that /api is found under. Its errors never quote the URL.
func (c Config) parseURL(raw string) (*url.URL, error) {
	if amqpScheme.MatchString(raw) {
		return nil, errors.New("is an AMQP address: give the management API's, such as http://HOST:15672, and move any name after the host to vhost")
	}
	parsed, err := connect.ParseURL(raw, "http", "https")
	switch {
	case err != nil:
		return nil, err
	case parsed.RawQuery != "" || strings.Contains(parsed.Path+parsed.Fragment, "@"):
		return nil, errors.New("takes no query, and any / ? or # in its password must be percent-encoded")
	case strings.Contains(parsed.Path, "/api/queues"):
		return nil, errors.New("must stop before /api: name the queue with vhost and queue")
	case c.TLS.IsSet() && parsed.Scheme != "https":
		return nil, errors.New("must start with https:// for the tls settings to apply")
	}
	// An address copied from the browser or from the API's manual is read as meant.
	parsed.Path = strings.TrimSuffix(strings.TrimRight(parsed.Path, "/"), "/api")
	parsed.RawPath = ""
	return parsed, nil
}

// vhost falls back on the one in the address of a queue's web page.
func (c Config) vhost(address *url.URL) string {
	var ofPage string
	if page := queuePage.FindStringSubmatch(address.EscapedFragment()); page != nil {
		ofPage, _ = url.PathUnescape(page[1])
	}
	return cmp.Or(c.VHost, ofPage, "/")
}
