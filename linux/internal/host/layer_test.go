//go:build linux

package host_test

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testcert"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux/internal/backend"
)

// openLayered opens a port, for which the peer shakes hands as told.
func (s *subject) openLayered(scheme, keys string, shake func(net.Conn) error) (backend.Port, *net.TCPConn) {
	l, _ := s.listen("tcp")
	p := s.port(0, scheme+"://"+l.Addr().String()+keys)
	accepted := make(chan net.Conn, 1)
	go func() {
		if conn, err := l.Accept(); assert.NoError(s, err) {
			assert.NoError(s, conn.SetDeadline(time.Now().Add(patience)))
			assert.NoError(s, shake(conn))
			accepted <- conn
		}
	}()
	require.NoError(s, s.open(p, patience))
	conn := testrig.Next(s, accepted)
	s.Cleanup(func() { _ = conn.Close() })
	return p, conn.(*net.TCPConn)
}

func (s *subject) openTLS() (p backend.Port, peer *tls.Conn, socket *net.TCPConn) {
	ca := testcert.NewCA(s, "site")
	config := ca.Server(s)
	p, socket = s.openLayered("tls", ca.Keys(ca.Issue(s)), func(conn net.Conn) error {
		peer = tls.Server(conn, config)
		return peer.Handshake()
	})
	return p, peer, socket
}

const (
	binaryMode = "\xff\xfd\x00\xff\xfb\x00"
	textMode   = "\xff\xfe\x00\xff\xfc\x00"
)

func (s *subject) openTelnet(answer string) (backend.Port, *net.TCPConn) {
	return s.openLayered("telnet", "", func(conn net.Conn) error {
		if _, err := io.ReadFull(conn, make([]byte, 12)); err != nil {
			return err
		}
		_, err := io.WriteString(conn, answer)
		return err
	})
}

// feed has the port read wire a byte at a time, and returns what it made of it.
func (s *subject) feed(p backend.Port, peer io.Writer, wire string) (plain string) {
	buf := make([]byte, 8)
	for _, c := range []byte(wire) {
		_, err := peer.Write([]byte{c})
		require.NoError(s, err)
		p.Read(buf)
		read := s.next(backend.Read)
		require.NoError(s, read.Err)
		plain += string(buf[:read.N])
	}
	return plain
}

// written returns all that the peer gets of what was written before, and of plain.
func (s *subject) written(p backend.Port, peer io.Reader, plain string) string {
	p.Write([]byte(plain), core.Never)
	require.Equal(s, len(plain), s.next(backend.Write).N)
	p.Close(true)
	s.next(backend.Close)
	wire, err := io.ReadAll(peer)
	require.NoError(s, err)
	return string(wire)
}

func TestTelnetMayBeCutAnywhere(t *testing.T) {
	eachEngine(t, func(s *subject) {
		p, peer := s.openTelnet(binaryMode)
		sub := "\xff\xfa\x18" + strings.Repeat("x\xff\xff\xf0", 20) + "\xff\xf0"
		require.Equal(s, "a\xff\xffb\r\x00c", s.feed(p, peer, "a\xff\xff\xff\xff\xff\xf9b\r\x00"+sub+"c"))
		require.Equal(s, "\xff\xff\r\x00\r", s.written(p, peer, "\xff\r\x00\r"))
	})
}

func TestTelnetPadsCROnlyForAServerThatRefusesBinary(t *testing.T) {
	eachEngine(t, func(s *subject) {
		p, peer := s.openTelnet(textMode)
		require.Equal(s, "\r\x00\r\n", s.feed(p, peer, "\r\x00\x00\r\n"))
		require.Equal(s, "\r\x00\x00\r\n\r\x00", s.written(p, peer, "\r\x00\r\n\r"))
	})
}

func TestTelnetAnswersOnlyRequestsForAChange(t *testing.T) {
	const will, wont, do, dont = "\xff\xfb", "\xff\xfc", "\xff\xfd", "\xff\xfe"
	eachEngine(t, func(s *subject) {
		for heard, answer := range map[string]string{
			do + "\x00" + will + "\x00" + will + "\x03" + dont + "\x03": "",
			wont + "\x01" + dont + "\x18":                               "",
			do + "\x18" + will + "\x01":                                 wont + "\x18" + dont + "\x01",
			wont + "\x00" + wont + "\x00" + will + "\x00":               dont + "\x00" + do + "\x00",
			strings.Repeat(will+"\x01", 20):                             strings.Repeat(dont+"\x01", 8),
		} {
			p, peer := s.openTelnet(binaryMode)
			require.Empty(s, s.feed(p, peer, heard))
			require.Equal(s, answer+".", s.written(p, peer, "."))
		}
	})
}

// jamWith writes chunk until a write fails, and returns how much was written.
func (s *subject) jamWith(p backend.Port, chunk []byte) (total int, err error) {
	for {
		p.Write(chunk, s.Now().Add(50*time.Millisecond))
		c := s.next(backend.Write)
		if total += c.N; c.Err != nil {
			require.Zero(s, c.N)
			return total, c.Err
		}
	}
}

func TestTelnetPeerGetsExactlyWhatCountsAsWritten(t *testing.T) {
	eachEngine(t, func(s *subject) {
		p, peer := s.openTelnet(binaryMode)
		total, err := s.jamWith(p, bytes.Repeat([]byte{0xff}, 1<<20))
		require.ErrorIs(s, err, backend.ErrInterrupted)
		got := make(chan []byte)
		go func() { wire, _ := io.ReadAll(peer); got <- wire }()
		s.written(p, strings.NewReader(""), "z")
		require.True(s, strings.Repeat("\xff\xff", total)+"z" == string(testrig.Next(s, got)))
	})
}

func TestTLSPeerCanReadExactlyWhatCountsAsWritten(t *testing.T) {
	eachEngine(t, func(s *subject) {
		p, peer, _ := s.openTLS()
		total, err := s.jamWith(p, make([]byte, 1<<20))
		require.ErrorContains(s, err, "cannot be taken back")
		got := make(chan int64)
		go func() { n, _ := io.Copy(io.Discard, peer); got <- n }()
		p.Write([]byte("more"), core.Never)
		require.Equal(s, err, s.next(backend.Write).Err)
		p.Close(true)
		s.next(backend.Close)
		require.EqualValues(s, total, testrig.Next(s, got))
	})
}

func TestTLSCountsUnacknowledgedBytesAsTheLinkWroteThem(t *testing.T) {
	eachEngine(t, func(s *subject) {
		p, _, socket := s.openTLS()
		write := func(n int) {
			p.Write(make([]byte, n), core.Never)
			s.next(backend.Write)
		}
		write(100)
		testrig.Until(s, "the peer acknowledges", func() bool { return p.Unacknowledged() == 0 })
		testrig.Blackhole(s, socket)
		write(5)
		write(7)
		require.Equal(s, 12, p.Unacknowledged())
		for range 100 {
			write(1)
		}
		require.GreaterOrEqual(s, p.Unacknowledged(), 112)
		s.close(p)
		require.Zero(s, p.Unacknowledged())
	})
}

func TestDrainFindsPlaintextThatIsNoLongerInTheSocket(t *testing.T) {
	eachEngine(t, func(s *subject) {
		p, peer, _ := s.openTLS()
		_, err := peer.Write(make([]byte, 1100))
		require.NoError(s, err)
		buf := make([]byte, 1000)
		for n := 0; n == 0; n = s.next(backend.Read).N {
			p.Read(buf)
		}
		p.Read(buf)
		require.Equal(s, []backend.Completion{{Op: backend.Read, N: 100}}, s.Drain(nil))
		require.True(s, p.Backlog().More, "the read was short, but did not ask the socket")
		p.Read(buf)
		require.Empty(s, s.Drain(nil))
		p.Close(false)
		s.next(backend.Read)
		s.next(backend.Close)
	})
}
