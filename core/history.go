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
	switch completed, known := m.history.recall(t.ID); {
	case !known:
		m.strays.Unknown++
		return "unknown"
	case completed:
		m.strays.Duplicate++
		return "duplicate"
	default:
		m.strays.Late++
		return "late"
	}
}

// history is a ring of the latest endings, each an id with completedBit.
type history struct {
	endings []uint64
	next    int
}

const completedBit = 1 << 63

func (h *history) remember(id uint64, completed bool) {
	if completed {
		id |= completedBit
	}
	h.endings[h.next] = id
	h.next++
	if h.next == len(h.endings) {
		h.next = 0
	}
}

func (h *history) recall(id uint64) (completed, known bool) {
	for _, e := range h.endings {
		if e != 0 && e&^completedBit == id {
			return e&completedBit != 0, true
		}
	}
	return false, false
}
