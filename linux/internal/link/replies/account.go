package replies

import (
	"cmp"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// State is what a unit is waited for.
//
//	Idle    → OnWire     a request is written
//	OnWire  → Idle       its reply is proved, or its wait ends without a hold
//	OnWire  → Held       its reply timeout passes
//	Held    → Idle       the hold ends, or all that is owed has come
//	Idle    → Resting    no fence works
//	Resting → Idle       the unit has been quiet, or all that is owed has come
type State uint8

// Only an Idle unit may be sent to.
const (
	Idle State = iota
	OnWire
	Held
	Resting
)

// role is why a request was written.
type role uint8

const (
	unblocked  role = iota // a command that needed no fence
	letThrough             // a blocked command, to see whether the unit is there
	urgent                 // a blocked command that could not wait
	fencing
)

// Account follows the replies of one unit. It outlives tickets and connections.
type Account struct {
	book       *Book
	state      State
	role       role // of the latest request
	trust      trust
	muted      bool  // a command without a reply has been written since one was last proved
	answersAll bool  // the unit has answered such a command anyway
	latest     uint8 // index into requests
	habits     habits

	timeout time.Duration // of the latest request
	until   core.Time     // when a hold or a rest ends

	requests [2]storedRequest // the latest two

	// doubt is nil until the first incident, so a healthy unit pays nothing for it.
	doubt *doubt
}

// trust is whether a unit keeps to one reply for each request.
type trust uint8

const (
	answersOnce  trust = iota
	answersTwice       // so each request is listed twice
	pastFencing        // it has been forgiven, so no fence could separate its replies anyway
)

// doubt is all that an account needs once a reply has gone missing.
type doubt struct {
	incident
	fences fences

	// Of the latest request.
	look    look // if it is a fence
	wait    wait
	cutOff  bool          // input was lost, so nothing that follows can be its reply
	kept    proto.Message // the latest reply that may be its own
	keptBuf []byte

	late    int       // replies to commands that have been struck out since TakeLate
	blocked blocked   // the latest command that was blocked
	heardAt core.Time // when the unit last replied, or the incident began
	restBy  core.Time // when a rest ends even if junk keeps coming
}

// storedRequest is a request with its own copy of the bytes.
type storedRequest struct {
	proto.Request
	bytes []byte
}

func (s *storedRequest) store(r *proto.Request) {
	s.bytes = append(s.bytes[:0], r.Payload...)
	s.Ticket, s.ID, s.Unit, s.NoReply, s.InDoubt = r.Ticket, r.ID, r.Unit, r.NoReply, r.InDoubt
	s.Payload, s.Body = s.bytes, nil
	if r.Body != nil {
		s.bytes = append(s.bytes, r.Body...)
		s.Payload, s.Body = s.bytes[:len(r.Payload)], s.bytes[len(r.Payload):]
	}
}

// State returns what the unit is waited for.
func (a *Account) State() State { return a.state }

// Until returns when a hold or a rest ends.
func (a *Account) Until() core.Time { return a.until }

// Latest returns the request that was last written. Its Payload is nil if there is none.
func (a *Account) Latest() *proto.Request { return &a.requests[a.latest%2].Request }

func (a *Account) previous() *proto.Request { return &a.requests[a.latest^1].Request }

// Timeout returns the reply timeout of the latest request.
func (a *Account) Timeout() time.Duration { return a.timeout }

// Fencing reports whether the latest request is a fence.
func (a *Account) Fencing() bool { return a.role == fencing }

// StillBlocked reports whether the latest request is a command that was sent although its
// reply could be taken for an earlier one's, and something earlier is still owed.
func (a *Account) StillBlocked() bool {
	return (a.role == letThrough || a.role == urgent) && a.InDoubt()
}

// Unfenceable reports whether the unit has been forgiven, and has never answered a fence.
func (a *Account) Unfenceable() bool { return a.trust == pastFencing && len(a.doubt.fences.known) == 0 }

// InDoubt reports whether a reply may come for a request that is not on the wire.
func (a *Account) InDoubt() bool { return a.doubt != nil && !a.doubt.empty() }

// OwesRequests is InDoubt, but not for a greeting alone.
func (a *Account) OwesRequests() bool {
	return a.InDoubt() && (a.doubt.Start == started || len(a.doubt.Runs) > 1)
}

// Written records the request that Plan called for. It must have a reply.
func (a *Account) Written(r *proto.Request, timeout time.Duration) {
	a.latest ^= 1
	a.requests[a.latest%2].store(r)
	a.timeout = timeout
	a.state = OnWire
	if a.doubt != nil {
		a.writtenInDoubt()
	}
}

func (a *Account) writtenInDoubt() {
	d := a.doubt
	d.wait, d.cutOff, d.look = heardNothing, false, look{}
	if a.role == fencing {
		a.book.Counts.Fences++
		a.book.Counts.FencesUnanswered++
		d.look = d.fences.last.look
		d.fences.tally.fresh = true
	}
}

// WrittenWithoutReply records a command that should have none. If the unit has answered
// such a command before, as with a complaint, this one may be answered too.
func (a *Account) WrittenWithoutReply(now core.Time) {
	a.muted = true
	if a.doubt != nil {
		a.doubt.Confirmed = 0 // it may change how the unit answers
	}
	if a.answersAll && a.trust != pastFencing && a.book.shaper == nil {
		a.list(junk, now)
	}
}

// Withdraw undoes Written, for a request of which nothing was sent.
func (a *Account) Withdraw() {
	if a.role == fencing {
		a.book.Counts.Fences--
		a.book.Counts.FencesUnanswered--
		a.doubt.Spent = max(a.doubt.Spent-1, 0)
	}
	a.latest ^= 1
	a.role, a.state = unblocked, Idle
}

// Hold keeps requests from the unit while a late reply may collide with them. It starts
// a running hold again.
func (a *Account) Hold(now core.Time) {
	if a.book.Holds {
		a.until = now.Add(cmp.Or(a.book.Hold, a.timeout))
		a.enter(Held)
	}
}

// Wake ends a hold or a rest. It reports whether that forgave what the unit owes.
func (a *Account) Wake() (forgiven bool) {
	forgiven = a.state == Resting
	a.enter(Idle)
	if forgiven {
		a.book.Counts.Forgiven++
		a.trust = pastFencing
		a.settle()
	}
	return forgiven
}

// Release ends a hold early, as for a port that has been unplugged.
func (a *Account) Release() {
	if a.state == Held {
		a.enter(Idle)
	}
}

// Forget empties the account, for a device that has been reset or may have been replaced.
func (a *Account) Forget() {
	a.enter(Idle)
	a.settle()
	*a = Account{book: a.book}
}

// Greeting records that a new connection may begin with any number of lines. Unless a
// fence is to settle that, the last reply before a silence is believed.
func (a *Account) Greeting(byFence bool, now core.Time) {
	alone := !a.OwesRequests()
	a.list(junk, now)
	a.heardSomething(now)
	a.doubt.Confirmed = 0 // it may be another device
	switch {
	case alone && byFence:
		a.doubt.Start = startByFence
	case alone:
		a.doubt.Start = startByWaiting
	}
}

// InputLost records that part of a reply may have been lost. What is left of it could
// pass for several, unless the codec can tell.
func (a *Account) InputLost(now core.Time) {
	switch {
	case a.book.shaper != nil:
	case a.state == OnWire:
		a.needDoubt().cutOff = true
	case a.OwesRequests():
		a.list(junk, now)
	}
}

// EchoMissing records that an adapter may yet repeat the latest request, which would
// be read as one more reply.
func (a *Account) EchoMissing(now core.Time) {
	if !a.OwesRequests() || a.state == OnWire {
		return
	}
	if a.book.shaper != nil && !IsPlainRead(a.book.Protocol, a.Latest().Payload) {
		s := a.book.loose(a.latestLook().Own)
		a.doubt.addFirst(look{Fits: s, Own: s}) // an echo overtakes the replies that are owed
	}
	a.list(a.latestLook(), now)
	a.InputLost(now)
}

func (a *Account) enter(s State) {
	if a.state >= Held {
		a.book.timed--
	}
	if s >= Held {
		a.book.timed++
	}
	a.state = s
}

func (a *Account) needDoubt() *doubt {
	if a.doubt == nil {
		a.doubt = &doubt{}
		a.doubt.Runs = make([]run, 0, maxRuns)
	}
	return a.doubt
}

func (a *Account) latestLook() look {
	if a.role == fencing {
		l := a.doubt.look
		if a.book.shaper == nil && l.Own.Kinds&a.doubt.Confirmed == 0 {
			l.Fits = a.book.loose(l.Own)
		}
		return l
	}
	r := a.Latest()
	s := a.book.commandShape(r.Payload, r.Unit)
	return look{Fits: s, Own: s}
}

// list adds a request to those that are owed.
func (a *Account) list(l look, now core.Time) {
	d := a.needDoubt()
	if d.empty() {
		a.book.Counts.InDoubt++
		d.heardAt = now
	}
	if l.Fence == 0 {
		d.Start = started
	}
	if l.Endless { // it may come before what is owed, and must not strike that out
		d.addFirst(l)
	}
	d.add(l)
}

// listCopy lists the second answer to the latest request. In a text protocol, what looked
// like a command's second answer may be one of any number of lines, so it is listed as junk.
func (a *Account) listCopy(now core.Time) {
	if a.book.shaper == nil && a.role != fencing {
		a.list(junk, now)
	} else {
		a.list(a.latestLook(), now)
	}
}

// listCopyOfProved is listCopy where the first answer has shown what the second is like.
func (a *Account) listCopyOfProved(now core.Time) {
	if a.role == fencing {
		a.list(a.doubt.look, now)
	} else {
		a.listCopy(now)
	}
}

// leaveOwed moves the request on the wire to the list.
func (a *Account) leaveOwed(now core.Time) {
	d := a.needDoubt()
	heardAt := d.heardAt
	if d.empty() && d.wait == heardNothing {
		heardAt = now.Add(-a.timeout) // a new incident: the unit has been silent for the whole timeout
	}
	a.list(a.latestLook(), now)
	// Once every fence has failed, listing each twice would keep the list from draining.
	if a.trust == answersTwice && (a.role != fencing || d.Rounds == 0) {
		a.listCopy(now)
	}
	if d.cutOff {
		a.list(junk, now)
	}
	d.heardAt = heardAt
	a.state = Idle
}

// settle ends the incident, if there is one.
func (a *Account) settle() {
	if a.InDoubt() {
		a.book.Counts.InDoubt--
	}
	if d := a.doubt; d != nil {
		d.incident = incident{owed: owed{Runs: d.Runs[:0]}, Missed: d.Missed[:0]}
		d.fences.tally.reset()
	}
	if a.state != OnWire {
		a.enter(Idle)
	}
}
