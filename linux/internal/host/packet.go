//go:build linux

package host

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/linux/internal/backend"
)

// framing is how a descriptor divides what it carries.
type framing uint8

const (
	stream    framing = iota
	packets           // one read or write is one message, and the input can end
	datagrams         // the same on UDP, whose input has no end
)

func (f framing) socketType() int {
	if f == stream {
		return unix.SOCK_STREAM
	}
	return unix.SOCK_SEQPACKET
}

func framingOfSocket(fd int) framing {
	// This cannot fail on an open socket.
	if socketType, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE); socketType == unix.SOCK_STREAM {
		return stream
	}
	return packets
}

// Packets implements [backend.PacketPort].
func (p *port) Packets() bool { return p.framing != stream }

// inputEnded follows a read of no bytes, which is how both an empty packet and the end
// of the input look.
func (p *port) inputEnded() bool {
	if p.device != nil {
		return p.device.inputEnded()
	}
	if !stoppedSending(p.fd) {
		return false
	}
	// The peer has gone, but may have sent more after an empty packet.
	waiting, _ := unix.IoctlGetUint32(p.fd, unix.SIOCINQ)
	return waiting == 0
}

// closedByPeer reports whether errno only says that the peer of a packet socket has closed. That
// overtakes the replies which it sent first, so the link is left to end with its input.
func (p *port) closedByPeer(errno unix.Errno) bool {
	closed := errno == unix.ECONNRESET || errno == unix.EPIPE
	return closed && p.isSocket && p.framing == packets && stoppedSending(p.fd)
}

// stoppedSending reports whether a socket's peer will send no more.
func stoppedSending(fd int) bool {
	return pollNow(fd, unix.POLLRDHUP)&(unix.POLLRDHUP|unix.POLLHUP) != 0
}

// refusesPacket reports whether a write has failed for the packet's size or form, and
// has sent nothing. hidraw and CAN say so with EINVAL.
func refusesPacket(errno unix.Errno) bool { return errno == unix.EMSGSIZE || errno == unix.EINVAL }

func refusedPacket(errno unix.Errno, size int) error {
	return fmt.Errorf("%w of %d bytes: %w", backend.ErrRefused, size, errno)
}

// pollNow returns those of the events that fd has now, and any error or hang-up.
func pollNow(fd int, events int16) int16 {
	asked := [...]unix.PollFd{{Fd: int32(fd), Events: events}}
	for {
		if _, errno := errnoOf(unix.Poll(asked[:], 0)); errno != unix.EINTR {
			return asked[0].Revents
		}
	}
}

// readable reports whether a read of fd has no need to wait.
func readable(fd int) bool { return pollNow(fd, unix.POLLIN) != 0 }

// errnoOf turns the result of a call in package unix into the form that an engine has.
func errnoOf(n int, err error) (int, unix.Errno) {
	errno, _ := err.(unix.Errno) //nolint:errorlint // errors.As would allocate
	return max(n, 0), errno
}
