package replies

import (
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// The bounds of a rest, in reply timeouts. Junk may never pause, so the last bounds
// the whole of a rest with junk in the list.
const (
	shortestRest    = 1
	longestRest     = 10
	longestJunkRest = 30
)

// Step is what to do about a command.
type Step uint8

const (
	// Send is for the command itself.
	Send Step = iota
	// SendFence is for [Account.Fence]. The command keeps its place.
	SendFence
	// Rest says that the account is Resting. The command keeps its place.
	Rest
)

// Command is one that has a reply, and whose turn has come.
type Command struct {
	Payload []byte
	Timeout time.Duration
	Unit    uint8
	Urgent  bool
}

// blocked is what is kept of a command to choose its fences.
type blocked struct {
	payload []byte // only with a Shaper
	shape   proto.Shape
	unit    uint8
}

// Plan says what to write for a command to an Idle unit. Unless it returns Rest, the
// caller must then call Written.
func (a *Account) Plan(c *Command, now core.Time) Step {
	a.PlanWithoutDoubt()
	if !a.InDoubt() {
		return Send
	}
	return a.planInDoubt(c, now)
}

// PlanWithoutDoubt is Plan for a unit that is known not to be in doubt. The step is Send.
func (a *Account) PlanWithoutDoubt() { a.role = unblocked }

func (a *Account) planInDoubt(c *Command, now core.Time) Step {
	d := a.doubt
	if d.heardAt == restored {
		d.heardAt = now
	}
	shape := a.book.commandShape(c.Payload, c.Unit)
	if !a.isBlocked(shape) || d.Start == startByWaiting {
		return Send
	}
	a.keepBlocked(c, shape)
	if c.Urgent && d.Start != startByFence {
		a.role = urgent
		return Send
	}
	if a.book.Sure && c.Unit != a.Latest().Unit { // nothing shows that this unit is there
		a.role = letThrough
		return Send
	}
	return a.unblock(c.Timeout, now)
}

func (a *Account) keepBlocked(c *Command, shape proto.Shape) {
	b := &a.doubt.blocked
	b.shape, b.unit = shape, c.Unit
	if a.book.shaper != nil {
		b.payload = append(b.payload[:0], c.Payload...)
	}
}

func (a *Account) isBlocked(shape proto.Shape) bool {
	d := a.doubt
	if a.book.Sure {
		return d.blocks(shape, 0)
	}
	return len(d.Runs) >= crowded || d.blocks(d.widen(shape), 0)
}

// unblock plans for the blocked command.
func (a *Account) unblock(timeout time.Duration, now core.Time) Step {
	d := a.doubt
	a.role = letThrough
	if a.book.Sure {
		return a.unblockSurely(timeout, now)
	}
	if d.outOfPatience(d.fences.lastKnown()) {
		return Send
	}
	found := a.chooseFence()
	hopeless := d.Alive && (!found || d.Spent >= maxSpent)
	if hopeless {
		d.Rounds++
		if a.mayGiveUp() {
			a.rest(timeout, now)
			return Rest
		}
		d.onlySlow()
		found = a.chooseFence()
	}
	if !found {
		return Send
	}
	// Each reply to a known fence strikes out an earlier sending, so the list will drain.
	draining := a.book.shaper != nil && a.trust != answersTwice && d.wait == heardOwn && d.look == d.fences.last.look &&
		d.fences.lastKnown() && !d.look.Fits.Fits(d.widen(d.blocked.shape))
	if d.Alive && !draining {
		d.Spent++
	}
	a.role = fencing
	return SendFence
}

// mayGiveUp reports whether fences have been tried enough. A unit that drops a few looks
// like one that ignores them, and giving up on that one would cost a wrong reply.
func (a *Account) mayGiveUp() bool {
	d := a.doubt
	switch {
	case len(d.fences.known) >= 2:
		return false
	case !a.book.HasFences() || a.Unfenceable():
		return true
	case !d.Erratic && len(d.fences.known) == 0 && d.Passed >= maxRounds:
		return true // it has answered its commands at once, and nothing else
	}
	return d.Rounds >= maxRounds
}

// Fence returns the payload to write after SendFence.
func (a *Account) Fence() []byte { return a.doubt.fences.last.payload }

// NeedsMending reports whether a command that waited for no fence has failed for want of one.
// If all commands are like it none will ever wait, so the link should call Mend.
func (a *Account) NeedsMending() bool { return a.doubt != nil && a.doubt.Mends > 0 }

// Mend is Plan with no command waiting. It clears the way for the next command like the
// one that failed. Send means that there is nothing to do.
func (a *Account) Mend(now core.Time) Step {
	d := a.doubt
	step := Send
	if a.isBlocked(d.blocked.shape) {
		step = a.unblock(a.timeout, now)
	}
	if !a.book.Sure { // there they go on for as long as they are answered
		d.Mends--
	}
	if step != SendFence {
		d.Mends = 0
	}
	return step
}

// Probe is Plan for a command that must follow a read, whatever is owed. It reports
// whether the protocol has one. accept judges each that is offered.
func (a *Account) Probe(c *Command, accept func(fence []byte) bool) bool {
	if a.book.shaper == nil || a.book.NoFence {
		return false
	}
	d := a.needDoubt()
	a.keepBlocked(c, a.book.commandShape(c.Payload, c.Unit))
	for n := range maxOffers {
		if f := a.offer(n); f != nil && accept(f.payload) {
			d.fences.last.set(f)
			a.role = fencing
			return true
		}
	}
	return false
}

func (a *Account) rest(timeout time.Duration, now core.Time) {
	a.timeout = timeout
	a.doubt.restBy = now.Add(longestJunkRest * min(timeout, time.Hour))
	a.enter(Resting)
	a.scheduleRest()
	if a.book.IDs {
		a.until = now
	}
}

// scheduleRest sets the end of a rest, from when the unit was last heard.
func (a *Account) scheduleRest() {
	d, timeout := a.doubt, min(a.timeout, time.Hour)
	quiet := min(max(d.Longest+d.Longest/2, shortestRest*timeout), longestRest*timeout)
	a.until = d.heardAt.Add(quiet)
	if d.endless() {
		a.until = min(a.until, d.restBy)
	}
}

// heardSomething records input, which restarts the silence that a rest waits for.
func (a *Account) heardSomething(now core.Time) {
	a.doubt.heardAt = now
	if a.state == Resting {
		a.scheduleRest()
	}
}
