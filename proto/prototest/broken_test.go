package prototest_test

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/prototest"
)

// toy is a sound protocol of lines, whose parts a test replaces with broken ones.
type toy struct {
	traits proto.Traits
	encode func(c *toy, dst []byte, r *proto.Request) []byte
	decode func(c *toy, in []byte, w proto.Wire, m *proto.Message) int
	verify func(m *proto.Message) error

	kept []byte // for the broken ones that keep state
	last proto.Request
}

func (p toy) Traits(proto.Medium) (proto.Traits, error) { return p.traits, nil }
func (toy) Check(core.Command) (bool, error)            { return true, nil }
func (p toy) NewCodec() proto.Codec                     { return toyCodec{&p} }

type toyCodec struct{ *toy }

func (c toyCodec) Encode(dst []byte, r *proto.Request) ([]byte, int) {
	c.last = *r
	return c.encode(c.toy, dst, r), 0
}

func (c toyCodec) Decode(in []byte, w proto.Wire, m *proto.Message) int {
	return c.decode(c.toy, in, w, m)
}

func (c toyCodec) Verify(_ *proto.Request, m *proto.Message) error { return c.verify(m) }

func encodeLine(c *toy, dst []byte, r *proto.Request) []byte {
	if c.traits.Match == proto.ByID {
		dst = binary.BigEndian.AppendUint16(dst, r.ID)
	}
	return append(append(dst, r.Payload...), '\r', '\n')
}

func decodeLine(c *toy, in []byte, _ proto.Wire, m *proto.Message) int {
	line, _, ended := bytes.Cut(in, []byte("\r\n"))
	if !ended {
		return 0
	}
	m.Kind, m.Payload = proto.Reply, line
	if c.traits.Match == proto.ByID {
		m.ID, m.Payload = binary.BigEndian.Uint16(line), line[2:]
	}
	return len(line) + 2
}

func toySuite(match proto.Match, change func(*toy)) prototest.Suite {
	p := toy{
		traits: proto.Traits{Match: match, MaxPayload: 8, MaxRequest: 12, MaxMessage: 16},
		encode: encodeLine, decode: decodeLine, verify: func(*proto.Message) error { return nil },
	}
	change(&p)
	s := suite(p, text("V?", "12.5\r\n", "12.5"), text("I?", "3\r\n", "3"))
	for i := range s.Exchanges {
		e := &s.Exchanges[i]
		e.ID, e.Ticket = 0x4142, core.Ticket{ID: uint64(i + 1)}
		if match == proto.ByID {
			e.Reply = append([]byte("AB"), e.Reply...)
		}
	}
	return s
}

func encoding(f func(dst []byte, r *proto.Request) []byte) func(*toy) {
	return func(p *toy) { p.encode = func(_ *toy, dst []byte, r *proto.Request) []byte { return f(dst, r) } }
}

// decoding runs f after the sound decoder, whose result is n.
func decoding(f func(c *toy, in []byte, w proto.Wire, m *proto.Message, n int) int) func(*toy) {
	return func(p *toy) {
		p.decode = func(c *toy, in []byte, w proto.Wire, m *proto.Message) int {
			return f(c, in, w, m, decodeLine(c, in, w, m))
		}
	}
}

func reporting(f func(c *toy, m *proto.Message)) func(*toy) {
	return decoding(func(c *toy, _ []byte, _ proto.Wire, m *proto.Message, n int) int { f(c, m); return n })
}

func TestTheSoundCodecPasses(t *testing.T) {
	for _, match := range []proto.Match{proto.ByOrder, proto.ByID} {
		require.NoError(t, toySuite(match, func(*toy) {}).Check())
	}
}

func TestBrokenCodecsAreCaught(t *testing.T) {
	for name, c := range map[string]struct {
		match  proto.Match
		change func(*toy)
		want   string
	}{
		"takes a read for a reply": {change: decoding(func(_ *toy, in []byte, _ proto.Wire, m *proto.Message, _ int) int {
			m.Kind, m.Payload = proto.Reply, bytes.TrimSpace(in)
			return len(in)
		}), want: `exchange 1 ("V?"): cut after byte 1 ("1" | "2.5\r\n"): one reply was reported as 2; decoded: [Reply "1" from "1", Reply "2.5" from "2.5\r\n"]`},
		"counts on the LF": {change: decoding(func(_ *toy, in []byte, _ proto.Wire, _ *proto.Message, n int) int {
			if i := bytes.IndexByte(in, '\r'); i >= 0 {
				return i + 2
			}
			return n
		}), want: `cut after byte 5 ("12.5\r" | "\n"): given "12.5\r": 6 of 5 bytes were used`},
		"slices past the input": {change: decoding(func(_ *toy, in []byte, _ proto.Wire, _ *proto.Message, n int) int {
			_ = in[:2]
			return n
		}), want: `given "1": panic in Decode`},
		"changes what it has not used": {change: decoding(func(_ *toy, in []byte, _ proto.Wire, _ *proto.Message, n int) int {
			if n == 0 {
				in[0] = 0
			}
			return n
		}), want: "were changed by Decode"},
		"gives up on the third read": {change: decoding(func(c *toy, in []byte, _ proto.Wire, _ *proto.Message, n int) int {
			if c.kept = append(c.kept, 0); n > 0 {
				c.kept = nil
			} else if len(c.kept) > 2 {
				return len(in)
			}
			return n
		}), want: "a byte at a time: no reply was reported"},
		"keeps a piece for the next reply": {change: decoding(func(c *toy, in []byte, _ proto.Wire, m *proto.Message, n int) int {
			if n == 0 {
				c.kept = bytes.Clone(in)
			} else if c.last.Ticket.ID == 2 {
				m.Payload = append(c.kept, m.Payload...)
			}
			return n
		}), want: `the next exchange failed: the payload is "13", want "3"`},
		"gathers across a request": {change: decoding(func(c *toy, in []byte, w proto.Wire, m *proto.Message, _ int) int {
			*m, c.kept = proto.Message{Kind: proto.Part, Gathered: true}, append(c.kept, in[0])
			if decodeLine(c, c.kept, w, m) > 0 {
				c.kept = nil
			}
			return 1
		}), want: `request written after byte 1 of the reply ("1" | "2.5\r\n"): a reply that began before the request was taken`},
		"takes the tail of an old reply": {change: decoding(func(_ *toy, in []byte, w proto.Wire, m *proto.Message, n int) int {
			if w.Owed(0) == nil {
				*m = proto.Message{}
				return len(in)
			}
			return n
		}), want: `was taken; decoded: [Reply "2.5"`},
		"reports the LF as a reply while one is owed": {change: decoding(func(_ *toy, in []byte, w proto.Wire, m *proto.Message, _ int) int {
			i := bytes.IndexAny(in, "\r\n")
			if *m = (proto.Message{}); i >= 0 && w.Owed(0) != nil {
				m.Kind, m.Payload = proto.Reply, in[:i]
			}
			return i + 1
		}), want: "in doubt, whole: one reply was reported as 2"},
		"names another unit": {change: reporting(func(_ *toy, m *proto.Message) { m.Unit = 3 }), want: "it names unit 3, want 0"},
		"hides its NoUnit":   {change: reporting(func(_ *toy, m *proto.Message) { m.NoUnit = true }), want: "needs Traits.UnitlessReplies"},
		"invents a kind":     {change: reporting(func(_ *toy, m *proto.Message) { m.Kind = 99 }), want: "kind 99"},
		"is fatal":           {change: reporting(func(_ *toy, m *proto.Message) { m.Kind = proto.Fatal }), want: "dropped: Fatal"},
		"calls it late":      {change: reporting(func(_ *toy, m *proto.Message) { m.Kind = proto.Late }), want: "not taken: it is Late"},
		"refuses a good reply": {
			change: func(p *toy) { p.verify = func(*proto.Message) error { return core.ErrBadReply } },
			want:   "not taken: " + core.ErrBadReply.Error(),
		},
		"panics in Verify":       {change: func(p *toy) { p.verify = nil }, want: "panic in Verify"},
		"understates MaxMessage": {change: func(p *toy) { p.traits.MaxMessage = 4 }, want: "returned 0 on 5 bytes, and MaxMessage is 4"},
		"understates MaxRequest": {change: func(p *toy) { p.traits.MaxRequest = 3 }, want: "4 bytes were appended by Encode, and MaxRequest is 3"},
		"encodes nothing":        {change: encoding(func(dst []byte, _ *proto.Request) []byte { return dst }), want: "nothing was appended"},
		"does not append":        {change: encoding(func(_ []byte, r *proto.Request) []byte { return r.Payload }), want: "lost or changed by Encode"},
		"sends half an id": {
			match: proto.ByID, change: encoding(func(dst []byte, r *proto.Request) []byte { return append(dst, byte(r.ID)) }),
			want: "both with id 0x4142 and with id 0xc142",
		},
		"sends part of a ticket": {
			match: proto.ByTicket, change: encoding(func(dst []byte, r *proto.Request) []byte { return binary.BigEndian.AppendUint64(dst, r.Ticket.ID) }),
			want: "and with ticket {Instance:0 Generation:1 ID:1}",
		},
		"reports no id": {match: proto.ByID, change: reporting(func(_ *toy, m *proto.Message) { m.ID = 0 }), want: "it has id 0x0000, want id 0x4142"},
		"reports the latest id": {
			match: proto.ByID, change: reporting(func(c *toy, m *proto.Message) { m.ID = c.last.ID }),
			want: "with other requests encoded meanwhile, whole: the reply was not taken: it has id 0x4143",
		},
	} {
		t.Run(name, func(t *testing.T) { require.ErrorContains(t, toySuite(c.match, c.change).Check(), c.want) })
	}
}

func TestWrongExchangesAreExplained(t *testing.T) {
	for want, change := range map[string]func(*prototest.Exchange){
		"and not zero":                     func(e *prototest.Exchange) { e.ID = 0 },
		`encoded as "ABV?\r\n", want "V?"`: func(e *prototest.Exchange) { e.Request = []byte("V?") },
		"MaxPayload is 8":                  func(e *prototest.Exchange) { e.Command.Payload = make([]byte, 9) },
		"needs Traits.Units":               func(e *prototest.Exchange) { e.Command.Unit = 1 },
		"the command has no reply":         func(e *prototest.Exchange) { e.Command.NoReply = true },
		"no Prompt":                        func(e *prototest.Exchange) { e.Command.Body = []byte("x") },
		`still waiting on "AB1"`:           func(e *prototest.Exchange) { e.Reply = e.Reply[:3] },
	} {
		s := toySuite(proto.ByID, func(*toy) {})
		change(&s.Exchanges[0])
		require.ErrorContains(t, s.Check(), want)
	}
	require.ErrorContains(t, suite(toy{}).Check(), "at least one exchange")
}

func TestCheckInput(t *testing.T) {
	s := toySuite(proto.ByID, func(*toy) {})
	require.NoError(t, s.CheckInput(make([]byte, 100)), "dropping the link is a fair answer")
	require.ErrorContains(t, s.CheckInput([]byte("A\r\n")), `given "A\r\n": panic in Decode`, "a line too short for its id")
}
