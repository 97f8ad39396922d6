//go:build linux

package linux

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"
)

// waiting is the queue of the callers of Do that cannot submit yet: urgent ones
// first, and otherwise in the order in which they entered Do. Only the first
// watches the device, and it wakes the next as it leaves. The owner never takes
// the lock.
type waiting struct {
	first atomic.Pointer[call]

	mu    sync.Mutex
	lists [3]callList // of the running exclusive sequence, urgent, ordinary
}

// callList is a doubly linked list whose nodes are the calls themselves.
type callList struct{ head, tail *call }

// place is a call's entry in the queue. Its channel and timer are made at the
// call's first wait, and reused.
type place struct {
	prev, next *call
	nudged     chan struct{}
	timer      *time.Timer
}

func (l *waiting) empty() bool { return l.first.Load() == nil }

// nudge wakes the first caller, to look at the device again. A caller becomes first
// and then looks, and the owner publishes and then nudges, so no change is missed.
// Waking a call that has already left the queue does no harm.
func (l *waiting) nudge() {
	if w := l.first.Load(); w != nil {
		select {
		case w.nudged <- struct{}{}:
		default:
		}
	}
}

func (l *waiting) listOf(w *call) *callList {
	switch {
	case w.sequence != nil:
		return &l.lists[0]
	case w.command.Urgent:
		return &l.lists[1]
	}
	return &l.lists[2]
}

func (l *waiting) join(w *call) {
	if w.nudged == nil {
		w.nudged, w.timer = make(chan struct{}, 1), time.NewTimer(0)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	// A new call goes to the tail. One that is trying again gets back its earlier place.
	r := l.listOf(w)
	for w.prev = r.tail; w.prev != nil && w.prev.entered > w.entered; {
		w.prev, w.next = w.prev.prev, w.prev
	}
	*r.after(w.prev), *r.before(w.next) = w, w
	l.updateFirst()
}

func (l *waiting) leave(w *call) {
	w.timer.Stop()
	l.mu.Lock()
	r := l.listOf(w)
	*r.after(w.prev), *r.before(w.next) = w.next, w.prev
	w.prev, w.next = nil, nil
	l.updateFirst()
	l.mu.Unlock()
	l.nudge()
}

func (l *waiting) updateFirst() {
	l.first.Store(cmp.Or(l.lists[0].head, l.lists[1].head, l.lists[2].head))
}

// after returns the link to whatever follows w, where nil stands before the head.
func (r *callList) after(w *call) **call {
	if w == nil {
		return &r.head
	}
	return &w.next
}

func (r *callList) before(w *call) **call {
	if w == nil {
		return &r.tail
	}
	return &w.prev
}
