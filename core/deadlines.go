package core

const (
	noSlot = -1

	// A slot's place is one of these, or else its index in the heap plus one.
	notLive = 0
	inList  = -1
)

// deadlines is the set of live slots, in the order of their deadlines.
//
// Commands that have the same time to run come in that order, and join the end of a
// list. One that is due before the list's last goes into a binary heap, which is
// written out because container/heap would box each entry.
type deadlines struct {
	slots []slot
	count int
	first due // of the list; Never and noSlot if that is empty
	last  int32
	heap  []due
}

type due struct {
	at   Time
	slot int32
}

func newDeadlines(slots []slot) deadlines {
	return deadlines{slots: slots, first: due{Never, noSlot}, last: noSlot}
}

// earliest returns the live slot that is due first, or Never and noSlot.
func (d *deadlines) earliest() due {
	if len(d.heap) > 0 && d.heap[0].at < d.first.at {
		return d.heap[0]
	}
	return d.first
}

func (d *deadlines) add(i int) {
	d.count++
	sl := &d.slots[i]
	if d.last == noSlot {
		d.first = due{sl.deadline, int32(i)}
	} else if last := d.slots[d.last].command; last.deadline <= sl.deadline {
		last.later = int32(i)
	} else {
		d.heap = append(d.heap, due{})
		d.sift(len(d.heap)-1, due{sl.deadline, int32(i)})
		return
	}
	sl.place, sl.earlier, sl.later, d.last = inList, d.last, noSlot, int32(i)
}

func (d *deadlines) remove(sl *slot) {
	d.count--
	place := sl.place
	sl.place = notLive
	if place != inList {
		d.removeFromHeap(int(place) - 1)
		return
	}
	earlier, later := sl.earlier, sl.later
	next := due{Never, later}
	if later == noSlot {
		d.last = earlier
	} else {
		cmd := d.slots[later].command
		cmd.earlier, next.at = earlier, cmd.deadline
	}
	if earlier == noSlot {
		d.first = next
	} else {
		d.slots[earlier].later = later
	}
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
		d.slots[with.slot].place = int32(hole + 1)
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
