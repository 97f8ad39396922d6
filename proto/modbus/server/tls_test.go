package server

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testcert"
)

// newTLSSite requires a certificate from ca of its clients.
func newTLSSite(t *testing.T, ca testcert.Cert, h Handler, o Options) *site {
	return newSite(t, h, o, func(l net.Listener) net.Listener { return tls.NewListener(l, ca.Server(t)) })
}

func (s *site) dialTLS(ca testcert.Cert, own ...tls.Certificate) client {
	return client{tls.Client(s.dial().Conn, &tls.Config{RootCAs: ca.Pool(), ServerName: "127.0.0.1", Certificates: own}), s.t}
}

func TestAHandlerSeesTheClientsCertificate(t *testing.T) {
	eachMode(t, func(t *testing.T, o Options) {
		ca := testcert.NewCA(t, "CA")
		s := newTLSSite(t, ca, HandlerFunc(func(_ context.Context, dst []byte, r *Request) ([]byte, error) {
			return append(append(dst, r.PDU[0]), r.TLS.PeerCertificates[0].Issuer.CommonName...), nil
		}), o)
		c := s.dialTLS(ca, ca.Issue(t).Certificate)
		c.send(tcp(1, 1, "41"), tcp(2, 1, "42"))
		require.NoError(t, c.Conn.(*tls.Conn).CloseWrite())
		c.expect(tcp(1, 1, "41 4341"))
		c.expect(tcp(2, 1, "42 4341"))
		_, err := c.Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF)
	})
}

func TestAClientWithoutAGoodCertificateIsRefused(t *testing.T) {
	t.Parallel()
	ca := testcert.NewCA(t, "CA")
	s := newTLSSite(t, ca, newStore(t), Options{})
	s.dialTLS(ca).expectClosed()
	s.awaitDropped("handshake", 1)
	s.dialTLS(ca, ca.IssueExpired(t).Certificate).expectClosed()
	s.awaitDropped("handshake", 2)
	require.Regexp(t, `(?s)didn't provide a certificate.*expired`, s.logged())
}

func TestAStalledHandshakeHoldsUpNeitherClientsNorAStop(t *testing.T) {
	t.Parallel()
	ca := testcert.NewCA(t, "CA")
	s := newTLSSite(t, ca, newStore(t), Options{HandshakeTimeout: time.Hour})
	stalled := s.dial()
	stalled.send([]byte{0x16, 3, 1})
	s.dialTLS(ca, ca.Issue(t).Certificate).expectServed()
	s.stop()
	stalled.expectClosed()
	require.Empty(t, s.logged())
}

func TestAStalledHandshakeLosesItsPlace(t *testing.T) {
	t.Parallel()
	s := newTLSSite(t, testcert.NewCA(t, "CA"), newStore(t), Options{HandshakeTimeout: time.Millisecond})
	s.dial().expectClosed()
	s.awaitDropped("handshake", 1)
	require.Zero(t, s.Snapshot().Clients)
}

func TestATLSClientThatDoesNotReadIsDropped(t *testing.T) {
	t.Parallel()
	ca := testcert.NewCA(t, "CA")
	s := newTLSSite(t, ca, newStore(t), Options{WriteTimeout: 300 * time.Millisecond})
	go flood(s.dialTLS(ca, ca.Issue(t).Certificate))
	s.awaitDropped("stalled", 1)
}
