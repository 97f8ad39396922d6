package replies

import (
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// Reply takes a Reply, Absent or Late message from the unit. With Stray it may also
// return why m does not fit the request on the wire.
func (a *Account) Reply(m *proto.Message, turn Turn, v Verifier, now core.Time) (Verdict, error) {
	if a.InDoubt() || a.role == fencing || a.doubt != nil && a.doubt.cutOff {
		return a.replyInDoubt(m, turn, v, now)
	}
	if a.state != OnWire || turn != InTurn || m.Kind == proto.Late {
		a.stray(m, turn, v, now)
		return Stray, nil
	}
	if m.Err == nil {
		if err := v.Verify(a.Latest(), m); err != nil {
			a.stray(m, turn, v, now)
			return Stray, err
		}
	}
	if IsInterim(m) {
		return a.interim(m, now), nil
	}
	a.proved(m, now)
	return Proved, nil
}

// ProveWithoutDoubt is Reply for a sound and final reply, in its turn, from a unit that is known
// not to be in doubt. It reports whether that is Proved and leaves nothing else to see to.
// If not, it has changed nothing.
func (a *Account) ProveWithoutDoubt(m *proto.Message, v proto.Codec, now core.Time) bool {
	if d := a.doubt; d != nil && (d.cutOff || d.late > 0 || a.trust == answersTwice) {
		return false
	}
	if a.state != OnWire || a.role == fencing || v.Verify(a.Latest(), m) != nil {
		return false
	}
	a.proved(m, now)
	return true
}

// IsInterim reports whether the true reply may still come after m.
func IsInterim(m *proto.Message) bool { return m.Interim || m.Kind == proto.Absent }

// proved ends the wait, and any incident, with the reply to the latest request.
func (a *Account) proved(m *proto.Message, now core.Time) {
	a.state = Idle
	a.muted = false
	if a.role == fencing {
		a.book.Counts.FencesUnanswered--
	} else {
		a.habits.add(a.Latest().Payload)
	}
	if a.doubt == nil {
		return
	}
	a.settle()
	if a.book.shaper == nil && a.role != fencing {
		a.disown(m.Payload)
	}
	if a.trust == answersTwice {
		a.listCopyOfProved(now)
	}
}

// stray takes a reply that nothing is owed for. After a command without a reply it is
// that command's. Otherwise, if it fits the last request, the unit has answered twice.
func (a *Account) stray(m *proto.Message, turn Turn, v Verifier, now core.Time) {
	answered := a.Latest()
	if a.state == OnWire {
		answered = a.previous()
	}
	// An id or a codec that knows the reply to be an old one would do so every time.
	recognised := turn == Unnamed || m.Kind == proto.Late
	canFence := a.book.HasFences() && !a.book.OneShot && !a.book.Sure
	if !canFence || recognised || IsInterim(m) {
		return
	}
	if a.muted {
		a.answersAll = !a.book.Echoes
		return
	}
	if a.trust != answersOnce || answered.Payload == nil {
		return
	}
	if m.Err == nil && v.Verify(answered, m) == nil {
		a.trust = answersTwice
		a.needDoubt()
		if a.state == Idle { // this may have been the copy of an earlier one
			a.listCopyOfProved(now)
		}
	}
}

// interim ends the wait with a report that strikes nothing out, since the unit may
// answer after all.
func (a *Account) interim(m *proto.Message, now core.Time) Verdict {
	d := a.needDoubt()
	verdict := Reported
	if d.Unreported && a.role != fencing && d.earliest(a.book.loose(a.latestLook().Own)) != nil {
		verdict = Doubtful
		a.keep(m)
	}
	d.drewNothing(a.role, a.latestLook().Own)
	a.leaveOwed(now)
	a.Hold(now)
	return verdict
}

// replyInDoubt is Reply where the list must be consulted.
func (a *Account) replyInDoubt(m *proto.Message, turn Turn, v Verifier, now core.Time) (Verdict, error) {
	d := a.doubt
	onWire := a.state == OnWire
	if onWire && d.cutOff {
		return Stray, nil
	}
	if a.book.Sure && turn == Unnamed {
		// Shapes do not tell units apart, so it may answer nothing that is listed, as for
		// another master. It is always safe not to count a reply.
		return Stray, nil
	}
	inTurn := onWire && turn == InTurn && m.Kind != proto.Late
	shape, mismatch := a.shapeOf(m, turn, v)
	mayBeOwn := inTurn && shape.Fits(a.latestLook().Fits) && (mismatch == nil || a.role == fencing)
	if !inTurn {
		mismatch = nil
	}
	switch {
	case IsInterim(m) && mayBeOwn:
		return a.interim(m, now), nil
	case !mayBeOwn && d.earliest(shape) == nil:
		if !onWire || d.empty() {
			a.stray(m, turn, v, now)
		}
		return Stray, mismatch
	case IsInterim(m):
		if a.state == Held {
			a.Hold(now) // the unit itself may answer still
		}
		return Earlier, nil
	}

	// A reply that the codec cannot vouch for may still be what the command drew.
	a.noteLife(mayBeOwn || onWire && m.Kind == proto.Late, now)
	lookBefore := d.look
	var reachesLatest bool
	if a.book.shaper != nil {
		reachesLatest = a.applyShaped(shape)
	} else {
		reachesLatest = a.applyText(m, shape, turn)
	}
	switch {
	case reachesLatest && mayBeOwn:
		if a.role == fencing && a.book.shaper != nil {
			d.fences.keepLast()
		}
		a.proved(m, now)
		return Proved, nil
	case !onWire:
		return Earlier, nil
	case a.book.shaper == nil && d.look != lookBefore:
		// The query was sent again while its answer was being learnt, so the unit may still
		// be answering an earlier sending.
		d.wait = heardOwn
		return Earlier, nil
	}
	return a.unproved(m, shape, mayBeOwn, now), nil
}

// shapeOf returns the shape of m, and why it is not the reply to the latest request. A
// reply that says nothing of its request has anyShape, and one that answers no request
// has the zero Shape.
func (a *Account) shapeOf(m *proto.Message, turn Turn, v Verifier) (s proto.Shape, mismatch error) {
	switch {
	case m.Err != nil || m.Kind == proto.Late:
		return anyShape, nil //nolint:nilerr // m.Err makes the reply unreadable, which is no mismatch
	case a.book.shaper != nil:
		return a.foretoldShape(m, v)
	}
	return a.textShape(m, turn, v)
}

// noteLife records that the unit has replied, and what that shows of its fences.
func (a *Account) noteLife(mayBeOwn bool, now core.Time) {
	d := a.doubt
	if d.heardAt == restored {
		d.heardAt = now
	}
	silence := time.Duration(now - d.heardAt)
	d.replied(silence, mayBeOwn && a.StillBlocked())
	if !mayBeOwn && silence >= a.timeout/2 && !d.endless() {
		d.onlySlow()
	}
	d.Erratic = d.Erratic || d.wait >= heardOwn // a second reply in one wait
	a.heardSomething(now)
}

// strike applies a reply to the list, and reports whether it fitted anything there.
func (a *Account) strike(shape proto.Shape) bool {
	d := a.doubt
	r := d.earliest(shape)
	if r == nil {
		return false
	}
	if r.Fence == 0 && !r.Endless {
		d.late++
	}
	d.strike(r, shape)
	if d.empty() {
		a.book.Counts.InDoubt--
		if a.state != OnWire {
			a.settle()
		}
	}
	return true
}

// TakeLate returns how many replies to earlier commands have been recognised since it
// was last called. The reply to a fence is not among them.
func (a *Account) TakeLate() (late int) {
	if a.doubt != nil {
		late, a.doubt.late = a.doubt.late, 0
	}
	return late
}
