package line

import (
	"bytes"
	"cmp"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// AT is a modem that speaks V.250 with verbose result codes (ATV1, the usual
// default), with or without echo. A reply is every line up to and including
// the final one; [AT.Lines] takes it apart. [core.Command.Body] is sent after
// the modem's prompt.
//
// The lists add to those that are built in.
type AT struct {
	// Finals and Failures end a reply, well or badly, as "SEND OK" and
	// "SEND FAIL" do. They match at the start of a line, as whole words.
	Finals, Failures []string

	// Unsolicited are the prefixes of lines that are no part of a reply, unless
	// they name the running command.
	Unsolicited []string

	// TwoLine are like Unsolicited, for lines that a second one follows.
	TwoLine []string

	// MaxCommand, which includes the body, and MaxReply are sizes in bytes. Zero
	// means 8 KiB and 1 MiB.
	MaxCommand, MaxReply int
}

const (
	bodyEnd   = "\x1a" // Ctrl-Z
	bodyAbort = "\x1b" // ESC

	// atGap is left after a modem's last byte: some lose a command that follows at once.
	atGap = 5 * time.Millisecond
	// atSilence is how long the LF of a final line is waited for.
	atSilence = 250 * time.Millisecond
)

func (p AT) framing() framing {
	return framing{"\r", cmp.Or(p.MaxCommand, 8<<10), cmp.Or(p.MaxReply, 1<<20), true}
}

// Traits implements [proto.Protocol].
func (p AT) Traits(m proto.Medium) (proto.Traits, error) {
	const hint = "check that this is the modem's AT port, that it is in command mode, and that ATV1 and ATQ0 are set"
	t, err := p.framing().traits(m, hint, p.Finals, p.Failures, p.Unsolicited, p.TwoLine)
	t.BodyEnd, t.BodyAbort = bodyEnd, bodyAbort
	t.Gap, t.Silence = atGap, atSilence+4*m.CharTime
	return t, err
}

// Check implements [proto.Protocol].
func (p AT) Check(c core.Command) (reply bool, err error) {
	f := p.framing()
	if err := cmp.Or(f.checkSize(c), f.checkLine(c.Payload)); err != nil {
		return false, err
	}
	switch i := bytes.IndexAny(c.Body, bodyEnd+bodyAbort); {
	case c.NoReply:
		return false, invalid("an AT command cannot have NoReply: its final line would go to the next command")
	case len(trim(c.Payload)) == 0:
		return false, invalid("an AT command cannot be blank")
	case i >= 0:
		return false, invalid("the body has Ctrl-Z or ESC at byte %d, which would end it early", i)
	}
	return true, nil
}

// NewCodec implements [proto.Protocol].
func (p AT) NewCodec() proto.Codec { return p.NewCodecFor(proto.Medium{}) }

// NewCodecFor implements [proto.MediumProtocol].
func (p AT) NewCodecFor(m proto.Medium) proto.Codec {
	f := p.framing()
	return &atCodec{
		AT: p, reader: reader{limit: f.maxLine(), parity: m.Parity}, reply: newGather(f.maxReply), echo: atEcho{echoes: newEchoes()},
	}
}
