//go:build linux

package host_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/pty"
	"github.com/devsdk/devsdk/internal/testalloc"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/host"
	"github.com/devsdk/devsdk/linux/loopback"
)

// A test cannot count on a character device that answers, so other files stand in for one: a
// packet socket, and for a driver that ignores O_NONBLOCK a pty that is opened without it.

func TestFileAddressRefusesWhatIsNoDeviceWithMessages(t *testing.T) {
	dir := t.TempDir()
	precious, pipe := filepath.Join(dir, "precious"), filepath.Join(dir, "pipe")
	require.NoError(t, os.WriteFile(precious, []byte("data"), 0o600))
	require.NoError(t, unix.Mkfifo(pipe, 0o600))
	terminal, err := pty.Open()
	require.NoError(t, err)
	defer terminal.Close()
	eachEngine(t, func(s *subject) {
		l, _ := s.listen("unixpacket")
		for path, cause := range map[string]string{
			precious:          "a regular file",
			pipe:              "a pipe",
			dir:               "a directory",
			terminal.Path:     "use serial://" + terminal.Path,
			l.Addr().String(): "use unixpacket://",
			"/dev/null":       "has no poll",
		} {
			p := s.port(0, "file://"+path)
			for range 2 { // a refusal leaves the gate free
				require.ErrorContains(s, s.open(p, patience), cause)
				s.close(p)
			}
		}
	})
}

func TestOpenFileMustGiveSomethingToTalkTo(t *testing.T) {
	eachEngine(t, func(s *subject) {
		regular, err := os.Create(filepath.Join(s.TempDir(), "precious"))
		require.NoError(s, err)
		readOnly, err := os.Open("/dev/null")
		require.NoError(s, err)
		for file, cause := range map[*os.File]string{regular: "a regular file", readOnly: "reading and writing", nil: "neither a file nor"} {
			p := s.filePort(0, file)
			require.ErrorContains(s, s.open(p, patience), cause)
			s.close(p)
		}
	})
}

func TestOldInputIsDiscardedAndADeviceThatNeverRunsDryIsRefused(t *testing.T) {
	host.StandInForDevices(t)
	eachEngine(t, func(s *subject) {
		near, far := packetPair(s.T)
		send(s, far, "stale", "too")
		p := s.filePort(0, near)
		require.NoError(s, s.open(p, patience))
		p.Read(make([]byte, 8))
		require.Empty(s, s.Drain(nil))

		require.NoError(s, far.(*net.UnixConn).CloseWrite()) // each read now gives nothing, at once
		for empties := 0; s.next(backend.Read).Err == nil; empties++ {
			require.Less(s, empties, 1<<16, "the end of input was never seen")
			p.Read(make([]byte, 8))
		}
		s.close(p)

		near, far = packetPair(s.T)
		require.NoError(s, far.(*net.UnixConn).CloseWrite())
		p = s.filePort(0, near)
		require.ErrorContains(s, s.open(p, patience), "always claims to have input")
		s.close(p)
	})
}

func TestADeviceThatOpensDuringACloseLeavesNothing(t *testing.T) {
	host.StandInForDevices(t)
	eachEngine(t, func(s *subject) {
		defer goleak.VerifyNone(s, goleak.IgnoreCurrent())
		near, far := packetPair(s.T)
		called := make(chan struct{})
		late := func(ctx context.Context, _ string) (*os.File, error) {
			close(called)
			<-ctx.Done()
			return near, nil
		}
		p := s.host.Endpoint(address.Address{Kind: address.File, Path: "late"}, host.Settings{OpenFile: late}).NewPort(0)
		p.Open(s.Now().Add(patience))
		<-called
		p.Close(false)
		require.ErrorIs(s, s.next(backend.Open).Err, backend.ErrInterrupted)
		s.next(backend.Close)
		_, err := far.Read(make([]byte, 1))
		require.ErrorIs(s, err, io.EOF)
	})
}

// blockedWrite is more than a pty holds.
const blockedWrite = 1 << 20

// blockInDriver returns a port whose write is blocked inside the kernel's tty driver, until the
// far end is read.
func (s *subject) blockInDriver() (p backend.Port, far *pty.Pair) {
	far, err := pty.Open()
	require.NoError(s, err)
	s.Cleanup(func() { _ = far.Close() })
	fd, err := unix.Open(far.Path, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	require.NoError(s, err)
	p = s.filePort(0, os.NewFile(uintptr(fd), "blocking"))
	require.NoError(s, s.open(p, patience))
	p.Read(make([]byte, 8))
	p.Write(make([]byte, blockedWrite), core.Never)
	require.Empty(s, s.Drain(nil))
	_, err = far.Read(make([]byte, 1)) // so the write has begun
	require.NoError(s, err)
	return p, far
}

func TestADriverThatBlocksDoesNotStallTheOwner(t *testing.T) {
	host.StandInForDevices(t)
	eachEngine(t, func(s *subject) {
		p, far := s.blockInDriver()
		send(s, far, "hi")
		require.Equal(s, 2, s.next(backend.Read).N)
		p.Read(make([]byte, 8))
		require.Empty(s, s.Drain(nil))

		_, err := io.CopyN(io.Discard, far, blockedWrite-1)
		require.NoError(s, err)
		require.Equal(s, backend.Completion{Op: backend.Write, N: blockedWrite}, s.next(backend.Write))
		p.Close(false)
		s.next(backend.Read)
		s.next(backend.Close)
	})
}

func TestAStuckWriteHangsNeitherACloseNorTheHost(t *testing.T) {
	host.StandInForDevices(t)
	t.Run("group", func(t *testing.T) {
		for name, open := range map[string]func() (*host.Host, error){"uring": host.NewUring, "epoll": host.NewEpoll} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				runtime.LockOSThread() // the thread ends with the test
				h, err := open()
				require.NoError(t, err)
				defer h.Close()
				s := &subject{T: t, Backend: h, host: h}
				p, _ := s.blockInDriver()
				p.Close(false)
				require.ErrorIs(s, s.next(backend.Read).Err, backend.ErrInterrupted)
				require.ErrorIs(s, s.next(backend.Write).Err, backend.ErrMaybeWritten)
				s.next(backend.Close)

				require.ErrorContains(s, s.open(p, 10*time.Millisecond), "does not respond", "no write may overtake the stuck one")
				s.close(p)
			})
		}
	})
}

// openDevice opens a stand-in for a character device, with a loopback device behind it.
func openDevice(t *testing.T, b linux.Backend) *linux.Device {
	socket := testrig.Serve(t, loopback.Options{Link: loopback.UnixPacket}).Address()[len("unixpacket://"):]
	return testrig.Open(t, "file://stand-in", linux.Options{
		Backend: b, ReplyTimeout: patience, MinBackoff: time.Millisecond,
		OpenFile: func(context.Context, string) (*os.File, error) {
			conn, err := net.DialUnix("unixpacket", nil, &net.UnixAddr{Name: socket})
			if err != nil {
				return nil, err
			}
			defer conn.Close()
			return conn.File()
		},
	})
}

func TestACommandToADeviceAllocatesNothing(t *testing.T) {
	host.StandInForDevices(t)
	testrig.EachBackendAlone(t, func(t *testing.T, b linux.Backend) {
		dev, ctx := openDevice(t, b), testrig.Context(t)
		c, dst := core.Command{Payload: []byte("payload")}, make([]byte, 0, 16)
		testalloc.None(t, 200, "Do", func() {
			if _, err := dev.Do(ctx, c, dst); err != nil {
				t.Fatal(err)
			}
		})
	})
}

func TestWhatADriversWriteReturnsDecidesTheEnding(t *testing.T) {
	type result struct {
		n   int
		err error
	}
	results := make(chan result, 8)
	var written atomic.Int32
	host.PlayDriver(t, func(fd int, packet []byte) (int, error) {
		select {
		case r := <-results:
			return r.n, r.err
		default:
			written.Add(1)
			return unix.Write(fd, packet)
		}
	})
	testrig.EachBackendAlone(t, func(t *testing.T, b linux.Backend) {
		dev := openDevice(t, b)
		for _, c := range []struct {
			results   []result
			noReply   bool
			want      error
			maybeSent bool
		}{
			{results: []result{{-1, unix.EAGAIN}, {-1, unix.ENOMEM}, {-1, unix.EAGAIN}}},
			{results: []result{{-1, unix.EMSGSIZE}}, want: core.ErrInvalid},
			{results: []result{{-1, unix.EINVAL}}, want: core.ErrInvalid},
			{results: []result{{3, nil}}, want: io.ErrShortWrite, maybeSent: true},
			{results: []result{{-1, unix.ETIMEDOUT}}, want: unix.ETIMEDOUT, maybeSent: true},
			{results: []result{{-1, unix.ENODEV}}, want: unix.ENODEV, maybeSent: true},
			{results: []result{{-1, unix.EINTR}}, want: unix.EINTR, maybeSent: true},
			{results: []result{{-1, unix.ECANCELED}}, want: unix.ECANCELED, maybeSent: true},
			{results: []result{{-1, unix.EIO}}, noReply: true, want: unix.EIO, maybeSent: true},
			{},
		} {
			for _, r := range c.results {
				results <- r
			}
			written.Store(0)
			reconnects := dev.Reconnects()
			_, err := dev.Do(testrig.Context(t), core.Command{Payload: []byte("set"), NoReply: c.noReply}, nil)
			require.ErrorIs(t, err, c.want, c)
			if err == nil {
				require.EqualValues(t, 1, written.Load())
				continue
			}
			failure, _ := errors.AsType[*core.Error](err)
			require.Equal(t, c.maybeSent, failure.MaybeSent, err)
			require.Equal(t, c.maybeSent, errors.Is(err, core.ErrLinkDown), err)
			if c.maybeSent {
				testrig.Until(t, "it is open again", func() bool { return dev.Reconnects() > reconnects })
			}
			require.Zero(t, written.Load(), "nothing of it is written afterwards")
		}
	})
}

func TestAWriteThatNeverFindsRoomExpiresUnsent(t *testing.T) {
	host.PlayDriver(t, func(int, []byte) (int, error) { return -1, unix.EAGAIN })
	eachEngine(t, func(s *subject) {
		near, _ := packetPair(s.T)
		p := s.filePort(0, near)
		require.NoError(s, s.open(p, patience))
		require.Zero(s, s.jam(p))
		p.Write([]byte("x"), core.Never)
		p.Close(false)
		require.Equal(s, backend.ErrInterrupted, s.next(backend.Write).Err)
		s.next(backend.Close)
	})
}
