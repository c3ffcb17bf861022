package redis

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/connect"
)

// schemeAliases are other clients' names for the three schemes.
var schemeAliases = map[string]string{
	"valkey": "redis", "valkeys": "rediss", "redis+socket": "unix", "redis+unix": "unix", "redis-socket": "unix", "socket": "unix",
}

// optionKeys names the key to use for each option that other clients take in a URL.
var optionKeys = map[string]string{
	"ssl_ca_certs": "tls.ca_file", "ssl_certfile": "tls.cert_file", "ssl_keyfile": "tls.key_file",
	"ssl_cert_reqs": "tls.insecure_skip_verify = true", "ssl_check_hostname": "tls.server_name", "skip_verify": "tls.insecure_skip_verify",
	"username": "username", "password": "password", "addr": "addresses", "master_name": "sentinel_master",
}

// ignoredOptions tune another client's connections, and say nothing of where the queue is.
var ignoredOptions = []string{
	"socket_timeout", "socket_connect_timeout", "socket_keepalive", "retry_on_timeout", "health_check_interval", "max_connections", "decode_responses",
	"dial_timeout", "read_timeout", "write_timeout", "pool_size", "max_retries", "protocol", "client_name", "timeout", "family",
}

// parseURL takes a URL as this or another client would write it. Its errors never quote the URL.
func parseURL(raw string) (*url.URL, error) {
	scheme, rest, found := strings.Cut(strings.TrimSpace(raw), "://")
	scheme = strings.ToLower(scheme)
	switch {
	case found && strings.Contains(scheme, "sentinel"):
		return nil, errors.New("must start with redis:// or rediss://, even for Sentinel: name one sentinel in url, " +
			"put the others in addresses as HOST:PORT, and set sentinel_master to the master's name")
	case found && strings.Contains(scheme, "cluster"):
		return nil, errors.New("must start with redis:// or rediss://, even for a cluster: name one node in url, and set cluster = true")
	case strings.Contains(rest, ";"+scheme+"://"), strings.Contains(rest, ","+scheme+"://"):
		return nil, errors.New("holds several URLs: keep one, and put any further sentinels or cluster nodes in addresses")
	case found && schemeAliases[scheme] != "":
		raw = schemeAliases[scheme] + "://" + rest
	}
	parsed, err := connect.ParseURL(raw, "redis", "rediss", "unix")
	if err != nil {
		return nil, err
	}
	if strings.Contains(raw, "#") || strings.Contains(parsed.RawQuery, "@") && !parsed.Query().Has("password") {
		return nil, errors.New("has a # or ? that cuts it short: in a password, write them as %23 and %3F, or use password or password_file")
	}
	return parsed, checkOptions(parsed)
}

func checkOptions(parsed *url.URL) error {
	options, err := url.ParseQuery(parsed.RawQuery)
	if err != nil {
		return errors.New("has options after the ? that cannot be read: join them with &")
	}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		value := strings.ToLower(options.Get(name))
		switch {
		case name == "db", name == "virtual_host", slices.Contains(ignoredOptions, name):
		case name == "ssl_cert_reqs" && strings.TrimPrefix(value, "cert_") != "none", name == "ssl_check_hostname" && value == "true":
			// These ask for the checks that are made anyway.
		case name == "ssl", name == "tls":
			return fmt.Errorf("does not take ?%s=: remove it, and start with rediss:// for TLS", name)
		case optionKeys[name] != "":
			return fmt.Errorf("does not take ?%s=: remove it, and set %s instead", name, optionKeys[name])
		default:
			// The name is not quoted, since it could be part of a password.
			return errors.New("has an option after the ? that is not known: remove it, put TLS settings in the tls table, and write any ? in the password as %3F")
		}
	}
	return nil
}

func database(parsed *url.URL) (int, error) {
	// Celery calls the database of a socket its virtual host.
	number := cmp.Or(parsed.Query().Get("db"), parsed.Query().Get("virtual_host"))
	if parsed.Scheme != "unix" {
		number = cmp.Or(number, strings.Trim(parsed.Path, "/"))
	}
	n, err := strconv.ParseUint(cmp.Or(number, "0"), 10, 31)
	if err != nil {
		return 0, errors.New("must end in a database number, such as /0, or in nothing: percent-encode any / in the password")
	}
	return int(n), nil
}
