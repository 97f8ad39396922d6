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
	naming   naming
	instance uint64
	ids      wireIDs // empty unless requests carry them
}

func newMatcher(r *Rules) matcher {
	m := matcher{instance: r.Instance}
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
		m.ids = newWireIDs(uint16(r.Instance), r.History)
		m.ids.avoid = r.Heartbeat[:min(len(r.Heartbeat), 1)] // so that no reply begins like it
	}
	return m
}

func (m *matcher) hasIDs() bool { return m.naming >= byID }

// newID returns the wire id for a request, or 0 if requests carry none.
func (m *matcher) newID() uint16 {
	if !m.hasIDs() {
		return 0
	}
	return m.ids.take()
}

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

// retire is called as a request leaves the window. If its reply may still
// come, its id stays in use until free is called.
func (m *matcher) retire(t *core.Ticket, id uint16, replyMayCome bool) {
	if !m.hasIDs() {
		return
	}
	if t.Instance == m.instance { // a setup command's is another
		m.ids.remember(id, t)
	}
	if !replyMayCome {
		m.ids.free(id)
	}
}

func (m *matcher) free(id uint16) { m.ids.free(id) }

// stray returns the ticket that a reply which ends nothing was meant for, or
// the zero Ticket. latest is the latest ticket sent to the reply's unit.
func (m *matcher) stray(reply *proto.Message, latest core.Ticket) core.Ticket {
	switch m.naming {
	case byTicket:
		return reply.Ticket
	case byID:
		m.ids.free(reply.ID)
		return m.ids.recall(reply.ID, m.instance)
	}
	return latest
}

// idsInUse counts the ids that wait for a reply.
func (m *matcher) idsInUse() int { return len(m.ids.inUse) }

// disconnected frees every id.
func (m *matcher) disconnected() { m.ids.freeAll() }
