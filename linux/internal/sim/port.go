package sim

import (
	"bytes"
	"errors"
	"io"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
)

var (
	errRefused = errors.New("connection refused")
	errReset   = errors.New("connection reset")
)

// port implements [backend.Port], and checks that it is used as that allows.
type port struct {
	*device
	far farEnd
	id  int
	ops [backend.Close + 1]*operation // from their start until they are reaped

	inUse      bool   // from Open to Close
	connected  bool   // bytes can pass
	input      []byte // that has arrived and is not yet read
	nextRead   int    // if not zero, the most that it returns
	stuckUntil core.Time
}

// farEnd is told what a port does.
type farEnd interface {
	newConnection()
	checkWrite(buf []byte) // as it is started
	take(data []byte)      // as the kernel takes it
	writeReaped()
	connectionLost()
}

type operation struct {
	backend.Completion
	port *port

	buf, image []byte // the lent buffer, and what must be in it
	submitted  bool
	done       bool
	visibleAt  core.Time
}

func (p *port) start(op backend.Op, buf []byte, deadline core.Time, try func(*operation)) {
	p.expect(p.ops[op] == nil, nil, "two operations of one kind")
	p.expect(p.inUse != (op == backend.Open) && p.ops[backend.Close] == nil, nil, "an operation out of turn")
	o := &operation{Completion: backend.Completion{Port: p.id, Op: op}, port: p, buf: buf, image: bytes.Clone(buf)}
	p.ops[op] = o
	p.started = append(p.started, func() {
		o.submitted = true
		p.after(p.lag(slowOperation), func() { try(o) })
		if deadline != core.Never {
			p.after(0, func() { p.interruptAt(o, deadline) })
		}
	})
}

func (p *port) interruptAt(o *operation, t core.Time) {
	if !o.done {
		p.at(t.Add(p.lag(lateTimer)), func() { p.finish(o, 0, backend.ErrInterrupted) })
	}
}

func (p *port) finish(o *operation, n int, err error) {
	if o == nil || o.done {
		return
	}
	o.done, o.N, o.Err, o.visibleAt = true, n, err, p.now.Add(p.lag(slowOperation))
	p.finished = append(p.finished, o)
	p.at(o.visibleAt, func() {}) // for a Wait to look again
}

func (p *port) reaped(o *operation) {
	p.expect(bytes.Equal(o.buf, o.image), nil, "a buffer was touched while it was lent")
	if o.Err != nil {
		p.logf(p.Name, "%s: %v", [...]string{"open", "read", "write"}[o.Op], o.Err)
	}
	p.ops[o.Op] = nil
	if o.Op == backend.Write {
		p.far.writeReaped()
	}
}

func (p *port) idle() bool {
	return p.ops[backend.Open] == nil && p.ops[backend.Read] == nil && p.ops[backend.Write] == nil
}

func (p *port) Open(deadline core.Time) {
	p.start(backend.Open, nil, deadline, func(o *operation) {
		switch {
		case o.done:
		case !p.strikes(failedConnect):
			p.logf(p.Name, "connected")
			p.connected, p.stuckUntil = true, 0
			p.far.newConnection()
			p.finish(o, 0, nil)
		case p.oneIn(2): // or else it hangs
			p.finish(o, 0, errRefused)
		}
	})
	p.inUse = true
}

func (p *port) Read(buf []byte) {
	p.expect(len(buf) > 0, nil, "a read with no room")
	p.start(backend.Read, buf[:min(len(buf), maxRead)], core.Never, func(*operation) { p.tryRead() })
}

// maxRead keeps the check of lent buffers cheap.
const maxRead = 4096

func (p *port) tryRead() {
	switch o := p.ops[backend.Read]; {
	case o == nil || o.done || !o.submitted:
	case len(p.input) > 0:
		n := min(len(p.input), len(o.buf))
		if p.nextRead > 0 {
			n = min(n, p.nextRead)
			p.nextRead, p.excused = 0, true
		}
		if p.strikes(shortRead) {
			n, p.excused = 1+p.IntN(n), true
		}
		p.logf(p.Name, "read %q", p.input[:n])
		copy(o.buf, p.input[:n])
		copy(o.image, p.input[:n])
		p.input = p.input[n:]
		p.finish(o, n, nil)
	case !p.connected:
		p.finish(o, 0, pick(&p.dice, io.EOF, errReset))
	}
}

func (p *port) arrive(data []byte) {
	p.input = append(p.input, data...)
	p.after(p.lag(slowOperation), p.tryRead)
}

func (p *port) Write(buf []byte, deadline core.Time) {
	p.expect(p.calledOn == nil, nil, "a write was decided on a clock reading older than a callback")
	p.logf(p.Name, "write %q", buf)
	p.writing = true
	p.far.checkWrite(buf)
	p.start(backend.Write, buf, deadline, p.tryWrite)
}

func (p *port) tryWrite(o *operation) {
	if p.now >= p.stuckUntil && p.strikes(stuckWrite) {
		p.stuckUntil = p.now.Add(p.upTo(pick(&p.dice, 20*ms, 500*ms)))
	}
	switch {
	case o.done:
	case !p.connected:
		p.finish(o, 0, errReset)
	case p.now < p.stuckUntil:
		p.at(p.stuckUntil, func() { p.tryWrite(o) })
	default:
		n := len(o.image)
		if p.strikes(shortWrite) {
			n = 1 + p.IntN(n)
		}
		p.logf(p.Name, "the kernel takes %d of %d bytes", n, len(o.image))
		p.finish(o, n, nil)
		p.far.take(o.image[:n])
	}
}

func (p *port) Unacknowledged() int { return p.unacknowledged }

func (*port) Backlog() backend.Backlog { return backend.Backlog{} }

func (p *port) Close(bool) {
	p.logf(p.Name, "close")
	p.start(backend.Close, nil, core.Never, func(o *operation) {
		for _, other := range p.ops[:backend.Close] {
			p.finish(other, 0, backend.ErrInterrupted)
		}
		p.input = nil
		p.cut()
		p.finish(o, 0, nil)
	})
	p.inUse = false
}

// cut ends the connection, from either side.
func (p *port) cut() {
	p.connected = false
	p.far.connectionLost()
	p.tryRead()
}
