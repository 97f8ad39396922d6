//go:build linux

package host

import (
	"errors"
	"os"
	"reflect"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
)

// tcp is the transport for a TCP connection that we dial.
type tcp struct {
	host string // a name or an IP address
	port uint16
	Settings
}

func newTCP(a address.Address, s Settings) kind {
	t := tcp{a.Host, a.Port, s}
	return kind{transport: s.dialOr(t, "tcp", a.HostPort())}
}

func (t tcp) open(p *port, deadline core.Time) {
	p.lookUp(t.host, t.port, t.Settings, deadline, func(found []sockaddr, deadline core.Time) { t.dial(p, found, deadline) })
}

// dial tries each address in turn. If none works, the open fails with the last error.
func (t tcp) dial(p *port, addresses []sockaddr, deadline core.Time) {
	next := func(err error) {
		if err == nil {
			err = t.connected(p)
		}
		if err == nil || p.closing || len(addresses) == 1 {
			p.opened(err)
		} else {
			t.dial(p, addresses[1:], deadline)
		}
	}
	if err := p.newSocket(addresses[0].family(), unix.SOCK_STREAM); err != nil {
		next(err)
		return
	}
	// Each address gets a share of the time, so that a silent one does not spend it all.
	now := Now()
	p.connect(addresses[0], now+(deadline-now)/core.Time(len(addresses)), next)
}

// connected checks a new connection and sets its options. Set any earlier, the
// user timeout would also cut the connect short.
func (t tcp) connected(p *port) error {
	if connectedToItself(p.fd) {
		return os.NewSyscallError("connect", unix.ECONNREFUSED)
	}
	p.isTCP = true
	idle, interval := keepAliveSeconds(t.UserTimeout)
	return os.NewSyscallError("setsockopt", errors.Join(
		unix.SetsockoptInt(p.fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
		unix.SetsockoptInt(p.fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, milliseconds(max(t.UserTimeout, 0))),
		unix.SetsockoptInt(p.fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1),
		unix.SetsockoptInt(p.fd, unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, idle),
		unix.SetsockoptInt(p.fd, unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, interval),
		unix.SetsockoptInt(p.fd, unix.IPPROTO_TCP, unix.TCP_KEEPCNT, keepAliveProbes),
	))
}

const keepAliveProbes = 3

// keepAliveSeconds schedules the probes that find a peer which has vanished from
// an idle link. With a user timeout the kernel ignores their count, and gives up
// once that time has passed with any probe unanswered. So all of them must fit
// inside it, or a single lost packet would end the connection.
func keepAliveSeconds(userTimeout time.Duration) (idle, interval int) {
	span := time.Minute
	if userTimeout > 0 {
		span = min(span, userTimeout)
	}
	half := int(span / 2 / time.Second)
	return max(half, 1), max(half/keepAliveProbes, 1)
}

// close resets a connection that has unsent bytes, unless it is to drain. The
// kernel would otherwise go on delivering them after their commands have ended.
func (tcp) close(fd int, drain bool) func() {
	switch {
	case unsent(fd) == 0:
	case drain:
		deadline := Now().Add(drainLimit)
		return func() {
			awaitSent(fd, deadline)
			_ = unix.Close(fd)
		}
	default:
		_ = unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
	}
	_ = unix.Close(fd)
	return nil
}

// connectedToItself detects a TCP self-connect. A socket that keeps dialling a
// closed local port can be given that port as its own, and then echoes every request.
func connectedToItself(fd int) bool {
	local, err := unix.Getsockname(fd)
	peer, _ := unix.Getpeername(fd)
	return err == nil && reflect.DeepEqual(local, peer)
}
