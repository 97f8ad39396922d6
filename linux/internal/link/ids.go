package link

import (
	"cmp"
	"slices"

	"github.com/devsdk/devsdk/core"
)

// wireIDs hands out 16-bit transaction ids, in laps from 1 to 65535. One is in use while its
// request is in the window, and after that for as long as its reply is owed.
//
// An id that is in use and still lies ahead must be from an earlier lap. So those to pass
// over are listed once, as each lap begins, and the usual id costs only a comparison.
type wireIDs struct {
	next  uint16
	check uint16   // the next id that may not be free
	avoid int16    // a byte that no id may have, or noByte
	skip  []uint16 // the rest of this lap's, the highest first

	owed []owedID // by id
}

const noByte = -1

type owedID struct {
	ticket     uint64 // its ID, or zero for a request that is no caller's
	generation uint32
	id         uint16
}

// newWireIDs returns ids with which no reply begins like the heartbeat, if there is one.
func newWireIDs(first uint16, heartbeat string) wireIDs {
	w := wireIDs{next: first, check: first, avoid: noByte}
	if heartbeat != "" {
		w.avoid = int16(heartbeat[0])
	}
	return w
}

// take never returns 0, which is what devices that ignore ids answer with.
func (w *wireIDs) take(onWire *window) uint16 {
	if w.next == w.check {
		w.findFree(onWire)
	}
	w.next++
	return w.next - 1
}

// findFree moves next to an id that is free, and check beyond it.
func (w *wireIDs) findFree(onWire *window) {
	for ; ; w.next++ {
		last := len(w.skip) - 1
		switch {
		case w.next == 0:
			w.beginLap(onWire)
		case last >= 0 && w.skip[last] == w.next:
			w.skip = w.skip[:last]
		case w.avoids(w.next):
		case w.avoid != noByte:
			w.check = w.next + 1
			return
		case last >= 0:
			w.check = w.skip[last]
			return
		default:
			w.check = 0
			return
		}
	}
}

func (w *wireIDs) beginLap(onWire *window) {
	for _, o := range w.owed {
		w.skip = append(w.skip, o.id)
	}
	for _, f := range onWire.all() {
		if f.id != 0 { // the request that is being given an id has none yet
			w.skip = append(w.skip, f.id)
		}
	}
	slices.Sort(w.skip)
	w.skip = slices.Compact(w.skip)
	slices.Reverse(w.skip)
}

func (w *wireIDs) avoids(id uint16) bool { return int16(id%256) == w.avoid || int16(id/256) == w.avoid }

// owe keeps an id in use after its request, with ticket t, has left the window.
func (w *wireIDs) owe(id uint16, t core.Ticket) {
	if i, found := w.find(id); !found {
		w.owed = slices.Insert(w.owed, i, owedID{t.ID, t.Generation, id})
	}
}

// settle frees an id whose reply has come. If that was owed, it returns what owe was given,
// but for the instance.
func (w *wireIDs) settle(id uint16) (t core.Ticket, owed bool) {
	i, owed := w.find(id)
	if owed {
		t = core.Ticket{Generation: w.owed[i].generation, ID: w.owed[i].ticket}
		w.owed = slices.Delete(w.owed, i, i+1)
	}
	return t, owed
}

// settleAll frees every id, for a new connection. The numbering goes on.
func (w *wireIDs) settleAll() { w.owed = w.owed[:0] }

func (w *wireIDs) find(id uint16) (i int, found bool) {
	return slices.BinarySearchFunc(w.owed, id, func(o owedID, id uint16) int { return cmp.Compare(o.id, id) })
}
