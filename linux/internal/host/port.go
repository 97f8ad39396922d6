//go:build linux

package host

import (
	"context"
	"io"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
)

// port implements [backend.Port].
type port struct {
	host      *Host
	transport transport
	id        int
	fd        int  // -1 while there is none
	isSocket  bool // fd takes send and recv, and not only write and read
	isTCP     bool // fd is a TCP socket that has connected
	ops       [backend.Close]operation

	above *layeredPort // unless nil, it takes the completions

	device *device // nil unless fd is a character device with packets

	framing    framing
	endOfInput error // what a read then gives
	received   bool  // a read has had bytes
	asked      bool  // io_uring: it is counted in gathering.asked

	// While opening.
	opening      bool
	cancelOpen   func()        // unless nil, interrupts a step that runs off the owner
	untimed      time.Duration // spent on a look-up, and not counted towards the deadline
	afterConnect func(error)   // takes the result of the running connect

	// While closing.
	closing, drain bool

	// epoll: a hang-up or a TCP urgent byte has come. A read stops just before
	// either, and no further event follows, so a short read no longer proves that
	// the socket is empty. On a tty it never does.
	stopsShort bool
}

// operation is a connect, read or write as the engine sees it.
type operation struct {
	buf      []byte // for a connect, the sockaddr
	deadline core.Time
	running  bool

	polling bool   // io_uring: it got EAGAIN, and a poll is waiting until it can be tried again
	blocked bool   // epoll: trying is pointless until an event says otherwise
	attempt uint32 // io_uring: tells this submission from earlier ones
}

func (o *operation) begin(buf []byte, deadline core.Time) {
	o.running, o.buf, o.deadline = true, buf, deadline
}

func (h *Host) newPort(id int, t transport) *port {
	for len(h.ports) <= id {
		h.ports = append(h.ports, nil)
	}
	h.ports[id] = &port{host: h, transport: t, id: id, fd: -1, endOfInput: io.EOF}
	return h.ports[id]
}

func (p *port) Open(deadline core.Time) {
	p.opening, p.untimed = true, 0
	p.transport.open(p, deadline)
}

// openOffOwner runs a step of an open that may block, and then passes its result to then
// on the owner. The step's context ends after limit, or when p is closed.
func openOffOwner[T any](p *port, limit time.Duration, step func(context.Context) (T, error), then func(T, error)) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	p.cancelOpen = cancel
	go func() {
		result, err := step(ctx)
		p.host.post(func() {
			cancel()
			then(result, err)
		})
	}()
}

// adopt gives p a descriptor, which Close will release even if this fails.
func (p *port) adopt(fd int) error {
	p.fd = fd
	return p.host.engine.watch(p)
}

func (p *port) opened(err error) {
	p.opening, p.cancelOpen, p.afterConnect = false, nil, nil
	p.complete(backend.Open, 0, err)
}

func (p *port) Read(buf []byte) {
	p.ops[backend.Read].begin(buf, core.Never)
	p.host.engine.start(p, backend.Read)
}

func (*port) Backlog() backend.Backlog { return backend.Backlog{} }

func (p *port) Write(buf []byte, deadline core.Time) {
	p.ops[backend.Write].begin(buf, deadline)
	p.host.engine.start(p, backend.Write)
}

func (p *port) Unacknowledged() int {
	if !p.isTCP {
		return 0
	}
	return unsent(p.fd) // the output queue keeps each byte until it is acknowledged
}

// finish takes the engine's result of an operation. ECANCELED stands for a
// deadline or a cancel.
func (p *port) finish(op backend.Op, n int, errno unix.Errno) {
	p.ops[op].running = false
	if n <= 0 || errno != 0 {
		p.movedNothing(op, errno)
		return
	}
	if op == backend.Read {
		p.received = true
	}
	if p.above == nil && !p.closing { // so complete would have nothing else to do
		p.report(op, n, nil)
	} else {
		p.complete(op, n, nil)
	}
}

func (p *port) movedNothing(op backend.Op, errno unix.Errno) {
	switch {
	case op == backend.Open:
		p.afterConnect(p.connectError(errno))
	case errno == unix.ECANCELED:
		p.complete(op, 0, backend.ErrInterrupted)
	case op == backend.Write && p.framing == packets && refusesPacket(errno):
		p.complete(op, 0, refusedPacket(errno, len(p.ops[op].buf)))
	case op == backend.Write && p.closedByPeer(errno):
		p.complete(op, 0, backend.ErrInterrupted)
	case errno != 0 && !p.closedByPeer(errno):
		p.complete(op, 0, errno)
	default:
		p.complete(op, 0, p.whyEmpty())
	}
}

// whyEmpty returns what a read of no bytes means: nil for an empty packet.
func (p *port) whyEmpty() error {
	if d, ok := p.transport.(*dialled); ok && d.lostPacket() {
		return backend.ErrPacketTooLong
	}
	if p.framing == stream || p.framing == packets && p.inputEnded() {
		return p.endOfInput
	}
	return nil
}

func (p *port) complete(op backend.Op, n int, err error) {
	if p.above != nil {
		p.above.completed(op, n, err)
	} else {
		p.report(op, n, err)
	}
	if p.closing {
		p.closeIfIdle()
	}
}

// report passes a completion to the owner.
func (p *port) report(op backend.Op, n int, err error) {
	h, last := p.host, len(p.host.done)
	if last == cap(h.done) {
		h.done = append(h.done, backend.Completion{})
	}
	h.done = h.done[:last+1]
	c := &h.done[last] // filled in place, which saves a copy
	c.Port, c.Op, c.N, c.Err = p.id, op, n, err
}
