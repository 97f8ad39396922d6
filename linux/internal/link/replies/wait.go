package replies

import (
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// keptRoom is the most memory that stays in use for an unproved reply.
const keptRoom = 64 << 10

// wait is what has come for the request on the wire, ordered from least to most.
type wait uint8

const (
	heardNothing wait = iota
	heardEarlier      // a reply that cannot be its own
	heardOwn          // a reply that may be
	heardSeveral      // more than one such
)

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
	expected := shape.Fits(d.look.Own)
	if unlearnt := a.book.shaper == nil && d.look.Fits != d.look.Own; unlearnt {
		expected = a.trust != answersTwice // or else it may be a copy of the previous reply
	}
	if !expected {
		return Earlier
	}
	if vague && (!d.fences.lastKnown() || a.stoppedWorking(shape)) {
		d.miss(d.look.Own) // it was refused
	}
	a.leaveOwed(now)
	d.Unreported = true // a converter may yet give up on this sending
	return Inconclusive
}

// stoppedWorking counts a refusal during the wait for a known fence, and reports whether the
// unit no longer has what that fence reads, as after an update. Such a fence must be replaced:
// each refusal strikes out only the previous sending, so the list would never empty.
func (a *Account) stoppedWorking(refusal proto.Shape) bool {
	d := a.doubt
	if refusal == anyShape || d.look.Fits.Form == 0 { // it is no refusal, or the fence was always refused
		return false
	}
	d.Refusals++
	return d.Refusals >= maxRefusals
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
	heard := d.wait
	own := a.latestLook()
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
		if a.role == urgent || a.book.Sure {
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
