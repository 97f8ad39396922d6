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

// layer is a protocol that lies between the link and a socket, as TLS and telnet do.
// It shakes hands off the owner, and returns the session that then runs on it.
type layer func(h *handshake) (session, error)

// session is a layer on one connection. It never blocks, and works on the
// connection's buffers.
type session interface {
	// decode uses up input from the socket. It appends the link's bytes to plain, and
	// any answers of its own to out.
	decode(in []byte) error

	// partial reports whether bytes for the link may have begun to arrive.
	partial() bool

	// encode appends the link's bytes to out.
	encode(plain []byte) error

	// cut is told that a write of plain ended when the socket had taken only so many
	// of the bytes that encode made. It returns how much of plain counts as written,
	// and how many encoded bytes stand for that; those must all be sent, and the others
	// are dropped. After an error nothing more may be sent.
	cut(plain []byte, taken int) (written, encoded int, err error)

	// goodbye appends to out what ends the session in good order.
	goodbye()
}

// buffers are a session's output in both directions.
type buffers struct {
	plain []byte // for the link
	out   []byte // for the socket
}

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
	p.opening = true
	run := func(ctx context.Context) (session, error) { return h.run(ctx, p.layer) }
	openOffOwner(p.port, time.Until(h.deadline), run, func(s session, err error) {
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
	p.more, p.readErr = n == len(p.in), err
	if err == nil {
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
