package owner

import (
	"container/heap"

	"github.com/devsdk/devsdk/core"
)

// timers is a heap with an entry for each device that needs the time. A device
// that needs none has none, so an idle loop sleeps without limit.
type timers []timer

type timer struct {
	at     core.Time
	device *Device
}

func (h timers) next() core.Time {
	if len(h) == 0 {
		return core.Never
	}
	return h[0].at
}

// set makes sure that d is visited by the given time. An entry that is too early stays:
// a busy device puts off its time at every reply, and one needless visit costs less.
func (h *timers) set(d *Device, at core.Time) {
	switch i := d.timer - 1; {
	case i < 0 && at == core.Never:
	case i < 0:
		*h = append(*h, timer{at, d}) // heap.Push would box the entry
		d.timer = len(*h)
		heap.Fix(h, d.timer-1)
	case at == core.Never:
		heap.Remove(h, i)
	case at < (*h)[i].at:
		(*h)[i].at = at
		heap.Fix(h, i)
	}
}

func (h timers) Len() int           { return len(h) }
func (h timers) Less(i, j int) bool { return h[i].at < h[j].at }

func (h timers) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].device.timer, h[j].device.timer = i+1, j+1
}

func (h *timers) Push(any) { panic("timers are added by set") }

func (h *timers) Pop() any {
	last := &(*h)[len(*h)-1]
	last.device.timer, last.device = 0, nil
	*h = (*h)[:len(*h)-1]
	return nil
}
