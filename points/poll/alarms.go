//go:build linux

package poll

import (
	"container/heap"
	"sync"
	"time"
)

// alarms wakes each scheduler at the time that it asked for, all from one timer.
type alarms struct {
	timer *time.Timer
	epoch time.Time // of the grid

	mu      sync.Mutex
	pending alarmHeap
}

// alarm is a scheduler's place in the heap, and is guarded by the lock of the alarms.
type alarm struct {
	scheduler *scheduler
	at        time.Time // zero while it is not in the heap
	index     int
}

// gridSteps are the spacings of the times at which alarms ring. A wake-up costs more than
// a poll, so links that are due at about the same time share one.
var gridSteps = [...]time.Duration{10 * time.Millisecond, 5 * time.Millisecond, time.Millisecond}

// onGrid puts off a time to the coarsest grid that has ten steps in a period.
func (a *alarms) onGrid(at time.Time, period time.Duration) time.Time {
	for _, step := range gridSteps {
		if 10*step <= period && !at.IsZero() {
			return a.epoch.Add((at.Sub(a.epoch) + step - 1).Truncate(step))
		}
	}
	return at
}

// set moves an alarm to a time, or with the zero time cancels it.
func (a *alarms) set(one *alarm, at time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if at.Equal(one.at) {
		return
	}
	if !one.at.IsZero() {
		heap.Remove(&a.pending, one.index)
	}
	if one.at = at; at.IsZero() {
		return
	}
	if heap.Push(&a.pending, one); one.index == 0 {
		a.timer.Reset(time.Until(at))
	}
}

// pop returns a scheduler whose time has come. If there is none, it sets the timer.
func (a *alarms) pop(now time.Time) *scheduler {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.pending) == 0 {
		return nil
	}
	first := a.pending[0]
	if first.at.After(now) {
		a.timer.Reset(time.Until(first.at))
		return nil
	}
	heap.Pop(&a.pending)
	first.at = time.Time{}
	return first.scheduler
}

type alarmHeap []*alarm

func (h alarmHeap) Len() int           { return len(h) }
func (h alarmHeap) Less(i, j int) bool { return h[i].at.Before(h[j].at) }

func (h alarmHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *alarmHeap) Push(x any) {
	one := x.(*alarm)
	one.index = len(*h)
	*h = append(*h, one)
}

func (h *alarmHeap) Pop() any {
	last := len(*h) - 1
	one := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return one
}
