package link

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

var (
	errHungUp       = errors.New("the device closed the connection")
	errHalfReceived = errors.New("the device stopped in the middle of a TLS record or a telnet escape")
)

// decoder is the connection's codec and where it stands.
type decoder struct {
	codec  proto.Codec
	pauser proto.Pauser // the same, if it is one
	raw    []byte       // the input that a message came from, while that is being handled

	gathered   int       // bytes that the codec has taken as parts since the request
	pieces     bool      // some of those were pieces of the reply
	gatheredAt core.Time // when it last took a piece of a reply

	stale     bool // the awaited request changed, so decode the buffered bytes again
	fromOwing bool // its latest call asked about a unit that owes a reply
}

// restart gives the decoder a fresh codec.
func (d *decoder) restart(codec proto.Codec) {
	if next, ok := codec.(proto.Successor); ok && d.codec != nil {
		next.Follow(d.codec)
	}
	d.codec, d.gathered = codec, 0
	d.pauser, _ = codec.(proto.Pauser)
}

// inReply reports whether the codec holds the start of an awaited reply.
func (d *decoder) inReply() bool { return d.gathered > 0 && d.pieces }

// pause returns how long the codec wants to listen after a command.
func (d *decoder) pause() time.Duration {
	if d.pauser == nil {
		return 0
	}
	return d.pauser.Pause()
}

// midReply reports whether part of a message has come.
func (l *Link) midReply() bool { return l.input.len() > 0 || l.decoder.gathered > 0 }

// Arrived returns the bytes of a read that Received has yet to be told of.
func (l *Link) Arrived(n int) []byte { return l.input.arrived(n) }

// Received takes the completion of a read.
func (l *Link) Received(n int, err error, now core.Time) {
	l.input.reading = false
	if l.conn.phase != phaseUp || err != nil || l.rules.Datagrams {
		l.receivedOther(n, err, now)
		return
	}
	left := l.port.Backlog()
	l.input.accept(n, left, now)
	if left.Partial {
		l.healthy = false
	}
	if n == 0 {
		return
	}
	l.pacer.Heard(now)
	l.backlog.heard(l.rules, now)
	if l.conn.firstLine == firstLineAwaited {
		l.conn.noteFirstInput(now)
	}
	if err := l.decode(now); err != nil {
		l.fail(err, now)
	}
}

// receivedOther is Received for all but the bytes of a stream that is up.
func (l *Link) receivedOther(n int, err error, now core.Time) {
	switch {
	case l.conn.phase != phaseUp:
		if n > 0 {
			l.accounts.inputLost(now)
		}
	case errors.Is(err, io.EOF):
		l.hungUp(now)
	case err != nil:
		l.lost(fmt.Errorf("read: %w", err), now)
	default:
		if err := l.receivedDatagram(n, now); err != nil {
			l.fail(err, now)
		}
	}
}

// hungUp handles the end of the input. That counts as a silence, which may end a message.
func (l *Link) hungUp(now core.Time) {
	if l.input.len() > 0 && l.input.silence > 0 {
		l.input.silent = true
		if err := l.decode(now); err != nil {
			l.fail(err, now)
			return
		}
	}
	l.lost(errHungUp, now)
}

// decode handles every whole message in the input. After an error the connection
// cannot go on.
func (l *Link) decode(now core.Time) error {
	m := &l.message
	for l.input.len() > 0 && (l.echo.state == echoIgnored && l.heartbeat == nil || l.pastFiller()) {
		var n int
		if l.healthy {
			n = l.takeRepliesShort(now)
		} else {
			n = l.decodeNext(l.input.pending())
		}
		if n == 0 || m.Kind == proto.Fatal && l.rules.Datagrams { // the next datagram is a boundary
			if l.heartbeat != nil {
				l.heartbeat.shown = l.input.position
			}
			break
		}
		if err := l.takeMessage(m, n, now); err != nil {
			return err
		}
	}
	l.decoder.stale = false
	if l.healthy && l.input.len() == 0 {
		l.pacer.InMessage(false, 0)
		return nil
	}
	// A lone byte on a bus is more often an idle line than the start of a frame.
	inMessage := l.input.len() > 0 && l.decoder.fromOwing || l.input.len() > 1 && l.rules.Traits.Units
	l.pacer.InMessage(inMessage && l.rules.ordered, l.input.lastAt)
	if limit := l.rules.Traits.MaxMessage; l.input.overflows(limit) && !l.rules.Datagrams {
		return l.fatalCause(fmt.Errorf("%w: no message ended within %d bytes", core.ErrBadReply, limit), now)
	}
	return l.checkIDs()
}

// decodeNext decodes the start of the pending input to l.message, and returns its size, or 0
// if it is not whole.
func (l *Link) decodeNext(pending []byte) int {
	l.message, l.decoder.fromOwing = proto.Message{}, false
	return l.decoder.codec.Decode(pending, (*wire)(l), &l.message)
}

// takeMessage consumes a message of n bytes at the start of the pending input.
func (l *Link) takeMessage(m *proto.Message, n int, now core.Time) error {
	l.healthy = false
	if l.heartbeat != nil && l.heartbeat.suspect {
		l.heartbeat.screen(m)
	}
	l.decoder.raw = l.input.pending()[:n]
	if l.conn.firstLine == firstLineCut {
		l.conn.screenFirstLine(m, l.decoder.raw)
	}
	err := l.handle(m, n, now)
	if l.heartbeat != nil && l.heartbeat.rule == byText && isLineBreak(l.decoder.raw[n-1]) && l.awaiting(0) != nil {
		l.heartbeat.lineAt = l.input.position + position(n)
	}
	l.decoder.raw = nil
	l.input.consume(n)
	return err
}

// pastFiller drops the echo and the heartbeats at the start of the input, and reports
// whether anything is left that the codec may see.
func (l *Link) pastFiller() bool { return l.pastEcho() && l.pastHeartbeats() && l.input.len() > 0 }

// pastHeartbeats is the part of pastFiller that drops heartbeats.
func (l *Link) pastHeartbeats() bool {
	for l.heartbeat != nil && l.input.len() > 0 {
		a := l.accountOf(0)
		drop, wait := l.heartbeat.find(l.input.pending(), surroundings{
			at: l.input.position, owed: a != nil && a.owes(), awaited: l.awaiting(0) != nil,
			inReply: l.decoder.inReply(), silent: l.input.silent,
		})
		l.input.consume(drop)
		if wait || drop == 0 {
			return !wait
		}
	}
	return true
}

// handle acts on a message of n bytes at the start of the pending input.
func (l *Link) handle(m *proto.Message, n int, now core.Time) error {
	switch m.Kind {
	case proto.Reply, proto.Absent, proto.Late:
		l.decoder.gathered = 0
		if l.rules.proved {
			l.replyByProof(m, now)
		} else {
			l.replyByName(m, now)
		}
		l.pacer.Pause(now, l.decoder.pause())
		if l.setup.ended() {
			return l.continueSetup(now)
		}
	case proto.Broken:
		l.decoder.gathered = 0
		l.brokenReply(m, now)
		return l.continueSetup(now)
	case proto.Noise:
		if l.heartbeat == nil || l.input.position+position(n) > l.heartbeat.until { // otherwise it is a heartbeat
			l.evidence().record(sawNoise, l.decoder.raw)
			l.noteNoise(m, n)
		}
	case proto.Part:
		l.decoder.pieces = l.decoder.inReply() || m.Gathered
		if l.awaiting(m.Unit) != nil {
			l.decoder.gathered = min(l.decoder.gathered+n, 2*(maxMessage+1))
		}
		l.evidence().record(sawText, l.decoder.raw)
		if m.Gathered {
			l.evidence().saw(sawPart)
			l.decoder.gatheredAt = now
		}
	case proto.Unsolicited:
		if l.window.len() > 0 || l.awaiting(m.Unit) != nil { // it may be the reply, under a wrong setting or after a prompt
			l.evidence().record(sawText, l.decoder.raw)
		}
		if !l.backlog.lasts(now) {
			l.notify(Notice{Kind: Unsolicited, Payload: m.Payload})
		}
	case proto.Prompt:
		if a := l.awaiting(m.Unit); a != nil {
			a.Prompted()
			l.body.prompt(a.unit)
		}
	default:
		l.accounts.inputLost(now)
		return l.fatalCause(cmp.Or(m.Err, core.ErrBadReply), now)
	}
	return nil
}

// discardUnfinishedReply starts the parser afresh if a unit in doubt has left a
// message unfinished for a whole reply timeout, as when a block ends short. The
// next reply would otherwise be read as its rest. Where several units share the
// link, their codec finds the next frame by itself.
func (l *Link) discardUnfinishedReply(now core.Time) {
	a := l.accountOf(0)
	if l.input.len() == 0 || l.rules.Traits.Units || a == nil || a.awaited() || !a.owes() || now < l.input.lastAt.Add(max(a.Timeout(), 2*l.input.silence)) {
		return
	}
	l.input.discard()
	l.accounts.inputLost(now)
	l.decoder.restart(l.rules.newCodec())
}

// discardUnfinishedGreeting drops the end of a greeting that the codec could not
// use, which would be read as the start of the first reply. A device that owes a reply
// and has never greeted may be sending that instead.
func (l *Link) discardUnfinishedGreeting(now core.Time) {
	if !l.pacer.GreetingOver(l.input.lastAt, now) {
		return
	}
	if a := l.accountOf(0); a == nil || !a.owes() || l.conn.greeting >= greetsAtOnce {
		l.input.discard()
		l.decoder.restart(l.rules.newCodec())
		l.conn.greeting = max(l.conn.greeting, greetsAtOnce)
	}
}

// accountOf returns the account to which a message from the given unit belongs,
// or nil if that unit was never addressed.
func (l *Link) accountOf(number uint8) *account {
	if u, ok := l.units.find(number); ok || l.accounts.shared && len(l.units.entries) > 0 {
		return l.accounts.of(u)
	}
	return nil
}

// awaiting is accountOf, if a message at the start of the pending input could
// answer that account's latest request.
func (l *Link) awaiting(number uint8) *account {
	if a := l.accountOf(number); a != nil && a.accepts(l.input.position) {
		return a
	}
	return nil
}

// wire is the link as a codec sees it.
type wire Link

func (w *wire) Owed(number uint8) *proto.Request {
	a := (*Link)(w).accountOf(number)
	if a == nil || !a.owes() {
		return nil
	}
	w.decoder.fromOwing = true
	if !a.accepts(w.input.position) {
		return nil
	}
	return a.Latest()
}

func (w *wire) Silent() bool { return w.input.silent && w.rules.Traits.Silence > 0 }
