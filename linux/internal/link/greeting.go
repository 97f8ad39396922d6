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

// firstLine is the state of a connection's first line. The device may have begun that
// line before the connection was opened, so only its tail may arrive. The same goes for a
// line whose start was dropped with the end of a packet.
type firstLine uint8

const (
	firstLineWhole   firstLine = iota // it began after a silence, or has ended
	firstLineAwaited                  // nothing has come
	firstLineCut                      // no silence came before it, so its start may be missing
)

// expectFirstLine starts on a new connection. A frame that names a unit, and a packet,
// show by themselves whether they are whole, and the end of a backlog is a boundary too.
func (c *connection) expectFirstLine(r *Rules, now core.Time) {
	c.firstLine = firstLineWhole
	if r.Traits.Match == proto.ByOrder && !r.Traits.Units && !c.packets && r.Traits.Backlog == 0 {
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
