//go:build linux

package linux

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"
)

// waiting is the callers of Do that wait to submit: urgent ones first, and
// otherwise in the order in which they entered Do. Only the first watches the
// device, and it nudges the next as it leaves. The owner never takes the lock.
type waiting struct {
	first atomic.Pointer[call]

	mu    sync.Mutex
	ranks [2]rank // urgent, ordinary
}

// rank is a doubly linked list, through the calls themselves.
type rank struct{ head, tail *call }

// place is a call's part in the waiting. It is made at the first wait, and reused.
type place struct {
	ahead, behind *call
	nudged        chan struct{}
	timer         *time.Timer
}

func (l *waiting) empty() bool { return l.first.Load() == nil }

// nudge makes the first caller look at the device again. A caller becomes first
// and then looks, and the owner publishes and then nudges, so no change is
// missed. A nudge that reaches a call which has left is merely spurious.
func (l *waiting) nudge() {
	if w := l.first.Load(); w != nil {
		select {
		case w.nudged <- struct{}{}:
		default:
		}
	}
}

func (l *waiting) rankOf(w *call) *rank {
	if w.command.Urgent {
		return &l.ranks[0]
	}
	return &l.ranks[1]
}

func (l *waiting) join(w *call) {
	if w.nudged == nil {
		w.nudged, w.timer = make(chan struct{}, 1), time.NewTimer(0)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	// A newcomer belongs at the tail; a call that is trying again, further up.
	r := l.rankOf(w)
	for w.ahead = r.tail; w.ahead != nil && w.ahead.entered > w.entered; {
		w.ahead, w.behind = w.ahead.ahead, w.ahead
	}
	*r.after(w.ahead), *r.before(w.behind) = w, w
	l.promote()
}

func (l *waiting) leave(w *call) {
	w.timer.Stop()
	l.mu.Lock()
	r := l.rankOf(w)
	*r.after(w.ahead), *r.before(w.behind) = w.behind, w.ahead
	w.ahead, w.behind = nil, nil
	l.promote()
	l.mu.Unlock()
	l.nudge()
}

func (l *waiting) promote() { l.first.Store(cmp.Or(l.ranks[0].head, l.ranks[1].head)) }

// after returns the link to whatever follows w, where nil stands before the head.
func (r *rank) after(w *call) **call {
	if w == nil {
		return &r.head
	}
	return &w.behind
}

func (r *rank) before(w *call) **call {
	if w == nil {
		return &r.tail
	}
	return &w.ahead
}

func (p *place) startTimer(d time.Duration) <-chan time.Time {
	p.timer.Reset(d)
	return p.timer.C
}
