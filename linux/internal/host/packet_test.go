//go:build linux

package host_test

import (
	"context"
	"io"
	"net"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/host"
)

// The part of the conformance suite that is for a backend.PacketPort.

func socketPair(t *testing.T, socketType int) (near *os.File, far net.Conn) {
	fds, err := unix.Socketpair(unix.AF_UNIX, socketType|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	near, other := os.NewFile(uintptr(fds[0]), "near"), os.NewFile(uintptr(fds[1]), "far")
	defer other.Close()
	far, err = net.FileConn(other)
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func packetPair(t *testing.T) (near *os.File, far net.Conn) {
	return socketPair(t, unix.SOCK_SEQPACKET)
}

func giving(f *os.File) host.OpenFunc {
	return func(context.Context, string) (*os.File, error) { return f, nil }
}

func (s *subject) filePort(id int, f *os.File) backend.Port {
	a := address.Address{Kind: address.File, Path: "given"}
	return s.host.Endpoint(a, host.Settings{OpenFile: giving(f)}).NewPort(id)
}

func send(t testing.TB, to io.Writer, packets ...string) {
	for _, packet := range packets {
		_, err := to.Write([]byte(packet))
		require.NoError(t, err)
	}
}

func TestAReadTakesOnePacketAndDrainFindsEach(t *testing.T) {
	eachPacketLink(t, func(s *subject, p backend.Port, peer io.ReadWriteCloser) {
		send(s, peer, "a", "", "too long", "bc")
		buf := make([]byte, 4)
		for _, want := range []string{"a", "", "too ", "bc"} {
			p.Read(buf)
			require.Equal(s, []backend.Completion{{Op: backend.Read, N: len(want)}}, s.Drain(nil))
			require.Equal(s, want, string(buf[:len(want)]))
		}
	})
}

func TestAnEmptyPacketIsNotTheEndOfInput(t *testing.T) {
	for _, kind := range []string{"unixpacket", "descriptor"} {
		eachEngine(t, func(s *subject) {
			p, peer := s.connect(0, kind)
			send(s, peer, "", "bye")
			require.NoError(s, peer.Close())
			for _, want := range []backend.Completion{{}, {N: 3}, {Err: io.EOF}} {
				p.Read(make([]byte, 8))
				want.Op = backend.Read
				require.Equal(s, want, s.next(backend.Read))
			}
			s.close(p)
		})
	}
}

func TestAPacketThatIsTooLongIsRefusedAndThePortGoesOn(t *testing.T) {
	eachPacketLink(t, func(s *subject, p backend.Port, peer io.ReadWriteCloser) {
		p.Write(make([]byte, 16<<20), core.Never)
		c := s.next(backend.Write)
		require.Zero(s, c.N)
		require.ErrorIs(s, c.Err, backend.ErrRefused)
		require.ErrorIs(s, c.Err, unix.EMSGSIZE)

		p.Write([]byte("ok"), core.Never)
		require.NoError(s, s.next(backend.Write).Err)
		n, err := peer.Read(make([]byte, 8))
		require.NoError(s, err)
		require.Equal(s, 2, n)
	})
}

func TestTheDescriptorSaysWhetherItCarriesPackets(t *testing.T) {
	eachEngine(t, func(s *subject) {
		for socketType, want := range map[int]bool{unix.SOCK_STREAM: false, unix.SOCK_SEQPACKET: true, unix.SOCK_DGRAM: true} {
			near, far := socketPair(s.T, socketType)
			dial := func(context.Context, string, string) (net.Conn, error) { return far, nil }
			dialled := s.host.Endpoint(address.Address{Kind: address.UnixPacket, Path: "given"}, host.Settings{Dial: dial})
			for _, p := range []backend.Port{s.filePort(0, near), dialled.NewPort(1)} {
				require.NoError(s, s.open(p, patience))
				require.Equal(s, want, p.(backend.PacketPort).Packets())
				s.close(p)
			}
			require.ErrorIs(s, near.Close(), os.ErrClosed, "the port took it over")
		}
	})
}

func TestTheWrongKindOfUnixSocketNamesTheRightScheme(t *testing.T) {
	eachEngine(t, func(s *subject) {
		for actual, typed := range map[string]string{"unix": "unixpacket", "unixpacket": "unix"} {
			l, _ := s.listen(actual)
			p := s.port(0, typed+"://"+l.Addr().String())
			err := s.open(p, patience)
			require.ErrorIs(s, err, unix.EPROTOTYPE)
			require.ErrorContains(s, err, "use "+actual+"://")
			s.close(p)
		}
	})
}
