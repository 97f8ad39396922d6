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

// lineFeeds is what is known of whether a modem sends LF after CR.
type lineFeeds uint8

const (
	lineFeedsUnknown lineFeeds = iota
	lineFeedsSent
	lineFeedsOmitted
)

type atCodec struct {
	AT
	lineFeeds lineFeeds
	echo      atEcho

	reader reader
	second bool // the reader is in the second of two lines, which it treats as one
	reply  gather

	// Of the request that is owed.
	command atCommand
	body    atBody
}

func (c *atCodec) Encode(dst []byte, r *proto.Request) ([]byte, int) {
	c.reader.newRequest()
	c.reply.newRequest()
	c.command.parse(r.Payload)
	c.echo.expect(r, &c.command)
	c.body = atBody{}
	return append(append(dst, r.Payload...), '\r'), 0
}

func (c *atCodec) Decode(in []byte, w proto.Wire, m *proto.Message) int {
	if c.reader.between() {
		switch {
		case in[0] == 0 && c.reader.parity: // it may have begun a line
		case isBlank(in[0]):
			c.noteBlank(in[0])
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
	if c.reader.damaged(in[:end]) {
		c.reply.fail(l, errParity, m)
	} else {
		c.sort(l, m)
	}
	c.reader.next()
	c.second, c.body.onPrompt = false, false
	return n
}

// noteBlank learns from a byte between lines. A reply opens with the same line
// ending that closes it.
func (c *atCodec) noteBlank(b byte) {
	switch {
	case b == '\n':
		c.lineFeeds = lineFeedsSent
	case b == '\r' && c.lineFeeds == lineFeedsUnknown:
		c.lineFeeds = lineFeedsOmitted
	}
}

// Verify accepts every reply: any lines may come before a final one.
func (*atCodec) Verify(*proto.Request, *proto.Message) error { return nil }

// prompt handles a > at the start of a line. It uses no byte if that begins an
// ordinary line, or if the next byte must decide.
func (c *atCodec) prompt(in []byte, owed *proto.Request, m *proto.Message) (n int, decided bool) {
	// Where a prompt is expected the space is not waited for: some modems send none.
	if owed == nil || owed.Body == nil && !c.body.prompted {
		if !hasPrefix(in, "> ") || owed != nil && (c.reply.begun || c.reply.late) {
			return 0, len(in) > 1
		}
	}
	switch {
	case owed == nil || c.echo.awaited(owed):
		m.Kind = proto.Noise
		return 1, true
	case c.body.prompted:
		m.Kind = proto.Part // one follows each CR of the body
	default:
		m.Kind = proto.Prompt
		c.body = atBody{prompted: true, echoing: c.echo.heard}
		if c.reply.late {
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
			if w.Silent() && c.reader.damaged(in) {
				return len(in), len(in) // the NUL may have been the line ending
			}
			return 0, 0
		}
		end = r.scanned + i
		switch l := r.peek(in, end, 0, w); {
		case c.isBodyEcho(l):
			return end, end + 1
		case in[end] == '\r' && l.owed != nil && c.endsReply(l):
			return end, c.afterLineFeed(in, end, w)
		case !c.hasSecondLine(l.text):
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

// afterLineFeed returns where a final line ends whose CR is in[cr], or 0 while
// its LF is still to come. A modem may not listen until it has sent that.
func (c *atCodec) afterLineFeed(in []byte, cr int, w proto.Wire) int {
	switch {
	case cr+1 < len(in) || c.lineFeeds == lineFeedsOmitted:
	case !w.Silent():
		c.reader.scanned = cr
		return 0
	case c.lineFeeds == lineFeedsUnknown:
		c.lineFeeds = lineFeedsOmitted
	}
	return cr + 1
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
	switch {
	case c.isBodyEcho(l):
		m.Kind = proto.Part
		c.body.advance(l.text, l.owed.Body)
	case (!c.body.prompted || l.owed != nil && l.owed.InDoubt) && c.echo.match(l):
		m.Kind = proto.Part
		c.reply.restart() // what came before an echo is not the reply
	case l.owed == nil:
		c.unclaimed(l, m)
	case c.endsReply(l):
		c.finish(l, m)
	case c.isUnsolicited(text) && !c.command.has(text):
		l.pass(proto.Unsolicited, m)
	case c.echo.awaited(l.owed):
		m.Kind = proto.Noise
	default:
		c.body.over = c.body.over || c.command.has(text)
		c.reply.add(l, m)
	}
}

// endsReply reports whether l, for which a request is owed, is a final line.
func (c *atCodec) endsReply(l received) bool {
	if !c.command.parsed {
		c.command.parse(l.owed.Payload) // it was encoded on an earlier connection
	}
	text := trim(l.text)
	return c.isFinal(text) || c.command.calls && isCallResult(text)
}

func (c *atCodec) isFinal(text []byte) bool { return c.isSuccess(text) || c.isFailure(text) }

// finish handles a final line for which a request is owed.
func (c *atCodec) finish(l received, m *proto.Message) {
	if c.echo.awaited(l.owed) {
		m.Kind = proto.Late
		c.echo.sawLate()
		c.reply.restart()
		return
	}
	if c.reply.finish(l, m); m.Kind == proto.Reply {
		c.echo.sawReply(&c.command)
		if c.body.prompted && l.owed.Body == nil {
			m.Payload, m.Err = nil, errBodyMissing // this OK is for the ESC
		}
	}
	c.body = atBody{}
}

// unclaimed handles a line that is older than any request.
func (c *atCodec) unclaimed(l received, m *proto.Message) {
	if text := trim(l.text); c.isFinal(text) && !c.isUnsolicited(text) {
		c.reply.finish(l, m)
		return
	}
	c.reply.skip(l)
	l.pass(proto.Unsolicited, m)
}
