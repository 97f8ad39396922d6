package prototest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// A failure shows at most this much of one run of bytes, and of the messages.
const (
	maxShownBytes    = 48
	maxShownMessages = 12
)

var kindNames = [...]string{
	proto.Noise: "Noise", proto.Part: "Part", proto.Reply: "Reply", proto.Absent: "Absent",
	proto.Unsolicited: "Unsolicited", proto.Prompt: "Prompt", proto.Fatal: "Fatal", proto.Late: "Late", proto.Broken: "Broken",
}

// message is the result of one call to Decode, with a copy of its payload.
type message struct {
	proto.Message
	at      int    // where it began in the connection's input
	input   []byte // the bytes used, as they arrived
	refusal error  // why the driver would not complete the command with this reply
}

// isReply reports whether the driver counts m against the replies that are owed.
func (m message) isReply() bool {
	return m.Kind == proto.Reply || m.Kind == proto.Absent || m.Kind == proto.Late || m.Kind == proto.Broken
}

func (m message) String() string {
	if m.isReply() {
		return fmt.Sprintf("%s %s from %s", kindNames[m.Kind], show(m.Payload), show(m.input))
	}
	return kindNames[m.Kind] + " " + show(m.input)
}

// transcript says what the codec has made of the input since the request.
func (c *connection) transcript() string {
	var items []string
	for _, m := range c.seen[max(0, len(c.seen)-maxShownMessages):] {
		items = append(items, m.String())
	}
	if len(c.pending) > 0 {
		items = append(items, "still waiting on "+show(c.pending))
	}
	if len(c.seen) > maxShownMessages {
		items = slices.Insert(items, 0, "...")
	}
	return "decoded: [" + strings.Join(items, ", ") + "]"
}

// show quotes text, and gives anything else in hexadecimal.
func show(b []byte) string {
	if len(b) > maxShownBytes {
		return fmt.Sprintf("%s and %d more bytes", show(b[:maxShownBytes]), len(b)-maxShownBytes)
	}
	if slices.ContainsFunc(b, func(c byte) bool { return c > '~' || c < ' ' && c != '\r' && c != '\n' }) {
		return fmt.Sprintf("% x", b)
	}
	return fmt.Sprintf("%q", b)
}

// name returns what ties a reply to its request.
func name(match proto.Match, id uint16, t core.Ticket) string {
	switch match {
	case proto.ByID:
		return fmt.Sprintf("id %#04x", id)
	case proto.ByTicket:
		return fmt.Sprintf("ticket {Instance:%d Generation:%d ID:%d}", t.Instance, t.Generation, t.ID)
	}
	return ""
}
