//go:build linux

package loopback

import (
	"math/rand/v2"

	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/frame"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/mbus"
	"github.com/devsdk/devsdk/proto/modbus"
)

// dialect is the device's side of a protocol.
type dialect struct {
	open        func(*conn) session
	prepare     func(d *Device, units []uint8) error // may be nil
	unsolicited func(payload []byte) ([]byte, error)
	hasID       bool // a reply names its request
	inOrder     bool // a reply names nothing, not even a unit, so none may overtake
	unframed    bool // only silence ends a reply, so a copy would be read as more of it
}

// session speaks a dialect on one connection. All but next are about the
// request that next found last.
type session interface {
	// next looks at what begins at in[0]. It returns the bytes used, or 0 to see
	// the same again with more, and whether they were a request, now in r.
	next(in []byte, r *Request) (n int, found bool)
	// answer acts on r in the built-in way, and appends the reply if there is one.
	answer(dst []byte, r *Request) []byte
	// wrap appends a handler's reply, unless the request forbids one.
	wrap(dst, payload []byte) []byte
	// answered notes that the reply precedes whatever is sent from now on.
	answered()

	// stale appends a falsified reply that a client can tell is not for it.
	stale(dst, reply []byte, dice *rand.Rand) []byte
	// corrupt damages a reply in a way that a client can see.
	corrupt(reply []byte, dice *rand.Rand)
}

// plainSession is the optional methods of a session, doing nothing.
type plainSession struct{}

func (plainSession) answered()                                {}
func (plainSession) stale(dst, _ []byte, _ *rand.Rand) []byte { return dst }
func (plainSession) corrupt([]byte, *rand.Rand)               {}

func dialectOf(p proto.Protocol, newResponder func() Responder) (dialect, error) {
	if newResponder != nil {
		return responderDialect(p, newResponder)
	}
	switch p := proto.Underlying(p).(type) {
	case nil, frame.Protocol:
		return dialect{open: openFrame, unsolicited: unsolicitedFrame, hasID: true}, nil
	case modbus.TCP:
		return dialect{open: openMBAP, unsolicited: unsolicitedModbus, hasID: true}, nil
	case modbus.RTU:
		return rtuDialect(p)
	case modbus.ASCII:
		return dialect{open: openASCII, unsolicited: unsolicitedModbus}, nil
	case mbus.Protocol:
		return mbusDialect, nil
	case line.Plain:
		return lineDialect(p.Terminator, p.ReplyTerminator, p.Prompt, openLines)
	case line.SCPI:
		return lineDialect(p.Terminator, p.ReplyTerminator, p.Prompt, openSCPI)
	case line.AT:
		return atDialect(p)
	}
	return dialect{}, invalid("the loopback device speaks the protocols of packages frame, modbus, mbus and line, not %T; for that, set NewResponder", p)
}

func invert(b []byte) {
	for i := range b {
		b[i] = ^b[i]
	}
}

func flipBit(b []byte, dice *rand.Rand) { b[dice.IntN(len(b))] ^= 1 << dice.IntN(8) }
