package line

import (
	"bytes"

	"github.com/devsdk/devsdk/proto"
)

// unterminatedCodec is for a device whose replies only silence ends. No byte of
// them is trimmed, since such replies are often binary.
type unterminatedCodec struct {
	Plain
	terminator string
	telnet     bool // negotiation may still come
	reader     reader
	reply      gather
	echoed     bool
}

func newUnterminatedCodec(p Plain, m proto.Medium) *unterminatedCodec {
	f := p.framing()
	return &unterminatedCodec{
		Plain: p, terminator: f.terminator, telnet: newControl(m).telnet,
		reader: reader{limit: f.maxLine(), parity: m.Parity}, reply: newGather(f.maxReply),
	}
}

func (c *unterminatedCodec) Encode(dst []byte, r *proto.Request) ([]byte, int) {
	c.reader.newRequest()
	c.reply.restart()
	c.echoed = false
	return append(append(dst, r.Payload...), c.terminator...), 0
}

func (c *unterminatedCodec) Decode(in []byte, w proto.Wire, m *proto.Message) int {
	if c.telnet && c.reader.between() && in[0] == telnetIAC && w.Owed(0) == nil {
		if n, v := telnetCommand(in); v == matched || v == undecided && !w.Silent() {
			return n
		}
	}
	if !w.Silent() {
		c.reader.scanned = len(in)
		return c.reader.unfinished(in, w, m)
	}
	c.sort(c.reader.peek(in, len(in), 0, w), m)
	c.reader.next()
	return len(in)
}

// Verify accepts every reply: it has no shape to check.
func (*unterminatedCodec) Verify(*proto.Request, *proto.Message) error { return nil }

// sort decides what came before a silence.
func (c *unterminatedCodec) sort(l received, m *proto.Message) {
	if c.Echo && !c.echoed && l.owed != nil {
		l.text, c.echoed = bytes.CutPrefix(l.text, l.owed.Payload)
		if c.echoed && hasPrefix(l.text, c.terminator) {
			l.text = l.text[len(c.terminator):]
		}
	}
	unclaimed := l.owed == nil || c.Echo && !c.echoed
	switch {
	case len(l.text) == 0:
		m.Kind = proto.Part
	case c.reader.damaged(l.text):
		c.reply.fail(l, errParity, m)
	case hasAnyPrefix(l.text, c.Unsolicited), unclaimed && c.Unprompted:
		l.pass(proto.Unsolicited, m)
	case unclaimed && c.Echo:
		m.Kind = proto.Noise // a reply or an echo
	default:
		c.reply.finish(l, m)
	}
}
