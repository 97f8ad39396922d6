package line

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/setting"
	"github.com/devsdk/devsdk/proto"
)

var (
	errBlockLength = setting.Errorf("%w: a block is not followed by a separator or the terminator, "+
		"so its data is longer or shorter than its header says (for #A, see %s)", core.ErrBadReply, setting.Name("SCPI.LittleEndianBlocks"))
	errBlockShort = setting.Errorf("%w: a block's last byte looks like the line ending, so its data may be short; "+
		"if the instrument ends blocks differently from text, set %s", core.ErrBadReply, setting.Name("SCPI.TrustBlockLength"))
	errBlockHuge  = fmt.Errorf("%w: a block is over %d bytes", core.ErrBadReply, maxSize)
	errOpenString = fmt.Errorf("%w: a string with a line ending in it is not properly closed", core.ErrBadReply)
)

// ending is what followed a message.
type ending uint8

const (
	endingUnknown ending = iota
	endingNone
	endingBare // the terminator
	endingCRLF // the terminator LF, with a CR before it
)

// scpiCodec is a plainCodec with another way to find where a line ends.
type scpiCodec struct {
	*plainCodec
	trustBlockLength bool
	scanner          scanner

	// How the instrument has ended its blocks and its other messages.
	blockEnding, textEnding ending

	// cut is the scanner's state if silence ended the last message. The next message
	// may then be only the rest of that one.
	cut scanner

	// echoedBefore is set if the instrument echoed on an earlier connection.
	echoedBefore bool

	// After a broken message, input is dropped at least until the next request.
	broken bool
	drain  drain
}

// Follow implements [proto.Successor].
func (c *scpiCodec) Follow(previous proto.Codec) {
	if p, ok := previous.(*scpiCodec); ok {
		c.echoes.pending = append(c.echoes.pending, p.echoes.pending...)
		c.echoedBefore = p.Echo || p.echoedBefore
	}
}

// isFirstEcho reports whether l shows that the instrument echoes. No reply reads like a query.
// A reply with a header can read like a setting, so that counts only if it has echoed before.
func (c *scpiCodec) isFirstEcho(l received) bool {
	text := trim(l.text)
	return l.repeatsCommand() || c.echoes.expects(text, c.echoedBefore) || isAny(text, scpiFences[:])
}

func (c *scpiCodec) Encode(dst []byte, r *proto.Request) ([]byte, int) {
	c.broken = false
	if !c.Echo { // the instrument may still turn out to echo, and this echo may come late
		c.echoes.expect(r)
	}
	return c.plainCodec.Encode(dst, r)
}

func (c *scpiCodec) Decode(in []byte, w proto.Wire, m *proto.Message) int {
	if c.broken || c.drain.active {
		return c.drain.decode(in, w)
	}
	if n, v := c.betweenLines(in, w, m); v != mismatch {
		return n
	}
	if c.reader.between() {
		c.scanner.reset()
	}
	terminated := c.scan(in)
	s, end := &c.scanner, c.reader.scanned
	switch {
	case s.place == indefinite:
		m.Kind, m.Err = proto.Fatal, errIndefinite
		return len(in)
	case s.fault != nil:
		return c.fail(s.fault, in, m)
	case c.reader.parity && s.hasNUL:
		return c.fail(errParity, in, m)
	case terminated:
		if !c.noteEnding(in[:end]) {
			return c.fail(errBlockShort, in, m)
		}
		c.finish(in, end, w, m)
		c.cut = scanner{}
		return end + len(c.terminator)
	case w.Silent():
		if n := c.endBySilence(in, w, m); n > 0 {
			return n
		}
	}
	return c.unfinished(in, w, m)
}

// scan reads on, and reports whether it stopped at a whole terminator.
func (c *scpiCodec) scan(in []byte) bool {
	s := &c.scanner
	for c.reader.scanned < len(in) && s.place != indefinite && s.fault == nil && (!c.reader.parity || !s.hasNUL) {
		rest := in[c.reader.scanned:]
		switch {
		case s.inData() || !c.mayTerminate(rest):
			c.reader.scanned += s.feed(rest)
		case len(rest) < len(c.terminator):
			return false
		case s.place != inString:
			return true
		default:
			s.lineBreaks++
			s.atLineBreak = true
			c.reader.scanned += len(c.terminator)
		}
	}
	return false
}

// endBySilence ends a message that lacks only its terminator or its closing
// quote. It returns 0 for any other.
func (c *scpiCodec) endBySilence(in []byte, w proto.Wire, m *proto.Message) int {
	s, n := c.scanner, c.reader.scanned
	switch {
	case s.place == afterBlock && !c.answersMissing(w.Owed(0)):
		tookTerminator := bytes.HasSuffix(in[:n], c.terminator) || bytes.HasSuffix(in[:max(0, n-s.strays)], c.terminator)
		if tookTerminator && c.blockEnding != endingNone && !c.trustBlockLength && !c.reader.isLong(n) {
			return c.fail(errBlockShort, in, m)
		}
		if c.blockEnding == endingUnknown && !tookTerminator {
			c.blockEnding = endingNone
		}
		c.finish(in, n, w, m)
	case s.place == inBlock && s.binaryLength && !c.reader.isLong(n) && isTextLine(in, c.terminator):
		c.finish(in, n-len(c.terminator), w, m) // text such as #ABC123
	case s.place == inString && s.atLineBreak && s.lineBreaks > 1:
		return c.fail(errOpenString, in, m) // one reply or several
	case s.place == inString && s.atLineBreak:
		c.finish(in, max(0, n-len(c.terminator)), w, m)
	default:
		return 0
	}
	c.cut = s
	return n
}

// isTextLine reports whether in is one line of printable text.
func isTextLine(in, terminator []byte) bool {
	text, ok := bytes.CutSuffix(in, terminator)
	return ok && !bytes.ContainsFunc(bytes.TrimSuffix(text, []byte("\r")), func(r rune) bool { return r < ' ' || r > '~' })
}

// noteEnding learns how the instrument ends messages. It returns false for a block that
// seems one byte shorter than declared, so that the CR of its CR LF was read as data.
func (c *scpiCodec) noteEnding(text []byte) bool {
	seen := endingBare
	if c.padding(text) > 0 {
		seen = endingCRLF
	}
	switch {
	case c.reader.isLong(len(text)):
	case c.scanner.place == afterBlock && c.scanner.strays == 0 && seen == endingCRLF:
		return cmp.Or(c.blockEnding, c.textEnding) != endingCRLF || c.trustBlockLength
	case c.scanner.place == afterBlock, c.cut.place == afterBlock && len(trim(text)) == 0:
		c.blockEnding = seen
	default:
		c.textEnding = seen
	}
	return true
}

// answersMissing reports whether r has queries that the message so far does
// not answer. A pause is then the instrument working on the next.
func (c *scpiCodec) answersMissing(r *proto.Request) bool {
	if r == nil {
		return false
	}
	queries, _ := countQueries(r.Payload, c.framing()) // Check has passed it
	return queries > c.scanner.semicolons+1
}

// finish handles the message that has been scanned, which is in[:end].
func (c *scpiCodec) finish(in []byte, end int, w proto.Wire, m *proto.Message) {
	padding := c.padding(in[:end])
	if c.scanner.place == afterBlock {
		padding = c.scanner.strays // a CR that ends the data is data
	}
	l := c.reader.peek(in, end, padding, w)
	switch text := trim(l.text); {
	case c.cut.place == afterBlock && len(text) == 0:
		m.Kind = proto.Part
	case c.cut.place == afterBlock && (text[0] == ',' || text[0] == ';'),
		c.cut.place == inString && c.scanner.place != inString && bytes.Count(text, []byte{c.cut.quote})%2 == 1:
		m.Kind = proto.Noise // the rest of the last message
	case !c.Echo && c.isFirstEcho(l):
		m.Kind = proto.Part
		c.Echo = true
		c.echoes.match(l)
	default:
		c.sort(l, m)
	}
	c.reader.next()
}

// fail reports a message whose end cannot be found, and starts afresh.
func (c *scpiCodec) fail(err error, in []byte, m *proto.Message) int {
	m.Kind, m.Err = proto.Broken, err
	c.reader.next()
	c.cut, c.broken = scanner{}, true
	return c.drain.begin(in)
}
