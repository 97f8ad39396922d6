//go:build linux

package host

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/devsdk/devsdk/internal/address"
)

// tlsConfig makes the configuration of one connection. It reads the address's files
// each time, so that a certificate can be renewed under a running program.
func tlsConfig(a address.Address, base *tls.Config) (*tls.Config, error) {
	c, keys := cmp.Or(base.Clone(), new(tls.Config)), a.Security
	c.ServerName = cmp.Or(keys.ServerName, c.ServerName, a.Host)
	c.Renegotiation = tls.RenegotiateNever // which would be a handshake on the owner
	c.DynamicRecordSizingDisabled = true   // so that a write is one record
	if c.ClientSessionCache == nil {
		c.ClientSessionCache = noSessions{}
	}
	if keys.Unverified {
		c.InsecureSkipVerify = true
	}
	if keys.CA != "" {
		pem, err := os.ReadFile(keys.CA)
		if err != nil {
			return nil, fmt.Errorf("ca: %w", err)
		}
		if c.RootCAs, c.InsecureSkipVerify = x509.NewCertPool(), false; !c.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ca: %s holds no certificate in PEM form", keys.CA)
		}
	}
	if keys.Cert != "" {
		pair, err := tls.LoadX509KeyPair(keys.Cert, cmp.Or(keys.Key, keys.Cert))
		if err != nil {
			return nil, fmt.Errorf("cert and key: %w", err)
		}
		c.Certificates, c.GetClientCertificate = []tls.Certificate{pair}, nil
	}
	return c, nil
}

// noSessions makes a client ask for session tickets, since one shows that its
// certificate was accepted. It keeps none: a resumed session would skip the files.
type noSessions struct{}

func (noSessions) Get(string) (*tls.ClientSessionState, bool) { return nil, false }
func (noSessions) Put(string, *tls.ClientSessionState)        {}
