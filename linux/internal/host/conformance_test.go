//go:build linux

package host_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/pty"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/host"
	"github.com/devsdk/devsdk/linux/internal/virtual"
)

// The conformance suite: what package backend promises, on every engine. What needs no
// kernel is asked of the virtual backend too.

const patience = 30 * time.Second

type subject struct {
	*testing.T
	backend.Backend
	host    *host.Host // nil on virtual time
	pending []backend.Completion
	packets bool // the link under test carries them
}

func eachEngine(t *testing.T, test func(*subject)) {
	for name, open := range map[string]func() (*host.Host, error){"uring": host.NewUring, "epoll": host.NewEpoll} {
		t.Run(name, func(t *testing.T) {
			runtime.LockOSThread() // the thread ends with the test
			h, err := open()
			require.NoError(t, err)
			defer h.Close()
			test(&subject{T: t, Backend: h, host: h})
		})
	}
}

func eachBackend(t *testing.T, test func(*subject)) {
	eachEngine(t, test)
	t.Run("virtual", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			test(&subject{T: t, Backend: virtual.Current().NewBackend(host.InBubble.Now)})
		})
	})
}

// eachLink gives test an open port and its peer, and closes the port after it.
func eachLink(t *testing.T, test func(s *subject, p backend.Port, peer io.ReadWriteCloser)) {
	for _, kind := range []string{"tcp", "unix", "pty"} {
		t.Run(kind, func(t *testing.T) {
			eachBackend(t, func(s *subject) {
				p, peer := s.connect(0, kind)
				test(s, p, peer)
				s.close(p)
			})
		})
	}
	eachPacketLink(t, test)
}

// eachPacketLink is eachLink for the links that carry packets.
func eachPacketLink(t *testing.T, test func(s *subject, p backend.Port, peer io.ReadWriteCloser)) {
	for _, kind := range []string{"unixpacket", "descriptor", "device"} {
		t.Run(kind, func(t *testing.T) {
			eachEngine(t, func(s *subject) {
				p, peer := s.connect(0, kind)
				s.packets = p.(backend.PacketPort).Packets()
				require.True(s, s.packets)
				test(s, p, peer)
				s.close(p)
			})
		})
	}
}

func (s *subject) port(id int, where string) backend.Port {
	a, err := address.Parse(where)
	require.NoError(s, err)
	return s.host.Endpoint(a, host.Settings{}).NewPort(id)
}

func (s *subject) listen(network string) (net.Listener, string) {
	at := "127.0.0.1:0"
	if network != "tcp" {
		dir, err := os.MkdirTemp("", "host") // a test's own is too long for a socket
		require.NoError(s, err)
		s.Cleanup(func() { _ = os.RemoveAll(dir) })
		at = filepath.Join(dir, "socket")
	}
	l, err := net.Listen(network, at)
	require.NoError(s, err)
	s.Cleanup(func() { _ = l.Close() })
	return l, network + "://" + l.Addr().String()
}

func (s *subject) connect(id int, kind string) (p backend.Port, peer io.ReadWriteCloser) {
	switch {
	case s.host == nil:
		p, peer = s.connectInBubble(id, kind)
	case kind == "pty":
		pair, err := pty.Open()
		require.NoError(s, err)
		p, peer = s.port(id, pair.Path), pair
		require.NoError(s, s.open(p, patience))
	case kind == "descriptor", kind == "device":
		if kind == "device" {
			host.StandInForDevices(s.T)
		}
		near, far := packetPair(s.T)
		p, peer = s.filePort(id, near), far
		require.NoError(s, s.open(p, patience))
	default:
		l, where := s.listen(kind)
		p = s.port(id, where)
		require.NoError(s, s.open(p, patience))
		conn, err := l.Accept()
		require.NoError(s, err)
		peer = conn
	}
	s.Cleanup(func() { _ = peer.Close() })
	return p, peer
}

func (s *subject) connectInBubble(id int, kind string) (p backend.Port, peer *virtual.Conn) {
	bubble := virtual.Current()
	a, err := address.Parse(map[string]string{"tcp": "plc:502", "unix": "unix:///plc", "pty": "/plc"}[kind])
	require.NoError(s, err)
	if kind == "pty" {
		peer, err = bubble.Plug(a)
	} else {
		err = bubble.Listen(&a, func(c *virtual.Conn) { peer = c })
	}
	require.NoError(s, err)
	defer bubble.Leave(a)
	p = s.Backend.(*virtual.Backend).NewPort(id, a)
	require.NoError(s, s.open(p, patience))
	return p, peer
}

func (s *subject) open(p backend.Port, limit time.Duration) error {
	p.Open(s.Now().Add(limit))
	return s.next(backend.Open).Err
}

func (s *subject) close(p backend.Port) {
	p.Close(false)
	s.next(backend.Close)
}

func (s *subject) first() backend.Completion {
	s.Helper()
	for end := s.Now().Add(patience); len(s.pending) == 0; {
		require.Less(s, s.Now(), end, "no completion came")
		s.pending = s.Wait(s.pending, s.Now(), end)
	}
	c := s.pending[0]
	s.pending = s.pending[1:]
	return c
}

func (s *subject) next(op backend.Op) backend.Completion {
	s.Helper()
	c := s.first()
	require.Equal(s, op, c.Op)
	return c
}

// chunk returns a write that is long for the link.
func (s *subject) chunk() []byte {
	if s.packets {
		return make([]byte, 16<<10)
	}
	return make([]byte, 1<<20)
}

// jam writes until the kernel takes no more, and returns how much it took.
func (s *subject) jam(p backend.Port) (total int) {
	for chunk := s.chunk(); ; {
		deadline := s.Now().Add(50 * time.Millisecond)
		p.Write(chunk, deadline)
		c := s.next(backend.Write)
		if total += c.N; c.Err != nil {
			require.Equal(s, backend.Completion{Op: backend.Write, Err: backend.ErrInterrupted}, c)
			require.GreaterOrEqual(s, s.Now(), deadline)
			return total
		}
	}
}

func TestBytesGoBothWaysUnchanged(t *testing.T) {
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	eachLink(t, func(s *subject, p backend.Port, peer io.ReadWriteCloser) {
		p.Write(all, core.Never)
		require.Equal(s, len(all), s.next(backend.Write).N)
		_, err := io.CopyN(peer, peer, int64(len(all)))
		require.NoError(s, err)

		buf := make([]byte, 100)
		if s.packets {
			buf = make([]byte, len(all))
		}
		var got []byte
		for len(got) < len(all) {
			p.Read(buf)
			c := s.next(backend.Read)
			require.NoError(s, c.Err)
			got = append(got, buf[:c.N]...)
		}
		require.Equal(s, all, got)
	})
}

func TestHangUpEndsARead(t *testing.T) {
	eachLink(t, func(s *subject, p backend.Port, peer io.ReadWriteCloser) {
		p.Read(make([]byte, 8))
		require.Empty(s, s.Drain(nil))
		require.NoError(s, peer.Close())
		err := s.next(backend.Read).Err
		require.True(s, errors.Is(err, io.EOF) || errors.Is(err, unix.EIO), err)
	})
}

func TestEndOfInputBehindDataIsNotMissed(t *testing.T) {
	eachBackend(t, func(s *subject) {
		p, peer := s.connect(0, "unix")
		buf := make([]byte, 8)
		p.Read(buf)
		require.Empty(s, s.Drain(nil))
		_, err := peer.Write([]byte("bye"))
		require.NoError(s, errors.Join(err, peer.Close()))
		require.Equal(s, 3, s.next(backend.Read).N)
		p.Read(buf)
		require.Equal(s, io.EOF, s.next(backend.Read).Err)
		p.Write(buf, core.Never)
		require.ErrorIs(s, s.next(backend.Write).Err, unix.EPIPE)
		s.close(p)
	})
}

func TestStuckWriteTimesOutAndTheCountIsExact(t *testing.T) {
	eachLink(t, func(s *subject, p backend.Port, peer io.ReadWriteCloser) {
		taken := s.jam(p)
		p.Write([]byte{1}, core.Never)
		got, read := make([]byte, taken+1), make(chan error)
		go func() { _, err := io.ReadFull(peer, got); read <- err }()
		require.Equal(s, 1, s.next(backend.Write).N)
		require.NoError(s, <-read)
		require.EqualValues(s, 1, got[taken])
	})
}

func TestCloseInterruptsAndCompletesLast(t *testing.T) {
	eachLink(t, func(s *subject, p backend.Port, _ io.ReadWriteCloser) {
		s.jam(p)
		p.Read(make([]byte, 8))
		p.Write(s.chunk(), core.Never)
		p.Close(false)
		require.ElementsMatch(s, []backend.Op{backend.Read, backend.Write}, []backend.Op{s.first().Op, s.first().Op})
		s.next(backend.Close)
	})
}

func TestCloseDiscardsUnsentBytesUnlessItDrains(t *testing.T) {
	eachEngine(t, func(s *subject) {
		p, peer := s.connect(0, "tcp")
		taken := s.jam(p)
		s.close(p)
		n, err := io.Copy(io.Discard, peer)
		require.ErrorIs(s, err, unix.ECONNRESET)
		require.Less(s, int(n), taken)

		p, peer = s.connect(0, "tcp")
		taken = s.jam(p)
		p.Close(true)
		n, err = io.Copy(io.Discard, peer)
		require.NoError(s, err)
		require.EqualValues(s, taken, n)
		s.next(backend.Close)
	})
}

func TestCloseDoesNotDrainIntoAReset(t *testing.T) {
	eachEngine(t, func(s *subject) {
		p, peer := s.connect(0, "tcp")
		s.jam(p)
		require.NoError(s, peer.Close()) // with input unread, which resets
		p.Read(make([]byte, 8))
		require.ErrorIs(s, s.next(backend.Read).Err, unix.ECONNRESET)

		limit := s.Now().Add(host.DrainLimit)
		p.Close(true)
		s.next(backend.Close)
		require.Less(s, s.Now(), limit)
	})
}

// io_uring ends a wait for room when the peer stops sending, though there is none.
func TestStuckWriteToAHalfClosedPeerDoesNotKeepDrainBusy(t *testing.T) {
	eachEngine(t, func(s *subject) {
		p, peer := s.connect(0, "unix")
		s.jam(p)
		require.NoError(s, peer.(*net.UnixConn).CloseWrite())
		deadline := s.Now().Add(patience)
		p.Write(make([]byte, 1<<20), deadline)
		s.pending = s.Drain(nil)
		require.Less(s, s.Now(), deadline)

		p.Close(false)
		require.Error(s, s.next(backend.Write).Err)
		s.next(backend.Close)
	})
}

// A telnet server sends an urgent byte, at which a read stops short.
func TestDrainFindsInputBehindAnUrgentByte(t *testing.T) {
	eachEngine(t, func(s *subject) {
		p, peer := s.connect(0, "tcp")
		raw, err := peer.(*net.TCPConn).SyscallConn()
		require.NoError(s, err)
		require.NoError(s, raw.Control(func(fd uintptr) { err = unix.Send(int(fd), []byte("a!"), unix.MSG_OOB) }))
		require.NoError(s, err)
		_, err = peer.Write([]byte("bc"))
		require.NoError(s, err)
		s.Wait(nil, s.Now(), s.Now().Add(10*time.Millisecond)) // takes the event that all of it raised

		for _, want := range []int{1, 2} {
			p.Read(make([]byte, 8))
			require.Equal(s, want, s.next(backend.Read).N)
		}
		s.close(p)
	})
}

// The owner runs callbacks between two waits, and they may outlast the deadline.
func TestWriteThatFindsRoomLeavesBeforeTheWaitReturns(t *testing.T) {
	eachBackend(t, func(s *subject) {
		p, peer := s.connect(0, "unix")
		jammed := s.jam(p)
		p.Write([]byte("x"), s.Now().Add(patience))
		require.Empty(s, s.Drain(nil))
		_, err := io.CopyN(io.Discard, peer, int64(jammed))
		require.NoError(s, err)
		require.Len(s, s.Wait(nil, s.Now(), 0), 1)
		s.close(p)
	})
}

func TestSubmitReportsAWriteThatFits(t *testing.T) {
	eachBackend(t, func(s *subject) {
		p, _ := s.connect(0, "unix")
		p.Write([]byte("xy"), s.Now().Add(patience))
		require.Equal(s, []backend.Completion{{Op: backend.Write, N: 2}}, s.Submit(nil))
		s.close(p)
	})
}

func TestDrainFindsAllInputThatHasArrived(t *testing.T) {
	eachBackend(t, func(s *subject) {
		ports, peers := make([]backend.Port, 300), make([]io.ReadWriteCloser, 300)
		for i := range ports {
			ports[i], peers[i] = s.connect(i, "unix")
			ports[i].Read(make([]byte, 1))
		}
		require.Empty(s, s.Drain(nil))
		for _, peer := range peers {
			_, err := peer.Write([]byte{1})
			require.NoError(s, err)
		}
		require.Len(s, s.Drain(nil), len(ports))
		for _, p := range ports {
			s.close(p)
		}
	})
}

func TestWaitEndsAtItsTimeOrOnWake(t *testing.T) {
	eachBackend(t, func(s *subject) {
		waits := 0
		for until := s.Now().Add(20 * time.Millisecond); s.Now() < until; waits++ {
			require.Empty(s, s.Wait(nil, s.Now(), until))
		}
		require.Less(s, waits, 10, "it sleeps, and does not spin")
		for range 3 {
			s.Wake()
			s.Wait(nil, s.Now(), core.Never)
			go s.Wake()
			s.Wait(nil, s.Now(), core.Never)
		}
	})
}

func TestOpenFailures(t *testing.T) {
	eachEngine(t, func(s *subject) {
		gone, refused := s.listen("tcp")
		require.NoError(s, gone.Close())
		for where, cause := range map[string]string{
			refused:                        "connection refused",
			"unix:///no/such/socket":       "no such file",
			"unixpacket:///no/such/socket": "no such file",
			"file:///no/such/device":       "no such file",
			"/no/such/port":                "no such file",
			"/dev/null":                    "not a serial port",
			"[::1%no-such-link]:1":         "no such network interface",
		} {
			p := s.port(0, where)
			require.ErrorContains(s, s.open(p, patience), cause)
			s.close(p)
		}
	})
}

func TestNameIsLookedUp(t *testing.T) {
	eachEngine(t, func(s *subject) {
		l, _ := s.listen("tcp")
		p := s.port(0, fmt.Sprintf("localhost:%d", l.Addr().(*net.TCPAddr).Port))
		require.NoError(s, s.open(p, patience))
		s.close(p)
	})
}

// A listener whose queue is full ignores further connects.
func TestConnectTimesOutOrIsInterrupted(t *testing.T) {
	eachEngine(t, func(s *subject) {
		l, where := s.listen("tcp")
		raw, err := l.(*net.TCPListener).SyscallConn()
		require.NoError(s, err)
		require.NoError(s, raw.Control(func(fd uintptr) { require.NoError(s, unix.Listen(int(fd), 0)) }))
		p := s.port(0, where)
		for tries := 0; err == nil && tries < 10; tries++ {
			err = s.open(p, 50*time.Millisecond)
			s.close(p)
		}
		require.ErrorContains(s, err, "connect timed out")

		p.Open(s.Now().Add(time.Hour))
		p.Close(false)
		require.ErrorIs(s, s.next(backend.Open).Err, backend.ErrInterrupted)
		s.next(backend.Close)
	})
}

func TestClockIsTheKernelsMonotonicOne(t *testing.T) {
	var ts unix.Timespec
	before := host.Now()
	require.NoError(t, unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts))
	require.LessOrEqual(t, before.Add(-time.Millisecond), core.Time(ts.Nano()))
	require.GreaterOrEqual(t, host.Now(), core.Time(ts.Nano()))

	for _, hour := range []time.Time{time.Now().Add(time.Hour), time.Now().Add(time.Hour).Round(0)} {
		now, then := host.Monotonic.At(hour)
		require.InDelta(t, time.Hour, time.Duration(then-now), float64(patience))
	}
	_, past := host.Monotonic.At(time.Unix(0, 0))
	_, future := host.Monotonic.At(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC))
	require.Equal(t, []core.Time{0, core.Never}, []core.Time{past, future})
}
