package line

import (
	"bytes"
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

var (
	crlf = []byte("\r\n")

	errBodyMissing = fmt.Errorf("%w: the modem prompted for a body, and the command has none", core.ErrBadReply)
)

type atCodec struct {
	AT
	reader reader
	second bool // the reader is in the second of two lines, which it treats as one
	reply  gather

	// Of the request that is owed.
	command atCommand
	echoed  bool
	body    atBody
}

func (c *atCodec) Encode(dst []byte, r *proto.Request) ([]byte, int) {
	c.reader.disown()
	c.reply.newRequest()
	c.command.parsed, c.echoed, c.body = false, false, atBody{}
	return append(append(dst, r.Payload...), '\r'), 0
}

func (c *atCodec) Decode(in []byte, w proto.Wire, m *proto.Message) int {
	if c.reader.between() {
		switch {
		case isBlank(in[0]):
			c.body.onPrompt = c.body.onPrompt && in[0] != '\r' && in[0] != '\n'
			return skip(in[0], m)
		case in[0] == '>':
			if n, decided := c.prompt(in, w.Owed(0), m); n > 0 || !decided {
				return n
			}
		}
	}
	end, n := c.findEnd(in, w)
	if n == 0 {
		return c.reader.unfinished(in, w, m)
	}
	l := c.reader.peek(in, end, 0, w)
	if c.second && !l.long {
		l.text = dropFirstCR(l.text)
	}
	c.sort(l, m)
	c.reader.next()
	c.second, c.body.onPrompt = false, false
	return n
}

// Verify accepts every reply: any lines may come before a final one.
func (*atCodec) Verify(*proto.Request, *proto.Message) error { return nil }

// prompt handles a > at the start of a line. It uses no byte if that begins an
// ordinary line, or if the next byte must decide.
func (c *atCodec) prompt(in []byte, owed *proto.Request, m *proto.Message) (n int, decided bool) {
	// Where a prompt is expected the space is not waited for: some modems send none.
	if owed == nil || owed.Body == nil && !c.body.prompted {
		if !hasPrefix(in, "> ") || owed != nil && (c.reply.begun || c.reply.orphan) {
			return 0, len(in) > 1
		}
	}
	switch {
	case owed == nil:
		m.Kind = proto.Noise
		return 1, true
	case c.body.prompted:
		m.Kind = proto.Part // one follows each CR of the body
	default:
		m.Kind = proto.Prompt
		c.body = atBody{prompted: true, echoing: c.echoed}
		if c.reply.orphan {
			c.reply.restart() // the modem has moved on to this command
		}
	}
	c.body.onPrompt = true
	return 1, true
}

// findEnd returns where the line's text ends and where its ending does, or
// zeros. An echo ends in CR alone, so either of CR and LF ends a line. A second
// line is a message's text, which may hold either, and ends only at both.
func (c *atCodec) findEnd(in []byte, w proto.Wire) (end, n int) {
	r := &c.reader
	if !c.second {
		i := bytes.IndexAny(in[r.scanned:], "\r\n")
		if i < 0 {
			r.scanned = len(in)
			return 0, 0
		}
		end = r.scanned + i
		if l := r.peek(in, end, 0, w); !c.hasSecondLine(l.text) || c.isBodyEcho(l) {
			return end, end + 1
		}
		c.second, r.scanned = true, end+1
	}
	i := bytes.Index(in[r.scanned:], crlf)
	if i < 0 {
		r.scanned = max(r.scanned, len(in)-1)
		return 0, 0
	}
	return r.scanned + i, r.scanned + i + len(crlf)
}

// dropFirstCR leaves LF alone between two lines, in place.
func dropFirstCR(text []byte) []byte {
	i := bytes.Index(text, crlf)
	if i < 0 {
		return text
	}
	copy(text[1:], text[:i])
	return text[1:]
}

func (c *atCodec) isBodyEcho(l received) bool {
	return !c.second && l.owed != nil && c.body.isEcho(l.text, l.owed.Body)
}

// sort decides what a line is.
func (c *atCodec) sort(l received, m *proto.Message) {
	text := trim(l.text)
	if l.owed == nil {
		c.unclaimed(l, m)
		return
	}
	if !c.command.parsed {
		c.command.parse(l.owed.Payload) // not in Encode, which an earlier connection may have run
	}
	switch {
	case c.isBodyEcho(l):
		m.Kind = proto.Part
		c.body.advance(l.text, l.owed.Body)
	case !c.echoed && !c.body.prompted && bytes.EqualFold(text, trim(l.owed.Payload)):
		m.Kind, c.echoed = proto.Part, true
		c.reply.restart() // what came before the echo is not the reply
	case c.isFinal(text), c.command.calls && isCallResult(text):
		c.reply.finish(l, m)
		if m.Kind == proto.Reply && c.body.prompted && l.owed.Body == nil {
			m.Payload, m.Err = nil, errBodyMissing // this OK is for the ESC
		}
	case c.isUnsolicited(text) && !c.command.has(text):
		l.pass(proto.Unsolicited, m)
	default:
		c.body.over = c.body.over || c.command.has(text)
		c.reply.add(l, m)
	}
}

func (c *atCodec) isFinal(text []byte) bool { return c.isSuccess(text) || c.isFailure(text) }

// unclaimed handles a line that is older than any request.
func (c *atCodec) unclaimed(l received, m *proto.Message) {
	if text := trim(l.text); c.isFinal(text) && !c.isUnsolicited(text) {
		c.reply.finish(l, m)
		return
	}
	c.reply.miss(l)
	l.pass(proto.Unsolicited, m)
}
