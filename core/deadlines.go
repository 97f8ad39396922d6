package core

const (
	noSlot = -1

	// A command's place is this, or else its index in the heap.
	inList = -1
)

// deadlines is the set of live commands, in the order of their deadlines.
//
// Commands that have the same time to run come in that order, and join the end of a
// list. One that is due before the list's last goes into a binary heap, which is
// written out because container/heap would box each entry.
type deadlines struct {
	bySlot      []Live // it grows to the highest slot that has been used
	count       int32
	first, last int32 // of the list; noSlot if that is empty
	heap        []due
}

type due struct {
	at   Time
	slot int32
}

func newDeadlines() deadlines { return deadlines{first: noSlot, last: noSlot} }

// earliest returns the live slot that is due first, or Never and noSlot.
func (d *deadlines) earliest() due {
	first := due{Never, d.first}
	if d.first != noSlot {
		first.at = d.bySlot[d.first].slot.deadline
	}
	if len(d.heap) > 0 && d.heap[0].at < first.at {
		return d.heap[0]
	}
	return first
}

// add adds c, which is in slot i.
func (d *deadlines) add(c *Live, i int32) {
	d.count++
	if d.last == noSlot {
		d.first = i
	} else if last := &d.bySlot[d.last]; last.slot.deadline <= c.slot.deadline {
		last.later = i
	} else {
		d.addToHeap(due{c.slot.deadline, i})
		return
	}
	c.place, c.earlier, c.later = inList, d.last, noSlot
	d.last = i
}

func (d *deadlines) remove(c *Live) {
	d.count--
	if c.place != inList {
		d.removeFromHeap(int(c.place))
		return
	}
	if c.later == noSlot {
		d.last = c.earlier
	} else {
		d.bySlot[c.later].earlier = c.earlier
	}
	if c.earlier == noSlot {
		d.first = c.later
	} else {
		d.bySlot[c.earlier].later = c.later
	}
}

func (d *deadlines) addToHeap(entry due) {
	d.heap = append(d.heap, due{})
	d.sift(len(d.heap)-1, entry)
}

func (d *deadlines) removeFromHeap(hole int) {
	last := len(d.heap) - 1
	moved := d.heap[last]
	d.heap = d.heap[:last]
	if hole < last {
		d.sift(hole, moved)
	}
}

// sift moves the hole up or down to where entry belongs, and puts entry in it.
func (d *deadlines) sift(hole int, entry due) {
	heap := d.heap
	fill := func(with due) {
		heap[hole] = with
		d.bySlot[with.slot].place = int32(hole)
	}
	for hole > 0 && entry.at < heap[(hole-1)/2].at {
		fill(heap[(hole-1)/2])
		hole = (hole - 1) / 2
	}
	for child := 2*hole + 1; child < len(heap); child = 2*hole + 1 {
		if child+1 < len(heap) && heap[child+1].at < heap[child].at {
			child++
		}
		if entry.at <= heap[child].at {
			break
		}
		fill(heap[child])
		hole = child
	}
	fill(entry)
}
