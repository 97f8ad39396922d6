package virtual

import (
	"slices"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux/internal/backend"
)

// port implements [backend.Port].
type port struct {
	backend *Backend
	id      int
	address address.Address
	pipe    *pipe // nil unless it is open

	reading, writing []byte // nil unless that operation is running
	writeBy          core.Time
}

func (p *port) Open(core.Time) {
	b := p.backend
	pipe, err := b.bubble.connect(p.address)
	if err == nil {
		err = pipe.open(b.Wake)
	}
	if err == nil {
		p.pipe = pipe
		b.ports = append(b.ports, p)
	}
	p.complete(backend.Open, 0, err)
}

func (p *port) Read(buf []byte) { p.reading = buf }

func (p *port) tryRead() {
	if p.reading == nil {
		return
	}
	if n, err := p.pipe.read(p.reading); n > 0 || err != nil {
		p.reading = nil
		p.complete(backend.Read, n, err)
	}
}

func (p *port) Write(buf []byte, deadline core.Time) {
	p.writing = buf
	p.writeBy = deadline
	p.tryWrite()
}

func (p *port) tryWrite() {
	if n, err := p.pipe.write(p.writing); n > 0 || err != nil {
		p.writing = nil
		p.complete(backend.Write, n, err)
	}
}

// retryWrite returns the deadline of a write that still finds no room.
func (p *port) retryWrite() core.Time {
	switch {
	case p.writing == nil:
	case p.backend.now() >= p.writeBy:
		p.interrupt(backend.Write, &p.writing)
	default:
		p.tryWrite()
	}
	if p.writing == nil {
		return core.Never
	}
	return p.writeBy
}

func (*port) Backlog() backend.Backlog { return backend.Backlog{} }

func (*port) Unacknowledged() int { return 0 }

// Close has nothing to drain or discard: a write goes straight to the device's queue.
func (p *port) Close(bool) {
	p.interrupt(backend.Read, &p.reading)
	p.interrupt(backend.Write, &p.writing)
	if p.pipe != nil {
		p.pipe.close()
		p.pipe = nil
		p.backend.ports = slices.DeleteFunc(p.backend.ports, func(other *port) bool { return other == p })
	}
	p.complete(backend.Close, 0, nil)
}

// interrupt ends an operation, if it is running.
func (p *port) interrupt(op backend.Op, buf *[]byte) {
	if *buf != nil {
		*buf = nil
		p.complete(op, 0, backend.ErrInterrupted)
	}
}

func (p *port) complete(op backend.Op, n int, err error) {
	p.backend.done = append(p.backend.done, backend.Completion{Port: p.id, Op: op, N: n, Err: err})
}
