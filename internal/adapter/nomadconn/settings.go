// Package nomadconn connects to a Nomad agent, for the Nomad target and the Nomad lease.
package nomadconn

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

// Settings say how to reach Nomad. What is left empty comes from the NOMAD_* variables, as for the nomad command.
type Settings struct {
	Address, Namespace, Region string
	Token, TokenFile           string
	TLS                        connect.TLS
}

// Validate reports every mistake, under the keys that the target and the lease share.
func (s Settings) Validate() error {
	var problems setting.Problems
	endpoint, err := s.endpoint()
	problems.Nest("address", err)
	if err == nil && s.TLS.IsSet() && !strings.HasPrefix(endpoint.address, "https://") {
		problems.Add("tls", "has no effect unless the address starts with https://")
	}
	if s.namespace() == api.AllNamespacesNamespace {
		problems.Add("namespace", "must name one namespace, not * (when unset it comes from NOMAD_NAMESPACE)")
	}
	secret.Check(&problems, "token", s.Token, s.TokenFile)
	problems.Nest("tls", s.TLS.Validate())
	return problems.Err()
}

// Scope names the agent, region and namespace in one spelling, with no secret.
func (s Settings) Scope() string {
	endpoint, _ := s.endpoint()
	scope := strings.Replace(endpoint.address, "://localhost:", "://127.0.0.1:", 1)
	if region := s.region(); region != "" {
		scope += " region " + region
	}
	return scope + " namespace " + s.namespace()
}

func (s Settings) namespace() string {
	return cmp.Or(s.Namespace, api.DefaultConfig().Namespace, api.DefaultNamespace)
}

func (s Settings) region() string { return cmp.Or(s.Region, api.DefaultConfig().Region) }

// An endpoint is all that decides whether two pools can share connections.
type endpoint struct {
	address        string
	user, password string
	tls            connect.TLS
	caDir          string
}

func (s Settings) endpoint() (endpoint, error) {
	environment := api.DefaultConfig()
	parsed, err := connect.ParseURL(cmp.Or(s.Address, environment.Address), "http", "https", "unix")
	if err != nil {
		if s.Address == "" {
			err = fmt.Errorf("is unset, and NOMAD_ADDR %w", err)
		}
		return endpoint{}, err
	}
	e := endpoint{address: canonical(parsed), tls: s.TLS}
	if parsed.User != nil {
		e.user = parsed.User.Username()
		e.password, _ = parsed.User.Password()
	} else if auth := environment.HttpAuth; auth != nil {
		e.user, e.password = auth.Username, auth.Password
	}
	if parsed.Scheme != "https" {
		e.tls = connect.TLS{}
		return e, nil
	}

	inherited := environment.TLSConfig
	if e.tls.CAFile = cmp.Or(e.tls.CAFile, inherited.CACert); e.tls.CAFile == "" {
		e.caDir = inherited.CAPath
	}
	if e.tls.CertFile == "" {
		e.tls.CertFile, e.tls.KeyFile = inherited.ClientCert, inherited.ClientKey
	}
	e.tls.ServerName = cmp.Or(e.tls.ServerName, inherited.TLSServerName)
	// A CA named in the configuration is there to be checked, whatever the environment says.
	e.tls.InsecureSkipVerify = e.tls.InsecureSkipVerify || inherited.Insecure && s.TLS.CAFile == ""
	return e, nil
}

// canonical drops any path, as the nomad command does.
func canonical(address *url.URL) string {
	port := "80"
	switch address.Scheme {
	case "unix":
		return "unix://" + address.Path
	case "https":
		port = "443"
	}
	return address.Scheme + "://" + net.JoinHostPort(strings.ToLower(address.Hostname()), cmp.Or(address.Port(), port))
}
