//go:build linux

package mqtt

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/setting"
)

// tlsConfig returns nil for a broker without TLS.
func (s *settings) tlsConfig() (*tls.Config, error) {
	switch {
	case !s.tls && s.CA+s.Cert+s.Key+s.ServerName != "":
		return nil, setting.About("Broker", errors.New("ca, cert, key and servername are for TLS, so the address must begin with mqtts://"))
	case !s.tls:
		return nil, nil
	case s.Key != "" && s.Cert == "":
		return nil, setting.About("Key", errors.New("it needs cert, the certificate that it belongs to"))
	}
	files := address.Security{CA: s.CA, Cert: s.Cert, Key: s.Key}
	check := certificateCheck{name: cmp.Or(s.ServerName, s.host)}
	var own []tls.Certificate
	var caErr, certErr error
	if s.CA != "" {
		check.roots, caErr = files.Authorities() // whose error begins with the key
	}
	if s.Cert != "" {
		own, certErr = files.Certificate()
	}
	// Go's own verification is replaced, not skipped: it cannot be made to read a Common Name.
	c := &tls.Config{ServerName: check.name, Certificates: own, InsecureSkipVerify: true, VerifyConnection: check.verify}
	atFault := setting.Name("Cert")
	if unread, ok := errors.AsType[*fs.PathError](certErr); ok && unread.Path != s.Cert {
		atFault = "Key"
	}
	return c, errors.Join(setting.Blame(caErr, "CA"), setting.About(atFault, errors.Unwrap(certErr)))
}

// certificateCheck verifies a broker's certificate as Go does, with one addition. Under an
// authority that the user has named, a certificate with no alternative names is known by its
// Common Name. Mosquitto's manual makes such certificates.
type certificateCheck struct {
	name  string
	roots *x509.CertPool // nil for the system's
}

func (c certificateCheck) verify(state tls.ConnectionState) error {
	leaf := state.PeerCertificates[0] // a client's handshake fails without one
	options := x509.VerifyOptions{Roots: c.roots, Intermediates: x509.NewCertPool()}
	for _, cert := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(cert)
	}
	chains, err := leaf.Verify(options)
	if err != nil {
		return err
	}
	names := slices.Clone(leaf.DNSNames)
	for _, ip := range leaf.IPAddresses {
		names = append(names, ip.String())
	}
	switch {
	case len(names) > 0:
		if leaf.VerifyHostname(c.name) == nil {
			return nil
		}
	case c.roots == nil || slices.ContainsFunc(chains[0], limitsNames):
		return setting.Errorf("the broker's certificate has only a Common Name, which counts only under a %s that has no name constraints", setting.Name("CA"))
	case strings.EqualFold(leaf.Subject.CommonName, c.name):
		return nil
	default:
		names = []string{leaf.Subject.CommonName}
	}
	return setting.Errorf("the broker's certificate is for %.80q, not %q; if that is the right broker, set %s",
		names[:min(len(names), 8)], c.name, setting.Name("ServerName"))
}

// limitsNames reports whether an authority has constraints, which Verify applies only to
// alternative names.
func limitsNames(ca *x509.Certificate) bool {
	return len(ca.PermittedDNSDomains)+len(ca.ExcludedDNSDomains)+len(ca.PermittedIPRanges)+len(ca.ExcludedIPRanges) > 0
}
