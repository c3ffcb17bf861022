package testserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/connect"
)

// Certificates is a private CA and one certificate from it, good for a loopback server or its client.
type Certificates struct {
	Dir, CAFile, CertFile, KeyFile string
}

// NewCertificates writes a fresh CA and certificate.
func NewCertificates(t testing.TB) Certificates {
	t.Helper()
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "qscaled test CA"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	leaf := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "localhost"},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	caKey, leafKey := newKey(t), newKey(t)
	keyDER, err := x509.MarshalPKCS8PrivateKey(leafKey)
	if err != nil {
		t.Fatal(err)
	}
	dir := Dir(t)
	return Certificates{
		Dir:      dir,
		CAFile:   WriteFile(t, dir, "ca.pem", sign(t, ca, caKey, ca, caKey)),
		CertFile: WriteFile(t, dir, "cert.pem", sign(t, leaf, leafKey, ca, caKey)),
		KeyFile:  WriteFile(t, dir, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))),
	}
}

// Client is the settings that trust the CA and present the certificate.
func (c Certificates) Client() connect.TLS {
	return connect.TLS{CAFile: c.CAFile, CertFile: c.CertFile, KeyFile: c.KeyFile}
}

// Server is the configuration of a server that demands a client certificate from the CA.
func (c Certificates) Server(t testing.TB) *tls.Config {
	t.Helper()
	client, err := c.Client().Config()
	if err != nil {
		t.Fatal(err)
	}
	certificate, err := client.GetClientCertificate(nil)
	if err != nil {
		t.Fatal(err)
	}
	return &tls.Config{Certificates: []tls.Certificate{*certificate}, ClientCAs: client.RootCAs, ClientAuth: tls.RequireAndVerifyClientCert}
}

func newKey(t testing.TB) *ecdsa.PrivateKey {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func sign(t testing.TB, subject *x509.Certificate, key *ecdsa.PrivateKey, issuer *x509.Certificate, issuerKey *ecdsa.PrivateKey) string {
	t.Helper()
	subject.NotBefore, subject.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, subject, issuer, &key.PublicKey, issuerKey)
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}
