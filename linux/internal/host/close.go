//go:build linux

package host

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/tty"
)

// drainLimit is how long a close waits for a peer to take unsent bytes, beyond
// their time on a serial line.
const drainLimit = 2 * time.Second

func (p *port) Close(drain bool) {
	p.closing, p.drain = true, drain
	if p.stopLookup != nil {
		p.stopLookup()
	}
	for op := range backend.Close {
		if p.ops[op].running {
			p.host.engine.cancel(p, op)
		}
	}
	p.closeIfIdle()
}

// closeIfIdle closes the descriptor once the kernel is done with it: closing
// cancels nothing, and the number would be reused under a running operation.
func (p *port) closeIfIdle() {
	if !p.closing || p.opening || p.ops[backend.Read].running || p.ops[backend.Write].running {
		return
	}
	p.closing = false
	for op := range p.ops {
		p.ops[op].buf = nil // the port may outlive its device
	}
	closed := func() { p.complete(backend.Close, 0, nil) }
	switch a, drain := p.address, p.drain; {
	case p.fd >= 0 && p.isSerial():
		fd := p.disown()
		p.host.offOwner(func() { closeSerial(fd, a.Line, drain) }, closed)
	case p.fd >= 0 && a.Kind == address.TCP && drain:
		fd := p.disown()
		p.host.offOwner(func() { awaitSent(fd, drainLimit); _ = unix.Close(fd) }, closed)
	default:
		p.closeSocket()
		closed()
	}
}

func (p *port) disown() (fd int) {
	p.host.engine.forget(p)
	fd, p.fd = p.fd, -1
	return fd
}

// closeSocket resets a connection that has unsent bytes, which the kernel
// would otherwise go on delivering after their commands have ended.
func (p *port) closeSocket() {
	if p.fd < 0 {
		return
	}
	fd := p.disown()
	if unsent(fd) > 0 {
		_ = unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
	}
	_ = unix.Close(fd)
}

func closeSerial(fd int, l address.Line, drain bool) {
	if drain {
		awaitSent(fd, drainLimit+time.Duration(unsent(fd))*l.CharTime())
	}
	// Only if needed: on a pty a flush takes back bytes that count as delivered.
	if unsent(fd) > 0 {
		_ = unix.IoctlSetInt(fd, unix.TCFLSH, unix.TCOFLUSH)
	}
	tty.Close(fd)
}

// awaitSent looks every millisecond, since tcdrain has no time limit and sockets
// have no event. It gives up on a broken link, whose queue never empties.
func awaitSent(fd int, limit time.Duration) {
	faults := []unix.PollFd{{Fd: int32(fd)}} // errors and hang-ups need no asking for
	for end := Now().Add(limit); unsent(fd) > 0 && Now() < end && faults[0].Revents == 0; {
		_, _ = unix.Poll(faults, 1)
	}
}

// unsent is the length of the output queue, or 0 if the link is gone.
func unsent(fd int) int {
	n, _ := unix.IoctlGetUint32(fd, unix.TIOCOUTQ)
	return int(n)
}
