package testenv

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"time"
)

// The names of the TLS files in a server's home.
const (
	caFile         = "ca.pem"
	serverCertFile = "server.pem"
	serverKeyFile  = "server.key"
)

// Authority is a private CA that has issued one certificate for servers on loopback and one for clients.
type Authority struct {
	// The paths of what a client needs.
	CAFile, CertFile, KeyFile string

	serverFiles map[string]string
}

// CreateAuthority makes a CA and writes the client's files into dir.
func CreateAuthority(dir string) (*Authority, error) {
	ca, err := issue(nil, &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	if err != nil {
		return nil, err
	}
	server, err := issue(ca, &x509.Certificate{
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IPAddresses: []net.IP{net.ParseIP(loopback)},
	})
	if err != nil {
		return nil, err
	}
	client, err := issue(ca, &x509.Certificate{ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	if err != nil {
		return nil, err
	}
	a := &Authority{
		CAFile: filepath.Join(dir, caFile), CertFile: filepath.Join(dir, "client.pem"), KeyFile: filepath.Join(dir, "client.key"),
		serverFiles: map[string]string{
			caFile: string(ca.certPEM), serverCertFile: string(server.certPEM), serverKeyFile: string(server.keyPEM),
		},
	}
	return a, errors.Join(
		os.WriteFile(a.CAFile, ca.certPEM, 0o600),
		os.WriteFile(a.CertFile, client.certPEM, 0o600),
		os.WriteFile(a.KeyFile, client.keyPEM, 0o600),
	)
}

// postgresQuery returns the URL parameters of a client. A nil authority means no TLS.
func (a *Authority) postgresQuery() string {
	if a == nil {
		return "sslmode=disable"
	}
	return url.Values{
		"sslmode": {"verify-full"}, "sslrootcert": {a.CAFile}, "sslcert": {a.CertFile}, "sslkey": {a.KeyFile},
	}.Encode()
}

func (a *Authority) amqpQuery() string {
	return url.Values{"cacertfile": {a.CAFile}, "certfile": {a.CertFile}, "keyfile": {a.KeyFile}}.Encode()
}

type identity struct {
	template        *x509.Certificate
	key             *ecdsa.PrivateKey
	certPEM, keyPEM []byte
}

// issue signs template with a new key. With no issuer, it signs itself.
func issue(issuer *identity, template *x509.Certificate) (*identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.Subject = pkix.Name{CommonName: UniqueName("test")}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	id := &identity{template: template, key: key}
	if issuer == nil {
		issuer = id
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, issuer.template, &key.PublicKey, issuer.key)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	id.certPEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	id.keyPEM = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	return id, nil
}
