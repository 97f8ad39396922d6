package link

import (
	"math"
	"slices"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

const (
	// nowhere is a position after every byte of the input.
	nowhere position = math.MaxUint64

	// maxCounted is the most owed replies that are counted. A unit that owes more
	// is not going to send them all.
	maxCounted = 16

	// probationMargin allows for the jitter of networks and USB adapters.
	probationMargin = 20 * time.Millisecond
)

// probationChecks numbers the exchanges after a forgiving that are confirmed. The
// probation ends with the last. The later ones outlast a spell of slow answers.
var probationChecks = [...]int{1, 2, 8, 32}

// awaitedReplies counts the replies that each unit owes, on a link where only
// their order ties replies to requests. The count outlives tickets and connections.
//
// Counting too few replies as received costs a wait. Counting too many would give
// a command another's reply, so whatever is unclear is not counted.
type awaitedReplies struct {
	// shared is set where a reply need not name its unit, so that all units have
	// one account.
	shared   bool
	accounts []account // by unit

	counts [awaitStates]int // of the accounts in each state
}

// awaitState is where a unit stands with its replies.
//
//	clear, forgiven, in doubt → on the wire    a request is written
//	on the wire               → held           the reply timeout passes
//	held                      → in doubt       the hold ends
//	on the wire               → confirming     a reply comes, and others are still owed
//	confirming                → forgiven       nothing follows that reply
//	any                       → clear          the last reply that was owed comes
//
// A forgiven unit is treated as clear but for one thing. Its silence may have been
// a second slow answer and not a lost one, and then each command would get the reply
// to the one before. So the count is kept for a probation, in which a few replies
// are confirmed briefly: for as long as the device needs for one more. If anything
// late shows up, the unit is in doubt again with the count intact.
type awaitState uint8

const (
	stateClear      awaitState = iota // it owes nothing
	stateForgiven                     // what it owes is taken as lost
	stateInDoubt                      // it owes replies, but may be sent to
	stateOnWire                       // its request is in the window
	stateHeld                         // its request timed out, and the reply may still come
	stateConfirming                   // a reply came that may be an earlier request's
	awaitStates
)

// account is what one unit owes.
type account struct {
	state awaitState
	until core.Time // held, confirming: when that ends

	owed      int  // replies that have not come, the latest request's included
	uncounted bool // there may be more, so only silence settles the account
	silent    bool // one of the requests drew nothing, not even a converter's report

	// From one owed reply to the next the device may need as long as patience, and
	// between more for commands that have no reply.
	patience, between time.Duration
	// probations counts the exchanges since it was forgiven.
	probations int
	// usual is how long its latest reply took that was not in doubt.
	usual time.Duration

	belated bool // the candidate came later than this unit's replies do

	request, previous storedRequest // the latest two
	exchange                        // of the latest
	candidate         candidate
}

// exchange is what is known of a request beyond its bytes.
type exchange struct {
	unit      unitIndex
	timeout   time.Duration
	deadline  core.Time
	probation bool
	replySize int       // zero if unknown
	from      position  // input that begins before this is not its reply
	leftAt    core.Time // once it has left the window
}

// candidate is the reply that is believed if nothing follows it.
type candidate struct {
	present bool
	message proto.Message // its payload is in bytes
	bytes   []byte
	debris  int64 // the decoder's count when it came

	reconnected bool // and the wait has started again for that
}

// storedRequest is a request with its own copy of the bytes.
type storedRequest struct {
	proto.Request
	bytes []byte
}

func (s *storedRequest) store(r *proto.Request) {
	s.bytes = append(append(s.bytes[:0], r.Payload...), r.Body...)
	s.Request = *r
	s.Payload = s.bytes[:len(r.Payload)]
	if r.Body != nil {
		s.Body = s.bytes[len(r.Payload):]
	}
}

func (c *candidate) keep(m *proto.Message, debris int64) {
	c.bytes = append(c.bytes[:0], m.Payload...)
	c.present, c.message, c.debris, c.reconnected = true, *m, debris, false
	c.message.Payload = c.bytes
}

// take removes the candidate. Its payload is valid until the next is kept.
func (c *candidate) take() (m proto.Message, ok bool) {
	m, ok = c.message, c.present
	c.present, c.message = false, proto.Message{}
	if cap(c.bytes) > maxTransfer {
		c.bytes = nil
	}
	return m, ok
}

// waiting reports whether a reply to the latest request is waited for.
func (a *account) waiting() bool { return a.state >= stateOnWire }

// inDoubt reports whether a hold has ended with replies owed that still are.
func (a *account) inDoubt() bool {
	return a.state == stateInDoubt || a.waiting() && a.request.InDoubt && !a.probation
}

// accepts reports whether input that begins at p could answer the latest request.
func (a *account) accepts(p position) bool { return a.waiting() && p >= a.from }

// settledBy reports whether m, which fits the latest request, must be its reply.
func (a *account) settledBy(m *proto.Message) bool {
	if m.Kind == proto.Absent {
		return !a.silent // the earlier requests have had their reports
	}
	return a.owed == 1 && !a.uncounted
}

// countEarlier counts a reply that may or must be to an earlier request than the
// one that is waited for, which therefore stays owed.
func (a *account) countEarlier() { a.owed = max(a.owed-1, 1) }

// forgiveEarlier leaves only the latest request's reply owed.
func (a *account) forgiveEarlier() { a.owed, a.uncounted, a.silent = 1, false, false }

func (r *awaitedReplies) addUnit() {
	if !r.shared || len(r.accounts) == 0 {
		r.accounts = append(r.accounts, account{})
		r.counts[stateClear]++
	}
}

// of returns u's account. The pointer is valid until a unit is added.
func (r *awaitedReplies) of(u unitIndex) *account {
	if r.shared {
		u = 0
	}
	return &r.accounts[u]
}

func (r *awaitedReplies) enter(a *account, s awaitState) {
	r.counts[a.state]--
	r.counts[s]++
	a.state = s
}

func (r *awaitedReplies) anyIn(s awaitState) bool { return r.counts[s] > 0 }

// anyTimed reports whether any account waits for its time to pass.
func (r *awaitedReplies) anyTimed() bool { return r.counts[stateHeld]+r.counts[stateConfirming] > 0 }

func (r *awaitedReplies) anyWaiting() bool {
	return r.counts[stateOnWire]+r.counts[stateHeld]+r.counts[stateConfirming] > 0
}

// expect records that a request is being written. wireTime is its reply's.
func (r *awaitedReplies) expect(request *proto.Request, e exchange, wireTime time.Duration) {
	a := r.of(e.unit)
	if e.probation = a.state == stateForgiven; e.probation {
		a.probations++
	}
	if a.state != stateClear {
		a.request, a.previous = a.previous, a.request
		a.patience = max(a.patience, time.Duration(core.Time(e.timeout).Add(wireTime)))
	}
	a.request.store(request)
	a.exchange = e
	if a.owed < maxCounted {
		a.owed++
	} else {
		a.uncounted = true
	}
	r.enter(a, stateOnWire)
}

// unanswerable records that a command without a reply is being written to a's unit.
// The device may spend its reply timeout on that, between two replies that it owes.
func (a *account) unanswerable(timeout time.Duration) {
	if a.state == stateInDoubt {
		a.between = max(a.between, timeout)
	}
}

// withdraw undoes expect, for a request of which nothing was sent.
func (r *awaitedReplies) withdraw(a *account) {
	if !a.request.InDoubt {
		r.clear(a)
		return
	}
	a.request, a.previous = a.previous, a.request
	if r.stopWaiting(a, 1); a.probation && a.state == stateInDoubt {
		r.forgive(a, a.probations-1)
	}
}

// hold keeps requests from the unit until the given time, or until all that it
// owes has come.
func (r *awaitedReplies) hold(a *account, until core.Time) {
	a.until, a.probation = until, false
	r.enter(a, stateHeld)
}

// confirm waits for whatever may follow a reply, or starts that wait again.
func (r *awaitedReplies) confirm(a *account, now core.Time) {
	from := max(now, a.leftAt)
	if a.until = from.Add(a.patience).Add(a.between); a.probation {
		took := max(a.usual, time.Duration(from-a.leftAt))
		a.until = from.Add(min(took+took/2+probationMargin, a.timeout))
	}
	r.enter(a, stateConfirming)
}

// backlogMoved starts every confirmation again because a late reply has come. A
// device that serves several units in order is still working through old requests.
func (r *awaitedReplies) backlogMoved(now core.Time) {
	for i := 0; r.anyIn(stateConfirming) && i < len(r.accounts); i++ {
		if a := &r.accounts[i]; a.state == stateConfirming {
			r.confirm(a, now)
		}
	}
}

// checked reports whether the reply to the latest request must be confirmed.
func (a *account) checked() bool {
	return !a.probation || slices.Contains(probationChecks[:], a.probations)
}

// passed reports whether the latest exchange is the last of a probation.
func (a *account) passed() bool { return a.probations >= probationChecks[len(probationChecks)-1] }

// reconnected starts each confirmation again, since a reply may have been lost with
// the connection. It does so once, or a peer that keeps closing would prolong it
// for ever.
func (r *awaitedReplies) reconnected(now core.Time) {
	for i := range r.accounts {
		if a := &r.accounts[i]; a.state == stateConfirming && !a.candidate.reconnected {
			a.candidate.reconnected = true
			r.confirm(a, now)
		}
	}
}

// forgive takes what a owes as lost, after the given number of exchanges on probation.
func (r *awaitedReplies) forgive(a *account, probations int) {
	a.probations, a.patience, a.between = probations, 0, 0
	r.enter(a, stateForgiven)
}

// stopWaiting counts some replies as received, and lets the unit be sent to again.
func (r *awaitedReplies) stopWaiting(a *account, received int) {
	if a.owed = max(a.owed-received, 0); a.owed == 0 && !a.uncounted {
		r.clear(a)
	} else {
		r.enter(a, stateInDoubt)
	}
}

func (r *awaitedReplies) clear(a *account) {
	a.owed, a.uncounted, a.silent, a.patience, a.between = 0, false, false, 0, 0
	r.enter(a, stateClear)
}

// inputLost is for when part of a reply may have been lost. What is left of it
// could pass for a whole reply, or for several.
func (r *awaitedReplies) inputLost() {
	for i := range r.accounts {
		if a := &r.accounts[i]; a.state != stateClear {
			a.from, a.uncounted = nowhere, true
		}
	}
}
