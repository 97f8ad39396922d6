package link

import (
	"cmp"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/core"
)

// wireIDs hands out 16-bit transaction ids. One is in use from its write until it
// is freed, however long after its command ended that is.
type wireIDs struct {
	next  uint16
	inUse []uint16 // in the order in which next will come to them, which is oldest first
	store []uint16 // inUse slides along this
	avoid string   // bytes that no id may have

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
	return wireIDs{next: first, recent: make([]retiredID, history)}
}

// take never returns 0, which is what devices that ignore ids answer with.
func (w *wireIDs) take() uint16 {
	for w.next == 0 || w.skipUsed() || w.avoid != "" && w.avoids(w.next) {
		w.next++
	}
	id := w.next
	if len(w.inUse) == cap(w.inUse) {
		w.slideBack()
	}
	w.inUse = append(w.inUse, id)
	w.next++
	return id
}

// slideBack moves inUse to the start of a store that is at least twice its length.
func (w *wireIDs) slideBack() {
	if room := 2*len(w.inUse) + 16; cap(w.store) < room {
		w.store = make([]uint16, 0, 2*room)
	}
	w.inUse = append(w.store, w.inUse...)
}

func (w *wireIDs) avoids(id uint16) bool {
	return strings.IndexByte(w.avoid, byte(id)) >= 0 || strings.IndexByte(w.avoid, byte(id>>8)) >= 0
}

// skipUsed reports whether next is in use, and if so moves it to the end of inUse.
func (w *wireIDs) skipUsed() bool {
	if len(w.inUse) == 0 || w.inUse[0] != w.next {
		return false
	}
	w.inUse = append(slices.Delete(w.inUse, 0, 1), w.next)
	return true
}

func (w *wireIDs) free(id uint16) {
	if len(w.inUse) > 0 && w.inUse[0] == id { // as when replies come in order
		w.inUse = w.inUse[1:]
		return
	}
	i, found := slices.BinarySearchFunc(w.inUse, id, func(a, b uint16) int { return cmp.Compare(a-w.next, b-w.next) })
	if found {
		w.inUse = append(w.inUse[:i], w.inUse[i+1:]...)
	}
}

// freeAll frees every id, for a new connection. The numbering goes on.
func (w *wireIDs) freeAll() { w.inUse = w.inUse[:0] }

func (w *wireIDs) remember(id uint16, t *core.Ticket) {
	w.recent[w.oldest] = retiredID{t.ID, t.Generation, id}
	w.oldest++
	if w.oldest == len(w.recent) {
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
