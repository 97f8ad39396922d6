//go:build linux

package host

import (
	"cmp"
	"crypto/tls"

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
	err := keys.AddCipher(c)
	if err != nil {
		return nil, err
	}
	if keys.CA != "" {
		c.InsecureSkipVerify = false
		c.RootCAs, err = keys.Authorities()
		if err != nil {
			return nil, err
		}
	}
	if keys.Cert != "" {
		c.GetClientCertificate = nil
		c.Certificates, err = keys.Certificate()
		if err != nil {
			return nil, err
		}
	}
	return c, nil
}

// noSessions makes a client ask for session tickets, since one shows that its
// certificate was accepted. It keeps none: a resumed session would skip the files.
type noSessions struct{}

func (noSessions) Get(string) (*tls.ClientSessionState, bool) { return nil, false }
func (noSessions) Put(string, *tls.ClientSessionState)        {}
