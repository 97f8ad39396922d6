package line

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

const (
	maxSize       = 512 << 20 // of MaxCommand and MaxReply; a block's length has nine digits
	maxTerminator = 16
	maxMarker     = 64 // of a prefix or a final line
)

// minSilence is the pause after which no more of a message is expected. It is above
// the delays that USB adapters and delayed TCP acknowledgements usually add.
const minSilence = 100 * time.Millisecond

// framing is what all three protocols have, with the defaults filled in.
type framing struct {
	terminator           string
	maxCommand, maxReply int
	echo                 bool // commands may come back
}

// maxLine is the longest line that is kept whole.
func (f framing) maxLine() int {
	if f.echo {
		return max(headSize, f.maxReply, f.maxCommand+len(bodyEnd))
	}
	return max(headSize, f.maxReply)
}

// traits checks the settings, including lists of prefixes and final lines.
func (f framing) traits(m proto.Medium, hint string, markers ...[]string) (proto.Traits, error) {
	if min(f.maxCommand, f.maxReply) < 1 || max(f.maxCommand, f.maxReply) > maxSize {
		return proto.Traits{}, invalid("MaxCommand %d and MaxReply %d must each be from 1 to %d",
			f.maxCommand, f.maxReply, maxSize)
	}
	if len(f.terminator) > maxTerminator {
		return proto.Traits{}, invalid("a terminator of %d bytes is over the limit of %d", len(f.terminator), maxTerminator)
	}
	for _, s := range slices.Concat(markers...) {
		if err := f.checkMarker(s); err != nil {
			return proto.Traits{}, err
		}
	}
	return proto.Traits{
		MaxPayload:  f.maxCommand,
		MaxRequest:  f.maxCommand + len(f.terminator),
		MaxMessage:  f.maxLine() + len("\r\n") + len(f.terminator),
		Hint:        hint,
		Silence:     minSilence + 4*m.CharTime,
		LongReplies: true,
	}, nil
}

func (f framing) checkMarker(s string) error {
	switch {
	case s == "" || len(s) > maxMarker:
		return invalid("the prefix or final line %q must have from 1 to %d bytes", s, maxMarker)
	case isBlank(s[0]) || strings.ContainsAny(s, "\r\n") || strings.Contains(s, f.terminator):
		return invalid("the prefix or final line %q cannot begin with a blank or contain a line ending", s)
	}
	return nil
}

func (f framing) checkSize(c core.Command) error {
	if n := len(c.Payload) + len(c.Body); n > f.maxCommand {
		return invalid("a command of %d bytes is over MaxCommand, which is %d", n, f.maxCommand)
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
	if rest[0] == '\r' || rest[0] == '\n' {
		// A device that wants one of these usually takes the other too.
		if strings.ContainsAny(t, "\r\n") {
			return true
		}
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
	return fmt.Errorf("%w: %s", core.ErrInvalid, fmt.Sprintf(format, args...))
}

const blanks = "\x00\t\n\r "

func isBlank(b byte) bool { return b == ' ' || b == '\t' || isStray(b) }

// isStray is true of what line endings and line glitches leave between lines.
func isStray(b byte) bool { return b == '\r' || b == '\n' || b == 0 }

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func isLetter(b byte) bool { return 'A' <= upper(b) && upper(b) <= 'Z' }

func isWord(b byte) bool { return isLetter(b) || isDigit(b) || b == '_' }

func upper(b byte) byte {
	if 'a' <= b && b <= 'z' {
		return b - 'a' + 'A'
	}
	return b
}

func trim(text []byte) []byte { return bytes.Trim(text, blanks) }

func hasPrefix(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}

func hasAnyPrefix(text []byte, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return hasPrefix(text, p) })
}

// hasAnyWord is hasAnyPrefix for prefixes that must not end inside a word. A
// reply that ended early at "OKAY" would leave its rest to the next command.
func hasAnyWord(text []byte, words []string) bool {
	return slices.ContainsFunc(words, func(w string) bool {
		n := len(w)
		return n > 0 && hasPrefix(text, w) && (len(text) == n || !isWord(text[n]) || !isWord(w[n-1]))
	})
}
