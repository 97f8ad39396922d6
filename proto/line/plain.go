package line

import (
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
func (p Plain) Traits(m proto.Medium) (proto.Traits, error) {
	return p.framing().traits(m, "check the terminator, and that the device answers this command", p.Finals, p.Unsolicited)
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
func (p Plain) NewCodec() proto.Codec { return p.NewCodecFor(proto.Medium{}) }

// NewCodecFor implements [proto.MediumProtocol].
func (p Plain) NewCodecFor(m proto.Medium) proto.Codec { return newPlainCodec(p, m) }
