package link

import (
	"slices"

	"github.com/devsdk/devsdk/core"
)

// wireIDs hands out 16-bit transaction ids. One is in use from its write until it
// is freed, however long after its command ended that is.
type wireIDs struct {
	next  uint16
	count int
	inUse *[1 << 16 / 64]uint64
	avoid []byte // bytes that no id may have

	// The latest ids to have left the window, to name replies that end nothing.
	recent []retiredID
	oldest int
}

type retiredID struct {
	ticket     uint64
	generation uint32
	id         uint16
}

func newWireIDs(first uint16, history int) wireIDs {
	return wireIDs{next: first, inUse: new([1 << 16 / 64]uint64), recent: make([]retiredID, history)}
}

// take never returns 0, which is what devices that ignore ids answer with.
func (w *wireIDs) take() uint16 {
	for w.next == 0 || w.used(w.next) || w.avoids(w.next) {
		w.next++
	}
	id := w.next
	w.inUse[id/64] |= 1 << (id % 64)
	w.next++
	w.count++
	return id
}

func (w *wireIDs) avoids(id uint16) bool {
	return slices.Contains(w.avoid, byte(id)) || slices.Contains(w.avoid, byte(id>>8))
}

func (w *wireIDs) used(id uint16) bool { return w.inUse[id/64]&(1<<(id%64)) != 0 }

func (w *wireIDs) free(id uint16) {
	if w.used(id) {
		w.inUse[id/64] &^= 1 << (id % 64)
		w.count--
	}
}

// freeAll is for a new connection. The numbering goes on.
func (w *wireIDs) freeAll() {
	if w.count > 0 {
		clear(w.inUse[:])
		w.count = 0
	}
}

func (w *wireIDs) remember(id uint16, t core.Ticket) {
	w.recent[w.oldest] = retiredID{t.ID, t.Generation, id}
	if w.oldest++; w.oldest == len(w.recent) {
		w.oldest = 0
	}
}

// recall returns the ticket that id was last sent with, or the zero Ticket.
func (w *wireIDs) recall(id uint16, instance uint64) core.Ticket {
	for _, r := range w.recent {
		if r.id == id && r.ticket != 0 {
			return core.Ticket{Instance: instance, Generation: r.generation, ID: r.ticket}
		}
	}
	return core.Ticket{}
}
