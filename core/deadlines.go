package core

// deadlines is the set of live slots, as a binary heap with the earliest
// deadline first. It is written out because container/heap would box an entry
// for every command.
type deadlines []due

type due struct {
	at   Time
	slot int32
}

func (h *deadlines) add(slots []slot, i int) {
	*h = append(*h, due{})
	h.sift(slots, len(*h)-1, due{slots[i].deadline, int32(i)})
}

func (h *deadlines) remove(slots []slot, i int) {
	hole, last := int(slots[i].place)-1, len(*h)-1
	moved := (*h)[last]
	*h = (*h)[:last]
	slots[i].place = 0
	if hole < last {
		h.sift(slots, hole, moved)
	}
}

// sift moves the hole up or down to where d belongs, and puts d in it.
func (h *deadlines) sift(slots []slot, hole int, d due) {
	heap := *h
	fill := func(with due) {
		heap[hole] = with
		slots[with.slot].place = int32(hole + 1)
	}
	for hole > 0 && d.at < heap[(hole-1)/2].at {
		fill(heap[(hole-1)/2])
		hole = (hole - 1) / 2
	}
	for child := 2*hole + 1; child < len(heap); child = 2*hole + 1 {
		if child+1 < len(heap) && heap[child+1].at < heap[child].at {
			child++
		}
		if d.at <= heap[child].at {
			break
		}
		fill(heap[child])
		hole = child
	}
	fill(d)
}
