//go:build linux

package host

import (
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
)

const (
	// maxChunk is the most that one write takes, which is what a TLS record holds.
	maxChunk = 16 << 10
	// wireRead is the room for a read of the socket.
	wireRead = 8 << 10
	// maxAnswers bounds a layer's own messages that the socket has had no room for.
	maxAnswers = 16 << 10
)

var errAnswersStuck = errors.New("the device keeps negotiating, and does not read the answers")

// layeredPort is a [backend.Port] that runs a layer over a plain port. Each of its
// reads is at most one read of the socket, so Drain proves as much as it does without
// a layer, and a peer that floods the layer gets no longer a turn.
type layeredPort struct {
	*port
	layer layer
	in    []byte // the room for a read of the socket

	openBy core.Time
	layered
}

// layered is the state of one connection.
type layered struct {
	*buffers
	session session // nil until the handshake is over

	readInto []byte
	readErr  error // comes once plain is empty
	more     bool  // as in [backend.Backlog]

	writing  []byte // the link's buffer, during a write
	chunk    int    // how much of it has been encoded
	chunkAt  int    // where that begins in out
	chunkEnd int    // and ends
	taken    int    // how much of out the socket has taken, during a write
	writeBy  core.Time
	writeErr error // nothing more may be sent
	sent     sentBytes

	lastFD int // while closing, a second descriptor for the goodbye; otherwise -1
}

func wrap(p *port, l layer) backend.Port {
	if l == nil {
		return p
	}
	p.above = &layeredPort{port: p, layer: l, in: make([]byte, wireRead)}
	return p.above
}

func (p *layeredPort) Open(deadline core.Time) {
	p.openBy, p.layered = deadline, layered{lastFD: -1}
	p.port.Open(deadline)
}

// completed takes the completions of the plain port.
func (p *layeredPort) completed(op backend.Op, n int, err error) {
	switch {
	case op == backend.Open && err == nil && p.session == nil:
		p.shakeHands()
	case op == backend.Read:
		p.received(n, err)
	case op == backend.Write:
		p.wrote(n, err)
	case op == backend.Close:
		p.sayGoodbye()
		p.layered = layered{lastFD: -1}
		fallthrough
	default:
		p.report(op, 0, err)
	}
}

// shakeHands prolongs the open of a port that has connected.
func (p *layeredPort) shakeHands() {
	if p.closing {
		p.report(backend.Open, 0, backend.ErrInterrupted)
		return
	}
	h, err := newHandshake(p.fd, time.Duration(p.openBy.Add(p.untimed)-Now()))
	if err != nil {
		p.report(backend.Open, 0, err)
		return
	}
	var s session
	ctx, cancel := context.WithDeadline(context.Background(), h.deadline)
	p.opening, p.cancelOpen = true, cancel
	p.host.offOwner(func() { s, err = h.run(ctx, p.layer) }, func() {
		cancel()
		if p.closing {
			err = backend.ErrInterrupted
		} else if err == nil {
			p.session, p.buffers = s, &h.buffers
		}
		p.opened(err)
	})
}

func (p *layeredPort) Read(buf []byte) {
	p.readInto = buf
	if len(p.plain) == 0 && p.readErr == nil {
		p.port.Read(p.in)
		return
	}
	p.more = true // the socket has not been asked
	p.handOver()
}

func (p *layeredPort) received(n int, err error) {
	if p.more, p.readErr = n == len(p.in), err; err == nil {
		p.readErr = p.session.decode(p.in[:n])
	}
	if p.writing == nil && p.writeErr == nil {
		p.sendAnswers(p.fd)
	}
	if len(p.out) > 2*maxChunk+maxAnswers {
		p.readErr = errAnswersStuck
	}
	p.handOver()
}

// handOver completes the link's read.
func (p *layeredPort) handOver() {
	n := copy(p.readInto, p.plain)
	p.plain, p.readInto = append(p.plain[:0], p.plain[n:]...), nil
	if n > 0 {
		p.report(backend.Read, n, nil)
	} else {
		p.report(backend.Read, 0, p.readErr)
	}
}

func (p *layeredPort) Backlog() backend.Backlog {
	if p.session == nil {
		return backend.Backlog{}
	}
	return backend.Backlog{More: p.more || len(p.plain) > 0, Partial: p.session.partial()}
}

// Close keeps the socket by a second descriptor, so that the goodbye can come after
// the transport has looked for unsent bytes. Among those it would cause a reset.
func (p *layeredPort) Close(drain bool) {
	if p.session != nil && (p.readErr == nil || errors.Is(p.readErr, io.EOF)) {
		p.lastFD, _ = duplicate(p.fd) // without one there is no goodbye
	}
	p.port.Close(drain)
}

func (p *layeredPort) sayGoodbye() {
	if p.lastFD < 0 {
		return
	}
	if p.writeErr == nil && unsent(p.lastFD) == 0 {
		p.session.goodbye()
		p.sendAnswers(p.lastFD)
	}
	_ = unix.Close(p.lastFD)
}
