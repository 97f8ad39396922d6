//go:build linux

package host_test

import (
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux/internal/backend"
)

func TestOnlyTCPHasUnacknowledgedBytes(t *testing.T) {
	eachLink(t, func(s *subject, p backend.Port, peer io.ReadWriteCloser) {
		s.jam(p)
		_, isTCP := peer.(*net.TCPConn)
		require.Equal(s, isTCP, p.Unacknowledged() > 0)
	})
}

func TestBytesAreUnacknowledgedUntilAnOutageEnds(t *testing.T) {
	eachEngine(t, func(s *subject) {
		p, peer := s.connect(0, "tcp")
		restore := testrig.Blackhole(s, peer.(*net.TCPConn))
		p.Write([]byte("hello"), core.Never)
		s.next(backend.Write)
		require.Equal(s, 5, p.Unacknowledged())
		restore()
		testrig.Until(s, "the peer acknowledges", func() bool { return p.Unacknowledged() == 0 })
		s.close(p)
		require.Zero(s, p.Unacknowledged())
	})
}
