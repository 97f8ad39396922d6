//go:build linux

package host

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/linux/internal/backend"
)

// bridge serves a connection that has no descriptor. The port gets one end of a socket
// pair, and two goroutines copy between the other end and the connection.
type bridge struct {
	conn net.Conn
	end  *os.File
	sent chan struct{} // closed when nothing more will be written to the connection

	// cutShort is set before the port's input is ended, if a packet was too long.
	cutShort atomic.Bool
}

// streamChunk is the most that is copied at once from or to a stream.
const streamChunk = 32 << 10

func newBridge(conn net.Conn, f framing) (connection, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, f.socketType()|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		go conn.Close()
		return connection{}, os.NewSyscallError("socketpair", err)
	}
	b := &bridge{conn: conn, end: os.NewFile(uintptr(pair[1]), "bridge"), sent: make(chan struct{})}
	var input io.Reader = struct{ io.Reader }{conn}
	size := streamChunk
	if f == packets || carriesPackets(conn) {
		// The byte to spare tells a packet at the limit from one over it.
		input, size = wholePackets{conn}, backend.MaxPacket+1
	}
	if f == packets {
		// If that much is not allowed, a long packet ends the input.
		_ = unix.SetsockoptInt(pair[1], unix.SOL_SOCKET, unix.SO_SNDBUF, backend.MaxPacket)
	}
	// Only Read and Write are used: a WriteTo or ReadFrom that a wrapper has from the
	// socket inside it would go round the wrapper. An error ends the port's input.
	go func() {
		defer close(b.sent)
		if _, err := io.CopyBuffer(struct{ io.Writer }{conn}, struct{ io.Reader }{b.end}, make([]byte, size)); err != nil {
			_ = b.end.Close()
		}
	}()
	go func() {
		_, err := io.CopyBuffer(struct{ io.Writer }{b.end}, input, make([]byte, size))
		b.cutShort.Store(errors.Is(err, backend.ErrPacketTooLong))
		_ = withFD(b.end, func(fd int) { _ = unix.Shutdown(fd, unix.SHUT_WR) }) // unless it is closed
	}()
	return connection{fd: pair[0], closer: b, isSocket: true, framing: f}, nil
}

// close discards what the goroutine has yet to pick up, unless it is to drain.
func (b *bridge) close(fd int, drain bool) func() {
	return func() {
		if drain {
			_ = unix.Shutdown(fd, unix.SHUT_WR)
			select {
			case <-b.sent:
			case <-time.After(drainLimit):
			}
		}
		_ = b.end.Close()
		_ = unix.Close(fd)
		callDriver(func() { _ = b.conn.Close() })
	}
}

// carriesPackets reports whether a read of conn drops what does not fit its buffer. It goes
// by the network's name, which a wrapper passes on.
func carriesPackets(conn net.Conn) bool {
	for _, end := range []net.Addr{conn.LocalAddr(), conn.RemoteAddr()} {
		if end == nil {
			continue
		}
		switch strings.TrimRight(end.Network(), "46") {
		case "unixpacket", "unixgram", "udp", "ip", "sctp":
			return true
		case "unix", "tcp":
			return false
		}
	}
	_, isPacketConn := conn.(net.PacketConn)
	return isPacketConn
}

// wholePackets is a reader that fails where a packet may have been cut short.
type wholePackets struct{ io.Reader }

func (w wholePackets) Read(buf []byte) (int, error) {
	n, err := w.Reader.Read(buf)
	if n == len(buf) {
		return 0, backend.ErrPacketTooLong
	}
	return n, err
}
