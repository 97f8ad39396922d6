// Package owner is the loop that serves devices. It hands each link its
// completions, posts and timers, and delivers what the link decides. It holds
// no policy, starts no goroutine, and sees the outside only through a backend.
package owner

import (
	"container/heap"
	"sync/atomic"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/link"
)

// Loop serves any number of devices. Only the owner may call Turn.
type Loop struct {
	backend backend.Backend

	// Yield, unless nil, is called in each turn at the one point where the owner
	// can stand aside without delaying an operation that it has checked.
	Yield func()

	// The owner's.
	devices     []*Device // by port; nil where one has closed
	vacant      []int
	completions []backend.Completion
	visited     []*Device // in this turn
	timers      timers
	mail        link.Mail

	// Shared.
	posted   atomic.Pointer[Device] // newest first
	sleeping atomic.Bool
	calling  atomic.Bool
}

// NewLoop returns a loop with no devices.
func NewLoop(b backend.Backend) *Loop { return &Loop{backend: b} }

// InCallback reports whether the owner is running a callback just now.
func (l *Loop) InCallback() bool { return l.calling.Load() }

// Posted reports whether a device waits to be served because of a call from outside.
func (l *Loop) Posted() bool { return l.posted.Load() != nil }

// Turn waits for something to do and does it. The operations that it starts
// are submitted at the very beginning of the next turn.
func (l *Loop) Turn() {
	l.wait()
	for _, c := range l.completions {
		d := l.devices[c.Port]
		d.results[c.Op], d.hasResult[c.Op] = c, true
		l.visit(d)
	}
	l.completions = l.completions[:0]
	l.visitDue()
	for _, d := range l.visited {
		d.serve()
	}
	if l.Yield != nil {
		l.Yield()
	}
	// Posts come after completions, so that the commands with which callbacks
	// follow up their replies go out in this same turn.
	l.servePosted()
	l.transmit()
}

func (l *Loop) wait() {
	var until core.Time
	if len(l.completions) == 0 && l.posted.Load() == nil {
		// A poster pushes and then looks at sleeping; this does the reverse. So
		// either it wakes the owner, or the owner sees its post.
		l.sleeping.Store(true)
		if l.posted.Load() == nil {
			until = l.timers.next()
		}
	}
	l.completions = l.backend.Wait(l.completions, until)
	l.sleeping.Store(false)
}

// post makes the owner serve d soon. Any goroutine may call it.
func (l *Loop) post(d *Device) {
	// The owner clears the flag before it looks at d, so whatever was done
	// before finding it set will be seen.
	if d.posted.Load() || d.posted.Swap(true) {
		return
	}
	for d.nextPosted = l.posted.Load(); !l.posted.CompareAndSwap(d.nextPosted, d); {
		d.nextPosted = l.posted.Load()
	}
	if l.sleeping.Load() && l.sleeping.Swap(false) {
		l.backend.Wake()
	}
}

func (l *Loop) servePosted() {
	if l.posted.Load() == nil {
		return
	}
	var oldest *Device
	for d := l.posted.Swap(nil); d != nil; {
		d.nextPosted, oldest, d = oldest, d, d.nextPosted
	}
	for oldest != nil {
		d := oldest
		oldest, d.nextPosted = d.nextPosted, nil
		d.posted.Store(false)
		if d.closed() {
			continue
		}
		if d.port < 0 {
			l.attach(d)
		}
		l.visit(d)
		d.serve()
	}
}

func (l *Loop) visit(d *Device) {
	if !d.visited {
		d.visited = true
		l.visited = append(l.visited, d)
	}
}

func (l *Loop) visitDue() {
	if len(l.timers) == 0 {
		return
	}
	for now := l.backend.Now(); l.timers.next() <= now; {
		l.visit(l.timers[0].device)
		heap.Pop(&l.timers)
	}
}

// transmit lets the devices start their operations. No callback runs from here
// until they are submitted, so what was checked just before still holds.
func (l *Loop) transmit() {
	if len(l.visited) == 0 {
		return
	}
	now, drain := l.backend.Now(), false
	for _, d := range l.visited {
		d.listening = d.link.Listen(now)
		drain = drain || d.listening
	}
	if drain {
		l.drain(now)
		now = l.backend.Now()
	}
	for _, d := range l.visited {
		d.visited = false
		d.link.Transmit(now)
		if d.closed() {
			l.detach(d)
		} else {
			l.timers.set(d, d.link.Next())
		}
	}
	clear(l.visited)
	l.visited = l.visited[:0]
}

// drain tells the links that asked, and have no input waiting, that this is so.
// The completions that it finds are for the next turn.
func (l *Loop) drain(now core.Time) {
	l.completions = l.backend.Drain(l.completions)
	for _, c := range l.completions {
		if c.Op == backend.Read {
			l.devices[c.Port].listening = false
		}
	}
	for _, d := range l.visited {
		if d.listening {
			d.link.Drained(now)
		}
	}
}

func (l *Loop) attach(d *Device) {
	if n := len(l.vacant); n > 0 {
		d.port, l.vacant = l.vacant[n-1], l.vacant[:n-1]
	} else {
		d.port, l.devices = len(l.devices), append(l.devices, nil)
	}
	l.devices[d.port] = d
	d.link.Attach(d.endpoint.NewPort(d.port))
}

func (l *Loop) detach(d *Device) {
	l.timers.set(d, core.Never)
	l.devices[d.port] = nil
	l.vacant = append(l.vacant, d.port)
	if d.endpoint.Release != nil {
		d.endpoint.Release()
	}
	d.hooks.Closed()
}
