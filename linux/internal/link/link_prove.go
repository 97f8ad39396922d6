package link

import (
	"cmp"
	"fmt"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/link/replies"
	"github.com/devsdk/devsdk/proto"
)

// junkTimeouts is how many reply timeouts one request may wait for input that has no
// known end, such as a greeting.
const junkTimeouts = 4

var errBodyWithheld = fmt.Errorf("%w: its body was not sent, since the prompt may have been an earlier command's", core.ErrBadReply)

// replyByProof takes a reply on a link whose replies are proved by order and shape.
func (l *Link) replyByProof(m *proto.Message, now core.Time) {
	a := l.accountOf(m.Unit)
	if l.isGreeting(now) || a == nil {
		l.unclaimed(m, nil, now)
		return
	}
	before := a.State()
	turn := l.turnOf(a, m)
	verdict, mismatch := a.Reply(m, turn, l.decoder.codec, now)
	if verdict == replies.Stray {
		l.unclaimed(m, mismatch, now)
		return
	}
	if late := a.TakeLate(); late > 0 || verdict == replies.Earlier {
		l.countLate(a, m, late, before)
	}
	switch {
	case verdict != replies.Earlier:
		l.conclude(a, verdict, m, l.answered(0, false, now), now)
	case before == replies.OnWire:
		l.renewWait(a, now)
	case !a.InDoubt():
		l.resume(a, before)
	}
}

// turnOf returns how the place, the unit and the id of m relate to a's latest request.
func (l *Link) turnOf(a *account, m *proto.Message) replies.Turn {
	switch r := a.Latest(); {
	case !l.isFrom(m, r.Unit) || !l.matcher.names(m, &r.Ticket, r.ID):
		return replies.Unnamed
	case !a.accepts(l.input.position):
		return replies.OutOfTurn
	}
	return replies.InTurn
}

// isGreeting reports whether a reply that comes now is only what the device says to a
// new connection. It may also be a late reply, but not counting one is always safe.
func (l *Link) isGreeting(now core.Time) bool {
	if !l.pacer.InGreeting(now) {
		return false
	}
	if a := l.accountOf(0); a == nil || !a.owes() {
		l.conn.greeting = max(l.conn.greeting, greetsAtOnce)
	}
	return true
}

// unclaimed takes a reply that fits no owed request. If it has the id of the request on
// the wire, that fails, since it will get no other reply. Otherwise the wait goes on.
func (l *Link) unclaimed(m *proto.Message, mismatch error, now core.Time) {
	if !l.rules.ordered && l.findFlight(m) >= 0 {
		a := l.accounts.of(l.written)
		if !l.isFrom(m, a.Latest().Unit) {
			mismatch = errWrongUnit
		}
		if mismatch != nil {
			l.failExchange(a, m, mismatch, now)
			return
		}
	}
	if mismatch != nil {
		l.evidence().mismatch = mismatch
		l.evidence().reply = append(l.evidence().reply[:0], m.Payload...)
	}
	l.strayReply(m, now)
}

// brokenReply takes a reply whose end cannot be trusted.
func (l *Link) brokenReply(m *proto.Message, now core.Time) {
	a := l.accountOf(m.Unit)
	if a == nil {
		l.strayReply(m, now)
		return
	}
	onWire := a.State() == replies.OnWire && a.accepts(l.input.position)
	a.InputLost(now)
	if onWire {
		l.failExchange(a, m, cmp.Or(m.Err, core.ErrBadReply), now)
	} else {
		l.strayReply(m, now)
	}
}

// failExchange ends the wait for a's request because of m, and leaves its reply owed.
func (l *Link) failExchange(a *account, m *proto.Message, why error, now core.Time) {
	cause := l.badReplyCause(a.unit, a.Latest(), m, why)
	a.TimedOut(now)
	l.leftOwed(a)
	l.answered(0, true, now)
	l.failWith(a.unit, l.commandOf(a), cause)
}

// commandOf returns the command that ends if a's latest request gets no good reply.
func (l *Link) commandOf(a *account) core.Ticket {
	if a.Fencing() {
		return a.waiter
	}
	return a.Latest().Ticket
}

// leftOwed records that a wait has ended without its reply.
func (l *Link) leftOwed(a *account) {
	l.decoder.stale = true
	if !a.Fencing() {
		a.lost = a.Latest().Ticket
	}
	if a.Latest().Body != nil {
		l.body.timedOut()
	}
}

// conclude acts on a verdict that ends the wait for a's request, which left at leftAt.
func (l *Link) conclude(a *account, verdict replies.Verdict, m *proto.Message, leftAt, now core.Time) {
	if verdict == replies.Proved || verdict == replies.Believed {
		l.resume(a, replies.OnWire)
	} else {
		l.leftOwed(a)
	}
	switch t := a.Latest().Ticket; {
	case a.Fencing():
		l.fenceAnswered(a, verdict, m, leftAt, now)
	case verdict == replies.Doubtful:
		l.failDoubtful(a, m, leftAt, now)
	case a.aborted && l.wanted(t, now) != nil:
		l.failWith(a.unit, t, errBodyWithheld)
	case m.Err != nil:
		l.failWith(a.unit, t, l.badReplyCause(a.unit, a.Latest(), m, m.Err))
	default:
		l.deliver(a.unit, t, m, leftAt, now)
	}
}

// failDoubtful ends a's command with a reply that may be an earlier one's.
func (l *Link) failDoubtful(a *account, m *proto.Message, leftAt, now core.Time) {
	if t := a.Latest().Ticket; l.wanted(t, now) != nil {
		l.accounts.book.Counts.Doubtful++
		l.failWith(a.unit, t, l.doubtfulCause(m))
	}
	l.heardFrom(a.unit, m, leftAt, now)
	if a.NeedsMending() {
		l.mending = a.unit
	}
}

// waitOver ends the wait for a's request at its reply timeout. It reports whether
// nothing came that could be the reply.
func (l *Link) waitOver(a *account, leftAt, now core.Time) (unanswered bool) {
	verdict := a.TimedOut(now)
	if verdict == replies.Unanswered {
		l.leftOwed(a)
		return true
	}
	if verdict == replies.Believed && a.Greeted() {
		l.conn.greeting = greetsLate
	}
	l.conclude(a, verdict, a.Kept(), leftAt, now)
	l.pacer.Pause(now, l.decoder.pause())
	return false
}

// endGreetingWait delivers a reply that was kept back in case it was a greeting. The
// connection is lost, so nothing can follow it. Some devices hang up after each reply.
func (l *Link) endGreetingWait(now core.Time) {
	if l.window.len() == 0 || l.midReply() {
		return
	}
	if a := l.accounts.of(l.written); a.Believing() {
		l.waitOver(a, l.answered(0, false, now), now)
	}
}

// renewWait gives the request on the wire its reply timeout again.
func (l *Link) renewWait(a *account, now core.Time) {
	f := l.window.newest()
	l.body.closed(a.unit)
	if f.stage != stageSent {
		return
	}
	due := now.Add(f.timeout).Add(l.pacer.WireTime(int(f.replySize)))
	if a.Endless() {
		due = min(due, f.leftAt.Add(junkTimeouts*min(f.timeout, time.Hour)))
	}
	f.due = max(f.due, due)
}

// countLate counts the replies to earlier commands that m has shown to have come.
func (l *Link) countLate(a *account, m *proto.Message, late int, before replies.State) {
	var t core.Ticket
	if !l.rules.ordered && l.findFlight(m) < 0 { // it has its own id
		t = l.meantFor(m, t)
	}
	for range late {
		l.changes.addToAll() // it may be that of a write which has only now been done
		l.health.Late(a.unit, true)
		l.stray(cmp.Or(t, a.lost))
		if before != replies.Held && t == (core.Ticket{}) {
			l.accounts.book.Counts.Caught++
			l.notify(Notice{Kind: LateReplyCaught, Unit: l.units.number(a.unit)})
		}
	}
}

// resume records that a wait, a hold or a rest has ended, so a's unit may be sent to.
func (l *Link) resume(a *account, from replies.State) {
	l.body.end(a.unit)
	l.decoder.stale = true
	if from == replies.Held {
		l.notify(Notice{Kind: HoldEnded, Unit: l.units.number(a.unit), InDoubt: a.OwesRequests()})
	}
}

// Counts returns what has come of lost and late replies, and whether any is overdue now.
func (l *Link) Counts() (counts *replies.Counts, overdue bool) {
	counts = &l.accounts.book.Counts
	for i := 0; counts.InDoubt > 0 && !overdue && i < len(l.accounts.all); i++ {
		overdue = l.accounts.all[i].overdue()
	}
	return counts, overdue
}
