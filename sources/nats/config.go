package nats

import (
	"cmp"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

var schemes = []string{"nats", "tls"}

// Config is a source of type "nats".
type Config struct {
	// URL names one server, or several of a cluster with commas between.
	URL      string `koanf:"url"`
	URLFile  string `koanf:"url_file"`
	Stream   string `koanf:"stream"`
	Consumer string `koanf:"consumer"`
	// Domain is the JetStream domain, where it is not the server's own.
	Domain string `koanf:"domain"`
	// Peek, on unless false, reads the first waiting message to learn its age.
	Peek *bool `koanf:"peek"`

	Username     string `koanf:"username"`
	Password     string `koanf:"password"`
	PasswordFile string `koanf:"password_file"`
	Token        string `koanf:"token"`
	TokenFile    string `koanf:"token_file"`
	// Credentials is the text of a .creds file, or an NKey seed alone.
	Credentials     string `koanf:"credentials"`
	CredentialsFile string `koanf:"credentials_file"`
	// InboxPrefix replaces _INBOX, for a user that may subscribe only to its own replies.
	InboxPrefix string `koanf:"inbox_prefix"`
	TLS         TLS    `koanf:"tls"`
	// TLSFirst is for a server with handshake_first set.
	TLSFirst bool `koanf:"tls_first"`
}

// TLS is the type of Config.TLS.
type TLS = connect.TLS

// Validate reports every mistake in the configuration.
func (c Config) Validate() error {
	var problems setting.Problems
	first, others, several := strings.Cut(c.URL, ",")
	connect.CheckURL(&problems, first, c.URLFile, schemes...)
	if several {
		_, err := parseServers(others)
		problems.Nest("url", err)
	}
	problems.Require("stream", c.Stream, "the name of the JetStream stream")
	problems.Require("consumer", c.Consumer, "the name of the durable consumer that the workers share")
	// These become tokens of a subject, where such characters would address something else.
	for _, name := range []struct{ key, value string }{{"stream", c.Stream}, {"consumer", c.Consumer}, {"domain", c.Domain}} {
		if strings.ContainsAny(name.value, ".*> \t\r\n") {
			problems.Add(name.key, "must be a name, not a subject: it cannot hold . * > or spaces")
		}
	}
	if strings.ContainsAny(c.InboxPrefix, "*> \t\r\n") || strings.HasSuffix(c.InboxPrefix, ".") {
		problems.Add("inbox_prefix", "must be a subject with no wildcard, space or final dot, such as _INBOX_qscaled")
	}

	secret.Check(&problems, "password", c.Password, c.PasswordFile)
	secret.Check(&problems, "token", c.Token, c.TokenFile)
	secret.Check(&problems, "credentials", c.Credentials, c.CredentialsFile)
	if c.Username == "" && cmp.Or(c.Password, c.PasswordFile) != "" {
		problems.Add("username", "is required with a password")
	}
	if strings.Contains(c.URL, "@") && cmp.Or(c.Username, c.Token, c.TokenFile) != "" {
		problems.Add("url", "holds a login, which would be used instead of username or token: keep one of them")
	}
	problems.Nest("tls", c.TLS.Validate())
	return problems.Err()
}

func (c Config) apiPrefix() string {
	if c.Domain == "" {
		return "$JS.API."
	}
	return "$JS." + c.Domain + ".API."
}
