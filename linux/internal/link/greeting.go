package link

import (
	"slices"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// greeting is what a device has been seen to say to a new connection.
type greeting uint8

const (
	greetingUnknown greeting = iota // there has been no connection
	greetsNever
	greetsAtOnce // before the first request
	greetsLate
)

// firstLine follows the first line of a connection, whose start may have been sent
// before that was opened.
type firstLine uint8

const (
	firstLineWhole   firstLine = iota // or over
	firstLineAwaited                  // nothing has come
	firstLineCut                      // it followed no silence
)

// expectFirstLine is for a new connection. A frame that names a unit, and a datagram,
// show by themselves whether they are whole.
func (c *connection) expectFirstLine(r *Rules, now core.Time) {
	c.firstLine = firstLineWhole
	if r.Traits.Match == proto.ByOrder && !r.Traits.Units && !r.Datagrams {
		c.firstLine, c.quietBy = firstLineAwaited, now.Add(r.Traits.Silence)
	}
}

func (c *connection) noteFirstInput(now core.Time) {
	c.firstLine = firstLineWhole
	if now < c.quietBy {
		c.firstLine = firstLineCut
	}
}

// screenFirstLine keeps what may be the tail of a line from being delivered as
// unsolicited input. raw is what m was decoded from.
func (c *connection) screenFirstLine(m *proto.Message, raw []byte) {
	if m.Kind != proto.Part && m.Kind != proto.Noise || slices.ContainsFunc(raw, isLineBreak) {
		c.firstLine = firstLineWhole
	}
	if m.Kind == proto.Unsolicited {
		m.Kind = proto.Noise
	}
}
