//go:build linux

package host

import (
	"errors"
	"fmt"
	"math"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
)

const (
	wakeID = -1
	hungUp = unix.EPOLLERR | unix.EPOLLHUP | unix.EPOLLRDHUP
)

// epoll is the engine for kernels without io_uring. Descriptors are registered
// once, edge-triggered, and an operation is tried whenever it might succeed.
type epoll struct {
	host   *Host
	fd     int
	events [256]unix.EpollEvent

	// How many connects and writes are blocked, and a lower bound on their deadlines.
	// Few ever time out, so there is no heap: the ports are searched at that time.
	waiting int
	expiry  core.Time
}

func newEpoll(h *Host) (engine, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	e := &epoll{host: h, fd: fd, expiry: core.Never}
	// Every write to an eventfd is an edge, so it need never be read.
	if err := e.add(h.eventfd, wakeID, unix.EPOLLIN); err != nil {
		e.close()
		return nil, err
	}
	return e, nil
}

func (e *epoll) add(fd, id int, events uint32) error {
	event := unix.EpollEvent{Events: events | unix.EPOLLET, Fd: int32(id)}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(e.fd, unix.EPOLL_CTL_ADD, fd, &event))
}

func (e *epoll) watch(p *port) error {
	p.ops[backend.Read].blocked, p.stopsShort = false, !p.isSocket
	return e.add(p.fd, p.id, unix.EPOLLIN|unix.EPOLLOUT|unix.EPOLLRDHUP|unix.EPOLLPRI)
}

// forget removes the descriptor explicitly: closing it would not, if a forked child
// still shares the file.
func (e *epoll) forget(p *port) { _ = unix.EpollCtl(e.fd, unix.EPOLL_CTL_DEL, p.fd, nil) }

func (e *epoll) close() { _ = unix.Close(e.fd) }

func (e *epoll) cancel(p *port, op backend.Op) {
	if op != backend.Read {
		e.unblock(&p.ops[op])
	}
	p.finish(op, 0, unix.ECANCELED)
}

// start tries an operation, unless it is a read that is known to find nothing. The system
// call cannot block, and a second connect returns the outcome of the first.
func (e *epoll) start(p *port, op backend.Op) {
	o := &p.ops[op]
	var call, flags uintptr
	switch {
	case op == backend.Read && o.blocked:
		return
	case op == backend.Read && p.framing != stream:
		e.readPacket(p)
		return
	case op == backend.Read:
		call = unix.SYS_READ
	case op == backend.Open:
		call = unix.SYS_CONNECT
	case p.isSocket:
		call, flags = unix.SYS_SENDTO, unix.MSG_NOSIGNAL
	default:
		call = unix.SYS_WRITE
	}
	n, _, errno := syscall.Syscall6(call, uintptr(p.fd), uintptr(unsafe.Pointer(&o.buf[0])), uintptr(len(o.buf)), flags, 0, 0)
	if errno != 0 && e.goesOn(p, op, errno) {
		return
	}
	if op == backend.Read {
		// A short read empties a stream socket, unless it stopped at a hang-up or an urgent byte.
		o.blocked = errno == 0 && int(n) < len(o.buf) && !p.stopsShort
	} else {
		e.unblock(o)
	}
	p.finish(op, int(n), errno)
}

// readPacket is start for the read of a packet. However short that is, more may be waiting.
func (e *epoll) readPacket(p *port) {
	o := &p.ops[backend.Read]
	if p.device != nil && !readable(p.fd) { // its driver might wait in spite of O_NONBLOCK
		o.blocked = true
		return
	}
	n, errno := errnoOf(unix.Read(p.fd, o.buf))
	if errno == 0 || !e.goesOn(p, backend.Read, errno) {
		p.finish(backend.Read, n, errno)
	}
}

// goesOn reports whether an error leaves an operation to be tried again, and sees to that.
func (e *epoll) goesOn(p *port, op backend.Op, errno unix.Errno) bool {
	switch o := &p.ops[op]; {
	case errno == unix.EINTR:
		e.start(p, op)
	case errno == unix.EAGAIN && op != backend.Open, errno == unix.EINPROGRESS, errno == unix.EALREADY:
		if !o.blocked && op != backend.Read {
			e.waiting++
			e.expiry = min(e.expiry, o.deadline)
		}
		o.blocked = true
	default:
		return false
	}
	return true
}

// unblock is for a connect or a write that is over.
func (e *epoll) unblock(o *operation) {
	if o.blocked {
		o.blocked = false
		e.waiting--
		if e.waiting == 0 {
			e.expiry = core.Never
		}
	}
}

// submit has nothing to do, since start has tried each operation.
func (*epoll) submit() bool { return false }

func (e *epoll) wait(timeout time.Duration) bool {
	if e.expiry != core.Never {
		if left := max(time.Duration(e.expiry-Now()), 0); timeout < 0 || left < timeout {
			timeout = left
		}
	}
	n, err := unix.EpollWait(e.fd, e.events[:], milliseconds(timeout))
	if err != nil && errors.Is(err, unix.EINTR) {
		return true
	}
	if err != nil {
		panic(fmt.Errorf("devsdk: epoll broke, as when other code closes its descriptor: %w", err))
	}
	// Deadlines come first, so that a write is not tried after its own.
	if e.expiry != core.Never {
		e.expire(Now())
	}
	for i := range n {
		if event := &e.events[i]; event.Fd != wakeID {
			e.ready(e.host.ports[event.Fd], event.Events)
		}
	}
	return n == len(e.events)
}

func (e *epoll) ready(p *port, events uint32) {
	p.stopsShort = p.stopsShort || events&(hungUp|unix.EPOLLPRI) != 0
	if events&(unix.EPOLLIN|hungUp) != 0 {
		p.ops[backend.Read].blocked = false
	}
	if p.ops[backend.Open].running {
		e.start(p, backend.Open)
	}
	if p.ops[backend.Read].running {
		e.start(p, backend.Read)
	}
	if p.ops[backend.Write].running {
		e.start(p, backend.Write)
	}
}

func (e *epoll) expire(now core.Time) {
	if now < e.expiry {
		return
	}
	e.expiry = core.Never
	for _, p := range e.host.ports {
		for op := range backend.Close {
			switch {
			case p == nil || !p.ops[op].running:
			case now >= p.ops[op].deadline:
				e.cancel(p, op)
			default:
				e.expiry = min(e.expiry, p.ops[op].deadline)
			}
		}
	}
}

// milliseconds rounds up, since waking early would spin.
func milliseconds(d time.Duration) int {
	if d < 0 {
		return -1
	}
	return int((min(d, math.MaxInt32*time.Millisecond) + time.Millisecond - 1) / time.Millisecond)
}
