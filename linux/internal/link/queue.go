package link

import (
	"math"
	"slices"
)

// sendQueue holds the ids of the commands that wait to be written, and decides
// which goes next: urgent ones first, and otherwise the units in turn.
//
// A command that ends while it waits is not searched for. It is skipped when its
// turn comes, or swept out when the nodes run short. There may be twice as
// many nodes as the quota, so a sweep frees at least half.
type sendQueue struct {
	nodes []node // node 0 stands for none
	limit int32  // of nodes in use
	spare int32  // the first of the free nodes

	units       []unitLists
	turn        int // the unit whose turn is next
	suspectTurn int // the same among the suspect units
	waiting     int // nodes in use
	urgent      int // those of them that are urgent
}

type node struct {
	id   uint64
	next int32
}

// list is a chain of nodes, oldest first.
type list struct{ head, tail int32 }

type unitLists struct{ urgent, ordinary list }

// lane names one unit's urgent or ordinary commands.
type lane struct {
	unit      unitIndex
	urgent    bool
	exclusive bool // it stands for an exclusive sequence, and is not in the queue
	mend      bool // it stands for a fence that no command waits for, likewise
}

func newSendQueue(quota int) sendQueue {
	return sendQueue{nodes: make([]node, 1, 2), limit: 2 * int32(quota)}
}

func (q *sendQueue) addUnit() { q.units = append(q.units, unitLists{}) }

func (q *sendQueue) list(l lane) *list {
	if l.urgent {
		return &q.units[l.unit].urgent
	}
	return &q.units[l.unit].ordinary
}

func (q *sendQueue) empty(l lane) bool { return q.list(l).head == 0 }

// hasAny reports whether a command to u is waiting.
func (q *sendQueue) hasAny(u unitIndex) bool {
	return q.units[u].urgent.head != 0 || q.units[u].ordinary.head != 0
}

// ready reports whether a list begins with an id below the limit. Ids rise along it.
func (q *sendQueue) ready(l list, limit uint64) bool {
	return l.head != 0 && q.nodes[l.head].id < limit
}

// anyBefore reports whether a command with an id below the limit is waiting.
func (q *sendQueue) anyBefore(limit uint64) bool {
	return slices.ContainsFunc(q.units, func(u unitLists) bool { return q.ready(u.urgent, limit) || q.ready(u.ordinary, limit) })
}

// standing is how a unit takes part in the turns.
type standing uint8

const (
	standingNormal  standing = iota
	standingSuspect          // its latest command went unanswered
	standingBlocked          // nothing may be sent to it
)

// next returns the lane whose turn it is, among the commands with ids below the
// limit. Suspect units share one turn, at the end of each round, so that however
// many there are they delay the others by only one timeout a round.
func (q *sendQueue) next(limit uint64, standingOf func(unitIndex) standing) (next lane, ok bool) {
	if q.waiting == 0 {
		return lane{}, false
	}
	n, best := len(q.units), math.MaxInt
	for i := range n {
		u := unitIndex(q.turn + i)
		if int(u) >= n {
			u -= unitIndex(n)
		}
		urgent := q.ready(q.units[u].urgent, limit)
		if !urgent && !q.ready(q.units[u].ordinary, limit) {
			continue
		}
		// The order is the rest of this round, the suspects, and the next round.
		var rank int
		switch s := standingOf(u); {
		case s == standingBlocked:
			continue
		case urgent:
			return lane{unit: u, urgent: true}, true
		case s == standingSuspect:
			rank = n + (int(u)+n-q.suspectTurn)%n
		case int(u) < q.turn:
			rank = 2*n + i
		case q.urgent == 0:
			return lane{unit: u}, true
		}
		if rank < best {
			next, best = lane{unit: u}, rank
		}
	}
	return next, best < math.MaxInt
}

// passTurn records that a command of l was written. An urgent command takes no
// turn, or a stream of them to one unit would favour the unit after it.
func (q *sendQueue) passTurn(l lane, suspect bool) {
	switch {
	case l.urgent:
	case suspect:
		q.turn, q.suspectTurn = 0, int(l.unit)+1
	default:
		q.turn = int(l.unit) + 1
	}
}

// full reports whether a sweep must come before the next push.
func (q *sendQueue) full() bool { return q.waiting == int(q.limit) }

func (q *sendQueue) pushBack(l lane, id uint64) {
	to := q.list(l)
	n := q.newNode(l, node{id: id})
	if to.head == 0 {
		to.head = n
	} else {
		q.nodes[to.tail].next = n
	}
	to.tail = n
}

// pushFront returns a command that was not written after all.
func (q *sendQueue) pushFront(l lane, id uint64) {
	to := q.list(l)
	n := q.newNode(l, node{id, to.head})
	if to.head == 0 {
		to.tail = n
	}
	to.head = n
}

func (q *sendQueue) pop(l lane) (id uint64) { return q.unlink(l, q.list(l)) }

// sweep removes the commands that are no longer wanted.
func (q *sendQueue) sweep(wanted func(id uint64) bool) {
	for u := range unitIndex(len(q.units)) {
		for _, l := range [...]lane{{unit: u, urgent: true}, {unit: u}} {
			old := *q.list(l)
			q.list(l).head = 0
			for old.head != 0 {
				if id := q.unlink(l, &old); wanted(id) {
					q.pushBack(l, id)
				}
			}
		}
	}
}

func (q *sendQueue) newNode(l lane, n node) int32 {
	q.count(l, +1)
	i := q.spare
	if i == 0 {
		q.nodes = append(q.nodes, n)
		return int32(len(q.nodes) - 1)
	}
	q.spare = q.nodes[i].next
	q.nodes[i] = n
	return i
}

func (q *sendQueue) unlink(l lane, from *list) (id uint64) {
	q.count(l, -1)
	i := from.head
	n := &q.nodes[i]
	from.head = n.next
	n.next = q.spare
	q.spare = i
	return n.id
}

func (q *sendQueue) count(l lane, change int) {
	q.waiting += change
	if l.urgent {
		q.urgent += change
	}
}
