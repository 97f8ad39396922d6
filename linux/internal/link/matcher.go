package link

import (
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// matcher is how a reply names its request: by ticket, by wire id, or not at all.
type matcher interface {
	// newID returns the wire id for a request, or 0 if requests carry none.
	newID() uint16
	// names reports whether m can be the reply to the request with this ticket and id.
	names(m *proto.Message, t core.Ticket, id uint16) bool
	// retire is called as a request leaves the window. If its reply may still
	// come, its id stays in use until free is called.
	retire(t core.Ticket, id uint16, replyMayCome bool)
	free(id uint16)
	// stray returns the ticket that a reply which ends nothing was meant for, or
	// the zero Ticket. latest is the latest ticket sent to the reply's unit.
	stray(m *proto.Message, latest core.Ticket) core.Ticket

	// idsInUse counts the ids that wait for a reply.
	idsInUse() int
	// disconnected frees every id.
	disconnected()
}

func newMatcher(r *Rules) matcher {
	switch r.Traits.Match {
	case proto.ByTicket:
		return byTicket{}
	case proto.ByOrder:
		return byOrder{}
	}
	ids := byID{ids: newWireIDs(uint16(r.Instance), r.History), instance: r.Instance}
	if r.Heartbeat != "" {
		ids.ids.avoid = []byte{r.Heartbeat[0]} // so that no reply begins like it
	}
	if r.Match == proto.ByOrder {
		return &byOrderDespiteID{ids, r.Quirks.AnyID}
	}
	return &ids
}

// noIDs is the part of a matcher for requests that carry no wire id.
type noIDs struct{}

func (noIDs) newID() uint16                    { return 0 }
func (noIDs) retire(core.Ticket, uint16, bool) {}
func (noIDs) free(uint16)                      {}
func (noIDs) idsInUse() int                    { return 0 }
func (noIDs) disconnected()                    {}

type byTicket struct{ noIDs }

func (byTicket) names(m *proto.Message, t core.Ticket, _ uint16) bool { return m.Ticket == t }
func (byTicket) stray(m *proto.Message, _ core.Ticket) core.Ticket    { return m.Ticket }

type byOrder struct{ noIDs }

func (byOrder) names(*proto.Message, core.Ticket, uint16) bool         { return true }
func (byOrder) stray(_ *proto.Message, latest core.Ticket) core.Ticket { return latest }

type byID struct {
	ids      wireIDs
	instance uint64
}

func (b *byID) newID() uint16  { return b.ids.take() }
func (b *byID) free(id uint16) { b.ids.free(id) }
func (b *byID) idsInUse() int  { return len(b.ids.inUse) }
func (b *byID) disconnected()  { b.ids.freeAll() }

func (*byID) names(m *proto.Message, _ core.Ticket, id uint16) bool { return m.ID == id }

func (b *byID) retire(t core.Ticket, id uint16, replyMayCome bool) {
	if t.Instance == b.instance { // a setup command's is another
		b.ids.remember(id, t)
	}
	if !replyMayCome {
		b.ids.free(id)
	}
}

func (b *byID) stray(m *proto.Message, _ core.Ticket) core.Ticket {
	b.ids.free(m.ID)
	return b.ids.recall(m.ID, b.instance)
}

// byOrderDespiteID sends ids to a device that may answer with 0 in their place or,
// with anyID, with anything.
type byOrderDespiteID struct {
	byID
	anyID bool
}

func (b *byOrderDespiteID) names(m *proto.Message, _ core.Ticket, id uint16) bool {
	return b.anyID || m.ID == 0 || m.ID == id
}

func (*byOrderDespiteID) stray(_ *proto.Message, latest core.Ticket) core.Ticket { return latest }
