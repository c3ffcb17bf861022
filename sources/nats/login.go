package nats

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/qscaled/qscaled/internal/adapter/connect"
)

// stepTimeout bounds a dial, a handshake or a write, leaving time in a poll to try another server.
const stepTimeout = 2 * time.Second

// A login holds the connection settings and the secrets. Pools with equal ones share a connection.
type login struct {
	urls, username, password, token, credentials string

	inboxPrefix string
	tls         connect.TLS
	tlsFirst    bool
}

// login reads the secrets as they stand.
func (s *source) login() (login, error) {
	l := login{username: s.config.Username, inboxPrefix: s.config.InboxPrefix, tls: s.config.TLS, tlsFirst: s.config.TLSFirst}
	var errs [4]error
	l.urls, errs[0] = s.urls.Get()
	l.password, errs[1] = s.password.Get()
	l.token, errs[2] = s.token.Get()
	l.credentials, errs[3] = s.credentials.Get()
	return l, errors.Join(errs[:]...)
}

func parseServers(list string) (servers []*url.URL, err error) {
	for raw := range strings.SplitSeq(list, ",") {
		address, err := connect.ParseURL(raw, schemes...)
		if err != nil {
			return nil, err
		}
		servers = append(servers, address)
	}
	return servers, nil
}

func (l login) secrets() []string {
	secrets := []string{l.password, l.token, l.credentials}
	servers, _ := parseServers(l.urls)
	for _, address := range servers {
		password, given := address.User.Password()
		if !given {
			// In a NATS URL, a user name with no password is a token.
			password = address.User.Username()
		}
		secrets = append(secrets, password)
	}
	return secrets
}

// options never reconnect: the next poll does, under its own deadline.
func (l login) options() (natsgo.Options, error) {
	options := natsgo.GetDefaultOptions()
	options.Name = "qscaled"
	options.AllowReconnect, options.SkipHostLookup = false, true
	options.Timeout, options.FlusherTimeout = stepTimeout, stepTimeout
	options.User, options.Password, options.Token = l.username, l.password, l.token
	options.InboxPrefix, options.TLSHandshakeFirst = l.inboxPrefix, l.tlsFirst
	options.Secure = l.tls.IsSet() || l.tlsFirst

	servers, err := parseServers(l.urls)
	if err != nil {
		return options, fmt.Errorf("url_file %w", err)
	}
	for _, address := range servers {
		options.Servers = append(options.Servers, address.String())
	}
	if options.Secure {
		if options.TLSConfig, err = l.tls.Config(); err != nil {
			return options, err
		}
	}
	if l.credentials == "" {
		return options, nil
	}

	credentials := []byte(l.credentials + "\n")
	key, err := nkeys.ParseDecoratedUserNKey(credentials)
	if err != nil {
		return options, errors.New("credentials hold no user's NKey seed: give a .creds file, or a seed that starts with SU")
	}
	if strings.Contains(l.credentials, "USER JWT") {
		return options, natsgo.UserCredentialBytes(credentials)(&options)
	}
	options.SignatureCB = key.Sign
	options.Nkey, err = key.PublicKey()
	return options, err
}
