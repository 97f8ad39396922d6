package link

import (
	"cmp"
	"math"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// nowhere as a position in the input lies after every byte.
const nowhere = math.MaxUint64

// debt is the reply that a unit owes on a link with holds, from the write until
// the reply or the end of the hold. It outlives the ticket and the connection,
// and nothing is sent to the unit meanwhile.
type debt struct {
	owes      bool
	prompted  bool          // the device has asked for a body
	request   proto.Request // whose bytes are in copied
	copied    []byte
	from      uint64 // input that begins before this position is not the reply
	heldUntil core.Time
}

// lend records that l.request is being written to u.
func (l *Link) lend(u *unit) {
	r := &l.request
	u.copied = append(append(u.copied[:0], r.Payload...), r.Body...)
	u.request = *r
	u.request.Payload = u.copied[:len(r.Payload)]
	u.prompted = false
	if r.Body != nil {
		u.request.Body = u.copied[len(r.Payload):]
	}
	u.owes, u.from = true, l.position+uint64(len(l.in)-l.start)
	l.owed++
}

// hold keeps u from being sent to while its reply may still come.
func (l *Link) hold(u *unit, now core.Time) {
	if !u.Held {
		u.Held = true
		l.held++
	}
	u.heldUntil = now.Add(l.holdOf(u))
}

func (l *Link) holdOf(u *unit) time.Duration { return cmp.Or(l.Hold, u.timeout) }

// release cancels u's debt, if it has one.
func (l *Link) release(u *unit) {
	if !u.owes {
		return
	}
	u.owes = false
	l.owed--
	l.rescan = true
	if l.sequel == u {
		l.sequel = nil
	}
	if u.Held {
		u.Held = false
		l.held--
		l.notify(Notice{Kind: HoldEnded, Unit: u.Unit})
	}
}

// debtor returns the unit whose debt a message from the given unit, beginning
// where the decoder stands, could settle.
func (l *Link) debtor(number uint8) *unit {
	var u *unit
	if l.Quirks.AnyUnit && l.owed > 0 {
		u = l.written // the only one, since a debt then stops all writing
	} else if place := l.places[number]; place != 0 {
		u = l.units[place-1]
	}
	if u == nil || !u.owes || l.position < u.from {
		return nil
	}
	return u
}

// spoilOwed is for when part of a reply may have been lost. What is left of it
// could pass for the whole, so only time may settle the debts.
func (l *Link) spoilOwed() {
	for _, u := range l.units {
		u.from = nowhere
	}
}

// holdEnd returns when u's hold ends. One that waits for an abort to be written
// has yet to begin, since the device will answer that.
func (l *Link) holdEnd(u *unit) core.Time {
	if !u.Held || l.sequel == u || l.inSequel && l.written == u {
		return core.Never
	}
	return u.heldUntil
}

func (l *Link) endHolds(now core.Time) {
	if l.held == 0 {
		return
	}
	for _, u := range l.units {
		if now >= l.holdEnd(u) {
			l.release(u)
		}
	}
}

func (l *Link) holdsEnd() core.Time {
	first := core.Never
	if l.held == 0 {
		return first
	}
	for _, u := range l.units {
		first = min(first, l.holdEnd(u))
	}
	return first
}
