package line

import (
	"bytes"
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
	// which a CR is trimmed. With [None], silence ends a reply.
	Terminator string

	// ReplyTerminator, if set, takes the place of Terminator in what the instrument sends.
	ReplyTerminator string

	// Prompt is what the instrument sends at the start of a line when it is ready
	// for a command. It is removed. Empty means that it is learnt; see also [None].
	Prompt string

	// Unsolicited are the prefixes of lines that are never a reply.
	Unsolicited []string

	// Echo says that the instrument sends each command back. Nothing before that
	// echo is then taken for the reply. The echo of a query turns this on.
	Echo bool

	// EmptyReplies lets a blank line be a reply. Otherwise it is skipped.
	EmptyReplies bool

	// TrustBlockLength accepts a block whose data ends like a line and that lacks
	// the usual line ending. Otherwise that is taken for a block that came short,
	// until another block has shown that the instrument ends them so.
	TrustBlockLength bool

	// LittleEndianBlocks says that the length in a #A block has its low byte first.
	LittleEndianBlocks bool

	// Silence is the pause after which no more of a message is expected. Zero
	// means 100 ms.
	Silence time.Duration

	// Greeting is how long a new socket must be quiet before the first command.
	// Zero means 100 ms, and that a later greeting is guarded against too, by a
	// fence or by a wait after the first reply. A negative value means no wait.
	Greeting time.Duration

	// MaxCommand and MaxReply are sizes in bytes, blocks included. Zero means
	// 1 MiB and 32 MiB.
	MaxCommand, MaxReply int
}

func (p SCPI) plain() Plain {
	return Plain{
		Terminator: p.Terminator, Unsolicited: p.Unsolicited, Echo: p.Echo, EmptyReplies: p.EmptyReplies,
		ReplyTerminator: p.ReplyTerminator, Prompt: p.Prompt, Silence: p.Silence, Greeting: p.Greeting,
		MaxCommand: cmp.Or(p.MaxCommand, 1<<20), MaxReply: cmp.Or(p.MaxReply, 32<<20),
	}
}

// Traits implements [proto.Protocol].
func (p SCPI) Traits(m proto.Medium) (proto.Traits, error) {
	const hint = "check the terminator, and ask SYST:ERR?, since an instrument does not answer a query that it rejects"
	return p.plain().traits(m, hint)
}

// Underlying implements [proto.Wrapper].
func (p SCPI) Underlying() proto.Protocol { return p }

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
		return false, invalid("a query cannot have %s: its answer would go to the next command", nameNoReply)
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
		if !s.inData() && f.endsLine(payload[i:]) {
			return 0, twoCommands(payload, i)
		}
		// Instruments also take a string with no space before it: TEXT"why?".
		if (s.place == inHeader || s.place == inText) && payload[i] == '"' && bytes.IndexByte(payload[i+1:], '"') >= 0 {
			s.place = atElement
		}
		if s.place == afterHash && !isDigit(payload[i]) && !isWholeBlock(payload[i-1:]) {
			s.place = inText // such as the colour #AABBCC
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
func (p SCPI) NewCodec() proto.Codec { return p.NewCodecFor(proto.Medium{}) }

// NewCodecFor implements [proto.MediumProtocol].
func (p SCPI) NewCodecFor(m proto.Medium) proto.Codec {
	if p.plain().framing().replyTerminator == "" {
		return newUnterminatedCodec(p.plain(), m)
	}
	c := &scpiCodec{plainCodec: newPlainCodec(p.plain(), m), trustBlockLength: p.TrustBlockLength}
	c.scanner.littleEndian = p.LittleEndianBlocks
	c.promptEndsReply = false
	c.control.flow = true
	return c
}
