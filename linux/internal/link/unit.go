package link

import (
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/link/health"
)

// unitIndex numbers a link's units in the order in which they were first
// addressed. Each part of the link keeps its own slice in that order. A protocol
// without units has only unit 0.
type unitIndex = health.Unit

// unitTable translates between the numbers on the wire and indexes.
type unitTable struct {
	entries []unitEntry
	indexes []unitIndex // by number, up to the highest; plus one, and zero if never addressed
}

type unitEntry struct {
	number uint8
	last   core.Ticket // the latest to have left the window, to name stray replies that carry no id
}

func (t *unitTable) find(number uint8) (u unitIndex, ok bool) {
	if int(number) >= len(t.indexes) {
		return -1, false
	}
	return t.indexes[number] - 1, t.indexes[number] != 0
}

func (t *unitTable) add(number uint8) unitIndex {
	t.entries = append(t.entries, unitEntry{number: number})
	t.indexes = append(t.indexes, make([]unitIndex, max(int(number)+1-len(t.indexes), 0))...)
	t.indexes[number] = unitIndex(len(t.entries))
	return t.indexes[number] - 1
}

func (t *unitTable) number(u unitIndex) uint8 { return t.entries[u].number }
