//go:build linux

package host

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"os"
	"reflect"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/tty"
)

var errConnectTimeout = errors.New("connect timed out")

func (p *port) Open(deadline core.Time) {
	p.opening, p.openBy = true, deadline
	switch ip, err := netip.ParseAddr(p.address.Host); {
	case p.isSerial():
		p.openSerial()
	case p.address.Kind == address.Unix:
		p.dial([]sockaddr{unixSockaddr(p.address.Path)}, nil)
	case err == nil && ip.Zone() == "":
		p.dial([]sockaddr{ipSockaddr(ip, p.address.Port, 0)}, nil)
	default:
		p.lookUp()
	}
}

func (p *port) opened(err error) {
	p.opening = false
	p.complete(backend.Open, 0, err)
}

func (p *port) openSerial() {
	var fd int
	var err error
	a := p.address
	p.host.offOwner(func() { fd, err = tty.Open(a.Path, a.Line) }, func() {
		if err == nil {
			err = p.adopt(fd)
		}
		p.opened(err)
	})
}

func (p *port) adopt(fd int) error {
	p.fd = fd
	return p.host.engine.watch(p)
}

func (p *port) lookUp() {
	var found []sockaddr
	var err error
	a := p.address
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(p.openBy-Now()))
	p.stopLookup = cancel
	p.host.offOwner(func() { found, err = resolve(ctx, a) }, func() {
		cancel()
		p.stopLookup = nil
		p.dial(found, err)
	})
}

func resolve(ctx context.Context, a address.Address) ([]sockaddr, error) {
	ips, err := net.DefaultResolver.LookupIPAddr(ctx, a.Host)
	if err != nil {
		return nil, err
	}
	found := make([]sockaddr, len(ips))
	for i, ip := range ips {
		scope, err := scopeOf(ip.Zone)
		if err != nil {
			return nil, err
		}
		addr, _ := netip.AddrFromSlice(ip.IP) // the resolver's are well formed
		found[i] = ipSockaddr(addr, a.Port, scope)
	}
	return found, nil
}

func scopeOf(zone string) (int, error) {
	if index, err := strconv.Atoi(zone); err == nil || zone == "" {
		return index, nil
	}
	link, err := net.InterfaceByName(zone)
	if err != nil {
		return 0, err
	}
	return link.Index, nil
}

// dial starts connecting to the first of the candidates that it can. If there
// is none, the open fails with the latest error.
func (p *port) dial(candidates []sockaddr, err error) {
	for len(candidates) > 0 && !p.closing {
		// Each gets a share of the time, so that a silent one does not spend it all.
		now := Now()
		deadline := now + (p.openBy-now)/core.Time(len(candidates))
		next := candidates[0]
		candidates = candidates[1:]
		if err = p.newSocket(next.family()); err == nil {
			p.candidates = candidates
			p.start(backend.Open, next, deadline)
			return
		}
	}
	if p.closing {
		err = backend.ErrInterrupted
	}
	p.opened(err)
}

func (p *port) newSocket(family int) error {
	p.closeSocket()
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	if err := p.adopt(fd); err != nil || family == unix.AF_UNIX {
		return err
	}
	// Keep-alives find a peer that vanished from an idle link, in about a minute.
	return os.NewSyscallError("setsockopt", errors.Join(
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1),
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, 30),
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, 10),
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPCNT, 3),
	))
}

func (p *port) connected(errno unix.Errno) {
	if errno == 0 && p.address.Kind == address.TCP && connectedToItself(p.fd) {
		errno = unix.ECONNREFUSED
	}
	switch errno {
	case 0:
		p.opened(nil)
	case unix.ECANCELED:
		p.dial(p.candidates, errConnectTimeout)
	default:
		p.dial(p.candidates, os.NewSyscallError("connect", errno))
	}
}

// connectedToItself spots TCP's trap for those who keep dialling a closed local
// port: the socket gets that very port, and echoes like a device.
func connectedToItself(fd int) bool {
	local, err := unix.Getsockname(fd)
	peer, _ := unix.Getpeername(fd)
	return err == nil && reflect.DeepEqual(local, peer)
}

// sockaddr is the bytes of a struct sockaddr.
type sockaddr []byte

func (s sockaddr) family() int { return int(binary.NativeEndian.Uint16(s)) }

func unixSockaddr(path string) sockaddr {
	s := binary.NativeEndian.AppendUint16(nil, unix.AF_UNIX)
	if path[0] == '@' { // the abstract namespace
		return append(append(s, 0), path[1:]...)
	}
	return append(append(s, path...), 0)
}

func ipSockaddr(ip netip.Addr, port uint16, scope int) sockaddr {
	s := make(sockaddr, unix.SizeofSockaddrInet6)
	binary.BigEndian.PutUint16(s[2:], port)
	if ip = ip.Unmap(); ip.Is4() {
		binary.NativeEndian.PutUint16(s, unix.AF_INET)
		copy(s[4:], ip.AsSlice())
		return s[:unix.SizeofSockaddrInet4]
	}
	binary.NativeEndian.PutUint16(s, unix.AF_INET6)
	copy(s[8:], ip.AsSlice())
	binary.NativeEndian.PutUint32(s[24:], uint32(scope))
	return s
}
