package server

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
)

// burstTime tells the requests that a client on a socket sends together, which are all
// answered, from one that it sends because it has given up on the last.
const burstTime = 50 * time.Millisecond

// bus serves RTU or ASCII, on a stream that may also carry other units' frames. A
// goroutine of its own reads, so that input is seen, and timed, while the handler works.
type bus struct {
	*conn
	framing      framing
	gap, silence time.Duration
	inbox        *inbox

	in           []byte    // what has not been framed yet
	lastInput    time.Time // when the last of it came
	quiet        bool      // the silence that ends a frame has passed since
	eof          bool      // no more will come
	givesUp      bool      // a client on a socket has shown that it is a master with a timeout
	sentEarly    int       // bytes of the next reply that have already left, as a probe
	echo         echoWatch
	idleTimer    *time.Timer
	silenceTimer *time.Timer
	pdu          [mbwire.MaxPDU]byte
	frame        [mbwire.MaxASCII]byte
}

func serveBus(ctx context.Context, c *conn, p proto.Protocol, f framing) error {
	traits, err := p.Traits(c.medium)
	if err != nil {
		return err
	}
	b := &bus{
		conn: c, framing: f, gap: traits.Gap, silence: f.silence(traits), echo: newEchoWatch(c),
		inbox: newInbox(), idleTimer: stoppedTimer(), silenceTimer: stoppedTimer(),
	}
	c.helpers.Go(func() { b.read(ctx) })
	b.restartIdleTimer()
	for {
		if err := b.await(ctx); err != nil {
			return err
		}
		b.consume(ctx)
		if b.eof && b.quiet {
			return io.EOF
		}
		if b.quiet && b.onSerialLine() {
			b.echo.sawNoise(len(b.in))
			b.in = b.in[:0] // no frame goes on after such a pause
		}
	}
}

func stoppedTimer() *time.Timer {
	t := time.NewTimer(time.Hour)
	t.Stop()
	return t
}

// read puts the stream's input in the inbox until that ends.
func (b *bus) read(ctx context.Context) {
	var buffer [mbwire.MaxASCII]byte
	for ctx.Err() == nil {
		n, err := b.stream.Read(buffer[:])
		if err != nil && !errors.Is(err, io.EOF) { // after EOF it may still want its reply
			b.end(err)
			return
		}
		b.inbox.put(ctx, buffer[:n], err != nil)
		if err != nil {
			return
		}
	}
}

// await waits for input, or for a pause after input that is not framed yet.
func (b *bus) await(ctx context.Context) error {
	if b.eof {
		b.quiet = true
		return nil
	}
	b.silenceTimer.Stop()
	if len(b.in) > 0 && !b.quiet {
		b.silenceTimer.Reset(time.Until(b.frameEnd()))
	}
	select {
	case <-b.inbox.ready:
		b.take()
	case <-b.silenceTimer.C:
		b.quiet = !b.poll()
	case <-b.idleTimer.C:
		return idle
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// frameEnd is when the input counts as paused, unless more comes. The pieces of an echo
// may lie further apart than those of a request.
func (b *bus) frameEnd() time.Time {
	end := b.lastInput.Add(b.silence)
	if b.echo.isPartial(b.in) && b.echo.due.After(end) {
		return b.echo.due
	}
	return end
}

// poll takes input that is waiting, and reports whether there was any.
func (b *bus) poll() bool {
	select {
	case <-b.inbox.ready:
		b.take()
		return true
	default:
		return false
	}
}

func (b *bus) take() {
	b.in, b.lastInput, b.eof = b.inbox.take(b.in)
	b.quiet = false
}

// consume acts on the whole frames in the input.
func (b *bus) consume(ctx context.Context) {
	for len(b.in) > 0 && ctx.Err() == nil {
		if b.hasCopy() {
			b.takeCopy(ctx)
			continue
		}
		n, unit, pdu := b.next()
		if n == 0 {
			return
		}
		pdu = append(b.pdu[:0], pdu...)
		b.discard(n)
		if len(pdu) > 0 && b.wants(unit, pdu) {
			b.respond(ctx, Request{Unit: unit, PDU: pdu, Broadcast: unit == broadcast, Arrived: b.lastInput})
		}
		b.sentEarly = 0 // whether or not the rest of that reply followed
	}
}

// discard removes the first n bytes of the input.
func (b *bus) discard(n int) { b.in = b.in[:copy(b.in, b.in[n:])] }

// wants reports whether a good frame is a request that the server is to act on.
func (b *bus) wants(unit uint8, pdu []byte) bool {
	b.restartIdleTimer()
	switch {
	case mbwire.IsException(pdu):
		return false
	case unit == broadcast:
		return !mbwire.ReturnsData(pdu[0])
	}
	return b.server.owns[unit] && !b.masterMovedOn()
}

// masterMovedOn reports whether more than stray bytes have followed a master's request.
// Its reply would then collide with them, or pass for another request's.
func (b *bus) masterMovedOn() bool {
	return (b.onSerialLine() || b.givesUp) && len(b.in) >= mbwire.MinRTU
}

func (b *bus) respond(ctx context.Context, r Request) {
	counts := &b.server.counts
	counts.requests.Add(1)
	counts.unanswered.Add(1)
	began := time.Now()
	pdu := b.answer(ctx, r)
	counts.unanswered.Add(-1)
	if !r.Broadcast && b.awaitTurn(ctx, began) {
		frame := b.framing.append(b.frame[:0], r.Unit, pdu)
		b.writeReply(frame, bytes.Equal(pdu, r.PDU))
	}
	b.restartIdleTimer()
}

// awaitTurn waits until a serial line has been silent for the gap between frames, and
// reports whether the reply to the request that was begun at the given time is still wanted.
func (b *bus) awaitTurn(ctx context.Context, began time.Time) bool {
	if !b.onSerialLine() && len(b.in) < mbwire.MinRTU && b.poll() && !b.eof && b.lastInput.Sub(began) >= burstTime {
		b.givesUp = true
	}
	for b.onSerialLine() && !b.masterMovedOn() {
		time.Sleep(time.Until(b.lastInput.Add(b.gap)))
		if !b.poll() {
			break
		}
	}
	return ctx.Err() == nil && !b.masterMovedOn()
}

func (b *bus) restartIdleTimer() {
	if b.idleTimeout > 0 {
		b.idleTimer.Reset(b.idleTimeout)
	}
}
