package link

import (
	"cmp"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/link/replies"
)

// runTimers acts on the pauses, reply timeouts and holds that have passed. After
// an error the connection cannot go on.
func (l *Link) runTimers(now core.Time) error {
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
	expired := l.expireFlights(known, now)
	l.endWaits(known, now)
	if err := cmp.Or(l.continueSetup(now), expired); err != nil || l.conn.phase != phaseUp {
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
		l.healthy = false
		if f.noReply {
			l.completeWithoutReply(f, now)
			return
		}
		if l.conn.phase == phaseUp && !l.rules.LocalPort {
			l.delivery.timedOut(f.sentTo, f.leftAt)
		}
		err = cmp.Or(err, l.timedOut(f, now))
		l.retire(f, true, now)
	})
	return cmp.Or(l.checkIDs(), err)
}

// dueOf puts off a flight's timeout for a reply that is arriving, if it is long or of unknown size.
func (l *Link) dueOf(f *flight) core.Time {
	due := f.due
	if f.noReply {
		return due
	}
	if f.replySize == 0 {
		// On a serial line, add the time that the bytes received so far took to arrive.
		heard := min(l.decoder.gathered+l.input.len(), l.rules.Traits.MaxMessage)
		due = max(due, min(due.Add(l.pacer.WireTime(heard)), l.input.lastAt.Add(f.timeout)))
	}
	return max(due, l.renewedUntil(l.accounts.of(f.lane.unit)))
}

// renewedUntil returns the reply timeout as extended by a long reply's progress. A reply
// that is far too long to be used does not extend it.
func (l *Link) renewedUntil(a *account) core.Time {
	if !l.rules.Traits.LongReplies || l.decoder.gathered/2 > l.rules.Traits.MaxMessage {
		return 0
	}
	if l.input.len() > 0 { // which a silence may yet end
		return min(l.input.lastAt.Add(max(a.Timeout(), l.input.silence)), a.deadline)
	}
	return min(l.decoder.gatheredAt.Add(a.Timeout()), a.deadline)
}

// timedOut acts on the reply timeout of f. It returns an error if the connection
// should be reopened.
func (l *Link) timedOut(f *flight, now core.Time) error {
	u, t := f.lane.unit, f.ticket
	if a := l.accounts.of(u); l.rules.proved {
		if !l.waitOver(a, f.leftAt, now) {
			return nil
		}
		t = l.commandOf(a)
		if a.Fencing() && a.probing && (l.echo.state != echoUntested || l.heardNothing(false)) {
			t = core.Ticket{} // the probe has done its job
		}
	}
	cause := l.timeoutCause(u, l.requestOf(f, now), f.leftAt)
	l.forgetPayload()
	if l.echo.state == echoDeclared && !l.midReply() {
		// The codec may have seen a late echo, and now wait for each that the link removes.
		l.decoder.restart(l.rules.newCodec())
	}
	l.giveUp(t, cause)
	l.notify(Notice{Kind: WentUnanswered, Unit: l.units.number(u), Ticket: t})
	l.decoder.stale = true
	if device, ok := l.selection(u); ok {
		return l.reopenIf(l.health.SelectionMissed(u, device, cause, l.queue.hasAny, f.leftAt, now))
	}
	l.unitMissed(u, cause, f.leftAt, now)
	return l.reopenIf(l.health.BlameConnection(u, l.queue.hasAny, f.leftAt, now))
}

// waitEnd returns when a's hold or rest ends. It does not run while a body or an abort
// has yet to be written, since the device will answer that.
func (l *Link) waitEnd(a *account) core.Time {
	if l.body.busy() && l.body.unit == a.unit {
		return core.Never
	}
	return a.Until()
}

// firstWaitEnd returns the earliest waitEnd of the accounts in state s.
func (l *Link) firstWaitEnd(s replies.State) core.Time {
	first := core.Never
	for i := range l.accounts.all {
		if a := &l.accounts.all[i]; a.State() == s {
			first = min(first, l.waitEnd(a))
		}
	}
	return first
}

// endWaits ends the holds whose time is up, and the rests that are known to have been quiet.
func (l *Link) endWaits(known, now core.Time) {
	for i := 0; l.accounts.book.AnyTimed() && i < len(l.accounts.all); i++ {
		a := &l.accounts.all[i]
		state := a.State()
		if state == replies.Held && now >= l.waitEnd(a) || state == replies.Resting && known >= l.waitEnd(a) {
			if a.Wake() {
				l.notify(Notice{Kind: Forgiven, Unit: l.units.number(a.unit)})
			}
			l.resume(a, state)
		}
	}
}
