//go:build linux

package poll

import (
	"container/heap"
	"math"
	"sync"
	"time"
)

// alarms wakes each scheduler at the time that it asked for, all from one timer.
type alarms struct {
	timer *time.Timer
	epoch time.Time // of the grid, and of the times in the heap

	mu      sync.Mutex
	pending alarmHeap
	made    uint64
}

// alarm is a scheduler's place in the heap, and is guarded by the lock of the alarms.
type alarm struct {
	scheduler *scheduler
	number    uint64 // rises with each alarm that is made
	place     int    // counted from 1; zero while it is not in the heap
}

// gridSteps are the spacings of the times at which alarms ring. A wake-up costs more than
// a poll, so links that are due at about the same time share one.
var gridSteps = [...]time.Duration{coarsestStep, 5 * time.Millisecond, time.Millisecond}

const coarsestStep = 10 * time.Millisecond

// newAlarm returns an alarm that is not set.
func (a *alarms) newAlarm(s *scheduler) alarm {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.made++
	return alarm{scheduler: s, number: a.made}
}

// onGrid puts off a time to the coarsest grid that has ten steps in a period.
func (a *alarms) onGrid(at time.Time, period time.Duration) time.Time {
	for _, step := range gridSteps {
		if 10*step <= period && !at.IsZero() {
			return at.Add((step - at.Sub(a.epoch)%step) % step)
		}
	}
	return at
}

// set moves an alarm to a time, or with the zero time cancels it.
func (a *alarms) set(one *alarm, at time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if at.IsZero() {
		if one.place > 0 {
			heap.Remove(&a.pending, one.place-1)
		}
		return
	}
	if one.place == 0 {
		a.pending = append(a.pending, pendingAlarm{math.MaxInt64, one.number, one}) // heap.Push would box it
		one.place = len(a.pending)
	}
	if entry, since := &a.pending[one.place-1], at.Sub(a.epoch); entry.at != since {
		entry.at = since
		heap.Fix(&a.pending, one.place-1)
		if one.place == 1 {
			a.timer.Reset(time.Until(at))
		}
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
	if first.at > now.Sub(a.epoch) {
		a.timer.Reset(first.at - time.Since(a.epoch))
		return nil
	}
	heap.Pop(&a.pending)
	return first.alarm.scheduler
}

// pendingAlarm has its time and number in the heap itself, so that a comparison touches no scheduler.
type pendingAlarm struct {
	at     time.Duration // since the epoch
	number uint64
	alarm  *alarm
}

type alarmHeap []pendingAlarm

func (h alarmHeap) Len() int { return len(h) }

// Less has alarms that are due together ring in the order in which they were made. Their
// links' memory was allocated in that order, and is much quicker to go through in it.
func (h alarmHeap) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].number < h[j].number
}

func (h alarmHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].alarm.place, h[j].alarm.place = i+1, j+1
}

func (h *alarmHeap) Push(any) { panic("alarms are added by set") }

func (h *alarmHeap) Pop() any {
	last := &(*h)[len(*h)-1]
	last.alarm.place, last.alarm = 0, nil
	*h = (*h)[:len(*h)-1]
	return nil
}
