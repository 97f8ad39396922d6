package line

import (
	"bytes"
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

var errUnknownEcho = fmt.Errorf("%w: the device is still working through commands from before the reconnect", core.ErrBadReply)

type plainCodec struct {
	Plain
	terminator []byte
	reader     reader
	reply      gather
	echoes     echoes
	answered   bool // a reply has come since the last echo
}

func newPlainCodec(p Plain, m proto.Medium) *plainCodec {
	f := p.framing()
	c := &plainCodec{
		Plain:      p,
		terminator: []byte(f.terminator),
		reader:     reader{limit: f.maxLine(), parity: m.Parity},
		reply:      newGather(f.maxReply),
	}
	if p.Echo {
		c.echoes = newEchoes()
	}
	return c
}

func (c *plainCodec) Encode(dst []byte, r *proto.Request) ([]byte, int) {
	c.answered = false
	c.reader.newRequest()
	c.reply.newRequest()
	if c.Echo {
		c.echoes.expect(r)
	}
	return append(append(dst, r.Payload...), c.terminator...), 0
}

func (c *plainCodec) Decode(in []byte, w proto.Wire, m *proto.Message) int {
	if c.atGap(in, w) {
		return skip(in[0], m)
	}
	from := c.reader.scanned
	i := bytes.Index(in[from:], c.terminator)
	end, n := from+i, from+i+len(c.terminator)
	if i < 0 {
		c.reader.scanned = max(from, len(in)-len(c.terminator)+1)
		if !w.Silent() || !c.reader.damaged(in) {
			return c.reader.unfinished(in, w, m)
		}
		end, n = len(in), len(in) // the NUL may have been the terminator
	}
	if l := c.reader.peek(in, end, c.padding(in[:end]), w); c.reader.damaged(in[:end]) {
		c.reply.fail(l, errParity, m)
	} else {
		c.sort(l, m)
	}
	c.reader.next()
	return n
}

// Verify accepts every reply: a line has no shape to check.
func (*plainCodec) Verify(*proto.Request, *proto.Message) error { return nil }

// atGap reports whether in[0] lies between lines. A space that could begin the
// reply is kept, since it may pad a column.
func (c *plainCodec) atGap(in []byte, w proto.Wire) bool {
	if !c.reader.between() || !isBlank(in[0]) || c.mayTerminate(in) {
		return false
	}
	if in[0] == 0 && c.reader.parity {
		return w.Owed(0) == nil && !c.Unprompted // otherwise it may have been a minus sign
	}
	return isStray(in[0]) || w.Owed(0) == nil
}

// mayTerminate reports whether in begins with the terminator, or with as much
// of it as has arrived.
func (c *plainCodec) mayTerminate(in []byte) bool {
	return in[0] == c.terminator[0] && bytes.HasPrefix(c.terminator, in[:min(len(in), len(c.terminator))])
}

// padding is 1 for a line that ends in the CR of a CR LF.
func (c *plainCodec) padding(text []byte) int {
	if string(c.terminator) == "\n" && bytes.HasSuffix(text, []byte("\r")) {
		return 1
	}
	return 0
}

// sort decides what a line is.
func (c *plainCodec) sort(l received, m *proto.Message) {
	blank := !l.long && len(trim(l.text)) == 0
	switch {
	case c.Echo && !blank && c.echoes.match(l):
		m.Kind, c.answered = proto.Part, false
		if c.echoes.heard {
			c.reply.restart()
		}
		return
	case hasAnyPrefix(bytes.TrimLeft(l.text, blanks), c.Unsolicited):
		l.pass(proto.Unsolicited, m)
		return
	}
	early := l.owed != nil && c.Echo && !c.echoes.heard
	final := len(c.Finals) == 0 || hasAnyWord(bytes.TrimLeft(l.text, blanks), c.Finals)
	switch {
	case blank && (!c.EmptyReplies || l.owed == nil || early):
		m.Kind = proto.Part
	case l.owed == nil || early:
		c.unclaimed(l, final, m)
	case c.answered && c.mayBeEcho():
		c.reply.fail(l, errUnknownEcho, m)
	case final:
		c.reply.finish(l, m)
		c.answered = true
	default:
		c.reply.add(l, m)
	}
}

// mayBeEcho reports whether a line that reads like a whole reply could be the
// echo of a command that this codec never saw.
func (c *plainCodec) mayBeEcho() bool { return c.Echo && !c.echoes.complete && len(c.Finals) == 0 }

// unclaimed handles a line that is older than any request or its echo.
func (c *plainCodec) unclaimed(l received, final bool, m *proto.Message) {
	if final {
		c.reply.restart()
	} else {
		c.reply.skip(l)
	}
	switch {
	case c.Unprompted:
		l.pass(proto.Unsolicited, m)
	case !final || c.mayBeEcho():
		m.Kind = proto.Noise // the driver counts replies, so each is reported once at most
	case l.owed == nil:
		l.pass(proto.Reply, m)
	default:
		m.Kind = lateKind(l.owed)
	}
}
