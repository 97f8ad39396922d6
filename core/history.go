package core

import "github.com/devsdk/devsdk/ledger"

// Strays returns the counts of [Machine.Stray]. They are not a copy.
func (m *Machine) Strays() *ledger.Strays { return &m.strays }

// Stray counts a reply to t that completed no command, and returns the name that
// it was counted under: late, duplicate, stale or unknown. Pass the zero Ticket
// for a reply that cannot be traced to any command.
func (m *Machine) Stray(t Ticket) string {
	if t != (Ticket{}) && (t.Instance != m.shared.instance || t.Generation != m.Generation()) {
		m.strays.Stale++
		return "stale"
	}
	switch e := m.history.latest(func(e *ending) bool { return e.id() == t.ID }); {
	case e == nil:
		m.strays.Unknown++
		return "unknown"
	case e.completed():
		m.strays.Duplicate++
		return "duplicate"
	default:
		m.strays.Late++
		return "late"
	}
}

// Recall returns the latest of the remembered commands that was sent with a wire id, as
// given to [Live.MarkSent], or else the zero Ticket.
func (m *Machine) Recall(wireID uint16) Ticket {
	e := m.history.latest(func(e *ending) bool { return e.wireID == wireID })
	if e == nil || wireID == 0 {
		return Ticket{}
	}
	age := uint16(m.Generation()) - e.generation
	return Ticket{m.shared.instance, m.Generation() - uint32(age), e.id()}
}

// history is a ring of the latest endings.
type history struct {
	endings []ending
	next    int
}

// ending is cut to 12 bytes, since the history is much of a quiet device's memory.
type ending struct {
	idLow, idHigh uint32 // with completedBit; zero where there is no ending
	generation    uint16 // its low half
	wireID        uint16
}

const completedBit = 1 << 31 // in ending.idHigh

func (e *ending) id() uint64 { return uint64(e.idHigh&^completedBit)<<32 | uint64(e.idLow) }

func (e *ending) completed() bool { return e.idHigh&completedBit != 0 }

// makeWayFor forgets the endings that are so old that they would pass for a new generation's.
func (h *history) makeWayFor(generation uint32) {
	for i := range h.endings {
		if h.endings[i].generation == uint16(generation) {
			h.endings[i] = ending{}
		}
	}
}

// add returns the place for the next ending.
func (h *history) add() *ending {
	e := &h.endings[h.next]
	h.next++
	if h.next == len(h.endings) {
		h.next = 0
	}
	return e
}

// latest returns the latest ending that matches, or nil.
func (h *history) latest(matches func(*ending) bool) *ending {
	for age := range h.endings {
		i := h.next - 1 - age
		if i < 0 {
			i += len(h.endings)
		}
		if e := &h.endings[i]; e.id() != 0 && matches(e) {
			return e
		}
	}
	return nil
}
