package line

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/setting"
	"github.com/devsdk/devsdk/proto"
)

const (
	maxSize       = 512 << 20 // of MaxCommand and MaxReply; a block's length has nine digits
	maxTerminator = 16
	maxMarker     = 64 // of a prefix or a final line
)

// None is the terminator or the prompt of a device that has none. As the prompt, it
// saves the pause in which one would be learnt.
const None = "<none: no text at all>" // longer than any terminator

const (
	// defaultSilence is the pause after which no more of a message is expected. It
	// is above the delays that USB adapters and delayed TCP acknowledgements add.
	defaultSilence = 100 * time.Millisecond
	// silenceMargin is added to a wait that must outlast a silence.
	silenceMargin = 10 * time.Millisecond

	defaultGreeting = 100 * time.Millisecond
)

// framing is what all three protocols have, with the defaults filled in.
type framing struct {
	terminator, replyTerminator string // empty for none
	maxCommand, maxReply        int
	echo                        bool // commands may come back
	silence, greeting           time.Duration
}

// terminators resolves a protocol's two settings.
func terminators(command, reply, fallback string) (string, string) {
	command = cmp.Or(command, fallback)
	return literal(command), literal(cmp.Or(reply, command))
}

func literal(terminator string) string {
	if terminator == None {
		return ""
	}
	return terminator
}

// silenceOn is the silence on m, where bytes themselves take time.
func (f framing) silenceOn(m proto.Medium) time.Duration { return f.silence + 4*m.CharTime }

// maxLine is the longest line that is kept whole.
func (f framing) maxLine() int {
	if f.echo {
		return max(headSize, f.maxReply, f.maxCommand+max(len(bodyEnd), len(f.terminator)))
	}
	return max(headSize, f.maxReply)
}

// traits checks the settings, including lists of prefixes and final lines.
func (f framing) traits(m proto.Medium, hint string, markers ...[]string) (proto.Traits, error) {
	if min(f.maxCommand, f.maxReply) < 1 || max(f.maxCommand, f.maxReply) > maxSize {
		return proto.Traits{}, invalid("%s %d and %s %d must each be from 1 to %d",
			nameMaxCommand, f.maxCommand, nameMaxReply, f.maxReply, maxSize)
	}
	if n := max(len(f.terminator), len(f.replyTerminator)); n > maxTerminator {
		return proto.Traits{}, invalid("a terminator of %d bytes is over the limit of %d", n, maxTerminator)
	}
	if f.silence < 0 {
		return proto.Traits{}, invalid("%s cannot be negative", setting.Name("Silence"))
	}
	for _, s := range slices.Concat(markers...) {
		if err := f.checkMarker(s); err != nil {
			return proto.Traits{}, err
		}
	}
	t := proto.Traits{
		MaxPayload:   f.maxCommand,
		MaxRequest:   f.maxCommand + len(f.terminator),
		MaxMessage:   f.maxLine() + len("\r\n") + len(f.replyTerminator),
		LongReplies:  true,
		Silence:      f.silenceOn(m),
		Greeting:     max(0, cmp.Or(f.greeting, defaultGreeting)),
		LateGreeting: f.greeting == 0,
		Hint:         hint,
	}
	// Without a terminator, only a pause parts one message from the next.
	if f.replyTerminator == "" {
		t.Gap = t.Silence + silenceMargin
	}
	if f.terminator == "" {
		t.Turnaround = t.Silence
	}
	return t, nil
}

func (f framing) checkMarker(s string) error {
	switch {
	case s == "" || len(s) > maxMarker:
		return invalid("the prefix, prompt or final line %q must have from 1 to %d bytes", s, maxMarker)
	case isBlank(s[0]) || strings.ContainsAny(s, "\r\n") || f.replyTerminator != "" && strings.Contains(s, f.replyTerminator):
		return invalid("the prefix, prompt or final line %q cannot begin with a blank or contain a line ending", s)
	}
	return nil
}

func (f framing) checkSize(c core.Command) error {
	if n := len(c.Payload) + len(c.Body); n > f.maxCommand {
		return invalid("a command of %d bytes is over %s, which is %d", n, nameMaxCommand, f.maxCommand)
	}
	return nil
}

// checkLine refuses a payload that the device would read as two commands.
func (f framing) checkLine(payload []byte) error {
	for i := range payload {
		if f.endsLine(payload[i:]) {
			return twoCommands(payload, i)
		}
	}
	return nil
}

// endsLine reports whether a device would see a line end at the start of rest,
// which is the remainder of a payload.
func (f framing) endsLine(rest []byte) bool {
	t := f.terminator
	if t == "" {
		return false
	}
	// A device that wants one of CR and LF usually takes the other too.
	if (rest[0] == '\r' || rest[0] == '\n') && strings.ContainsAny(t, "\r\n") {
		return true
	}
	// The terminator that follows the payload may complete one that it begins.
	n := min(len(rest), len(t))
	return rest[0] == t[0] && string(rest[:n]) == t[:n] && strings.HasPrefix(t, t[n:])
}

func twoCommands(payload []byte, i int) error {
	return invalid("the line ending %q at byte %d would make two commands; the terminator is added for you",
		payload[i], i)
}

var errNoBody = invalid("only an AT command can have a body")

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", core.ErrInvalid, setting.Errorf(format, args...))
}

// The settings that errors name.
const (
	nameCounted         setting.Name = "AT.Counted"
	nameMaxCommand      setting.Name = "MaxCommand"
	nameMaxReply        setting.Name = "MaxReply"
	nameNoReply         setting.Name = "NoReply"
	namePrompt          setting.Name = "Prompt"
	nameReplyTerminator setting.Name = "ReplyTerminator"
)
