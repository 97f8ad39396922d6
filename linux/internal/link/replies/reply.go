package replies

import (
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// keptRoom is the most memory that stays in use for an unproved reply.
const keptRoom = 64 << 10

// Verdict is what a reply or a timeout means for the request on the wire.
type Verdict uint8

// With the first two the wait goes on. The others end it.
const (
	// Stray is a reply that fits no request.
	Stray Verdict = iota
	// Earlier is a reply that is or may be an earlier request's. The unit has only now
	// got to the next, so it should be given its time again.
	Earlier

	// Proved is the reply to the request on the wire.
	Proved
	// Reported is an interim reply, which stands for the command's own. The true one
	// stays owed.
	Reported
	// Believed says to take [Account.Kept] for the command's reply: only a greeting was
	// owed, no fence can settle that, and nothing has followed.
	Believed
	// Doubtful says that [Account.Kept] fits the command, and may be an earlier one's.
	Doubtful
	// Inconclusive says that the unit has replied during a fence. Plan again.
	Inconclusive
	// Unanswered says that nothing came that could be the request's reply.
	Unanswered
)

// Turn is when a reply began, relative to the latest request.
type Turn uint8

// The turns.
const (
	OutOfTurn Turn = iota // before it was written, or after its hold
	Unnamed               // at any time, with another's id or unit
	InTurn
)

// Verifier is the part of a [proto.Codec] that checks a reply against its request.
type Verifier interface {
	Verify(r *proto.Request, m *proto.Message) error
}

// Reply takes a Reply, Absent or Late message from the unit. With Stray it may also
// return why m does not fit the request on the wire.
func (a *Account) Reply(m *proto.Message, turn Turn, v Verifier, now core.Time) (Verdict, error) {
	if a.InDoubt() || a.role == fencing || a.doubt != nil && a.doubt.cutOff {
		return a.replyInDoubt(m, turn, v, now)
	}
	if a.state != OnWire || turn != InTurn || m.Kind == proto.Late {
		return a.stray(m, turn, v, now), nil
	}
	if m.Err == nil {
		if err := v.Verify(a.Latest(), m); err != nil {
			return a.stray(m, turn, v, now), err
		}
	}
	if isInterim(m) {
		return a.interim(m, now), nil
	}
	return a.proved(m, now), nil
}

func isInterim(m *proto.Message) bool { return m.Interim || m.Kind == proto.Absent }

func (a *Account) proved(m *proto.Message, now core.Time) Verdict {
	a.state, a.muted = Idle, false
	if a.role == fencing {
		a.book.Counts.FencesUnanswered--
	} else {
		a.habits.add(a.Latest().Payload)
	}
	if a.doubt == nil {
		return Proved
	}
	a.settle()
	if a.book.shaper == nil && a.role != fencing {
		a.disown(m.Payload)
	}
	if a.trust == answersTwice {
		a.list(a.latestLook(), now)
	}
	return Proved
}

// stray takes a reply that nothing is owed for. If it fits the request that was last
// answered, the unit has answered twice.
func (a *Account) stray(m *proto.Message, turn Turn, v Verifier, now core.Time) Verdict {
	answered := a.Latest()
	if a.state == OnWire {
		answered = &a.requests[a.latest^1].Request
	}
	// An id or a codec that knows the reply to be an old one would do so every time.
	recognised := turn == Unnamed || m.Kind == proto.Late
	if !a.mayAnswerTwice() || a.muted || recognised || isInterim(m) || answered.Payload == nil {
		return Stray
	}
	if m.Err == nil && v.Verify(answered, m) == nil {
		a.trust = answersTwice
		a.needDoubt()
		if a.state == Idle { // this may have been the copy of an earlier one
			a.list(a.latestLook(), now)
		}
	}
	return Stray
}

// mayAnswerTwice reports whether it would be news that the unit does, and could be acted on.
func (a *Account) mayAnswerTwice() bool {
	return a.trust == answersOnce && a.book.HasFences() && !a.book.OneShot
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

func (a *Account) replyInDoubt(m *proto.Message, turn Turn, v Verifier, now core.Time) (Verdict, error) {
	d := a.doubt
	onWire := a.state == OnWire
	if onWire && d.cutOff {
		return Stray, nil
	}
	inTurn := onWire && turn == InTurn && m.Kind != proto.Late
	shape, mismatch := a.shapeOf(m, turn, v)
	mayBeOwn := inTurn && shape.Fits(a.latestLook().Fits) && (mismatch == nil || a.role == fencing)
	if !inTurn {
		mismatch = nil
	}
	switch {
	case isInterim(m) && mayBeOwn:
		return a.interim(m, now), nil
	case !mayBeOwn && d.earliest(shape) == nil:
		if !onWire || d.empty() {
			return a.stray(m, turn, v, now), mismatch
		}
		return Stray, mismatch
	case isInterim(m):
		return a.lateInterim(now), nil
	}

	a.noteLife(mayBeOwn, now)
	lookBefore := d.look
	reachesLatest := a.apply(m, shape)
	switch {
	case reachesLatest && mayBeOwn:
		if a.role == fencing && a.book.shaper != nil {
			d.fences.keepLast()
		}
		return a.proved(m, now), nil
	case !onWire:
		return Earlier, nil
	case a.book.shaper == nil && d.look != lookBefore:
		// The query was sent again in haste while its answer was being learnt, so the unit
		// may still be answering that.
		d.wait = heardOwn
		return Earlier, nil
	}
	return a.unproved(m, shape, mayBeOwn, now), nil
}

// shapeOf returns the shape of m, and why it is not the reply to the latest request. A
// reply that says nothing of its request has anyShape, and one that answers no request
// has the zero Shape.
func (a *Account) shapeOf(m *proto.Message, turn Turn, v Verifier) (s proto.Shape, mismatch error) {
	b := a.book
	if m.Err != nil || m.Kind == proto.Late {
		return anyShape, nil
	}
	if b.shaper != nil {
		s = b.shaper.ReplyShape(m.Payload) // first, since Verify may rewrite the reply
	}
	latest, previous := a.Latest(), &a.requests[a.latest^1].Request
	if latest.Payload != nil {
		mismatch = v.Verify(latest, m)
	}
	switch {
	case b.shaper != nil:
		if latest.Payload != nil && mismatch == nil && !s.Fits(a.latestLook().Fits) {
			s = union(s, a.latestLook().Own) // a lenient codec has taken it
		}
		return s, mismatch
	case mismatch != nil && (previous.Payload == nil || v.Verify(previous, m) != nil):
		return proto.Shape{}, mismatch
	case len(b.queries) > 0 && b.refusal(m.Payload) != nil:
		return a.refusalShape(m), mismatch
	}
	s = a.doubt.fences.textShape(m.Payload)
	if b.ByUnit && !m.NoUnit {
		s.Form = uint32(m.Unit) + 1
	}
	// Out of turn, the codec may have passed on only the last line.
	if s == prose && turn == OutOfTurn && !a.doubt.fences.tally.has(m.Payload) {
		return anyShape, mismatch
	}
	return s, mismatch
}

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
	a.heardSomething(now)
}

// apply strikes out what a reply settles, and reports whether it is left over for the
// request on the wire.
func (a *Account) apply(m *proto.Message, shape proto.Shape) (leftOver bool) {
	d := a.doubt
	fencing := a.role == fencing
	switch {
	case fencing && a.book.shaper != nil:
		a.recognise(shape)
	case fencing && a.mayLearn(m, shape):
		if !a.learn(m.Payload, shape) {
			return false
		}
		shape = d.fences.last.look.Own
		earlier := d.fences.tally.replies - 1
		d.fences.tally.reset()
		for range earlier {
			if !a.strike(shape) && a.mayAnswerTwice() { // more answers than sendings
				a.trust = answersTwice
			}
		}
	case fencing && shape == anyShape && a.state != OnWire && d.fences.tally.replies > 0:
		return false // perhaps the end of a second answer, which must not spoil the tally
	default:
		a.flushTally()
	}
	if shape == anyShape && a.book.shaper == nil && !d.empty() {
		// This may be no reply at all, so it does not count as the answer to a query.
		if d.earliest(anyShape).Fits.Fits(prose) {
			a.strike(anyShape)
		}
		return false
	}
	return !a.strike(shape)
}

// recognise notes a reply that has the shape which a Shaper foretold for a loose fence.
func (a *Account) recognise(shape proto.Shape) {
	d := a.doubt
	mayBeAnothers := d.any(func(r *run) bool { return r.Fence != d.look.Fence && r.Fits.Fits(shape) })
	if shape.Form != 0 && shape == d.look.Own && !mayBeAnothers {
		a.confirmLast()
		d.fences.keepLast()
	}
}

// confirmLast records that the last fence has been answered in its own shape.
func (a *Account) confirmLast() {
	d := a.doubt
	last := &d.fences.last
	last.look.Fits = last.look.Own
	d.look = last.look
	d.tighten(last.look.Fence)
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

// unproved judges a reply that came during a wait and did not reach the latest request.
func (a *Account) unproved(m *proto.Message, shape proto.Shape, mayBeOwn bool, now core.Time) Verdict {
	d := a.doubt
	if !mayBeOwn {
		d.wait = max(d.wait, heardEarlier)
		return Earlier
	}
	vague := shape == anyShape || a.book.shaper != nil && shape.Form == 0
	if vague {
		d.Wary = union(d.Wary, shape)
	}
	if a.role != fencing {
		d.wait = min(max(d.wait+1, heardOwn), heardSeveral)
		a.keep(m)
		return Earlier
	}

	// The wait for a fence ends with what is most likely its reply.
	d.wait = heardOwn
	isLoose := d.look.Fits != d.look.Own
	expected := shape.Fits(d.look.Own) || isLoose && a.book.shaper == nil
	if isLoose && a.book.shaper == nil && a.trust == answersTwice {
		expected = false // it may be a copy of the previous reply
	}
	if !expected {
		return Earlier
	}
	if vague && !d.fences.lastKnown() {
		d.miss(d.look.Own) // it was refused
	}
	a.leaveOwed(now)
	d.Unreported = true // a converter may yet give up on this sending
	return Inconclusive
}

// lateInterim takes a report on an earlier request. The unit itself may answer still.
func (a *Account) lateInterim(now core.Time) Verdict {
	if a.state == Held {
		a.Hold(now)
	}
	return Earlier
}

// TakeLate returns how many replies to earlier commands have been recognised since it
// was last called. The reply to a fence is not among them.
func (a *Account) TakeLate() (late int) {
	if a.doubt != nil {
		late, a.doubt.late = a.doubt.late, 0
	}
	return late
}

func (a *Account) keep(m *proto.Message) {
	d := a.doubt
	if cap(d.keptBuf) > keptRoom {
		d.keptBuf = nil
	}
	d.keptBuf = append(d.keptBuf[:0], m.Payload...)
	d.kept = *m
	d.kept.Payload = d.keptBuf
}

// Kept returns the reply that Believed or Doubtful speaks of. It is valid until the next.
func (a *Account) Kept() *proto.Message { return &a.doubt.kept }

// Prompted records that the unit has asked for the body of the command on the wire, so
// that no reply before now was that command's.
func (a *Account) Prompted() {
	if a.doubt != nil {
		a.doubt.wait = min(a.doubt.wait, heardEarlier)
	}
}

// Greeted reports, after Believed, whether something came before the reply.
func (a *Account) Greeted() bool { return a.doubt.wait == heardSeveral }

// Believing reports whether TimedOut would return Believed.
func (a *Account) Believing() bool {
	d := a.doubt
	return a.state == OnWire && d != nil && d.Start == startByWaiting && d.wait >= heardOwn && !d.cutOff
}

// Endless reports whether there is no limit to the replies that may come.
func (a *Account) Endless() bool { return a.doubt != nil && a.doubt.endless() }

// TimedOut ends the wait for the request on the wire.
func (a *Account) TimedOut(now core.Time) Verdict {
	if a.Believing() {
		a.state = Idle
		a.settle()
		return Believed
	}
	d := a.needDoubt()
	heard, own := d.wait, a.latestLook()
	a.leaveOwed(now)
	d.Unreported = true
	switch {
	case heard == heardNothing:
		d.drewNothing(a.role, own.Own)
	case a.role == fencing:
		if heard == heardOwn && a.book.shaper != nil && !d.fences.lastKnown() {
			d.miss(own.Own) // its reply may have had another shape
		}
		if heard == heardEarlier {
			a.Hold(now)
		}
		d.kept = proto.Message{Kind: proto.Reply}
		return Inconclusive
	case heard != heardEarlier:
		if a.role == urgent {
			d.Mends = maxMends
		}
		if d.cutOff {
			a.Hold(now)
		}
		return Doubtful
	}
	a.Hold(now)
	return Unanswered
}
