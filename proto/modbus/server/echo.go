package server

import (
	"bytes"
	"context"
	"time"

	"github.com/devsdk/devsdk/internal/mbwire"
)

// Some RS-485 adapters read back all that they send. Such an echo comes before the
// master's next frame, so the server compares the input that follows each reply with
// that reply. A copy is passed over, and shows that the line echoes. Another frame in
// its place shows that the line does not.
//
// The hard case is a reply that equals its request, as that to a single write does. Its
// copy is either the echo or the master's repeat, and only knowledge of the line can
// tell which. If there is none yet, [bus.probe] gets it.

const (
	// An echo may be held up by a USB adapter for echoDelay, and by a UART's queue for
	// the time of echoDelayChars characters.
	echoDelay      = 200 * time.Millisecond
	echoDelayChars = 16

	// probePause is the silence that must precede a probe. A master that is not waiting
	// for a reply often goes on within it, and a probe would collide with its request.
	probePause = 100 * time.Millisecond

	// probeSize is what all replies to a request have in common: the unit's number in
	// RTU, and the colon in ASCII.
	probeSize = 1

	// maxDamage is how many bytes of an echo may be wrong for it still to be recognised.
	maxDamage = 2
)

// lineKind is what is known about a line's echo.
type lineKind uint8

const (
	lineUnknown lineKind = iota
	lineEchoes
	linePlain // it does not echo
)

// echoWatch compares a stream's input with the last reply.
type echoWatch struct {
	line  lineKind
	fixed bool // line was declared or assumed, and no input changes it

	awaited    bool      // the echo of the last write may still come
	reply      []byte    // what that echo would be; empty after a probe
	repeatable bool      // the reply equals its request, which the master may send again
	due        time.Time // when the echo would have come at the latest
	noise      int       // bytes since the write that were part of no request
}

func newEchoWatch(c *conn) echoWatch {
	switch {
	case c.server.Echo:
		return echoWatch{line: lineEchoes, fixed: true}
	case c.client != nil && !c.onSerialLine():
		// A client on a socket may send requests without waiting for replies, so the
		// order of its input shows nothing.
		return echoWatch{line: linePlain, fixed: true}
	}
	return echoWatch{}
}

// expect starts to watch for the echo of a reply that has just been written.
func (e *echoWatch) expect(reply []byte, repeatable bool, due time.Time) {
	e.awaited = !e.fixed || e.line == lineEchoes
	e.reply = reply
	e.repeatable = repeatable
	e.due = due
	e.noise = 0
}

// isPartial reports whether in is the start of a copy of the reply.
func (e *echoWatch) isPartial(in []byte) bool {
	return e.awaited && len(in) < len(e.reply) && bytes.HasPrefix(e.reply, in)
}

// isDamaged reports whether in, as far as it goes, is the reply but for a few bytes.
func (e *echoWatch) isDamaged(in []byte) bool {
	if !e.awaited || len(e.reply) == 0 {
		return false
	}
	wrong := 0
	for i := range min(len(in), len(e.reply)) {
		if in[i] != e.reply[i] {
			wrong++
		}
	}
	return wrong <= maxDamage
}

// sawNoise counts bytes that were discarded. A few are a glitch, which the echo may still
// follow. Half a reply's worth is the echo itself, damaged.
func (e *echoWatch) sawNoise(n int) {
	e.noise += n
	if 2*e.noise >= len(e.reply) {
		e.awaited = false
	}
}

// sawRequest notes that the master's next frame has come, so the echo no longer will.
func (e *echoWatch) sawRequest() {
	missing := e.awaited && e.noise == 0
	e.awaited = false
	switch {
	case !missing || e.fixed:
	case e.line == lineEchoes:
		e.line = lineUnknown // one echo may have been lost in a collision
	default:
		e.line = linePlain
	}
}

// writeReply sends what a probe has not already sent of a reply, and watches for its echo.
// Repeatable says that the reply equals its request.
func (b *bus) writeReply(frame []byte, repeatable bool) {
	if b.sentEarly > 0 && bytes.Equal(b.in, frame[:b.sentEarly]) {
		// The probe has come back after all. It stays in the input, as the start of the echo.
		b.foundEcho()
	}
	b.write(frame[b.sentEarly:])
	b.echo.expect(frame, repeatable, time.Now().Add(b.echoTime(len(frame))))
}

// next is [framing.next], but passes over an echo that is unfinished or damaged.
func (b *bus) next() (n int, unit uint8, pdu []byte) {
	if b.echo.isPartial(b.in) && !b.quiet {
		return 0, 0, nil
	}
	n, unit, pdu = b.framing.next(b.in, b.quiet)
	if len(pdu) > 0 {
		b.echo.sawRequest()
		return n, unit, pdu
	}
	if n == 0 {
		return 0, 0, nil
	}
	if b.echo.isDamaged(b.in) {
		// Skip it in one piece, or its data would be searched for requests. Its last bytes
		// stay: if the echo was cut short, they are the start of the next frame.
		size := len(b.echo.reply) - maxDamage
		if len(b.in) < size && !b.quiet {
			return 0, 0, nil
		}
		n = min(size, len(b.in))
	}
	b.echo.sawNoise(n)
	return n, 0, nil
}

// hasCopy reports whether the input begins with a copy of the last reply.
func (b *bus) hasCopy() bool {
	e := &b.echo
	if !e.awaited || len(e.reply) == 0 || !bytes.HasPrefix(b.in, e.reply) {
		return false
	}
	return e.line == lineEchoes || e.repeatable || !b.framing.mayOutgrow(b.in, len(e.reply), b.quiet)
}

// takeCopy deals with a copy of the last reply at the start of the input. It removes an
// echo, and leaves a request that the master has repeated.
func (b *bus) takeCopy(ctx context.Context) {
	e := &b.echo
	e.awaited = false
	switch {
	case e.line == lineEchoes || !e.repeatable:
		b.discard(len(e.reply))
		b.foundEcho()
	case e.line == linePlain:
		// The master has repeated its request.
	case b.lastInput.After(e.due):
		// It is too late for an echo. That is not taken as knowledge of the line, or one
		// stall of this process could start an endless series of writes.
	default:
		b.discard(len(e.reply))
		if b.probe(ctx) {
			b.in = append(b.in, e.reply...)
		}
	}
}

// probe reports whether the copy that has just come was a repeated request. It sends the
// first byte of the reply that such a request would get. On a line that echoes, the byte
// comes back. On any other a master is waiting, and the rest of its reply follows later.
func (b *bus) probe(ctx context.Context) (repeated bool) {
	if !b.awaitSilence(ctx, max(probePause, b.gap)) {
		return false // an echo, or a request that the master has given up
	}
	b.in = b.in[:0] // stray bytes
	probe := b.echo.reply[:probeSize]
	b.write(probe)

	silent := b.awaitSilence(ctx, b.echoTime(probeSize))
	switch {
	case !silent:
		// If the master's frame has nothing before it, that still shows a plain line.
		b.echo.expect(nil, false, time.Time{})
	case len(b.in) == 0:
		b.echo.line = linePlain
		b.sentEarly = probeSize
		return true
	case bytes.Equal(b.in, probe):
		b.discard(probeSize)
		b.foundEcho()
	}
	return false
}

// awaitSilence gathers input until none has come for the given time. It returns false as
// soon as there is more than stray bytes, or the stream has ended.
func (b *bus) awaitSilence(ctx context.Context, pause time.Duration) bool {
	for len(b.in) < mbwire.MinRTU && !b.eof {
		b.silenceTimer.Reset(pause)
		select {
		case <-b.inbox.ready:
			b.take()
		case <-b.silenceTimer.C:
			if !b.poll() {
				return true
			}
		case <-ctx.Done():
			return false
		}
	}
	return false
}

// echoTime is the longest that the echo of a write of n bytes may take.
func (b *bus) echoTime(n int) time.Duration {
	return time.Duration(n+echoDelayChars)*b.medium.CharTime + echoDelay
}

func (b *bus) foundEcho() {
	if b.echo.line != lineEchoes {
		b.server.Logger.Info("the line echoes what the server sends")
	}
	b.echo.line = lineEchoes
}
