// Package fetch makes the bounded, authenticated GET requests of the http and prometheus sources.
package fetch

import (
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

var (
	schemes    = []string{"http", "https"}
	headerLine = regexp.MustCompile(`^([\w!#$%&'*+.^|~-]+):([^\x00-\x08\x0a-\x1f\x7f]*)$`)
)

// Settings says where an endpoint is and how to log in. Each field is the configuration key of the same name.
type Settings struct {
	URL, URLFile           string
	Token, TokenFile       string
	Username               string
	Password, PasswordFile string
	Headers                []string
	HeadersFile            string
	TLS                    connect.TLS
}

// Check returns the mistakes in the settings.
func (s Settings) Check() setting.Problems {
	var problems setting.Problems
	connect.CheckURL(&problems, s.URL, s.URLFile, schemes...)
	secret.Check(&problems, "token", s.Token, s.TokenFile)
	secret.Check(&problems, "password", s.Password, s.PasswordFile)
	if s.Username == "" && s.Password+s.PasswordFile != "" {
		problems.Add("username", "is required with a password")
	}
	if s.Username != "" && s.Token+s.TokenFile != "" {
		problems.Add("token", "set a token or a username, not both")
	}
	for i, line := range s.Headers {
		problems.Nest(setting.Index("headers", i), addHeader(http.Header{}, line))
	}
	if address, err := connect.ParseURL(s.URL, schemes...); err == nil && address.Scheme == "http" && s.TLS.IsSet() {
		problems.Add("tls", "has no effect on an http:// url: use https://")
	}
	problems.Nest("tls", s.TLS.Validate())
	return problems
}

func addHeader(header http.Header, line string) error {
	parts := headerLine.FindStringSubmatch(strings.TrimSpace(line))
	if parts == nil {
		return errors.New(`must be one line, such as "X-Scope-OrgID: tenant"`)
	}
	header.Add(parts[1], strings.TrimSpace(parts[2]))
	return nil
}
