package link

import (
	"bytes"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// echo is what is known of an adapter that sends back all that is written to it.
type echo struct {
	state echoState

	watched []byte // the request on the wire, while it may yet come back unexpectedly
	scratch []byte
}

type echoState uint8

const (
	echoIgnored  echoState = iota // the protocol deals with echoes, or has none
	echoUntested                  // no request that would show it has been sent
	echoAbsent                    // the latest such request did not come back
	echoFound                     // it did
	echoDeclared                  // Quirks.Echo
)

func newEcho(r *Rules) echo {
	switch {
	case r.Quirks.Echo:
		return echo{state: echoDeclared}
	case r.findsEcho():
		return echo{state: echoUntested}
	}
	return echo{}
}

// forget is for when the adapter may have been changed.
func (e *echo) forget() {
	if e.state == echoAbsent || e.state == echoFound {
		e.state = echoUntested
	}
}

// expectEcho follows the encoding of a request, which is in the output buffer.
func (l *Link) expectEcho() {
	switch l.echo.state {
	case echoUntested, echoAbsent:
		l.echo.watched = l.output.buf
	case echoFound, echoDeclared:
		// A write's echo can be the very image of its reply, so nothing counts as
		// the reply until the echo has come.
		l.input.expectEcho(l.output.buf)
		l.accounts.of(l.written).from = nowhere
	}
}

// pastEcho reports whether the codec may see the input, having removed an echo from it.
func (l *Link) pastEcho() bool {
	if l.echo.watched != nil {
		return l.pastUnexpectedEcho()
	}
	if l.input.echo == nil {
		return true
	}
	after, found := l.input.removeEcho()
	if found {
		l.accounts.of(l.written).from = after
		l.evidence.saw(sawOnlyEcho)
	}
	return found
}

// pastUnexpectedEcho finds an echo by a request that comes back where it cannot be the reply.
func (l *Link) pastUnexpectedEcho() bool {
	a, in, request := l.accounts.of(l.written), l.input.pending(), l.echo.watched
	switch {
	case !a.accepts(l.input.position):
		return true
	case !bytes.HasPrefix(in, request):
		return !bytes.HasPrefix(request, in) || len(in) == 0 || l.input.silent
	}
	l.echo.watched = nil
	if r := a.Latest(); !l.mirrors(r.Payload, r.Unit) {
		l.echo.state = echoFound
		l.input.consume(len(request))
		l.evidence.saw(sawOnlyEcho)
	}
	return true
}

// mirrors reports whether a request would pass for its own reply.
func (l *Link) mirrors(payload []byte, unit uint8) bool {
	l.echo.scratch = append(l.echo.scratch[:0], payload...)
	l.request = proto.Request{Payload: payload, Unit: unit}
	l.decoder.message = proto.Message{Kind: proto.Reply, Payload: l.echo.scratch, Unit: unit}
	return l.decoder.codec.Verify(&l.request, &l.decoder.message) == nil
}

// settleEcho follows the exchange f, whose echo will not be looked for any longer.
func (l *Link) settleEcho(f *flight, now core.Time) {
	if l.echo.watched != nil && l.echo.state == echoUntested && f.showsEcho {
		l.echo.state = echoAbsent
	}
	if l.input.echo != nil && !f.noReply {
		l.echo.forget()
	}
	l.stopExpectingEcho(now)
}

// stopExpectingEcho gives up on an echo that has not come. Should it come later it would
// be read as a reply.
func (l *Link) stopExpectingEcho(now core.Time) {
	l.echo.watched = nil
	if l.input.echo != nil {
		l.input.echo = nil
		l.accounts.of(l.written).EchoMissing(now)
	}
}
