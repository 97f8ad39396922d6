package link

import (
	"cmp"

	"github.com/devsdk/devsdk/core"
)

// runTimers acts on the pauses, reply timeouts and holds that have passed. After
// an error the connection cannot go on.
func (l *Link) runTimers(now core.Time) error {
	if now < min(l.window.earliest, l.delivery.checkAt()) && l.input.len() == 0 && !l.awaited.anyTimed() && !l.setup.ended() {
		return nil // as it is on a healthy link
	}
	// The device is blamed only for a time up to which its input has been read.
	known := l.input.caughtUpAt
	if l.conn.phase != phaseUp {
		known = now
	}
	if l.input.noteSilence() && l.conn.phase == phaseUp {
		if err := l.decode(now); err != nil {
			return err
		}
	}
	expired, ended := l.expireFlights(known, now), l.endWaits(known, now)
	if err := cmp.Or(l.continueSetup(now), expired, ended); err != nil || l.conn.phase != phaseUp {
		return err
	}
	if l.decoder.stale {
		if err := l.decode(now); err != nil {
			return err
		}
	}
	l.discardUnfinishedReply(now)
	return l.checkDelivery(now)
}

// expireFlights ends the flights that were due by the known time.
func (l *Link) expireFlights(known, now core.Time) (err error) {
	if known < l.window.earliest {
		return nil
	}
	l.window.expire(known, l.dueOf, func(f *flight) {
		if f.noReply {
			l.completeWithoutReply(f, now)
			return
		}
		if l.conn.phase == phaseUp && !l.rules.LocalPort {
			l.delivery.timedOut(f.sentTo, f.leftAt)
		}
		cause := l.timeoutCause(f.lane.unit, l.requestOf(f, now), f.leftAt)
		l.forgetPayload()
		err = cmp.Or(err, l.timedOut(f.lane.unit, f.ticket, cause, f.leftAt, now))
		l.retire(f, true, now)
	})
	return cmp.Or(l.checkIDs(), err)
}

// dueOf puts off a flight's timeout for a reply of unknown size that is arriving.
func (l *Link) dueOf(f *flight) core.Time {
	if f.replySize != 0 || f.noReply {
		return f.due
	}
	// On a serial line it is allowed the time that what has come of it took.
	heard := min(l.decoder.gathered+l.input.len(), l.rules.Traits.MaxMessage)
	due := max(f.due, min(f.due.Add(l.pacer.wireTime(heard)), l.input.lastAt.Add(f.timeout)))
	return max(due, l.renewedUntil(l.awaited.of(f.lane.unit)))
}

// renewedUntil returns the time that a long reply's progress has earned it. One
// that is far too long to be used earns none.
func (l *Link) renewedUntil(a *account) core.Time {
	if !l.rules.Traits.LongReplies || l.decoder.gathered/2 > l.rules.Traits.MaxMessage {
		return 0
	}
	if l.input.len() > 0 { // which a silence may yet end
		return min(l.input.lastAt.Add(max(a.timeout, l.input.silence)), a.deadline)
	}
	return min(l.decoder.gatheredAt.Add(a.timeout), a.deadline)
}

// timedOut ends t at its reply timeout. It returns an error if the connection
// should be reopened.
func (l *Link) timedOut(u unitIndex, t core.Ticket, cause error, leftAt, now core.Time) error {
	l.giveUp(t, cause)
	l.notify(Notice{Kind: WentUnanswered, Unit: l.units.number(u), Ticket: t})
	l.decoder.stale = true
	if a := l.awaited.of(u); a.waiting() {
		a.silent = true
		l.hold(a, now)
		if a.request.Body != nil {
			l.body.timedOut()
		}
	}
	if l.conn.phase != phaseUp || leftAt < l.conn.openedAt {
		return nil // the silence of another connection says nothing of this one
	}
	l.unitMissed(u, cause, leftAt, now)
	return l.reopenIf(l.health.blameConnection(u, l.queue.hasAny, leftAt, now))
}

// waitEnd returns when a's hold or confirmation ends. One that waits for a body or
// its abort to be written has yet to begin, since the device will answer that.
func (l *Link) waitEnd(a *account) core.Time {
	switch {
	case a.state < stateHeld || l.body.busy() && l.body.unit == a.unit:
		return core.Never
	case a.state == stateConfirming && l.window.len() > 0 && l.window.newest().ticket == a.request.Ticket:
		return core.Never // nor has one whose request is still being written
	case a.state == stateConfirming && l.conn.phase != phaseUp && !a.probation && !a.candidate.reconnected:
		return core.Never // silence proves nothing without a connection
	case a.state == stateConfirming && !a.probation:
		return max(a.until, l.renewedUntil(a))
	}
	return a.until
}

// firstWaitEnd returns the earliest waitEnd of the accounts in state s.
func (l *Link) firstWaitEnd(s awaitState) core.Time {
	first := core.Never
	for i := range l.awaited.accounts {
		if a := &l.awaited.accounts[i]; a.state == s {
			first = min(first, l.waitEnd(a))
		}
	}
	return first
}

// endWaits ends the holds and confirmations whose time is up.
func (l *Link) endWaits(known, now core.Time) (err error) {
	if !l.awaited.anyTimed() {
		return nil
	}
	for i := range l.awaited.accounts {
		switch a := &l.awaited.accounts[i]; {
		case a.state == stateHeld && now >= l.waitEnd(a):
			l.stopWaiting(a, 0)
		case a.state == stateConfirming && known >= l.waitEnd(a):
			err = cmp.Or(err, l.endConfirmation(a, now))
		}
	}
	return err
}
