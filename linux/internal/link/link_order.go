package link

import (
	"cmp"
	"fmt"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// minDamagedReply is the fewest unexplained bytes that are taken for a reply of
// unknown size. An idle line is often read as a byte or two.
const minDamagedReply = 4

var errDisturbed = fmt.Errorf("%w: an earlier reply was still owed, and damaged or unfinished input followed this one", core.ErrBadReply)

// replyByOrder takes a reply on a link where replies are counted.
func (l *Link) replyByOrder(m *proto.Message, now core.Time) {
	a := l.accountOf(m.Unit)
	if l.isGreeting(a, now) || a == nil || a.state == stateClear {
		l.strayReply(m, now)
		return
	}
	if a.state == stateHeld || a.inDoubt() {
		l.awaited.backlogMoved(now)
	}
	if a.state != stateHeld && a.request.InDoubt {
		l.body.closed(a.unit)
	}
	var mismatch error
	if l.mayAnswerLatest(a, m) {
		if mismatch = l.mismatch(&a.request.Request, m); mismatch == nil {
			l.replyToLatest(a, m, now)
			return
		}
	}
	if l.answersEarlier(a, m) {
		l.replyToEarlier(a, m, now)
		return
	}
	// The true reply may be still to come.
	l.dropCandidate(a)
	if mismatch != nil && a.state != stateHeld {
		l.evidence.mismatched(mismatch, m.Payload)
	}
	l.strayReply(m, now)
}

// isGreeting reports whether a reply that comes now is only what the device says to
// each new connection. A device that has never greeted may be handing over a late
// reply, or the tail of one, which can read as several.
func (l *Link) isGreeting(a *account, now core.Time) bool {
	if !l.pacer.inGreeting(now) {
		return false
	}
	if a == nil || a.state == stateClear {
		l.conn.greets = true
	} else if a.owed > 1 {
		a.uncounted = true
	}
	return l.conn.greets
}

// mayAnswerLatest reports whether m's place in the input, its unit and its id allow
// it to be the reply to a's latest request.
func (l *Link) mayAnswerLatest(a *account, m *proto.Message) bool {
	r := &a.request
	if m.Kind == proto.Late || !a.accepts(l.input.position) || !l.isFrom(m, r.Unit) {
		return false
	}
	// A converter may stamp a late reply with the newest id, which is l.request's.
	return a.state == stateHeld || l.matcher.names(m, r.Ticket, r.ID) || l.matcher.names(m, l.request.Ticket, l.request.ID)
}

// mismatch returns why m does not have the shape of the reply to r.
func (l *Link) mismatch(r *proto.Request, m *proto.Message) error {
	if m.Err == nil && m.Kind != proto.Late {
		return l.decoder.codec.Verify(r, m)
	}
	return nil // the codec has judged it already
}

// answersEarlier reports whether m fits a request that is no longer waited for, and
// whose reply is owed.
func (l *Link) answersEarlier(a *account, m *proto.Message) bool {
	fits := func(r *storedRequest) bool {
		return r.Ticket != core.Ticket{} && l.isFrom(m, r.Unit) && l.mismatch(&r.Request, m) == nil
	}
	return !a.waiting() && fits(&a.request) || a.request.InDoubt && fits(&a.previous)
}

// belatedShare is the share of its timeout in which no reply counts as belated.
const belatedShare = 8

// replyToLatest takes a reply that fits the request that is waited for.
func (l *Link) replyToLatest(a *account, m *proto.Message, now core.Time) {
	switch {
	case a.state == stateHeld:
		l.lateReply(a, m, now)
	case a.settledBy(m):
		l.dropCandidate(a)
		if l.leaveWindow(a, now); !a.request.InDoubt {
			a.usual = time.Duration(max(now-a.leftAt, 0))
		}
		l.believe(a, m, now)
	case a.state == stateOnWire && l.window.newest().stage == stageSent && l.undelivered(l.window.newest()):
		l.replyToEarlier(a, m, now) // a reply would have brought the acknowledgement
	default:
		l.dropCandidate(a)
		l.leaveWindow(a, now)
		if m.Kind == proto.Reply {
			a.countEarlier()
		}
		if !a.checked() {
			l.believeOnProbation(a, m, now)
			return
		}
		a.candidate.keep(m, l.decoder.debris)
		a.belated = time.Duration(now-a.leftAt) > max(a.usual*3/2+l.pacer.wireTime(a.replySize), a.timeout/belatedShare)
		l.awaited.confirm(a, now)
		l.connectionWorks()
	}
}

// replyToEarlier drops a reply that is known to be late. The device then gets its
// time again, since it has only now got to the next request.
func (l *Link) replyToEarlier(a *account, m *proto.Message, now core.Time) {
	l.dropCandidate(a)
	l.caught(a)
	if m.Kind == proto.Absent {
		return // the unit itself may answer still
	}
	switch a.state {
	case stateForgiven, stateInDoubt:
		l.awaited.stopWaiting(a, 1)
		return
	case stateOnWire:
		f := l.window.newest()
		f.due = max(f.due, min(now.Add(a.patience), a.deadline))
	case stateConfirming:
		l.awaited.confirm(a, now)
	}
	a.countEarlier()
}

// lateReply drops a reply that comes during a hold, which ends if no other is owed.
func (l *Link) lateReply(a *account, m *proto.Message, now core.Time) {
	if a.inDoubt() {
		l.caught(a)
	} else {
		l.health.units[a.unit].late++
		l.stray(a.request.Ticket)
	}
	switch {
	case m.Kind == proto.Absent:
		a.silent = a.silent && a.request.InDoubt
		l.hold(a, now) // the unit itself may answer still
	case a.settledBy(m):
		l.health.units[a.unit].slow = true
		l.release(a)
	default:
		a.countEarlier()
	}
}

func (l *Link) leaveWindow(a *account, now core.Time) {
	if a.state == stateOnWire {
		a.leftAt = l.answered(0, false, now)
	}
}

// believe ends a's latest command with m.
func (l *Link) believe(a *account, m *proto.Message, now core.Time) {
	if m.Kind == proto.Absent {
		l.hold(a, now) // the unit itself may answer still
	} else {
		l.release(a)
	}
	l.deliverTo(a, m, m.Err, now)
}

// deliverTo ends a's latest command with m, or with the reason why that cannot be
// used. It reports whether the command completed.
func (l *Link) deliverTo(a *account, m *proto.Message, unusable error, now core.Time) bool {
	if unusable != nil {
		l.failWith(a.unit, a.request.Ticket, l.badReplyCause(a.unit, &a.request.Request, m, unusable))
		return false
	}
	return l.deliver(a.unit, a.request.Ticket, m, a.leftAt, now)
}

// dropCandidate is for when something has followed it, which shows that it was late.
func (l *Link) dropCandidate(a *account) {
	if a.candidate.present {
		a.candidate.take()
		l.caught(a)
	}
}

// caught counts a late reply that was dropped because its unit was in doubt.
func (l *Link) caught(a *account) {
	t := a.previous.Ticket
	if a.probation = false; !a.waiting() {
		t = a.request.Ticket
	}
	l.doubt.Caught++
	l.health.units[a.unit].late++
	l.health.units[a.unit].slow = true
	l.stray(t)
	l.notify(Notice{Kind: LateReplyCaught, Unit: a.request.Unit})
}

// endConfirmation follows a wait in which no further reply came. It returns an
// error if the connection should be reopened.
func (l *Link) endConfirmation(a *account, now core.Time) error {
	debris := l.decoder.debris - a.candidate.debris
	// What is pending is another unit's, unless it has not been looked at for lack of an echo.
	if l.window.len() == 0 || l.input.echo != nil {
		debris += int64(l.input.len())
	}
	// A device that has not asked for the body may be waiting to, and cannot have
	// acted on the command.
	unprompted := a.request.Body != nil && !l.body.prompted

	m, present := a.candidate.take()
	l.decoder.message = m
	switch t := a.request.Ticket; {
	case present && a.probation:
		l.believeOnProbation(a, &l.decoder.message, now)
	case !present || unprompted:
		return l.timedOut(a.unit, t, l.timeoutCause(a.unit, &a.request.Request, a.leftAt), a.leftAt, now)
	case debris >= int64(max(a.replySize, minDamagedReply)):
		// That may have been the true reply. If more than that one are owed, the doubt
		// goes on with one less, so that it ends even on a bus that is never quiet.
		l.stray(a.previous.Ticket)
		l.deliverTo(a, &l.decoder.message, errDisturbed, now)
		switch {
		case m.Kind == proto.Absent:
			l.hold(a, now) // the unit itself may answer still
		case a.owed > 1:
			l.stopWaiting(a, 1)
		default:
			l.forgive(a, 0)
		}
	default:
		l.believeInDoubt(a, &l.decoder.message, now)
	}
	return nil
}

// believeInDoubt ends a's latest command with m, though other replies are owed.
func (l *Link) believeInDoubt(a *account, m *proto.Message, now core.Time) {
	if m.Kind == proto.Absent {
		a.forgiveEarlier()
		l.hold(a, now)
	} else {
		l.forgive(a, 0)
	}
	if l.deliverTo(a, m, m.Err, now) {
		l.health.units[a.unit].belated = a.belated
		l.markDoubtful(a.request.Ticket, a.request.Unit)
	}
}

// believeOnProbation ends the latest command of a forgiven unit with m.
func (l *Link) believeOnProbation(a *account, m *proto.Message, now core.Time) {
	if m.Kind == proto.Absent || a.passed() {
		a.forgiveEarlier()
		l.believe(a, m, now)
		return
	}
	l.forgive(a, a.probations)
	l.deliverTo(a, m, m.Err, now)
}

func (l *Link) forgive(a *account, probations int) {
	l.stopWaiting(a, 0)
	l.awaited.forgive(a, probations)
}

// endProbations believes the replies on probation as a connection is lost, since
// some devices hang up after each reply.
func (l *Link) endProbations(now core.Time) {
	for i := range l.awaited.accounts {
		if a := &l.awaited.accounts[i]; a.state == stateConfirming && a.probation && a.candidate.present {
			_ = l.endConfirmation(a, now) // which fails only on a timeout
		}
	}
}

// keepsWaiting is for a flight whose reply came before its write was reaped, and
// reports whether it must stay in the window because that reply was an earlier one's.
func (l *Link) keepsWaiting(f *flight, now core.Time) bool {
	a := l.awaited.of(f.lane.unit)
	if a.state != stateConfirming {
		return false
	}
	if a.leftAt = f.leftAt; !l.undelivered(f) {
		l.awaited.confirm(a, now)
		return false
	}
	l.dropCandidate(a)
	l.awaited.enter(a, stateOnWire)
	l.conn.used = false
	return true
}

// markDoubtful marks the event with which t has just completed.
func (l *Link) markDoubtful(t core.Ticket, unit uint8) {
	for i := len(l.mail.Events) - 1; i >= 0; i-- {
		if e := &l.mail.Events[i].Event; e.Ticket == t {
			e.Doubtful = true
			l.doubt.Believed++
			l.notify(Notice{Kind: BelievedInDoubt, Unit: unit, Ticket: t})
			return
		}
	}
}

// brokenReply takes a reply whose end cannot be trusted.
func (l *Link) brokenReply(m *proto.Message, now core.Time) {
	a := l.accountOf(m.Unit)
	if a == nil || a.state == stateClear {
		l.strayReply(m, now)
		return
	}
	a.uncounted, a.probation = true, false
	if !a.accepts(l.input.position) || a.state == stateHeld {
		l.dropCandidate(a)
		l.strayReply(m, now)
		return
	}
	l.dropCandidate(a)
	l.leaveWindow(a, now)
	l.hold(a, now)
	l.deliverTo(a, m, cmp.Or(m.Err, core.ErrBadReply), now)
}

// hold keeps requests from a's unit while its reply may still come.
func (l *Link) hold(a *account, now core.Time) {
	l.awaited.hold(a, now.Add(l.rules.holdAfter(a.timeout)))
}

// release records that a's unit owes nothing.
func (l *Link) release(a *account) {
	a.forgiveEarlier()
	l.stopWaiting(a, 1)
}

// stopWaiting counts some replies as received, and lets a's unit be sent to again.
func (l *Link) stopWaiting(a *account, received int) {
	held := a.state == stateHeld
	l.awaited.stopWaiting(a, received)
	l.body.end(a.unit)
	l.decoder.stale = true
	if held {
		l.notify(Notice{Kind: HoldEnded, Unit: a.request.Unit, InDoubt: a.inDoubt()})
	}
}
