//go:build linux

package loopback

import (
	"math/rand/v2"

	"github.com/devsdk/devsdk/proto"
)

// Responder is the device's side of a protocol, on one connection. One goroutine
// calls it, so only what connections share needs a lock.
type Responder interface {
	// Next looks at what begins at in[0], which exists. It returns the number of
	// bytes used, or 0 to see the same again with more. If they are a request for
	// this device it fills r, which arrives zeroed, and reports true. Noise, and
	// requests for other devices, are used and not reported.
	Next(in []byte, r *Request) (n int, found bool)

	// Answer appends the reply to r with its framing, or nothing if there is none.
	// r is the request that Next found last, so Next may keep its id for Answer.
	// A payload that is not nil is a [Handler]'s reply, to be sent without acting on r.
	Answer(dst []byte, r Request, payload []byte) []byte
}

// Corrupter is a [Responder] that can suffer [Faults.Corrupt].
type Corrupter interface {
	Responder

	// Corrupt damages a reply in a way that a client can detect.
	Corrupt(reply []byte, dice *rand.Rand)
}

// Forger is a [Responder] that can suffer [Faults.Stale].
type Forger interface {
	Responder

	// Forge appends a false reply, to be sent before the true one, which a client
	// can tell is not for it. It may append nothing.
	Forge(dst, reply []byte, dice *rand.Rand) []byte
}

func responderDialect(p proto.Protocol, newResponder func() Responder) (dialect, error) {
	if p == nil {
		return dialect{}, invalid("NewResponder needs a Protocol, whose traits decide which faults a client can detect")
	}
	t, err := p.Traits(proto.Medium{})
	if err != nil {
		return dialect{}, err
	}
	return dialect{
		open:        func(c *conn) session { return &responderSession{conn: c, newResponder: newResponder} },
		unsolicited: func(message []byte) ([]byte, error) { return message, nil },
		hasID:       t.Match != proto.ByOrder,
		inOrder:     t.Match == proto.ByOrder && (!t.Units || t.UnitlessReplies),
	}, nil
}

// responderSession speaks a protocol of the user's.
type responderSession struct {
	plainSession
	conn         *conn
	newResponder func() Responder
	responder    Responder
}

func (s *responderSession) next(in []byte, r *Request) (int, bool) {
	if s.responder == nil {
		// Not when the session opens: the device is locked then, and this is the user's code.
		s.responder = s.newResponder()
	}
	*r = Request{}
	n, found := s.responder.Next(in[:len(in):len(in)], r)
	if n < 0 || n > len(in) || n == 0 && found {
		s.conn.fail(invalid("%T.Next returned (%d, %t) for %d bytes", s.responder, n, found, len(in)))
		return 0, false
	}
	return n, found
}

func (s *responderSession) answer(dst []byte, r *Request) []byte {
	return s.responder.Answer(dst, *r, nil)
}

func (s *responderSession) wrap(dst, payload []byte) []byte {
	return s.responder.Answer(dst, s.conn.request, payload)
}

func (s *responderSession) stale(dst, reply []byte, dice *rand.Rand) []byte {
	if f, ok := s.responder.(Forger); ok {
		return f.Forge(dst, reply, dice)
	}
	return dst
}

func (s *responderSession) corrupt(reply []byte, dice *rand.Rand) {
	if c, ok := s.responder.(Corrupter); ok {
		c.Corrupt(reply, dice)
	}
}
