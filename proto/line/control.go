package line

import (
	"bytes"

	"github.com/devsdk/devsdk/proto"
)

const (
	xon  = 0x11
	xoff = 0x13

	// Telnet's commands, from RFC 854.
	telnetSE   = 240
	telnetSB   = 250
	telnetWILL = 251
	telnetIAC  = 255

	maxSubnegotiation = 100
)

// control drops what a terminal server or a device's flow control puts between
// lines. Telnet's offers are not answered, which leaves every option off.
type control struct {
	telnet bool

	// flow is set once XON and XOFF are known not to be the first byte of a reply.
	flow bool
}

func newControl(m proto.Medium) control { return control{telnet: m.Baud == 0} }

// decode looks at the start of a line.
func (c *control) decode(in []byte, w proto.Wire, m *proto.Message) (n int, v verdict) {
	switch {
	case in[0] == xon || in[0] == xoff:
		c.flow = c.flow || w.Owed(0) == nil
		n, v = 1, verdictOf(c.flow)
	case in[0] == telnetIAC && c.telnet:
		n, v = telnetCommand(in)
	}
	if v == undecided && w.Silent() {
		v = mismatch
	}
	if v != matched {
		return 0, v
	}
	m.Kind = proto.Part
	return n, v
}

// telnetCommand returns the size of the command that in begins with.
func telnetCommand(in []byte) (int, verdict) {
	switch {
	case len(in) < 2:
		return 0, undecided
	case in[1] < telnetSE || in[1] == telnetIAC:
		return 0, mismatch
	case in[1] < telnetSB:
		return 2, matched
	case in[1] >= telnetWILL && len(in) < 3:
		return 0, undecided
	case in[1] >= telnetWILL:
		return 3, matched
	}
	if i := bytes.Index(in[:min(len(in), maxSubnegotiation)], []byte{telnetIAC, telnetSE}); i >= 0 {
		return i + 2, matched
	}
	if len(in) < maxSubnegotiation {
		return 0, undecided
	}
	return 0, mismatch
}

// matchPrefix reports whether in begins with text. After a silence no more of it
// is expected.
func matchPrefix(in, text []byte, w proto.Wire) verdict {
	if len(in) < len(text) && bytes.HasPrefix(text, in) && !w.Silent() {
		return undecided
	}
	return verdictOf(bytes.HasPrefix(in, text))
}

// drain drops the rest of a broken reply, whose lines would be counted as
// replies. That lasts until the input pauses.
type drain struct{ active bool }

// begin returns how much of in to use up.
func (d *drain) begin(in []byte) int {
	d.active = len(in) > 1
	return max(1, len(in)-1)
}

// decode leaves a byte, so that Decode is called at the pause.
func (d *drain) decode(in []byte, w proto.Wire) int {
	d.active = !w.Silent()
	if d.active {
		return len(in) - 1
	}
	return len(in)
}
