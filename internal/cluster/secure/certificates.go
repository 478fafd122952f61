package secure

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// validity is how long a certificate is valid, both before and after now, in case a container's clock is behind.
const validity = 365 * 24 * time.Hour

// authority signs one cluster's certificates. Its key is never stored.
type authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
	pem         []byte
}

func template(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-validity), NotAfter: time.Now().Add(validity),
		KeyUsage: x509.KeyUsageDigitalSignature, BasicConstraintsValid: true,
	}
}

func newAuthority() (*authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	root := template("kraftchaos")
	root.IsCA, root.KeyUsage = true, x509.KeyUsageCertSign
	signed, err := x509.CreateCertificate(rand.Reader, root, root, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(signed)
	return &authority{certificate, key, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})}, err
}

// issue returns a server certificate for hosts, or a client certificate if there are no hosts.
func (a *authority) issue(name string, hosts []string) (Identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Identity{}, err
	}
	issued := template(name)
	issued.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	if len(hosts) > 0 {
		issued.DNSNames, issued.IPAddresses, issued.ExtKeyUsage = hosts, []net.IP{net.IPv4(127, 0, 0, 1)}, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	}
	signed, err := x509.CreateCertificate(rand.Reader, issued, a.certificate, key.Public(), a.key)
	if err != nil {
		return Identity{}, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return Identity{
		Certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}),
		Key:         pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
	}, err
}

// Config returns a client or server TLS config that trusts the given CA. It presents own's certificate, if there is one.
func Config(authority []byte, own Identity) *tls.Config {
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(authority)
	config := &tls.Config{RootCAs: trusted, ClientCAs: trusted, MinVersion: tls.VersionTLS12}
	if pair, err := tls.X509KeyPair(own.Certificate, own.Key); err == nil {
		config.Certificates = []tls.Certificate{pair}
	}
	return config
}

// Front returns the TLS config with which the tap accepts clients, or nil if TLS is off.
func (s Secrets) Front() *tls.Config {
	if !s.TLS {
		return nil
	}
	config := Config(s.Authority, s.Broker)
	if s.Mutual {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return config
}

// Back returns the TLS config with which the tap dials a broker for a client.
// It presents that user's certificate, so that the broker applies that user's ACLs.
func (s Secrets) Back(user string) *tls.Config {
	config := Config(s.Authority, s.Identities[user])
	config.ServerName = "localhost"
	return config
}
