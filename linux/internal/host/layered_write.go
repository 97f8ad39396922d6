//go:build linux

package host

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
)

// sendAnswers sends what the layer has to say for itself. It starts no operation,
// behind which a write would have to wait. What the socket has no room for goes
// after the next read or before the next write, and an error will show there too.
func (p *layeredPort) sendAnswers(fd int) {
	if len(p.out) == 0 {
		return
	}
	if n, err := unix.SendmsgN(fd, p.out, nil, nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL); err == nil {
		p.sent.wire += int64(n)
		p.out = append(p.out[:0], p.out[n:]...)
	}
}

// Write encodes one chunk, and completes when the socket has taken all of that.
func (p *layeredPort) Write(buf []byte, deadline core.Time) {
	p.chunk, p.chunkAt, p.taken, p.writeBy = min(len(buf), maxChunk), len(p.out), 0, deadline
	if p.writeErr == nil {
		p.writeErr = p.session.encode(buf[:p.chunk])
	}
	if p.writeErr != nil {
		p.report(backend.Write, 0, p.writeErr)
		return
	}
	p.writing, p.chunkEnd = buf, len(p.out)
	p.port.Write(p.out, deadline)
}

func (p *layeredPort) wrote(n int, err error) {
	p.taken += n
	p.sent.wire += int64(n)
	if err == nil && p.taken < p.chunkEnd {
		if !p.closing && Now() < p.writeBy {
			p.port.Write(p.out[p.taken:p.chunkEnd], p.writeBy)
			return
		}
		err = backend.ErrInterrupted
	}
	written, end := p.chunk, p.chunkEnd
	if err != nil {
		written, end, err = p.cutShort(err)
	}
	if written > 0 {
		p.sent.add(written, end-p.taken)
		err = nil // one that lasts comes again
	}
	p.out, p.writing = append(append(p.out[:0], p.out[p.taken:end]...), p.out[p.chunkEnd:]...), nil
	if p.writeErr == nil {
		p.sendAnswers(p.fd)
	}
	p.report(backend.Write, written, err)
}

// cutShort decides on a write that ended inside its chunk. It returns how many of
// the link's bytes count as written, and where in out they end.
func (p *layeredPort) cutShort(cause error) (written, end int, err error) {
	written, encoded, err := p.session.cut(p.writing[:p.chunk], max(p.taken-p.chunkAt, 0))
	p.writeErr = err
	if err == nil || p.closing || !errors.Is(cause, backend.ErrInterrupted) {
		err = cause
	}
	return written, max(p.chunkAt+encoded, p.taken), err
}

// Unacknowledged counts the link's own bytes, and all of a running write.
func (p *layeredPort) Unacknowledged() int {
	if p.session == nil {
		return 0
	}
	return p.sent.unacknowledged(p.port.Unacknowledged()) + len(p.writing)
}
