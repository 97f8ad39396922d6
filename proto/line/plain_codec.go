package line

import (
	"bytes"
	"fmt"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/setting"
	"github.com/devsdk/devsdk/proto"
)

var (
	errUnknownEcho   = fmt.Errorf("%w: the device is still working through commands from before the reconnect", core.ErrBadReply)
	errUnknownPrompt = setting.Errorf("%w: it follows a late reply and may begin with a prompt; if so, set %s", core.ErrBadReply, namePrompt)
)

// maxAfterEcho is how far past a possible echo its answer is looked for.
const maxAfterEcho = 1 << 10

type plainCodec struct {
	Plain
	commandEnd      string
	terminator      []byte // of replies
	promptEndsReply bool
	pause           time.Duration

	control    control
	prompt     prompt
	watch      watch
	reader     reader
	reply      gather
	echoes     echoes
	answered   bool // a reply has come since the last request or echo
	unanswered bool // the latest request that has a reply may still get it
	repeats    bool // a command has come back with nothing after it, so that is how the device answers
}

func newPlainCodec(p Plain, m proto.Medium) *plainCodec {
	f := p.framing()
	return &plainCodec{
		Plain:           p,
		commandEnd:      f.terminator,
		terminator:      []byte(f.replyTerminator),
		promptEndsReply: p.endsAtPrompt(),
		pause:           f.silenceOn(m) + silenceMargin,
		control:         newControl(m),
		prompt:          newPrompt(p.Prompt),
		watch:           newWatch(p.Prompt == ""),
		reader:          reader{limit: f.maxLine(), parity: m.Parity},
		reply:           newGather(f.maxReply),
		echoes:          newEchoes(),
	}
}

func (c *plainCodec) Encode(dst []byte, r *proto.Request) ([]byte, int) {
	if r.Ticket != c.watch.ticket {
		c.watchRequest(r)
	}
	c.answered = false
	c.unanswered = r.InDoubt || !r.NoReply
	c.reader.newRequest()
	c.reply.newRequest(r)
	if c.Echo {
		c.echoes.expect(r)
	}
	return append(append(dst, r.Payload...), c.commandEnd...), 0
}

// watchRequest learns from what came in the pause before r, and starts to watch r.
func (c *plainCodec) watchRequest(r *proto.Request) {
	if text := c.watch.unterminated; c.watch.needed() && looksLikePrompt(text, false, c.Unsolicited) {
		c.learnPrompt(text)
		c.prompt.due = 1 // it is still in the input
	}
	c.watch.newRequest(r)
	if r.NoReply {
		c.prompt.expect()
	}
}

// learnPrompt takes the unfinished line for a prompt.
func (c *plainCodec) learnPrompt(text []byte) {
	if c.prompt.learn(text) {
		c.watch.disturb()
	}
	c.prompt.due = 0
	c.watch.unterminated = c.watch.unterminated[:0]
	c.reader.next()
}

// Pause implements [proto.Pauser].
func (c *plainCodec) Pause() time.Duration {
	if c.watch.needed() {
		return c.pause
	}
	return 0
}

func (c *plainCodec) Decode(in []byte, w proto.Wire, m *proto.Message) int {
	if n, v := c.betweenLines(in, w, m); v != mismatch {
		return n
	}
	from := c.reader.scanned
	i := bytes.Index(in[from:], c.terminator)
	end, n := from+i, from+i+len(c.terminator)
	if i < 0 {
		c.reader.scanned = max(from, len(in)-len(c.terminator)+1)
		if !w.Silent() || !c.reader.damaged(in) {
			return c.unfinished(in, w, m)
		}
		end, n = len(in), len(in) // the NUL may have been the terminator
	}
	l := c.reader.peek(in, end, c.padding(in[:end]), w)
	if c.judgeEcho(l, in[n:], w) == undecided {
		c.reader.scanned = end
		return 0
	}
	if c.reader.damaged(in[:end]) {
		c.reply.fail(l, errParity, m)
	} else {
		c.sort(l, m)
	}
	c.reader.next()
	return n
}

// judgeEcho turns Echo on if the first reply on a connection is the command itself,
// and an answer follows before a silence. A device may also acknowledge a command
// by repeating it, so the line alone shows nothing.
func (c *plainCodec) judgeEcho(l received, after []byte, w proto.Wire) verdict {
	if !c.watch.afterReply || c.Echo || c.repeats || len(c.Finals) > 0 || !l.repeatsCommand() || l.owed.InDoubt {
		return mismatch
	}
	after = after[:min(len(after), maxAfterEcho)]
	for rest := after; ; {
		text, more, ended := bytes.Cut(rest, c.terminator)
		text = trim(text)
		isLine := len(text) > 0 && (ended || len(after) == maxAfterEcho)
		if isLine && !bytes.Equal(text, trim(l.text)) && !hasAnyPrefix(text, c.Unsolicited) {
			c.Echo, c.echoes.complete = true, true
			return matched
		}
		if !ended {
			break
		}
		rest = more
	}
	if !w.Silent() && len(after) < maxAfterEcho && len(l.text)+len(after) < c.reader.limit {
		return undecided
	}
	c.repeats = true
	return mismatch
}

// Verify accepts every reply: a line has no shape to check.
func (*plainCodec) Verify(*proto.Request, *proto.Message) error { return nil }

// betweenLines handles input that begins no line.
func (c *plainCodec) betweenLines(in []byte, w proto.Wire, m *proto.Message) (int, verdict) {
	c.watch.unterminated = c.watch.unterminated[:0]
	if !c.reader.between() {
		return 0, mismatch
	}
	if c.prompt.matchSpace(in[0], w) || c.atGap(in, w) {
		return skip(in[0], m), matched
	}
	if c.mayTerminate(in) {
		return 0, mismatch
	}
	n, v := c.prompt.match(in, w)
	if v == mismatch {
		return c.control.decode(in, w, m)
	}
	m.Kind = proto.Part
	if v == matched && c.promptEndsReply {
		c.endAtPrompt(w.Owed(0), m)
	}
	return n, v
}

// endAtPrompt completes the reply, if there was one before the prompt.
func (c *plainCodec) endAtPrompt(owed *proto.Request, m *proto.Message) {
	early := owed != nil && c.Echo && !c.echoes.heard
	if c.reply.begun || c.reply.late || c.EmptyReplies && owed != nil && !early {
		c.reply.end(owed, m)
	}
}

// unfinished is Decode's result when the line does not end within in.
func (c *plainCodec) unfinished(in []byte, w proto.Wire, m *proto.Message) int {
	if c.prompt.mode == promptLearnt && !c.reader.discarding && w.Owed(0) == nil {
		if w.Silent() && looksLikePrompt(in, !c.reader.awaited && !c.unanswered, c.Unsolicited) {
			c.learnPrompt(in)
			m.Kind = proto.Part
			return len(in)
		}
		c.watch.unterminated = append(c.watch.unterminated, in[:min(len(in), maxMarker+1)]...)
	}
	return c.reader.unfinished(in, w, m)
}

// atGap reports whether in[0] lies between lines. A space that could begin the
// reply is kept, since it may pad a column.
func (c *plainCodec) atGap(in []byte, w proto.Wire) bool {
	if !isBlank(in[0]) || c.mayTerminate(in) {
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
		m.Kind = proto.Part
		c.answered = false
		if c.echoes.heard {
			c.reply.restart()
		}
		return
	case hasAnyPrefix(bytes.TrimLeft(l.text, blanks), c.Unsolicited):
		l.pass(proto.Unsolicited, m)
		c.prompt.expect()
		return
	}
	early := l.owed != nil && c.Echo && !c.echoes.heard
	final := len(c.Finals) == 0 && !c.promptEndsReply || hasAnyWord(bytes.TrimLeft(l.text, blanks), c.Finals)
	if l.owed == nil && (!blank || c.EmptyReplies) {
		c.watch.disturb()
	}
	switch {
	case blank && (!c.EmptyReplies || c.promptEndsReply || l.owed == nil || early):
		m.Kind = proto.Part
		return
	case l.owed == nil || early:
		c.unclaimed(l, final, m)
	case c.answered && c.mayBeEcho():
		c.reply.fail(l, errUnknownEcho, m)
	case c.answered && !c.reply.begun && c.mayHavePrompt(l.text):
		c.reply.fail(l, errUnknownPrompt, m)
	case final:
		c.reply.finish(l, m)
		c.answered = true
		c.watch.stage = watchQuiet
		c.unanswered = l.owed.InDoubt
	default:
		c.reply.add(l, m)
	}
	if final {
		c.prompt.due = 1
	}
}

// mayHavePrompt reports whether text may begin with a prompt that there has been
// no chance to learn.
func (c *plainCodec) mayHavePrompt(text []byte) bool {
	head := text[:bytes.IndexByte(text, '>')+1]
	return c.watch.afterReply && len(c.prompt.text) == 0 && looksLikePrompt(head, false, nil)
}

// mayBeEcho reports whether a line that reads like a whole reply could be the
// echo of a command that this codec never saw.
func (c *plainCodec) mayBeEcho() bool { return c.Echo && !c.echoes.complete && len(c.Finals) == 0 }

// unclaimed handles a line that is older than any request or its echo.
func (c *plainCodec) unclaimed(l received, final bool, m *proto.Message) {
	if final {
		c.reply.restart()
	} else {
		// Where a prompt alone is a reply, the one after this line must not be.
		l.awaited = l.awaited || c.promptEndsReply && c.EmptyReplies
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
