package redis

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/connect"
)

// credentials are a source's secrets as they stand now.
type credentials struct {
	url, password, sentinelPassword string
}

// An endpoint is all that makes one client differ from another. Pools with equal ones share a client.
type endpoint struct {
	network, address   string
	otherAddresses     string // joined by commas, which keeps the struct comparable
	database           int
	username, password string
	useTLS             bool
	tls                connect.TLS
	cluster            bool

	sentinelMaster, sentinelUsername, sentinelPassword string
}

// endpoint resolves the settings. Its errors are about the URL, and never quote it.
func (c Config) endpoint(secrets credentials) (endpoint, error) {
	parsed, err := parseURL(secrets.url)
	if err != nil {
		return endpoint{}, err
	}
	e := endpoint{
		network: "tcp", otherAddresses: strings.Join(c.Addresses, ","),
		useTLS: parsed.Scheme == "rediss", tls: c.TLS, cluster: c.Cluster,
		sentinelMaster: c.SentinelMaster, sentinelUsername: c.SentinelUsername, sentinelPassword: secrets.sentinelPassword,
	}
	switch {
	case parsed.Scheme == "unix":
		e.network, e.address = "unix", parsed.Path
	case c.SentinelMaster != "":
		e.address = net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "26379"))
	default:
		e.address = net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "6379"))
	}
	if e.database, err = database(parsed); err != nil {
		return endpoint{}, err
	}

	username := parsed.User.Username()
	password, hasPassword := parsed.User.Password()
	if !hasPassword && secrets.password == "" {
		// As in redis-cli, a lone word before the @ is the password.
		username, password = "", username
	}
	e.username, e.password = cmp.Or(c.Username, username), cmp.Or(secrets.password, password)
	return e, e.checkCombination(parsed)
}

func (e endpoint) checkCombination(parsed *url.URL) error {
	switch {
	case strings.Contains(parsed.Host, ","):
		return errors.New("names several hosts: keep one and put the rest in addresses")
	case e.tls.IsSet() && !e.useTLS:
		return errors.New("must start with rediss:// for the tls settings to apply")
	case e.cluster && e.database != 0:
		return errors.New("names a database other than 0, which a cluster does not have")
	case e.network == "unix" && (e.cluster || e.sentinelMaster != ""):
		return errors.New("must be redis:// or rediss:// for a cluster or sentinel")
	}
	return nil
}
