package link

import (
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// naming is how a reply names its request.
type naming uint8

const (
	byTicket naming = iota
	byOrder         // not at all

	// With the rest, requests carry wire ids.
	byID
	byIDOrZero // the device may answer with 0 in place of the id
	byAnyID    // or with anything
)

// matcher tells which request a reply names, and keeps the wire ids.
type matcher struct {
	naming naming
	ids    wireIDs // empty unless requests carry them
}

func newMatcher(r *Rules) matcher {
	var m matcher
	switch {
	case r.Traits.Match == proto.ByTicket:
		m.naming = byTicket
	case r.Traits.Match == proto.ByOrder:
		m.naming = byOrder
	case r.Quirks.AnyID:
		m.naming = byAnyID
	case r.Quirks.ZeroID:
		m.naming = byIDOrZero
	default:
		m.naming = byID
	}
	if m.hasIDs() {
		m.ids = newWireIDs(uint16(r.Instance), r.Heartbeat)
	}
	return m
}

func (m *matcher) hasIDs() bool { return m.naming >= byID }

// names reports whether reply can be that to the request with this ticket and id.
func (m *matcher) names(reply *proto.Message, t *core.Ticket, id uint16) bool {
	switch m.naming {
	case byID:
		return reply.ID == id
	case byTicket:
		return reply.Ticket == *t
	case byIDOrZero:
		return reply.ID == id || reply.ID == 0
	}
	return true
}
