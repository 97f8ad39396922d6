package line

import (
	"bytes"
	"cmp"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// Plain is a device that answers a line with a line, or with several up to a
// final one. A command that it does not answer needs [core.Command.NoReply].
type Plain struct {
	// Terminator ends each line, in both directions. Empty means "\n", before
	// which a CR is trimmed.
	Terminator string

	// Finals, if any, make a reply run up to a line that begins with one of them
	// as a whole word: "ERR" matches "ERR 5" but not "ERRATA".
	Finals []string

	// Unsolicited are the prefixes of lines that are never part of a reply.
	Unsolicited []string

	// Unprompted makes every line unsolicited that arrives while no reply is
	// owed, for a device such as a scanner. Otherwise it is counted and dropped.
	Unprompted bool

	// Echo says that the device sends each command back. Nothing before that
	// echo is then taken for the reply.
	Echo bool

	// EmptyReplies lets a blank line be a reply, or a line of one. Otherwise
	// blank lines are skipped.
	EmptyReplies bool

	// MaxCommand and MaxReply are sizes in bytes. Zero means 4 KiB and 1 MiB.
	MaxCommand, MaxReply int
}

func (p Plain) framing() framing {
	return framing{cmp.Or(p.Terminator, "\n"), cmp.Or(p.MaxCommand, 4<<10), cmp.Or(p.MaxReply, 1<<20), p.Echo}
}

// Traits implements [proto.Protocol].
func (p Plain) Traits(proto.Medium) (proto.Traits, error) {
	return p.framing().traits("check the terminator, and that the device answers this command", p.Finals, p.Unsolicited)
}

// Check implements [proto.Protocol].
func (p Plain) Check(c core.Command) (reply bool, err error) {
	if c.Body != nil {
		return false, errNoBody
	}
	f := p.framing()
	if err := cmp.Or(f.checkSize(c), f.checkLine(c.Payload)); err != nil {
		return false, err
	}
	return !c.NoReply, nil
}

// NewCodec implements [proto.Protocol].
func (p Plain) NewCodec() proto.Codec { return newPlainCodec(p) }

type plainCodec struct {
	Plain
	terminator []byte
	reader     reader
	reply      gather
	echoes     echoes
}

func newPlainCodec(p Plain) *plainCodec {
	f := p.framing()
	c := &plainCodec{
		Plain:      p,
		terminator: []byte(f.terminator),
		reader:     reader{limit: f.maxLine()},
		reply:      newGather(f.maxReply),
	}
	if p.Echo {
		c.echoes.earlier = make([]uint64, 0, maxEchoes)
	}
	return c
}

func (c *plainCodec) Encode(dst []byte, r *proto.Request) ([]byte, int) {
	c.reader.disown()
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
	if i < 0 {
		c.reader.scanned = max(from, len(in)-len(c.terminator)+1)
		return c.reader.unfinished(in, w, m)
	}
	end := from + i
	c.sort(c.reader.peek(in, end, c.padding(in[:end]), w), m)
	c.reader.next()
	return end + len(c.terminator)
}

// Verify accepts every reply: a line has no shape to check.
func (*plainCodec) Verify(*proto.Request, *proto.Message) error { return nil }

// atGap reports whether in[0] lies between lines. A space that could begin the
// reply is kept, since it may pad a column.
func (c *plainCodec) atGap(in []byte, w proto.Wire) bool {
	if !c.reader.between() || !isBlank(in[0]) || c.mayTerminate(in) {
		return false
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
	case final:
		c.reply.finish(l, m)
	default:
		c.reply.add(l, m)
	}
}

// unclaimed handles a line that is older than any request or its echo.
func (c *plainCodec) unclaimed(l received, final bool, m *proto.Message) {
	if final {
		c.reply.restart()
	} else {
		c.reply.miss(l)
	}
	switch {
	case c.Unprompted:
		l.pass(proto.Unsolicited, m)
	case l.owed == nil:
		l.pass(proto.Reply, m)
	default:
		m.Kind = proto.Noise // as a Reply it would be given to the request
	}
}
