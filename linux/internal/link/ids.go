package link

import (
	"errors"

	"github.com/devsdk/devsdk/core"
)

// maxUnanswered is how many ids may be out, beyond the window, before the link
// is reopened to forgive them.
const maxUnanswered = 4096

var errTooManyOwed = errors.New("too many transaction ids were never answered")

// wireIDs hands out 16-bit ids. One is out from its write until its reply,
// however long after its command ended that comes.
type wireIDs struct {
	next  uint16
	count int
	out   *[1 << 16 / 64]uint64

	// The latest ids to have left the wire, to name replies that end nothing.
	recent []retiredID
	oldest int
}

type retiredID struct {
	ticket     uint64
	generation uint32
	id         uint16
}

func newWireIDs(first uint16, history int) *wireIDs {
	return &wireIDs{next: first, out: new([1 << 16 / 64]uint64), recent: make([]retiredID, history)}
}

// take never returns 0, which is what devices that ignore ids answer with.
func (w *wireIDs) take() uint16 {
	for w.next == 0 || w.isOut(w.next) {
		w.next++
	}
	id := w.next
	w.out[id/64] |= 1 << (id % 64)
	w.next++
	w.count++
	return id
}

func (w *wireIDs) isOut(id uint16) bool { return w.out[id/64]&(1<<(id%64)) != 0 }

func (w *wireIDs) giveBack(id uint16) {
	if w.isOut(id) {
		w.out[id/64] &^= 1 << (id % 64)
		w.count--
	}
}

// forgive is for a new connection. The numbering goes on.
func (w *wireIDs) forgive() {
	if w.count > 0 {
		clear(w.out[:])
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
