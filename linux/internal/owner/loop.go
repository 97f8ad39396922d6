// Package owner is the loop that serves devices. It hands each link its
// completions, posts and timers, and delivers what the link decides. Its only
// choice is how to wait: it may spin for a quick device, or let replies gather. It
// starts no goroutine, and sees the outside only through a backend and a Scheduler.
package owner

import (
	"container/heap"
	"sync/atomic"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/link"
)

// Scheduler shares the owner's thread with the rest of the machine.
type Scheduler interface {
	// Yield is called in each turn at the one point where the owner can stand aside without
	// delaying an operation that it has checked. It is given the latest reading of the clock.
	Yield(now core.Time)

	// OfferCPU is called while the owner spins, after each look that has found nothing. It
	// reports whether another thread needs the owner's only CPU, which ends the spin.
	OfferCPU() (needed bool)
}

// Loop serves any number of devices. Only the owner may call Turn.
type Loop struct {
	backend backend.Backend

	// Scheduler is nil on a virtual clock. The owner then never spins.
	Scheduler Scheduler

	// The owner's.
	now         core.Time // the latest reading of the clock
	stale       bool      // any time may have passed since, as in a callback
	devices     []*Device // by port; nil where one has closed
	vacant      []int
	completions []backend.Completion
	visited     []*Device // in this turn
	listeners   []*Device // those of them that wait for a drain
	serving     *Device   // whose mail is being delivered
	timers      timers
	spin        spin
	mail        link.Mail

	budget budget

	// Shared.
	posted   atomic.Pointer[Device] // newest first
	sleeping atomic.Bool
	calling  atomic.Bool
}

// NewLoop returns a loop with no devices.
func NewLoop(b backend.Backend) *Loop {
	l := &Loop{backend: b, stale: true}
	if g, ok := b.(backend.Gatherer); ok && g.CanGather() {
		l.budget.backend = g
	}
	return l
}

// InCallback reports whether the owner is running a callback just now.
func (l *Loop) InCallback() bool { return l.calling.Load() }

func (l *Loop) beginCallbacks() {
	l.stale = true
	l.calling.Store(true)
}

func (l *Loop) endCallbacks() { l.calling.Store(false) }

func (l *Loop) readClock() core.Time {
	l.now, l.stale = l.backend.Now(), false
	return l.now
}

// Turn waits for something to do and does it. The writes that it starts are
// submitted within the turn, and the other operations before any further callback.
func (l *Loop) Turn() {
	if len(l.completions) > 0 || l.Posted() || l.spin.awaited != nil {
		l.look()
	} else {
		l.sleep()
	}
	now := l.readClock()
	for i := range l.completions {
		c := &l.completions[i]
		d := l.devices[c.Port]
		d.results[c.Op] = c
		l.visit(d)
	}
	for l.timers.next() <= now {
		l.visit(l.timers[0].device)
		heap.Pop(&l.timers)
	}
	for _, d := range l.visited {
		d.serve()
	}
	l.completions = l.completions[:0]
	if l.Scheduler != nil {
		l.Scheduler.Yield(l.now)
	}
	l.stale = true // even if only the scheduler has run
	// Posts come after completions, so that the commands with which callbacks
	// follow up their replies go out in this same turn.
	if l.Posted() {
		l.servePosted()
	}
	if len(l.visited) > 0 {
		l.transmit()
	}
}

// look is a wait that does not sleep.
func (l *Loop) look() {
	l.completions = l.backend.Wait(l.completions, l.now, 0)
	if l.spin.awaited != nil && len(l.completions) == 0 && !l.Posted() && l.spin.goesOn(l.now) {
		l.spin.offered(l.Scheduler.OfferCPU())
	}
}

func (l *Loop) sleep() {
	if l.stale {
		l.readClock()
	}
	gathering := l.budget.inUse() && l.budget.begin()
	// A poster pushes and then looks at sleeping; this does the reverse. So
	// either it wakes the owner, or the owner sees its post.
	l.sleeping.Store(true)
	var until core.Time
	if !l.Posted() {
		until = l.timers.next()
	}
	l.completions = l.backend.Wait(l.completions, l.now, until)
	l.sleeping.Store(false)
	if gathering {
		l.budget.end()
	}
}

func (l *Loop) visit(d *Device) {
	if !d.visited {
		d.visited = true
		l.visited = append(l.visited, d)
	}
}

// transmit lets the devices start their operations. No callback runs from here
// until they are submitted, so what was checked just before still holds.
func (l *Loop) transmit() {
	now, writing := l.readClock(), false
	for _, d := range l.visited {
		if d.link.Listen(now) {
			d.listening = true
			l.listeners = append(l.listeners, d)
		} else if d.link.Transmit(now) {
			writing = true
		}
	}
	if len(l.listeners) > 0 && l.transmitDrained(now) {
		writing = true
	}
	if writing {
		l.submit()
	}
	for i, d := range l.visited {
		d.visited, l.visited[i] = false, nil
		l.budget.count(d)
		if d.closed() {
			l.detach(d)
		} else {
			l.timers.set(d, d.link.Next())
		}
	}
	l.visited = l.visited[:0]
}

// transmitDrained is transmit for the links that must first have seen all their input, and reports
// whether any is writing. The completions that it finds are for the next turn.
func (l *Loop) transmitDrained(since core.Time) (writing bool) {
	l.completions = l.backend.Drain(l.completions)
	for _, c := range l.completions {
		if c.Op == backend.Read {
			l.devices[c.Port].listening = false
		}
	}
	now := l.readClock()
	for _, d := range l.listeners {
		if d.listening {
			d.link.Drained(since)
		}
		writing = d.link.Transmit(now) || writing
	}
	clear(l.listeners)
	l.listeners = l.listeners[:0]
	return writing
}

// submit hands the writes to the kernel, which nearly always takes each one whole and at
// once. That starts the reply timeouts and is news to nobody, so it costs no turn. The
// other completions are for the next turn.
func (l *Loop) submit() {
	l.completions = l.backend.Submit(l.completions)
	now, left := l.readClock(), 0
	for i := range l.completions {
		c := &l.completions[i]
		if c.Op != backend.Write || c.Err != nil || !l.devices[c.Port].takeWrite(c.N, now) {
			l.completions[left] = *c
			left++
		}
	}
	l.completions = l.completions[:left]
}

func (l *Loop) attach(d *Device) {
	if n := len(l.vacant); n > 0 {
		d.port, l.vacant = l.vacant[n-1], l.vacant[:n-1]
	} else {
		d.port, l.devices = len(l.devices), append(l.devices, nil)
	}
	l.devices[d.port] = d
	d.link.Attach(d.newPort(d.port))
	d.newPort = nil
}

func (l *Loop) detach(d *Device) {
	l.timers.set(d, core.Never)
	l.devices[d.port] = nil
	l.vacant = append(l.vacant, d.port)
	if d.release != nil {
		d.release()
	}
	d.hooks.Closed()
}
