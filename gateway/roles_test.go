//go:build linux

package gateway

import (
	"crypto/tls"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/internal/testcert"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
)

var writeSeven = []byte{6, 0, 7, 0, 1}

// newRoleSite lets operators write.
func newRoleSite(t *testing.T, server *tls.Config) *site {
	return newSite(t, linux.Auto, modbus.TCP{}, func(s *site, c *config) {
		s.listener = tls.NewListener(s.listener, server)
		c.WriteRoles = []string{"Engineer", "Operator"}
	})
}

// dialTLS returns a function that gets the reply to a request.
func (s *site) dialTLS(ca testcert.Cert, own testcert.Cert) func(pdu []byte) []byte {
	conn := tls.Client(s.dial().Conn, &tls.Config{RootCAs: ca.Pool(), ServerName: "plc.test", Certificates: []tls.Certificate{own.Certificate}})
	return func(pdu []byte) []byte {
		_, err := conn.Write(mbwire.AppendMBAP(nil, 1, 1, pdu))
		require.NoError(s.t, err)
		reply, err := readFrame(conn)
		require.NoError(s.t, err)
		return reply.pdu
	}
}

func TestOnlyAListedRoleMayWrite(t *testing.T) {
	ca := testcert.NewCA(t, "site")
	s := newRoleSite(t, ca.Server(t))
	for _, own := range []testcert.Cert{
		ca.IssueRole(t, "Viewer\n\x1b", "utf8"), ca.Issue(t), ca.IssueRole(t, "Operator", "printable"),
		ca.IssueRole(t, "operator", "utf8"), ca.IssueRole(t, "Operator,Viewer", "utf8"), ca.IssueRole(t, "", "utf8"),
	} {
		ask := s.dialTLS(ca, own)
		require.Equal(t, refused(6, modbus.IllegalFunction), ask(writeSeven))
		require.Equal(t, value(8), ask(read(8)))
	}
	require.Zero(t, s.count(7))
	require.Regexp(t, `(?s)Viewer\\+n\\+x1b.* may not write.*has no role.*not one UTF8String`, s.logged())

	require.Equal(t, writeSeven, s.dialTLS(ca, ca.IssueRole(t, "Operator", "utf8"))(writeSeven))
	require.Equal(t, 1, s.count(7))
}

func TestNoFunctionThatCanWritePassesWithoutTheRole(t *testing.T) {
	ca := testcert.NewCA(t, "site")
	s := newRoleSite(t, ca.Server(t))
	ask := s.dialTLS(ca, ca.IssueRole(t, "Viewer", "utf8"))
	for _, pdu := range [][]byte{
		{5, 0, 7, 0xff, 0}, writeSeven, {15, 0, 7, 0, 1, 1, 1}, {16, 0, 7, 0, 1, 2, 0, 1},
		{21, 9, 6, 0, 1, 0, 0, 0, 1, 0, 1}, {22, 0, 7, 0, 0, 0, 1}, {23, 0, 8, 0, 1, 0, 7, 0, 1, 2, 0, 1},
		{8, 0, 1, 0, 0}, {8, 0, 4, 0, 0}, {43, 13, 0}, {65, 1}, {100},
	} {
		require.Equal(t, refused(pdu[0], modbus.IllegalFunction), ask(pdu))
	}
	require.Empty(t, s.addresses())
}

func TestARoleInAnUnverifiedCertificateCountsForNothing(t *testing.T) {
	ca := testcert.NewCA(t, "site")
	server := ca.Server(t)
	server.ClientAuth, server.ClientCAs = tls.RequireAnyClientCert, nil
	s := newRoleSite(t, server)
	homemade := testcert.NewCA(t, "other").IssueRole(t, "Operator", "utf8")
	require.Equal(t, refused(6, modbus.IllegalFunction), s.dialTLS(ca, homemade)(writeSeven))
	require.Contains(t, s.logged(), "no verified certificate")
}

func TestRolesThatCannotBeEnforcedAreAnError(t *testing.T) {
	s := newRoleSite(t, testcert.NewCA(t, "site").Server(t))
	require.ErrorIs(t, s.Serve(testrig.Context(t), listen(t)), core.ErrInvalid)
	stream, _ := net.Pipe()
	require.ErrorIs(t, s.ServeStream(testrig.Context(t), stream), core.ErrInvalid)
	for _, o := range []Options{{WriteRoles: []string{}}, {WriteRoles: []string{""}}, {WriteRoles: []string{"Operator"}, ReadOnly: true}} {
		o.Routes = []Route{{Device: s.device}}
		_, err := New(o)
		require.ErrorContains(t, err, "WriteRoles")
	}
}
