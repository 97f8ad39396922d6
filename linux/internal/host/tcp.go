//go:build linux

package host

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"reflect"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/proto"
)

// tcp is the transport for a TCP connection that we dial.
type tcp struct {
	host string // a name or an IP address
	port uint16
}

func newTCP(a address.Address) (transport, proto.Medium) {
	return tcp{a.Host, a.Port}, proto.Medium{}
}

func (t tcp) open(p *port, deadline core.Time) {
	if ip, err := netip.ParseAddr(t.host); err == nil && ip.Zone() == "" {
		t.dial(p, []sockaddr{ipSockaddr(ip, t.port, 0)}, deadline)
		return
	}
	var found []sockaddr
	var err error
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(deadline-Now()))
	p.cancelOpen = cancel
	p.host.offOwner(func() { found, err = resolve(ctx, t.host, t.port) }, func() {
		cancel()
		switch {
		case p.closing:
			p.opened(backend.ErrInterrupted)
		case err != nil:
			p.opened(err)
		default:
			t.dial(p, found, deadline)
		}
	})
}

// dial tries each address in turn. If none works, the open fails with the last error.
func (t tcp) dial(p *port, addresses []sockaddr, deadline core.Time) {
	next := func(err error) {
		if err == nil && connectedToItself(p.fd) {
			err = p.connectError(unix.ECONNREFUSED)
		}
		if err == nil || p.closing || len(addresses) == 1 {
			p.opened(err)
		} else {
			t.dial(p, addresses[1:], deadline)
		}
	}
	err := p.newSocket(addresses[0].family())
	if err == nil {
		err = t.configure(p.fd)
	}
	if err != nil {
		next(err)
		return
	}
	// Each address gets a share of the time, so that a silent one does not spend it all.
	now := Now()
	p.connect(addresses[0], now+(deadline-now)/core.Time(len(addresses)), next)
}

func (tcp) configure(fd int) error {
	// Keep-alives find a peer that vanished from an idle link, in about a minute.
	return os.NewSyscallError("setsockopt", errors.Join(
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1),
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, 30),
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, 10),
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPCNT, 3),
	))
}

// The output queue of a TCP socket keeps each byte until it is acknowledged.
func (tcp) unacknowledged(fd int) int { return unsent(fd) }

// close resets a connection that has unsent bytes, unless it is to drain. The
// kernel would otherwise go on delivering them after their commands have ended.
func (tcp) close(fd int, drain bool) func() {
	if drain {
		return func() {
			awaitSent(fd, drainLimit)
			_ = unix.Close(fd)
		}
	}
	if unsent(fd) > 0 {
		_ = unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
	}
	_ = unix.Close(fd)
	return nil
}

// connectedToItself spots TCP's trap for those who keep dialling a closed local
// port: the socket gets that very port, and echoes like a device.
func connectedToItself(fd int) bool {
	local, err := unix.Getsockname(fd)
	peer, _ := unix.Getpeername(fd)
	return err == nil && reflect.DeepEqual(local, peer)
}
