//go:build linux

package host

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/devsdk/devsdk/internal/address"
)

// clientCertificate is what became of a server's request for one. It explains the
// failures of a connection, since a server's alert says little, if it sends one at all.
type clientCertificate struct {
	asked bool
	sent  *tls.Certificate // nil if there was none to send
}

func (c *clientCertificate) watch(config *tls.Config) {
	choose := config.GetClientCertificate
	config.GetClientCertificate = func(r *tls.CertificateRequestInfo) (chosen *tls.Certificate, err error) {
		if choose != nil {
			chosen, err = choose(r)
		} else {
			chosen = chooseCertificate(r, config.Certificates)
		}
		c.asked = true
		if err == nil && len(chosen.Certificate) > 0 {
			c.sent = chosen
		}
		return chosen, err
	}
}

// chooseCertificate offers the first if the server's request fits none, where
// crypto/tls would send nothing. A wrong one is then reported as wrong, not as missing.
func chooseCertificate(r *tls.CertificateRequestInfo, all []tls.Certificate) *tls.Certificate {
	if len(all) == 0 {
		return new(tls.Certificate)
	}
	return &all[max(0, slices.IndexFunc(all, func(c tls.Certificate) bool { return r.SupportsCertificate(&c) == nil }))]
}

// refusal is a server's verdict on the client's certificate.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func (c *clientCertificate) refused(how error) error {
	if c.sent == nil {
		return refusal{fmt.Errorf("the device requires a client certificate, and none was given (%w); add cert=FILE&key=FILE to the address", how)}
	}
	if leaf, err := x509.ParseCertificate(c.sent.Certificate[0]); err == nil && outOfDate(leaf) != "" {
		return refusal{fmt.Errorf("the device refused the client certificate, which %s (%w)", outOfDate(leaf), how)}
	}
	return refusal{fmt.Errorf("the device refused the client certificate (%w)", how)}
}

// explainAlert is for an error of a session, whose server may be slow with its verdict.
// crypto/tls does not export its alerts, so they are told by their text.
func (c *clientCertificate) explainAlert(err error) error {
	if isAlert(err) && c.asked && strings.Contains(err.Error(), "certificate") {
		return c.refused(err)
	}
	return err
}

func isAlert(err error) bool {
	e, ok := errors.AsType[*net.OpError](err)
	return ok && e.Op == "remote error"
}

func (c *clientCertificate) explainHandshake(err error) error {
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return untrusted{e}
	}
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch _, explained := errors.AsType[refusal](err); {
	case explained:
		return err
	case notTLS:
		return fmt.Errorf("the device does not speak TLS on this port (%w)", err)
	case c.asked && isAlert(err):
		return c.refused(err)
	case c.asked && hungUpOn(err):
		return c.refused(errors.New("it closed the connection"))
	case isAlert(err) && strings.Contains(err.Error(), "handshake failure"):
		return fmt.Errorf("the device may have no cipher suite in common (%w); for the 2018 edition of Modbus/TCP Security, the address needs cipher=%s",
			err, address.ModbusSecurityCipher)
	case hungUpOn(err):
		return errors.New("the device closed the connection during the TLS handshake; check that it speaks TLS on this port")
	}
	return fmt.Errorf("TLS handshake: %w", err)
}

// untrusted is the client's verdict on the server's certificate.
type untrusted struct {
	*tls.CertificateVerificationError
}

func (u untrusted) Unwrap() error { return u.CertificateVerificationError }

func (u untrusted) Error() string {
	const its = "the device's certificate "
	if e, ok := errors.AsType[x509.CertificateInvalidError](u.Err); ok && e.Reason == x509.Expired {
		if e.Cert.Equal(u.UnverifiedCertificates[0]) {
			return its + outOfDate(e.Cert) + "; renew it, or check this machine's clock"
		}
		return its + "rests on one that " + outOfDate(e.Cert)
	}
	if e, ok := errors.AsType[x509.HostnameError](u.Err); ok {
		names := slices.Clone(e.Certificate.DNSNames)
		for _, ip := range e.Certificate.IPAddresses {
			names = append(names, ip.String())
		}
		if len(names) == 0 {
			return its + "has no subject alternative name, so it cannot be verified"
		}
		return fmt.Sprintf(its+"is for %q, not %q; if that is the right device, add servername=NAME to the address", names[:min(len(names), 8)], e.Host)
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](u.Err); ok {
		return fmt.Sprintf(its+"is signed by an unknown authority, %q; give the right one as ca=FILE", u.UnverifiedCertificates[0].Issuer)
	}
	return fmt.Sprintf(its+"is not valid: %q", u.Err)
}

// outOfDate says how a certificate is not valid now, or nothing if it is.
func outOfDate(c *x509.Certificate) string {
	switch now := time.Now(); {
	case now.After(c.NotAfter):
		return "expired on " + c.NotAfter.Format(time.RFC3339)
	case now.Before(c.NotBefore):
		return "is not valid before " + c.NotBefore.Format(time.RFC3339)
	}
	return ""
}
