package link

import (
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// flights is the window: the commands on the wire. Each keeps its place until
// its reply or its reply timeout, even if its ticket ends sooner.
type flights struct {
	flying []flight // oldest first; it slides along store
	store  []flight

	earliest core.Time // no flight is due before this
	unsent   int       // bytes of all flights, which bounds what a serial port has yet to send
	ids      *wireIDs  // nil unless requests carry one

	silences []silence
	seen     sight // since the wire last carried a good reply or was empty
	misfit   error // why a reply that came in the flight's turn was not its own
}

type flight struct {
	ticket core.Ticket
	queue  *queue // that it came from

	timeout   time.Duration
	left, due core.Time // once it is written

	start, end int32 // in the output, while writing
	size       int32
	replySize  int32
	id         uint16

	writing  bool // its write has not been reaped
	answered bool // its reply came first
	noReply  bool
}

func (l *Link) addFlight() *flight {
	if len(l.flying) == cap(l.flying) {
		l.flying = append(l.store, l.flying...)
	}
	l.flying = append(l.flying, flight{})
	return &l.flying[len(l.flying)-1]
}

// removeFlight costs as much as finding it did: nothing for the oldest.
func (l *Link) removeFlight(i int) {
	l.unsent -= int(l.flying[i].size)
	if i > 0 {
		copy(l.flying[1:], l.flying[:i])
	}
	l.setFlights(l.flying[1:])
}

// keepFlights keeps those from the given place on for which keep is true.
func (l *Link) keepFlights(from int, keep func(*flight) bool) {
	n := from
	for i := from; i < len(l.flying); i++ {
		if f := &l.flying[i]; keep(f) {
			if n != i {
				l.flying[n] = *f
			}
			n++
		} else {
			l.unsent -= int(f.size)
		}
	}
	l.setFlights(l.flying[:n])
}

func (l *Link) setFlights(flying []flight) {
	if l.flying = flying; len(flying) == 0 {
		l.flying, l.earliest = l.store, core.Never
	}
}

// abandonFlights is for a connection that is closing. Where a late reply could
// pass for another's, the flight stays: a serial server hands replies to
// whoever is connected.
func (l *Link) abandonFlights() {
	l.keepFlights(0, func(f *flight) bool {
		if l.holds && !f.noReply {
			return true
		}
		l.remember(f)
		return false
	})
	if l.ids != nil {
		l.ids.forgive()
	}
	l.echo = nil
}

func (l *Link) remember(f *flight) {
	f.queue.unit.last = f.ticket
	if l.ids != nil {
		l.ids.remember(f.id, f.ticket)
	}
}

// retire is called once as f's time on the wire ends. Unless it is settled, its
// reply may yet come.
func (l *Link) retire(f *flight, settled bool, now core.Time) {
	l.remember(f)
	l.echo = nil
	l.spent = l.Quirks.ConnectionPerCommand && f.ticket.ID&setupBit == 0 && f.left >= l.openedAt

	pause := max(l.Traits.Gap, l.Quirks.Gap)
	if f.noReply {
		pause = max(pause, l.Traits.Turnaround)
	}
	if pause > 0 {
		l.notBefore = max(l.notBefore, now.Add(pause))
	}

	u := f.queue.unit
	if l.ids != nil && (settled || l.Match != proto.ByID) {
		l.ids.giveBack(f.id)
	}
	switch {
	case settled:
		l.release(u)
	case u.owes:
		l.hold(u, now)
	}
	if !settled && l.ids != nil && l.ids.count > maxUnanswered+l.Window {
		l.fault = errTooManyOwed
	}
}

// judge ends the flights whose time is up. The device is blamed only for a
// time up to which its input has been read.
func (l *Link) judge(now core.Time) {
	known := l.settledAt
	if l.phase != up {
		known = now
	}
	if known < l.earliest {
		return
	}
	l.earliest = core.Never
	l.keepFlights(0, func(f *flight) bool {
		switch due := l.dueOf(f); {
		case f.writing:
			return true
		case known < due:
			l.earliest = min(l.earliest, due)
			return true
		case f.noReply:
			l.sent(f, now)
		default:
			l.timedOut(f, now)
		}
		return false
	})
}

// dueOf allows a reply of unknown size the time on the line of what has come
// of it, for as long as it keeps coming.
func (l *Link) dueOf(f *flight) core.Time {
	if f.replySize != 0 || f.noReply || l.Medium.CharTime == 0 {
		return f.due
	}
	heard := min(l.gathered+len(l.in)-l.start, l.Traits.MaxMessage)
	return max(f.due, min(f.due.Add(l.wireTime(heard)), l.lastInput.Add(f.timeout)))
}

// sent completes a command that has no reply.
func (l *Link) sent(f *flight, now core.Time) {
	l.retire(f, true, now)
	l.complete(f.ticket, nil, now)
}

func (l *Link) timedOut(f *flight, now core.Time) {
	u := f.queue.unit
	if u.slow {
		l.saw(sawNothingYet)
	}
	u.slow = false
	cause := l.timeoutCause()
	l.giveUp(f.ticket, cause)
	l.retire(f, false, now)
	l.notify(Notice{Kind: WentUnanswered, Unit: u.Unit, Ticket: f.ticket})
	l.rescan = true
	if u.owes && u.request.Body != nil && !u.prompted {
		l.sequel = u // the prompt may have been lost, and the device be waiting
	}
	if l.phase != up || f.left < l.openedAt {
		return // the silence of another connection says nothing of this one
	}
	// A probe says nothing of the connection, unless no other unit is left to.
	counts := !u.Dead || l.allDead()
	l.unanswered(f, cause, now)
	if counts && l.fault == nil {
		l.strike(f.left, now)
	}
}
