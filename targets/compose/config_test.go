package compose

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qscaled/qscaled/internal/adapter/busyprobe"
	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

func TestValidateNamesEveryKey(t *testing.T) {
	for want, cfg := range map[string]Config{
		"":                     {Project: "shop", Service: "Worker.v2", Host: "tcp://engine", BusyProbe: busyprobe.Config{Port: "80"}},
		"project service":      {},
		"project cpus":         {Project: "my shop", Service: "worker", CPUs: -1},
		"host busy_probe.port": {Project: "shop", Service: "worker", Host: "/run/docker.sock", BusyProbe: busyprobe.Config{Port: "http"}},
		"host tls.key_file":    {Project: "shop", Service: "worker", Host: "ssh://me@engine", TLS: connect.TLS{CertFile: "cert.pem"}},
		"host":                 {Project: "shop", Service: "worker", Host: "tcp://me:hunter2@engine"},
		"tls":                  {Project: "shop", Service: "worker", Host: "unix:///run/docker.sock", TLS: connect.TLS{CAFile: "ca.pem"}},
	} {
		problems, _ := errors.AsType[setting.Problems](cfg.Validate())
		var keys []string
		for _, problem := range problems {
			keys = append(keys, problem.Key)
		}
		if strings.Join(keys, " ") != want || strings.Contains(problems.Error(), "hunter2") {
			t.Errorf("want problems in %q, got:\n%v", want, problems)
		}
	}
}

func TestIDIsEqualForTheSameWorkers(t *testing.T) {
	t.Setenv("DOCKER_HOST", "tcp://Engine")
	implicit := Config{Project: "shop", Service: "worker"}
	explicit, other := implicit, implicit
	explicit.Host, explicit.CPUs, other.Host = "http://engine:2375/", 2, "tcp://engine:2376"
	if implicit.ID() != explicit.ID() || implicit.ID() == other.ID() {
		t.Errorf("IDs are %q, %q and %q", implicit.ID(), explicit.ID(), other.ID())
	}
}

func TestEngineIsFoundAsByTheDockerCommand(t *testing.T) {
	home := t.TempDir()
	context := filepath.Join(home, "contexts", "meta", fmt.Sprintf("%x", sha256.Sum256([]byte("desktop"))))
	if err := os.MkdirAll(context, 0o700); err != nil {
		t.Fatal(err)
	}
	testserver.WriteFile(t, context, "meta.json", `{"Name": "desktop", "Endpoints": {"docker": {"Host": "unix:///desktop.sock"}}}`)
	testserver.WriteFile(t, home, "config.json", `{"currentContext": "desktop"}`)
	ca := testserver.WriteFile(t, home, "ca.pem", "")
	elsewhere := testserver.NewCertificates(t)

	for _, c := range []struct {
		env, host string
		tls       connect.TLS
		want      endpoint
		fails     string
	}{
		{want: endpoint{network: "unix", address: "/desktop.sock"}},
		{env: "DOCKER_CONTEXT=default", want: endpoint{network: "unix", address: "/var/run/docker.sock"}},
		{env: "DOCKER_CONTEXT=gone", fails: "docker context ls"},
		{env: "DOCKER_HOST=tcp://a DOCKER_CONTEXT=gone", want: endpoint{network: "tcp", address: "a:2375"}},
		{env: "DOCKER_HOST=tcp://a", host: "tcp://b:1", want: endpoint{network: "tcp", address: "b:1"}},
		{env: "DOCKER_HOST=ssh://a", fails: "DOCKER_HOST cannot be ssh://"},
		{env: "DOCKER_HOST=tcp://a DOCKER_CERT_PATH=" + home, want: endpoint{network: "tcp", address: "a:2375"}},
		{env: "DOCKER_HOST=tcp://a DOCKER_TLS_VERIFY=1", want: endpoint{"tcp", "a:2376", true, connect.TLS{CAFile: ca}}},
		{env: "DOCKER_HOST=tcp://a DOCKER_TLS=1", want: endpoint{"tcp", "a:2376", true, connect.TLS{CAFile: ca, InsecureSkipVerify: true}}},
		{env: "DOCKER_TLS_VERIFY=1 DOCKER_CERT_PATH=" + elsewhere.Dir, host: "tcp://a", want: endpoint{"tcp", "a:2376", true, elsewhere.Client()}},
		{env: "DOCKER_TLS=1", host: "tcp://a", tls: elsewhere.Client(), want: endpoint{"tcp", "a:2376", true, elsewhere.Client()}},
	} {
		t.Run("", func(t *testing.T) {
			t.Setenv("DOCKER_HOST", "")
			t.Setenv("DOCKER_CONFIG", home)
			for entry := range strings.FieldsSeq(c.env) {
				name, value, _ := strings.Cut(entry, "=")
				t.Setenv(name, value)
			}
			got, err := locate(c.host, c.tls)
			if c.fails != "" {
				wantError(t, err, c.fails)
			} else if err != nil || got != c.want {
				t.Errorf("with %s: got %#v, %v, want %#v", c.env, got, err, c.want)
			}
		})
	}
}

func TestMissingCertificateFailsReadNotOpen(t *testing.T) {
	cfg := Config{Project: "shop", Service: "worker", Host: "tcp://127.0.0.1:1", TLS: connect.TLS{CAFile: filepath.Join(t.TempDir(), "ca.pem")}}
	_, err := open(t, cfg).Read(t.Context())
	wantError(t, err, "tls.ca_file")
}
