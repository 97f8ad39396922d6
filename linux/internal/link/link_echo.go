package link

import (
	"bytes"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// enoughHints is how many inconclusive probes for an echo are sent before a write goes anyway.
// The unit may be silent to reads, or the first may have been lost.
const enoughHints = 2

// idleNoise is how many stray bytes an undriven serial line often yields.
const idleNoise = 2

// echo is what is known of an adapter that sends back all that is written to it.
type echo struct {
	watched []byte // the request on the wire, while it may yet come back unexpectedly

	// While it is untested.
	probe []byte // the latest request that would show an echo, which may come however late
	hints int32  // how many such requests in a row were inconclusive

	state echoState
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

// forget makes the echo untested again, since the adapter may have been changed.
func (e *echo) forget() {
	if e.state == echoAbsent || e.state == echoFound {
		e.state, e.probe, e.hints = echoUntested, e.probe[:0], 0
	}
}

// needsProbe reports whether a read must go before a request whose reply repeats its bytes.
func (e *echo) needsProbe() bool { return e.state == echoUntested && e.hints < enoughHints }

// judge records an exchange in which no echo was seen. clean says that nothing came
// except a reply. Damaged bytes prove nothing, since they may have been the echo.
func (e *echo) judge(showsEcho, replied, clean bool) {
	switch {
	case replied && (showsEcho && clean || !showsEcho && e.hints >= enoughHints):
		e.state = echoAbsent
	case !showsEcho:
		e.hints = 0 // the line may have been down, so the earlier probes showed nothing
	case replied || clean:
		e.hints++
	}
}

// heardNothing reports whether this exchange has brought at most an idle line's noise,
// not counting a reply that is being handled.
func (l *Link) heardNothing(replied bool) bool {
	unexplained := len(l.evidence().first)
	if !replied {
		unexplained += l.input.len()
	}
	return unexplained <= idleNoise
}

// expectEcho follows the encoding of a request, which is in the output buffer.
func (l *Link) expectEcho() {
	switch l.echo.state {
	case echoUntested, echoAbsent:
		l.echo.watched = l.output.buf
		if l.window.newest().showsEcho {
			l.echo.probe = append(l.echo.probe[:0], l.output.buf...)
		}
	case echoFound, echoDeclared:
		// A write's echo can have the same bytes as its reply, so nothing counts as
		// the reply until the echo has come.
		l.input.expectEcho(l.output.buf)
		l.accounts.of(l.written).from = nowhere
	}
}

// pastEcho reports whether the codec may see the input, having removed an echo from it.
func (l *Link) pastEcho() bool {
	if l.echo.state == echoUntested && !l.pastLateProbe() {
		return false
	}
	if l.echo.watched != nil {
		return l.pastUnexpectedEcho()
	}
	if l.input.echo == nil {
		return true
	}
	after, found := l.input.removeEcho()
	if found {
		l.accounts.of(l.written).from = after
		l.evidence().saw(sawOnlyEcho)
	}
	return found
}

// pastLateProbe is pastEcho for the echo of a probe, which may come after its exchange is over.
func (l *Link) pastLateProbe() bool {
	in, probe := l.input.pending(), l.echo.probe
	if len(probe) == 0 || !bytes.HasPrefix(in, probe) {
		return !bytes.HasPrefix(probe, in) || l.input.silent
	}
	l.echo.state = echoFound
	l.input.consume(len(probe))
	l.evidence().saw(sawOnlyEcho)
	if request := l.echo.watched; request != nil && !bytes.Equal(request, probe) {
		l.expectEcho()
		l.input.echoSearched = 0 // it may have come already
	}
	l.echo.watched = nil
	return true
}

// pastUnexpectedEcho is pastEcho where no echo is known. A request that comes back, and
// cannot be its own reply, shows that there is one.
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
		l.echo.state, l.healthy = echoFound, false
		l.input.consume(len(request))
		l.evidence().saw(sawOnlyEcho)
	}
	return true
}

// mirrors reports whether a request would pass for its own reply.
func (l *Link) mirrors(payload []byte, unit uint8) bool {
	l.mirror.payload = append(l.mirror.payload[:0], payload...)
	l.mirror.request = proto.Request{Payload: payload, Unit: unit}
	l.mirror.reply = proto.Message{Kind: proto.Reply, Payload: l.mirror.payload, Unit: unit}
	err := l.decoder.codec.Verify(&l.mirror.request, &l.mirror.reply)
	l.mirror.request.Payload = nil // as forgetPayload says
	return err == nil
}

// settleEcho records what the exchange f showed of an echo, and stops looking for it.
func (l *Link) settleEcho(f *flight, replied bool, now core.Time) {
	if l.echo.state == echoUntested && !f.noReply {
		l.echo.judge(f.showsEcho, replied, l.heardNothing(replied))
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
