package line

import (
	"cmp"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// SCPI is an instrument that speaks SCPI or IEEE 488.2. A command with a query
// in it gets one line, and any other completes once it has left. Commands and
// replies may hold definite-length blocks of any bytes.
type SCPI struct {
	// Terminator ends each message, in both directions. Empty means "\n", before
	// which a CR is trimmed.
	Terminator string

	// Unsolicited are the prefixes of lines that are never a reply.
	Unsolicited []string

	// Echo says that the instrument sends each command back. Nothing before that
	// echo is then taken for the reply.
	Echo bool

	// EmptyReplies lets a blank line be a reply. Otherwise it is skipped.
	EmptyReplies bool

	// MaxCommand and MaxReply are sizes in bytes, blocks included. Zero means
	// 1 MiB and 32 MiB.
	MaxCommand, MaxReply int
}

// blockSilence is how long to wait for a terminator after a block. It is above
// the delays that USB adapters and delayed TCP acknowledgements usually add.
const blockSilence = 100 * time.Millisecond

func (p SCPI) plain() Plain {
	return Plain{
		Terminator: p.Terminator, Unsolicited: p.Unsolicited, Echo: p.Echo, EmptyReplies: p.EmptyReplies,
		MaxCommand: cmp.Or(p.MaxCommand, 1<<20), MaxReply: cmp.Or(p.MaxReply, 32<<20),
	}
}

// Traits implements [proto.Protocol].
func (p SCPI) Traits(m proto.Medium) (proto.Traits, error) {
	const hint = "check the terminator, and ask SYST:ERR?, since an instrument does not answer a query that it rejects"
	t, err := p.plain().framing().traits(hint, p.Unsolicited)
	t.Silence = blockSilence + 4*m.CharTime
	return t, err
}

// Check implements [proto.Protocol]. A reply will come if the command has a
// question mark outside its strings and blocks.
func (p SCPI) Check(c core.Command) (reply bool, err error) {
	if c.Body != nil {
		return false, errNoBody
	}
	f := p.plain().framing()
	if err := f.checkSize(c); err != nil {
		return false, err
	}
	queries, err := countQueries(c.Payload, f)
	if queries > 0 && c.NoReply {
		return false, invalid("a query cannot have NoReply: its answer would go to the next command")
	}
	return queries > 0, err
}

// countQueries reads a command as the instrument will.
func countQueries(payload []byte, f framing) (int, error) {
	var s scanner
	for i := 0; i < len(payload); i += s.feed(payload[i:]) {
		if s.place == indefinite {
			break
		}
		if s.place != inBlock && f.endsLine(payload[i:]) {
			return 0, twoCommands(payload, i)
		}
	}
	switch s.place {
	case indefinite:
		return 0, invalid("an indefinite block (#0) cannot be sent; give its length, as AppendBlock does")
	case inBlock:
		return 0, invalid("the command ends %d bytes before its block does", s.left)
	case inLength:
		return 0, invalid("the command ends inside the length of a block")
	case inString:
		return 0, invalid("the command has a string with no closing %c", s.quote)
	}
	return s.queries, nil
}

// NewCodec implements [proto.Protocol].
func (p SCPI) NewCodec() proto.Codec { return &scpiCodec{plainCodec: newPlainCodec(p.plain())} }

// scpiCodec is a plainCodec with another way to find where a line ends.
type scpiCodec struct {
	*plainCodec
	scanner scanner

	// cut is set while the last message was ended by silence, so that the next
	// may be no more than its rest.
	cut bool
}

func (c *scpiCodec) Decode(in []byte, w proto.Wire, m *proto.Message) int {
	if c.atGap(in, w) {
		return skip(in[0], m)
	}
	terminated := c.scan(in)
	end := c.reader.scanned
	switch {
	case c.scanner.place == indefinite:
		m.Kind, m.Err = proto.Fatal, errIndefinite
		return len(in)
	case terminated:
		c.finish(in, w, m)
		c.cut = false
		return end + len(c.terminator)
	case c.scanner.place == afterBlock && w.Silent() && !c.answersMissing(w.Owed(0)):
		c.finish(in, w, m)
		c.cut = true
		return end
	}
	return c.reader.unfinished(in, w, m)
}

// scan reads on, and reports whether it stopped at a whole terminator.
func (c *scpiCodec) scan(in []byte) bool {
	for c.reader.scanned < len(in) && c.scanner.place != indefinite {
		rest := in[c.reader.scanned:]
		if c.scanner.place != inBlock && c.mayTerminate(rest) {
			return len(rest) >= len(c.terminator)
		}
		c.reader.scanned += c.scanner.feed(rest)
	}
	return false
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

// finish handles the message that has been scanned.
func (c *scpiCodec) finish(in []byte, w proto.Wire, m *proto.Message) {
	end := c.reader.scanned
	padding := c.padding(in[:end])
	if c.scanner.place == afterBlock {
		padding = c.scanner.strays // a CR that ends the data is data
	}
	l := c.reader.peek(in, end, padding, w)
	switch text := trim(l.text); {
	case c.cut && len(text) == 0:
		m.Kind = proto.Part
	case c.cut && (text[0] == ',' || text[0] == ';'):
		m.Kind = proto.Noise
	default:
		c.sort(l, m)
	}
	c.reader.next()
	c.scanner = scanner{}
}
