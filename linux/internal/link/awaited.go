package link

import (
	"math"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// nowhere is a position after every byte of the input.
const nowhere position = math.MaxUint64

// awaitedReplies knows what each unit owes, on a link where one command's reply
// could pass for another's. That outlives the ticket and the connection.
type awaitedReplies struct {
	// shared is set where a reply need not name its unit, so that all units have
	// one account.
	shared   bool
	accounts []account // by unit

	counts [awaitStates]int // of the accounts in each state
}

// awaitState is where a unit stands with its replies.
type awaitState uint8

const (
	stateClear  awaitState = iota // it owes nothing
	stateOnWire                   // its request is in the window
	stateHeld                     // its request timed out, and the reply may still come
	awaitStates
)

// account is what one unit owes.
type account struct {
	state awaitState
	unit  unitIndex

	request storedRequest // the latest
	timeout time.Duration // its reply timeout
	from    position      // input that begins before this is not its reply
	until   core.Time     // when the hold ends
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

// waiting reports whether a reply to the latest request is waited for.
func (a *account) waiting() bool { return a.state != stateClear }

// blocked reports whether nothing may be sent to u.
func (r *awaitedReplies) blocked(u unitIndex) bool { return r.of(u).waiting() }

// anyWaiting reports whether any account is waiting.
func (r *awaitedReplies) anyWaiting() bool { return r.counts[stateClear] < len(r.accounts) }

// accepts reports whether input that begins at p could answer the latest request.
func (a *account) accepts(p position) bool { return a.waiting() && p >= a.from }

// expect records that a request is being written to u. Its reply begins at from
// or later.
func (r *awaitedReplies) expect(u unitIndex, request *proto.Request, timeout time.Duration, from position) {
	a := r.of(u)
	a.request.store(request)
	a.unit, a.timeout, a.from = u, timeout, from
	r.enter(a, stateOnWire)
}

// hold keeps requests from the unit until the given time, or its reply.
func (r *awaitedReplies) hold(a *account, until core.Time) {
	a.until = until
	r.enter(a, stateHeld)
}

func (r *awaitedReplies) clear(a *account) { r.enter(a, stateClear) }

// inputLost is for when part of a reply may have been lost. What is left of it
// could pass for the whole, so no reply ends a hold.
func (r *awaitedReplies) inputLost() {
	for i := range r.accounts {
		r.accounts[i].from = nowhere
	}
}

// anyTimed reports whether any account waits for its until.
func (r *awaitedReplies) anyTimed() bool { return r.counts[stateHeld] > 0 }
