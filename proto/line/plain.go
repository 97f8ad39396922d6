package line

import (
	"cmp"
	"strings"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/setting"
	"github.com/devsdk/devsdk/proto"
)

// Plain is a device that answers a line with a line, or with several up to a
// final one. A command that it does not answer needs [core.Command.NoReply].
type Plain struct {
	// Terminator ends each line, in both directions. Empty means "\n", before
	// which a CR is trimmed. With [None], silence ends a reply.
	Terminator string

	// ReplyTerminator, if set, takes the place of Terminator in what the device sends.
	ReplyTerminator string

	// Prompt is what the device sends at the start of a line when it is ready for
	// a command. Unless there are Finals, a reply is then every line up to it.
	// Empty means that a prompt is learnt, and only removed; see also [None].
	Prompt string

	// Finals, if any, make a reply run up to a line that begins with one of them
	// as a whole word: "ERR" matches "ERR 5" but not "ERRATA".
	Finals []string

	// Unsolicited are the prefixes of lines that are never part of a reply.
	Unsolicited []string

	// Unprompted makes every line unsolicited that arrives while no reply is
	// owed, for a device such as a scanner. Otherwise it is counted and dropped.
	Unprompted bool

	// Echo says that the device sends each command back. Nothing before that
	// echo is then taken for the reply. Without Finals or a Prompt, it is turned on
	// if the first command comes back and another line follows within Silence.
	Echo bool

	// EmptyReplies lets a blank line be a reply, or a line of one. Otherwise
	// blank lines are skipped. With a Prompt, it lets the prompt alone be a reply.
	EmptyReplies bool

	// Silence is the pause after which no more of a message is expected. Zero
	// means 100 ms.
	Silence time.Duration

	// Greeting is how long a new socket must be quiet before the first command.
	// Zero means 100 ms, and that a later greeting is guarded against too, by a
	// fence or by a wait after the first reply. A negative value means no wait.
	Greeting time.Duration

	// MaxCommand and MaxReply are sizes in bytes. Zero means 4 KiB and 1 MiB.
	MaxCommand, MaxReply int
}

func (p Plain) framing() framing {
	f := framing{
		maxCommand: cmp.Or(p.MaxCommand, 4<<10), maxReply: cmp.Or(p.MaxReply, 1<<20), echo: p.Echo,
		silence: cmp.Or(p.Silence, defaultSilence), greeting: p.Greeting,
	}
	f.terminator, f.replyTerminator = terminators(p.Terminator, p.ReplyTerminator, "\n")
	return f
}

func (p Plain) hasPrompt() bool { return p.Prompt != "" && p.Prompt != None }

// endsAtPrompt reports whether a reply is every line up to the prompt.
func (p Plain) endsAtPrompt() bool { return p.hasPrompt() && len(p.Finals) == 0 }

// Traits implements [proto.Protocol].
func (p Plain) Traits(m proto.Medium) (proto.Traits, error) {
	return p.traits(m, "check both terminators and the prompt, and that the device answers this command")
}

// Underlying implements [proto.Wrapper].
func (p Plain) Underlying() proto.Protocol { return p }

func (p Plain) traits(m proto.Medium, hint string) (proto.Traits, error) {
	f := p.framing()
	if f.replyTerminator == "" && (p.hasPrompt() || len(p.Finals) > 0) {
		return proto.Traits{}, invalid("%s and %s need replies that have a terminator; "+
			"if the same text ends every reply, make that the %s", namePrompt, setting.Name("Finals"), nameReplyTerminator)
	}
	var prompt []string
	if p.hasPrompt() {
		prompt = append(prompt, strings.Trim(p.Prompt, blanks))
	}
	return f.traits(m, hint, p.Finals, p.Unsolicited, prompt)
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
	if c.NoReply && p.EmptyReplies && p.endsAtPrompt() {
		return false, invalid("with %s and %s a command cannot have %s: its prompt would go to the next command",
			namePrompt, setting.Name("EmptyReplies"), nameNoReply)
	}
	return !c.NoReply, nil
}

// NewCodec implements [proto.Protocol].
func (p Plain) NewCodec() proto.Codec { return p.NewCodecFor(proto.Medium{}) }

// NewCodecFor implements [proto.MediumProtocol].
func (p Plain) NewCodecFor(m proto.Medium) proto.Codec {
	if p.framing().replyTerminator == "" {
		return newUnterminatedCodec(p, m)
	}
	return newPlainCodec(p, m)
}
