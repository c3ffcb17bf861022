// Package http reads a queue from any URL that answers with JSON: the queue object, or a document that holds its figures.
package http

import (
	"context"
	"fmt"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/adapter/fetch"
	"github.com/qscaled/qscaled/internal/adapter/signals"
	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/scaler"
)

// Config is a source of type "http".
type Config struct {
	URL     string `koanf:"url"`
	URLFile string `koanf:"url_file"`
	// Token is sent as a bearer token.
	Token        string `koanf:"token"`
	TokenFile    string `koanf:"token_file"`
	Username     string `koanf:"username"`
	Password     string `koanf:"password"`
	PasswordFile string `koanf:"password_file"`
	// Headers are lines such as "X-Api-Key: secret". HeadersFile holds more of them.
	Headers     []string `koanf:"headers"`
	HeadersFile string   `koanf:"headers_file"`
	TLS         TLS      `koanf:"tls"`

	// These are paths into the reply, such as "stats.queues.mail.size". If Ready is set, nothing but the paths is read.
	Ready            string `koanf:"ready"`
	InFlight         string `koanf:"in_flight"`
	OldestAgeSeconds string `koanf:"oldest_age_seconds"`
}

// TLS is the type of Config.TLS.
type TLS = connect.TLS

// Validate reports every mistake in the configuration.
func (c Config) Validate() error {
	problems := c.settings().Check()
	c.figures(&problems)
	return problems.Err()
}

func (c Config) settings() fetch.Settings {
	return fetch.Settings{
		URL: c.URL, URLFile: c.URLFile, Token: c.Token, TokenFile: c.TokenFile,
		Username: c.Username, Password: c.Password, PasswordFile: c.PasswordFile,
		Headers: c.Headers, HeadersFile: c.HeadersFile, TLS: c.TLS,
	}
}

// figures returns those that have a path.
func (c Config) figures(problems *setting.Problems) (figures []figure) {
	for _, f := range []figure{{name: signals.Ready, text: c.Ready}, {name: signals.InFlight, text: c.InFlight}, {name: signals.OldestAge, text: c.OldestAgeSeconds}} {
		if f.text == "" {
			continue
		}
		var err error
		f.path, err = parsePath(f.text)
		problems.Nest(f.name, err)
		figures = append(figures, f)
	}
	return figures
}

// A Connector opens sources that share connections. The zero value is ready.
type Connector struct {
	clients fetch.Clients
}

// Open returns a source, without contacting the server.
func (c *Connector) Open(cfg Config) (scaler.Source, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	return &source{endpoint: c.clients.Open(cfg.settings()), figures: cfg.figures(new(setting.Problems))}, nil
}

type source struct {
	endpoint *fetch.Endpoint
	figures  []figure
	// ignored names the last reply's fields that are not signals.
	ignored []string
}

var _ scaler.Advisor = (*source)(nil)

func (s *source) Read(ctx context.Context) (scaler.Queue, error) {
	body, err := s.endpoint.Get(ctx, nil)
	if err != nil {
		return scaler.Queue{}, s.endpoint.Scrub(err)
	}
	var queue scaler.Queue
	queue, s.ignored, err = decode(body, s.figures)
	return queue, s.endpoint.Scrub(err)
}

func (s *source) Advise(context.Context) (advice []string) {
	for _, field := range s.ignored {
		if suggestion := signals.Suggest(field); suggestion != "" {
			advice = append(advice, fmt.Sprintf("The reply's field %q is ignored%s.", field, suggestion))
		}
	}
	return advice
}

func (s *source) Close() error { return s.endpoint.Close() }
