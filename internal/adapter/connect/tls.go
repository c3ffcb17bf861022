// Package connect holds what every adapter needs to reach a server safely:
// TLS settings, URL checks, bounded HTTP and shared clients.
package connect

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

// TLS is the `tls` table of any connection. It is comparable, so it can be part of a Shared key.
type TLS struct {
	CAFile             string `koanf:"ca_file"`
	CertFile           string `koanf:"cert_file"`
	KeyFile            string `koanf:"key_file"`
	ServerName         string `koanf:"server_name"`
	InsecureSkipVerify bool   `koanf:"insecure_skip_verify"`
}

// IsSet reports whether any TLS setting was given.
func (t TLS) IsSet() bool { return t != TLS{} }

// Validate checks the settings without reading their files.
func (t TLS) Validate() error {
	var problems setting.Problems
	if t.CertFile != "" && t.KeyFile == "" {
		problems.Add("key_file", "is required with cert_file")
	}
	if t.KeyFile != "" && t.CertFile == "" {
		problems.Add("cert_file", "is required with key_file")
	}
	return problems.Err()
}

// Config loads the files. The client certificate is read again for each
// handshake, so that a renewed one needs no restart.
func (t TLS) Config() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: t.ServerName, InsecureSkipVerify: t.InsecureSkipVerify}
	if t.CAFile != "" {
		pem, err := os.ReadFile(t.CAFile)
		if err != nil {
			return nil, fmt.Errorf("%w: it takes the path of a PEM file", secret.FileError("tls.ca_file", err))
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("tls.ca_file: %s holds no PEM certificate", t.CAFile)
		}
	}
	if t.CertFile != "" {
		config.GetClientCertificate = t.clientCertificate
		if _, err := t.clientCertificate(nil); err != nil {
			return nil, err
		}
	}
	return config, nil
}

func (t TLS) clientCertificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	certificate, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("%w: each takes the path of a PEM file", secret.FileError("tls.cert_file or tls.key_file", err))
	}
	return &certificate, nil
}
