//go:build linux

package host

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
)

// drainLimit is how long a close waits for a peer to take unsent bytes, beyond
// their time on a serial line.
const drainLimit = 2 * time.Second

func (p *port) Close(drain bool) {
	p.closing, p.drain = true, drain
	if p.cancelOpen != nil {
		p.cancelOpen()
	}
	for op := range backend.Close {
		if p.ops[op].running {
			p.host.engine.cancel(p, op)
		}
	}
	p.closeIfIdle()
}

// closeIfIdle closes the descriptor once no operation is running. Closing it
// sooner would cancel nothing, and its number could be reused while they still run.
func (p *port) closeIfIdle() {
	if !p.closing || p.opening || p.ops[backend.Read].running || p.ops[backend.Write].running {
		return
	}
	p.closing = false
	for op := range p.ops {
		p.ops[op].buf = nil // the port may outlive its device
	}
	var blocking func()
	if p.fd >= 0 {
		blocking = p.transport.close(p.takeFD(), p.drain)
	}
	if blocking != nil {
		p.host.offOwner(blocking, p.closed)
	} else {
		p.closed()
	}
}

func (p *port) closed() {
	if p.device != nil {
		p.device.detach()
	}
	p.complete(backend.Close, 0, nil)
}

// takeFD removes the descriptor from the port and its engine, for the caller to close.
func (p *port) takeFD() (fd int) {
	p.host.engine.forget(p)
	p.isTCP = false
	fd, p.fd = p.fd, -1
	return fd
}

// awaitSent waits until the output queue is empty, the link breaks or the
// deadline passes. It polls, since tcdrain has no time limit and sockets have no
// such event.
//
// A stop may run thousands of these at once. So it sleeps in Go, because a wait
// in the kernel would take a thread each, and the pauses grow.
func awaitSent(fd int, deadline core.Time) {
	for start := Now(); unsent(fd) > 0 && !broken(fd); {
		now := Now()
		if now >= deadline {
			return
		}
		pause := max(time.Duration(now-start)/2, time.Millisecond)
		sleep(min(pause, time.Duration(deadline-now)))
	}
}

var sleep = time.Sleep // a test counts the calls

// broken reports an error or a hang-up, after which the queue never empties.
func broken(fd int) bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd)}}, 0) // both are reported unasked
	return n > 0
}

// unsent is the length of the output queue, or 0 if the link is gone.
func unsent(fd int) int {
	n, _ := unix.IoctlGetUint32(fd, unix.TIOCOUTQ)
	return int(n)
}
