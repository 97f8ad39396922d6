package line

import (
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/setting"
	"github.com/devsdk/devsdk/proto"
)

var (
	errBodyMissing = fmt.Errorf("%w: the modem prompted for a body, and the command has none", core.ErrBadReply)
	errBodyUnsent  = setting.Errorf("%w: the modem answered OK before it prompted, so the body was not sent; "+
		"if the command gives the body's length, add its form to %s", core.ErrBadReply, nameCounted)
	errBusy = fmt.Errorf("%w: the modem answered \"busy\", and dropped the command; "+
		"give the one before it a longer reply timeout", core.ErrBadReply)
)

type atCodec struct {
	AT
	terminator string
	lineEnding []byte

	// What has been learnt of the modem.
	lineFeeds lineFeeds
	echo      atEcho

	// The line that is arriving.
	control control
	drain   drain
	reader  reader
	second  bool // the reader is in the second of two lines, which it treats as one
	data    countedData

	// Of the request that is owed.
	command atCommand
	body    atBody
	reply   gather
	mayEnd  bool // the reply is whole if nothing follows
}

func (c *atCodec) Encode(dst []byte, r *proto.Request) ([]byte, int) {
	c.reader.newRequest()
	c.reply.newRequest(r)
	c.command.parsed, c.mayEnd = false, false
	c.body = atBody{}
	c.echo.expect(r, c.commandOf(r))
	return append(append(dst, r.Payload...), c.terminator...), 0
}

// commandOf returns what the owed request says about its reply. An earlier
// connection's codec may have encoded it.
func (c *atCodec) commandOf(r *proto.Request) *atCommand {
	if !c.command.parsed {
		c.command.parse(r.Payload)
		c.command.countsBody = c.CountsBody(r)
	}
	return &c.command
}

func (c *atCodec) Decode(in []byte, w proto.Wire, m *proto.Message) int {
	if c.drain.active {
		return c.drain.decode(in, w)
	}
	if c.reader.between() {
		if n, v := c.betweenLines(in, w, m); v != mismatch {
			return n
		}
		if c.beginData(in, w.Owed(0)) == undecided {
			return c.reader.unfinished(in, w, m)
		}
	}
	if c.data.encoding != encodingNone {
		return c.decodeData(in, w, m)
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
	c.nextLine()
	if c.mayEnd && end < n && end > 0 {
		return n - 1 // a byte stays, so that Decode is called at the silence
	}
	return n
}

func (c *atCodec) nextLine() {
	c.reader.next()
	c.second, c.body.onPrompt = false, false
}

// Verify accepts every reply: any lines may come before a final one.
func (*atCodec) Verify(*proto.Request, *proto.Message) error { return nil }

// betweenLines handles input that begins no line.
func (c *atCodec) betweenLines(in []byte, w proto.Wire, m *proto.Message) (int, verdict) {
	owed := w.Owed(0)
	if owed != nil && c.body.counted && c.body.onPrompt {
		switch v := matchPrefix(in, owed.Body, w); v {
		case undecided:
			return 0, v
		case matched:
			m.Kind = proto.Part // the echo of the body
			c.body.onPrompt = false
			return len(owed.Body), v
		}
	}
	switch b := in[0]; {
	case b == 0 && c.reader.parity: // it may have begun a line
		return 0, mismatch
	case isBlank(b) && c.mayEnd && len(in) == 1:
		if !w.Silent() {
			return 0, undecided
		}
		c.reply.end(owed, m)
		c.mayEnd = false
		return 1, matched
	case isBlank(b):
		c.noteBlank(b)
		c.body.onPrompt = c.body.onPrompt && b != '\r' && b != '\n'
		return skip(b, m), matched
	case b == '>' && !c.body.counted, b == '@' && c.awaitsCountedPrompt(owed):
		return c.prompt(in, owed, m)
	}
	return c.control.decode(in, w, m)
}

func (c *atCodec) awaitsCountedPrompt(owed *proto.Request) bool {
	return owed != nil && !c.body.prompted && c.commandOf(owed).countsBody
}

// prompt handles what may be a prompt at the start of a line.
func (c *atCodec) prompt(in []byte, owed *proto.Request, m *proto.Message) (int, verdict) {
	// Where a prompt is expected the space is not waited for: some modems send none.
	if owed == nil || owed.Body == nil && !c.body.prompted {
		if len(in) == 1 {
			return 0, undecided
		}
		if in[1] != ' ' || owed != nil && (c.reply.begun || c.reply.late) {
			return 0, mismatch
		}
	}
	c.notePrompt(owed, m)
	return 1, matched
}

func (c *atCodec) notePrompt(owed *proto.Request, m *proto.Message) {
	switch {
	case owed == nil || c.echo.awaited(owed):
		m.Kind = proto.Noise
	case c.body.prompted:
		m.Kind = proto.Part // one follows each CR of the body
		c.body.onPrompt = true
	default:
		m.Kind = proto.Prompt
		c.body = atBody{prompted: true, onPrompt: true, echoing: c.echo.heard, counted: c.commandOf(owed).countsBody}
		if c.reply.late {
			c.reply.restart() // the modem has moved on to this command
		}
	}
}

// isPromptLine reports whether l asks for a counted body, as CONNECT does.
func (c *atCodec) isPromptLine(l received) bool {
	return c.awaitsCountedPrompt(l.owed) && isAny(trim(l.text), promptLines)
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
		c.mayEnd = false
		c.echo.latest = l.repeatsCommand()
		c.reply.restart() // what came before an echo is not the reply
	case l.owed == nil && c.isFinal(text) && !c.isUnsolicited(text):
		c.mayEnd = false
		c.reply.finish(l, m)
	case l.owed == nil:
		c.unclaimed(l, m)
	case c.isPromptLine(l):
		c.notePrompt(l.owed, m)
	case c.endsReply(l):
		c.finish(l, m)
	case isAny(text, busyLines) && !c.body.prompted:
		c.reply.fail(l, errBusy, m)
	case c.isUnsolicited(text) && !c.command.has(text):
		l.pass(proto.Unsolicited, m)
	default:
		if !c.second && !l.long && looksCounted(c.reply.lastLine(), l.text) {
			c.reply.err = errUnknownForm
		}
		c.add(l, m)
	}
}

// sortData decides what counted data is. Modems push unsolicited data in a form with
// no line ending after it.
func (c *atCodec) sortData(l received, m *proto.Message) {
	switch {
	case l.owed == nil:
		c.unclaimed(l, m)
	case !c.commandOf(l.owed).has(l.text) && !isConnect(l.text) && (c.data.trailer == "" || c.isUnsolicited(l.text)):
		l.pass(proto.Unsolicited, m)
	default:
		c.add(l, m)
	}
}

// add takes a line of a reply, other than a final one.
func (c *atCodec) add(l received, m *proto.Message) {
	if c.echo.awaited(l.owed) {
		m.Kind = proto.Noise
		return
	}
	text := trim(l.text)
	c.body.over = c.body.over || c.command.has(text)
	c.mayEnd = c.command.hasAny(c.NoFinal) || c.command.hasAny(addressCommands) && isAddress(text)
	c.reply.add(l, m)
}

// endsReply reports whether l, for which a request is owed, is a final line.
func (c *atCodec) endsReply(l received) bool {
	text := trim(l.text)
	command := c.commandOf(l.owed)
	return c.isFinal(text) || command.calls && isCallResult(text) || c.body.prompted && isSendResult(text) ||
		command.endsIn(text)
}

// finish handles a final line for which a request is owed.
func (c *atCodec) finish(l received, m *proto.Message) {
	unprompted := l.owed.Body != nil && !c.body.prompted && string(trim(l.text)) == "OK"
	c.mayEnd = false
	switch {
	case c.echo.awaited(l.owed):
		m.Kind = proto.Late
		// A modem that has restarted with its echo off looks the same, so the next
		// command does not wait for an echo.
		c.echo.mode = echoEnding
		c.reply.restart()
		return
	case unprompted && c.command.countsBody:
		m.Kind = proto.Part // ESP-AT accepts the command, and then prompts
		c.reply.restart()
		return
	case unprompted:
		c.reply.err = errBodyUnsent
	case c.body.prompted && l.owed.Body == nil:
		c.reply.err = errBodyMissing // this OK is for the ESC
	}
	c.reply.finish(l, m)
	if m.Kind == proto.Reply {
		m.Echoed = c.echo.latest
		c.echo.sawReply(&c.command)
	}
	c.body = atBody{}
}

// unclaimed handles a line that is older than any request, and ends no reply.
func (c *atCodec) unclaimed(l received, m *proto.Message) {
	if l.awaited || !c.isUnsolicited(trim(l.text)) {
		c.reply.skip(l)
	}
	l.pass(proto.Unsolicited, m)
}
