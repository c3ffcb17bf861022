package compose

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/qscaled/qscaled/internal/adapter/connect"
)

const defaultHost = "unix:///var/run/docker.sock"

// An endpoint is where an Engine listens and how to talk to it.
type endpoint struct {
	network string // unix or tcp
	address string
	secure  bool
	tls     connect.TLS
}

func (e endpoint) String() string { return e.network + "://" + e.address }

// locate fills in what the configuration leaves out as the docker command
// would: from DOCKER_HOST, else the current context, else the usual socket.
func locate(host string, settings connect.TLS) (endpoint, error) {
	origin := "host"
	inherited, secure := environmentTLS()
	if host == "" {
		host, origin = os.Getenv("DOCKER_HOST"), "DOCKER_HOST"
	}
	if host == "" {
		host = defaultHost
		if name := currentContext(); name != "default" {
			var err error
			if host, inherited, err = readContext(name); err != nil {
				return endpoint{}, err
			}
			origin, secure = fmt.Sprintf("the host of Docker context %q", name), inherited.IsSet()
		}
	}
	parsed, err := parseHost(host)
	if err != nil {
		return endpoint{}, fmt.Errorf("%s %w", origin, err)
	}
	if parsed.Scheme == "unix" {
		return endpoint{network: "unix", address: filepath.Clean(parsed.Host + parsed.Path)}, nil
	}
	at, port := endpoint{network: "tcp"}, "2375"
	if secure || settings.IsSet() || parsed.Scheme == "https" {
		at.secure, at.tls, port = true, cmp.Or(settings, inherited), "2376"
	}
	at.address = net.JoinHostPort(strings.ToLower(parsed.Hostname()), cmp.Or(parsed.Port(), port))
	return at, nil
}

func parseHost(host string) (*url.URL, error) {
	if strings.HasPrefix(host, "ssh://") {
		return nil, errors.New("cannot be ssh://: run qscaled on that machine, or forward its socket with `ssh -L`")
	}
	parsed, err := connect.ParseURL(host, "unix", "tcp", "http", "https")
	if err != nil {
		return nil, err
	}
	if parsed.User != nil || parsed.Scheme != "unix" && strings.Trim(parsed.Path, "/") != "" {
		return nil, errors.New("takes no user, password or path: write tcp://HOST:PORT")
	}
	return parsed, nil
}

func environmentTLS() (settings connect.TLS, secure bool) {
	verify := os.Getenv("DOCKER_TLS_VERIFY") != ""
	if !verify && os.Getenv("DOCKER_TLS") == "" {
		return connect.TLS{}, false
	}
	settings = certificatesIn(cmp.Or(os.Getenv("DOCKER_CERT_PATH"), configDir()))
	settings.InsecureSkipVerify = !verify
	return settings, true
}

func certificatesIn(dir string) connect.TLS {
	ifPresent := func(name string) string {
		path := filepath.Join(dir, name)
		if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
			return ""
		}
		return path
	}
	return connect.TLS{CAFile: ifPresent("ca.pem"), CertFile: ifPresent("cert.pem"), KeyFile: ifPresent("key.pem")}
}

func configDir() string {
	home, _ := os.UserHomeDir()
	return cmp.Or(os.Getenv("DOCKER_CONFIG"), filepath.Join(home, ".docker"))
}

func currentContext() string {
	var config struct{ CurrentContext string }
	// The docker command, too, carries on without a file that it cannot read.
	_ = readJSON(filepath.Join(configDir(), "config.json"), &config)
	return cmp.Or(os.Getenv("DOCKER_CONTEXT"), config.CurrentContext, "default")
}

func readContext(name string) (host string, settings connect.TLS, err error) {
	var meta struct {
		Endpoints struct {
			Docker struct {
				Host          string
				SkipTLSVerify bool
			}
		}
	}
	store, digest := filepath.Join(configDir(), "contexts"), fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	if err := readJSON(filepath.Join(store, "meta", digest, "meta.json"), &meta); err != nil {
		return "", settings, fmt.Errorf("read Docker context %q (choose one from `docker context ls`, or set host): %w", name, err)
	}
	settings = certificatesIn(filepath.Join(store, "tls", digest, "docker"))
	settings.InsecureSkipVerify = meta.Endpoints.Docker.SkipTLSVerify
	return meta.Endpoints.Docker.Host, settings, nil
}

func readJSON[T any](path string, into *T) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
