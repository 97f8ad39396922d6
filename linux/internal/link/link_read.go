package link

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

var errHungUp = errors.New("the device closed the connection")

// decoder is the connection's codec and where it stands.
type decoder struct {
	codec   proto.Codec
	message proto.Message // scratch

	gathered int  // bytes that the codec has taken as parts of a reply
	stale    bool // it might now make something else of the pending input
}

// midReply reports whether part of a message has come.
func (l *Link) midReply() bool { return l.input.len() > 0 || l.decoder.gathered > 0 }

func (l *Link) read(now core.Time) {
	if !l.input.reading {
		l.port.Read(l.input.startRead(now))
	}
}

// Arrived returns the bytes of a read that Received has yet to be told of.
func (l *Link) Arrived(n int) []byte { return l.input.arrived(n) }

// Received takes the completion of a read.
func (l *Link) Received(n int, err error, now core.Time) {
	l.input.reading = false
	switch {
	case l.conn.phase != phaseUp:
		if n > 0 {
			l.awaited.inputLost()
		}
	case errors.Is(err, io.EOF):
		l.lost(errHungUp, now)
	case err != nil:
		l.lost(fmt.Errorf("read: %w", err), now)
	default:
		l.input.accept(n, now)
		l.pacer.heard(n, now)
		if err := l.decode(now); err != nil {
			l.fail(err)
		}
	}
}

// decode handles every whole message in the input. After an error the connection
// cannot go on.
func (l *Link) decode(now core.Time) error {
	m := &l.decoder.message
	for l.pastEcho() && l.input.len() > 0 {
		*m = proto.Message{}
		n := l.decoder.codec.Decode(l.input.pending(), (*wire)(l), m)
		if n == 0 {
			break
		}
		err := l.handle(m, n, now)
		l.input.consume(n)
		if err != nil {
			return err
		}
	}
	l.decoder.stale = false
	if limit := l.rules.Traits.MaxMessage; l.input.overflows(limit) {
		return fmt.Errorf("%w: no message ended within %d bytes", core.ErrBadReply, limit)
	}
	return nil
}

// pastEcho reports whether no echo is awaited, having removed one that has come.
func (l *Link) pastEcho() bool {
	if l.input.echo == nil {
		return true
	}
	after, found := l.input.removeEcho()
	if found {
		l.awaited.of(l.written).from = after
		l.evidence.saw(sawOnlyEcho)
	}
	return found
}

// handle acts on a message of n bytes at the start of the pending input.
func (l *Link) handle(m *proto.Message, n int, now core.Time) error {
	switch m.Kind {
	case proto.Reply, proto.Absent:
		l.decoder.gathered = 0
		l.reply(m, now)
		return cmp.Or(l.checkIDs(), l.continueSetup(now))
	case proto.Noise:
		l.evidence.saw(sawNoise)
	case proto.Part:
		if l.awaiting(m.Unit) != nil {
			l.decoder.gathered = min(l.decoder.gathered+n, maxMessage)
		}
	case proto.Unsolicited:
		l.notify(Notice{Kind: Unsolicited, Payload: m.Payload})
	case proto.Prompt:
		if a := l.awaiting(m.Unit); a != nil {
			l.body.prompt(a.unit)
		}
	default:
		l.awaited.inputLost()
		return cmp.Or(m.Err, core.ErrBadReply)
	}
	return nil
}

// accountOf returns the account to which a message from the given unit belongs,
// or nil if that unit was never addressed.
func (l *Link) accountOf(number uint8) *account {
	if u, ok := l.units.find(number); ok || l.awaited.shared && len(l.units.entries) > 0 {
		return l.awaited.of(u)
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
	if a := (*Link)(w).awaiting(number); a != nil {
		return &a.request.Request
	}
	return nil
}

func (w *wire) Silent() bool { return w.input.silent }
