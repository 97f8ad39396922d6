package link

import "github.com/devsdk/devsdk/core"

// admit empties the ingress, and reports whether any command is now live.
func (l *Link) admit(now core.Time) bool {
	l.admitted = l.machine.Admit(l.admitted[:0], now)
	for i := range l.admitted {
		l.enqueue(&l.admitted[i], now)
	}
	return len(l.admitted) > 0
}

// enqueue queues a command that was admitted, unless its unit is dead.
func (l *Link) enqueue(a *core.Admission, now core.Time) {
	u := l.unit(a.Unit)
	if !l.health.Admit(u, a.Urgent, now) {
		l.machine.Fail(a.Ticket, errDead)
		return
	}
	if a.Sequence != 0 {
		l.enqueueInSequence(a, u)
		return
	}
	l.makeRoomInQueue(now)
	l.queue.pushBack(lane{unit: u, urgent: a.Urgent}, a.Ticket.ID)
}

// Accept queues a command of the owner's own without the ingress. It does nothing, and returns
// the zero Ticket, if it would have more to decide than that the command is accepted.
func (l *Link) Accept(c *core.Command, now, deadline core.Time) core.Ticket {
	u, known := l.units.find(c.Unit)
	if !known || !l.healthy && l.health.Record(u).Dead || l.queue.full() {
		return core.Ticket{}
	}
	t := l.machine.Accept(c, now, deadline)
	if t.ID != 0 {
		l.health.Asked(u, now)
		l.queue.pushBack(lane{unit: u, urgent: c.Urgent}, t.ID)
	}
	return t
}

func (l *Link) makeRoomInQueue(now core.Time) {
	if l.queue.full() {
		l.queue.sweep(func(id uint64) bool { return l.machine.Wanted(id, now) != nil })
	}
}
