//go:build linux

package host

import (
	"cmp"
	"encoding/binary"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux/internal/backend"
)

const (
	// recentPorts is how many source ports go by before one is used again.
	recentPorts = 256
	// portDraws bounds the search for another, on a host that has few to spare.
	portDraws = 8
)

// udp is the transport for a connected UDP socket. The kernel passes it only what
// comes from the peer's address and port, and reports ICMP errors on it.
type udp struct {
	host        string
	port, local uint16 // local is zero unless the source port is fixed
	Settings

	peer sockaddr
	turn int // which of the host's addresses is in use

	recent [recentPorts]uint16
	oldest int
}

func newUDP(a address.Address, s Settings) kind {
	u := &udp{host: a.Host, port: a.Port, local: a.LocalPort, Settings: s}
	return kind{Endpoint: backend.Endpoint{Datagrams: true}, transport: u}
}

// open cannot tell whether anything is at an address. So it begins with IPv4, which
// is all that most devices have, and moves on after a socket that received nothing.
func (u *udp) open(p *port, deadline core.Time) {
	if u.peer != nil && !p.received {
		u.turn++
	}
	p.received = false
	p.lookUp(u.host, u.port, u.Settings, deadline, func(found []sockaddr, _ core.Time) {
		slices.SortStableFunc(found, func(a, b sockaddr) int { return cmp.Compare(a.family(), b.family()) })
		u.peer = found[u.turn%len(found)]
		err := p.newSocket(u.peer.family(), unix.SOCK_DGRAM)
		if err == nil {
			err = u.bind(p.fd)
		}
		if err == nil {
			err = u.connect(p.fd)
		}
		if err == nil && connectedToItself(p.fd) {
			err = os.NewSyscallError("connect", unix.ECONNREFUSED)
		}
		p.opened(err)
	})
}

func (u *udp) bind(fd int) error {
	switch {
	case u.local == 0:
		return nil
	case u.peer.family() == unix.AF_INET:
		return os.NewSyscallError("bind", unix.Bind(fd, &unix.SockaddrInet4{Port: int(u.local)}))
	}
	return os.NewSyscallError("bind", unix.Bind(fd, &unix.SockaddrInet6{Port: int(u.local)}))
}

// connect connects the socket, which cannot block. Unless its source port is fixed,
// it gets one that was not in recent use. Nor is that the peer's own, with which a
// socket on the same host would read its requests as replies.
func (u *udp) connect(fd int) error {
	if u.local != 0 {
		return connectNow(fd, u.peer)
	}
	var port uint16
	for range portDraws {
		// Disconnecting gives up a port that the kernel chose, and connecting draws
		// another at random. The descriptor and its standing read stay as they are.
		if err := cmp.Or(connectNow(fd, unspecified), connectNow(fd, u.peer)); err != nil {
			return err
		}
		port = sourcePort(fd)
		if port != u.port && !slices.Contains(u.recent[:], port) {
			break
		}
	}
	u.recent[u.oldest], u.oldest = port, (u.oldest+1)%recentPorts
	return nil
}

func (*udp) close(fd int, _ bool) func() {
	_ = unix.Close(fd)
	return nil
}

// datagramPort implements [backend.DatagramPort] for a port whose transport is udp.
type datagramPort struct {
	*port
	rebindErr error
}

func (p *datagramPort) Open(deadline core.Time) {
	p.rebindErr = nil
	p.port.Open(deadline)
}

func (p *datagramPort) Rebind() {
	if u := p.transport.(*udp); u.local == 0 {
		p.rebindErr = u.connect(p.fd)
	}
}

func (p *datagramPort) Write(buf []byte, deadline core.Time) {
	if p.rebindErr != nil {
		p.complete(backend.Write, 0, p.rebindErr)
		return
	}
	p.port.Write(buf, deadline)
}

// unspecified is the address of family AF_UNSPEC.
var unspecified = make(sockaddr, unix.SizeofSockaddrInet4)

// connectNow and sourcePort make their own system calls, since package unix's allocate.
func connectNow(fd int, to sockaddr) error {
	if _, _, errno := unix.RawSyscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&to[0])), uintptr(len(to))); errno != 0 {
		return os.NewSyscallError("connect", errno)
	}
	return nil
}

func sourcePort(fd int) uint16 {
	var name [unix.SizeofSockaddrInet6]byte
	size := uint32(len(name))
	// This cannot fail on an open socket.
	_, _, _ = unix.RawSyscall(unix.SYS_GETSOCKNAME, uintptr(fd), uintptr(unsafe.Pointer(&name)), uintptr(unsafe.Pointer(&size)))
	return binary.BigEndian.Uint16(name[2:])
}
