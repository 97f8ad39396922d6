package line

import (
	"bytes"
	"cmp"
	"slices"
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
	// Terminator ends a command. Empty means "\r". With [None], silence ends a
	// reply, which then needs no final line.
	Terminator string

	// ReplyTerminator ends the modem's lines: "\r\n", "\r", "\n" or [None]. Any
	// of the first three ends an ordinary line, so this matters for the text of a
	// message. Empty means "\r\n", unless Terminator is None.
	ReplyTerminator string

	// Finals and Failures end a reply, well or badly, as "SEND OK" and
	// "SEND FAIL" do. They match at the start of a line, as whole words.
	Finals, Failures []string

	// Unsolicited are the prefixes of lines that are no part of a reply, unless
	// they name the running command.
	Unsolicited []string

	// TwoLine are like Unsolicited, for lines that a second one follows.
	TwoLine []string

	// NoFinal names the commands, such as "+GETIP", whose reply may lack a final
	// line. It then ends in silence.
	NoFinal []string

	// Counted are forms of data whose length is announced, written as in a
	// modem's manual. <len> is the length, <data> the data, any other <name> one
	// value, and "\n" a line ending. Spaces and letter case do not matter:
	//
	//	"+IPD,<id>,<len>:<data>"
	//	"+QIRD: <len>\n<data>\n"
	//
	// A form that begins with AT is a command whose body has that length, and is
	// sent with no Ctrl-Z:
	//
	//	"AT+CIPSEND=<id>,<len>"
	Counted []string

	// Silence is the pause after which no more of a message is expected. Zero
	// means 250 ms.
	Silence time.Duration

	// Greeting is how long a new socket must be quiet before the first command.
	// Zero means 100 ms, and that a later greeting is guarded against too, by a
	// fence or by a wait after the first reply. A negative value means no wait.
	Greeting time.Duration

	// MaxCommand, which includes the body, and MaxReply are sizes in bytes. Zero
	// means 8 KiB and 1 MiB.
	MaxCommand, MaxReply int
}

const (
	bodyEnd   = "\x1a" // Ctrl-Z
	bodyAbort = "\x1b" // ESC

	// atGap is the pause after a modem's last byte: some lose a command that follows at once.
	atGap = 5 * time.Millisecond
	// atSilence is the default of AT.Silence.
	atSilence = 250 * time.Millisecond
)

func (p AT) framing() framing {
	f := framing{
		maxCommand: cmp.Or(p.MaxCommand, 8<<10), maxReply: cmp.Or(p.MaxReply, 1<<20), echo: true,
		silence: cmp.Or(p.Silence, atSilence), greeting: p.Greeting,
	}
	reply := p.ReplyTerminator
	if reply == "" && p.Terminator != None {
		reply = "\r\n"
	}
	f.terminator, f.replyTerminator = terminators(p.Terminator, reply, "\r")
	return f
}

// Traits implements [proto.Protocol].
func (p AT) Traits(m proto.Medium) (proto.Traits, error) {
	const hint = "check that this is the modem's AT port, that it is in command mode, that ATV1 and ATQ0 are set, " +
		"and whether it wants CR LF as its terminator"
	f := p.framing()
	if !slices.Contains([]string{"\r\n", "\r", "\n", ""}, f.replyTerminator) {
		return proto.Traits{}, invalid("a modem's lines end in CR LF, CR, LF or nothing, not in %q; for that, use Plain", f.replyTerminator)
	}
	for _, pattern := range p.Counted {
		if err := form(pattern).check(); err != nil {
			return proto.Traits{}, err
		}
	}
	t, err := f.traits(m, hint, p.Finals, p.Failures, p.Unsolicited, p.TwoLine, p.NoFinal)
	t.BodyEnd, t.BodyAbort = bodyEnd, bodyAbort
	t.Gap = max(t.Gap, atGap)
	t.MaxMessage += maxHeader
	return t, err
}

// Underlying implements [proto.Wrapper].
func (p AT) Underlying() proto.Protocol { return p }

// Check implements [proto.Protocol].
func (p AT) Check(c core.Command) (reply bool, err error) {
	f := p.framing()
	counted, err := p.countsBody(c.Payload, c.Body)
	if err := cmp.Or(f.checkSize(c), f.checkLine(c.Payload), err); err != nil {
		return false, err
	}
	switch i := bytes.IndexAny(c.Body, bodyEnd+bodyAbort); {
	case c.NoReply:
		return false, invalid("an AT command cannot have %s: its final line would go to the next command", nameNoReply)
	case len(trim(c.Payload)) == 0:
		return false, invalid("an AT command cannot be blank")
	case c.Body != nil && f.replyTerminator == "":
		return false, invalid("a body needs replies that have a terminator")
	case i >= 0 && !counted:
		return false, invalid("the body has Ctrl-Z or ESC at byte %d, which would end it early; "+
			"if the command gives the body's length, add its form to %s", i, nameCounted)
	}
	return true, nil
}

// CountsBody implements [proto.BodyCounter].
func (p AT) CountsBody(r *proto.Request) bool {
	counted, _ := p.countsBody(r.Payload, r.Body) // Check has passed it
	return counted
}

// NewCodec implements [proto.Protocol].
func (p AT) NewCodec() proto.Codec { return p.NewCodecFor(proto.Medium{}) }

// NewCodecFor implements [proto.MediumProtocol].
func (p AT) NewCodecFor(m proto.Medium) proto.Codec {
	f := p.framing()
	if f.replyTerminator == "" {
		return newUnterminatedCodec(Plain{
			Terminator: cmp.Or(p.Terminator, "\r"), ReplyTerminator: None, Unsolicited: p.Unsolicited, Unprompted: true,
			MaxReply: f.maxReply,
		}, m)
	}
	return &atCodec{
		AT: p, terminator: f.terminator, lineEnding: []byte(f.replyTerminator), control: newControl(m),
		reader: reader{limit: f.maxLine(), parity: m.Parity}, reply: newGather(f.maxReply), echo: atEcho{echoes: newEchoes()},
	}
}
