package link

import "github.com/devsdk/devsdk/core"

// queues holds the commands that wait to be written. A command that ends
// meanwhile is not searched for: it is skipped when its turn comes, or swept
// out when the nodes run short. There are twice the quota, so a sweep frees half.
type queues struct {
	nodes []node // node 0 stands for none
	spare int32  // the first of the free nodes

	units  []*unit    // in the order of first use
	places [256]int16 // a unit's place in units, counted from 1
	turn   int        // the place whose turn is next
	urgent int        // nodes in urgent queues
}

type node struct {
	id   uint64
	next int32
}

// queue is one unit's urgent or ordinary commands, oldest first.
type queue struct {
	head, tail int32
	unit       *unit
	urgent     bool
}

// unit returns the unit with the given number, which is made on first use.
func (l *Link) unit(number uint8) *unit {
	if l.places[number] == 0 {
		u := &unit{UnitStatus: UnitStatus{Unit: number}}
		u.ordinary, u.urgent = queue{unit: u}, queue{unit: u, urgent: true}
		l.units = append(l.units, u)
		l.places[number] = int16(len(l.units))
	}
	return l.units[l.places[number]-1]
}

func (l *Link) enqueue(a *core.Admission, now core.Time) {
	u := l.unit(a.Unit)
	q := &u.ordinary
	if a.Urgent {
		q = &u.urgent
	} else if u.Dead && !l.mayProbe(u, now) {
		l.machine.Fail(a.Ticket, errDead)
		return
	}
	l.reserveNode(now)
	l.pushBack(q, a.Ticket.ID)
}

// requeue puts a command that was not written back at the front.
func (l *Link) requeue(q *queue, id uint64, now core.Time) {
	l.reserveNode(now)
	n := l.newNode(q, id, q.head)
	if q.head == 0 {
		q.tail = n
	}
	q.head = n
}

// pick returns the queue whose turn it is, or nil if nothing may be written.
func (l *Link) pick() *queue {
	if l.Quirks.AnyUnit && l.owed > 0 {
		return nil // a late reply could come in any unit's name
	}
	var ordinary *queue
	for i := range l.units {
		place := l.turn + i
		if place >= len(l.units) {
			place -= len(l.units)
		}
		switch u := l.units[place]; {
		case u.owes:
		case u.urgent.head != 0:
			return &u.urgent
		case u.ordinary.head == 0 || ordinary != nil:
		case l.urgent == 0:
			return &u.ordinary
		default:
			ordinary = &u.ordinary
		}
	}
	return ordinary
}

// passTurn gives the next turn to the unit after q's. An urgent command takes
// no turn, or a stream of them to one unit would favour its neighbour.
func (l *Link) passTurn(q *queue) {
	if !q.urgent {
		l.turn = int(l.places[q.unit.Unit])
	}
}

func (l *Link) pop(q *queue) (id uint64) {
	i := q.head
	n := &l.nodes[i]
	q.head, n.next, l.spare = n.next, l.spare, i
	if q.urgent {
		l.urgent--
	}
	return n.id
}

func (l *Link) pushBack(q *queue, id uint64) {
	n := l.newNode(q, id, 0)
	if q.head == 0 {
		q.head = n
	} else {
		l.nodes[q.tail].next = n
	}
	q.tail = n
}

func (l *Link) newNode(q *queue, id uint64, next int32) int32 {
	if q.urgent {
		l.urgent++
	}
	i := l.spare
	l.spare, l.nodes[i] = l.nodes[i].next, node{id, next}
	return i
}

// reserveNode makes sure of a spare node.
func (l *Link) reserveNode(now core.Time) {
	switch {
	case l.spare != 0:
	case len(l.nodes) < cap(l.nodes):
		l.spare = int32(len(l.nodes))
		l.nodes = append(l.nodes, node{})
	default:
		for _, u := range l.units {
			l.sweep(&u.urgent, now)
			l.sweep(&u.ordinary, now)
		}
	}
}

func (l *Link) sweep(q *queue, now core.Time) {
	old := *q
	for q.head = 0; old.head != 0; {
		if id := l.pop(&old); l.machine.Wanted(l.ticket(id), now, nil) {
			l.pushBack(q, id)
		}
	}
}
